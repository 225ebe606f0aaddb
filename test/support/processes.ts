import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const repoRoot = fileURLToPath(new URL('../..', import.meta.url));

/** Runs a command to its end and returns its stdout. A failure, or not exiting in time, rejects with all it printed. */
export function run(command, args, options = {}): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd: repoRoot, timeout: 50_000, ...options }, (error, stdout) => {
      if (error) reject(new Error(`${error.message}\n${stdout}`, { cause: error }));
      else resolve(stdout.trim());
    });
  });
}

/** Node's arguments for a script in test/ that imports 'ringdex' from source. Run it from `repoRoot`. */
export const scriptArgs = (script: URL, ...args) => ['--import', 'tsx', fileURLToPath(script), ...args];
