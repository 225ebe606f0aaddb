import { vi } from 'vitest';
import { runProgram } from '../../lib/cli/program.js';

/** Runs the command in this process, which is far quicker than starting one. With `columns`, stdout is a terminal. */
export async function ringdex(args: string[], { columns }: { columns?: number } = {}) {
  const chunks = { stdout: [], stderr: [] };
  const spies = ['stdout', 'stderr'].map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((chunk, done) => {
      chunks[name].push(Buffer.from(chunk));
      done?.();
      return true;
    }),
  );
  const before = { isTTY: process.stdout.isTTY, columns: process.stdout.columns };
  Object.assign(process.stdout, { isTTY: columns !== undefined, columns });
  try {
    await runProgram(args);
    const bytes = Buffer.concat(chunks.stdout);
    const output = { status: process.exitCode ?? 0, stdout: String(bytes), stderr: chunks.stderr.join('') };
    return Object.defineProperty(output, 'bytes', { value: bytes });
  } finally {
    process.exitCode = undefined;
    Object.assign(process.stdout, before);
    for (const spy of spies) spy.mockRestore();
  }
}

export const jsonLines = (text: string) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
