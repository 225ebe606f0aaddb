import { expect, test } from 'vitest';
import { tempDir } from '../support/clusters.js';
import { run, scriptArgs } from '../support/processes.js';

const child = new URL('iterator-child.ts', import.meta.url);

test.each([
  ['a few large reads', 10_000, 100],
  ['many small reads', 50, 3000],
])('closed iterators do not pile up outside the heap: %s', async (_, valueBytes, rounds) => {
  const grownMb = await run(process.execPath, scriptArgs(child, tempDir(), String(valueBytes), String(rounds)));
  expect(Number(grownMb)).toBeLessThan(100);
});
