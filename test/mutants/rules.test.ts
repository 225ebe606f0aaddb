import { expect, test } from 'vitest';
import { lineOf, namedMutants, readSources } from '../../mutants/choose.js';
import { findKept, readKept } from '../../mutants/kept.js';
import { mutantsIn } from '../../mutants/rules.js';
import { repoRoot } from '../support/processes.js';

test.each([
  ['if (a && b) c = 1;', ['!(a && b)', 'a', 'b']],
  ['c = Math.min(a, b) < d;', ['(Math.min(a, b)) <= (d)', 'Math.max(a, b)']],
  ['await save();', ['undefined', 'save()']],
  ['assert(a < b);', []],
])('mutates %s', (source, replacements) => {
  expect(mutantsIn('a.ts', source).map(({ replacement }) => replacement)).toEqual(replacements);
});

test('each named bug matches once, and one that does not is an error', () => {
  expect(namedMutants(readSources(repoRoot))).toHaveLength(7);
  expect(() => namedMutants(new Map())).toThrow('matches 0 times');
});

test('each kept mutant is still found', () => {
  expect(findKept(readSources(repoRoot), readKept(), [])).toHaveLength(readKept().length);
});

test('a kept mutant is found after a rename and a move, and not once its code has gone', () => {
  const kept = [
    { file: 'old.ts', rule: 'delete a call', line: 'if (copy.isLate) «lane.shards.delete(copy) => undefined»;' },
  ];
  const moved = new Map([['new.ts', 'if (copy.isLate) group.shards.delete(copy);\nif (copy.isLate) warn();\n']]);
  expect(lineOf(moved, findKept(moved, kept, [])[0])).toContain('«group.shards.delete(copy) =>');
  expect(() => findKept(new Map([['new.ts', 'warn();\n']]), kept, [])).toThrow('has gone');
});
