import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { expect, onTestFinished } from 'vitest';
import { tempDir } from '../support/clusters.js';
import { repoRoot, scriptArgs } from '../support/processes.js';

/** Runs a script of this folder to its end. Returns the lines that it printed, and its exit code or fatal signal. */
export async function runChild(script, argument) {
  const child = spawn(process.execPath, scriptArgs(new URL(script, import.meta.url), argument), {
    cwd: repoRoot,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const closed = once(child, 'close');
  const lines = [];
  for await (const line of createInterface({ input: child.stdout })) lines.push(line);
  const [code, signal] = await closed;
  return { lines, exit: signal ?? code };
}

/** Runs a script of `scripted-child.ts` in a new directory. */
export async function killedAfter(script, options = {}) {
  const [dir, backup] = [tempDir(), tempDir()];
  const { exit } = await runChild('scripted-child.ts', JSON.stringify({ script, dir, backup, options }));
  expect(exit).toBe('SIGKILL');
  return { dir, backup };
}
