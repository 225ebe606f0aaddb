import { expect, test } from 'vitest';
import { describe, namedMutants, readSources } from '../../mutants/choose.js';
import { EXCUSES, fits } from '../../mutants/harmless.js';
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

test('each excuse still fits some mutant', () => {
  const sources = readSources(repoRoot);
  const linesOf = (file) => mutantsIn(file, sources.get(file)).map((mutant) => describe(sources, mutant));
  expect(EXCUSES.filter((excuse) => !linesOf(`lib/${excuse[0]}.ts`).some((line) => fits(excuse, line)))).toEqual([]);
});
