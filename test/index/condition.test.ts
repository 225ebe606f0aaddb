import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseCondition } from '../../lib/index/condition.js';
import { contains } from '../../lib/util/bytes.js';
import { encodeTerm } from '../../lib/index/term.js';
import { continuationAfter, resume } from '../../lib/query/continuation.js';
import { bytes, check, compare, integers } from './terms.js';

const HOLDS = {
  eq: (term, bound) => compare(term, bound) === 0,
  gt: (term, bound) => compare(term, bound) > 0,
  gte: (term, bound) => compare(term, bound) >= 0,
  lt: (term, bound) => compare(term, bound) < 0,
  lte: (term, bound) => compare(term, bound) <= 0,
  prefix: (term, bound) => term.subarray(0, bound.length).equals(bound),
};
const SHAPES = [
  [],
  ['eq'],
  ['gt'],
  ['gte'],
  ['lt'],
  ['lte'],
  ['gt', 'lt'],
  ['gt', 'lte'],
  ['gte', 'lt'],
  ['gte', 'lte'],
];
const rowOf = (kind) => (term, key) => `${encodeTerm(kind, term, 'f')}\0${key.toString('latin1')}`;

test.each([
  ['f_bin', bytes, [...SHAPES, ['prefix'], ['prefix', 'gt'], ['prefix', 'lte']], rowOf('bin')],
  ['f_int', integers, SHAPES, rowOf('int')],
  [
    '$key',
    bytes,
    [...SHAPES, ['prefix'], ['prefix', 'gt'], ['prefix', 'lte']],
    (term) => `\0${term.toString('latin1')}`,
  ],
])('a span of %s holds the rows that a naive filter keeps', (index, terms, shapes, row) => {
  const someTerms = fc.array(terms, { minLength: 4, maxLength: 10 });
  check(
    fc.property(fc.constantFrom(...shapes), someTerms, bytes, (shape, all, key) => {
      const { span } = parseCondition({ index, ...Object.fromEntries(shape.map((name, at) => [name, all[at]])) });
      const expected = all.filter((term) => shape.every((name, at) => HOLDS[name](term, all[at])));
      expect(all.filter((term) => contains(span, row(term, key)))).toEqual(expected);
    }),
  );
});

test('a continuation leaves exactly the rows after its own', () => {
  const row = rowOf('bin');
  check(
    fc.property(fc.array(fc.tuple(bytes, bytes), { minLength: 1 }), fc.boolean(), (all, reverse) => {
      const sequence = { selection: { bucket: 'b', where: parseCondition({ index: 'f_bin' }), reverse } };
      const [last] = all;
      const { span } = resume(sequence, continuationAfter(sequence, '', row(...last)));
      const isAfter = ([term, key]) => (compare(term, last[0]) || compare(key, last[1])) === (reverse ? -1 : 1);
      expect(all.filter((pair) => contains(span, row(...pair)))).toEqual(all.filter(isAfter));
    }),
  );
});
