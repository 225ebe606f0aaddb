import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { crc32 } from 'node:zlib';
import { buildSync } from 'esbuild';

export const repoRoot = fileURLToPath(new URL('../..', import.meta.url));

/** Runs a command to its end and returns its stdout. A failure, or not exiting in time, rejects with all it printed. */
export function run(command, args, options = {}): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd: repoRoot, timeout: 280_000, ...options }, (error, stdout) => {
      if (error) reject(new Error(`${error.message}\n${stdout}`, { cause: error }));
      else resolve(stdout.trim());
    });
  });
}

/** Two folders down, as lib/cli is, so that the command finds package.json. */
const BUNDLES = join(repoRoot, 'node_modules', '.ringdex-tests');

/**
 * Node's arguments for a script that imports 'ringdex' from source. Run it from `repoRoot`. The script is bundled,
 * because a process that compiles the library as it loads takes several times as long to start.
 */
export function scriptArgs(script: URL, ...args) {
  const entry = fileURLToPath(script);
  const alias = { ringdex: join(repoRoot, 'lib', 'ringdex.ts') };
  const options = { bundle: true, packages: 'external', platform: 'node', format: 'esm', target: 'node20', alias };
  const [built] = buildSync({ entryPoints: [entry], write: false, ...options }).outputFiles;
  // The simulator's worker thread starts from a file of its own, so it needs a bundle of its own.
  const text = built.text.replace('"./sim-worker.js"', () =>
    JSON.stringify(`./${basename(scriptArgs(new URL('../../lib/cli/sim-worker.ts', import.meta.url))[0])}`),
  );
  const bundle = join(BUNDLES, `${basename(entry, '.ts')}-${crc32(text)}.mjs`);
  if (!existsSync(bundle)) {
    mkdirSync(BUNDLES, { recursive: true });
    // Another worker may be about to run the same file.
    writeFileSync(`${bundle}.${process.pid}`, text);
    renameSync(`${bundle}.${process.pid}`, bundle);
  }
  return [bundle, ...args];
}

/** Node's arguments for the `ringdex` command. */
export const commandArgs = (...args) => scriptArgs(new URL('../../lib/cli/main.ts', import.meta.url), ...args);
