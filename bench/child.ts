import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** Runs a script in a new process that has `gc`, and parses the JSON that it prints. */
export async function runChild<Result>(script: URL, ...args: readonly (string | number)[]): Promise<Result> {
  const command = [...process.execArgv, '--expose-gc', fileURLToPath(script), ...args.map(String)];
  const { stdout } = await promisify(execFile)(process.execPath, command);
  return JSON.parse(stdout) as Result;
}
