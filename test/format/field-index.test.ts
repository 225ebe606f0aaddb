// Pins the bytes of docs/internals/format.md#field-indexes.
import { expect, test } from 'vitest';
import { termsOf } from '../../lib/document/field-index.js';

const index = (direction, caseless = false) => ({ keys: [{ steps: ['x'], direction }], include: [], caseless });

test.each([
  [[], '@'],
  [null, 'A'],
  [NaN, 'B0'],
  [0, 'C2'],
  [41.5, 'C3&1415\x02'],
  [4100n, 'C3&341\x02'],
  [-1, 'C1\xda\xd0\xcf\xfe'],
  ['é\0\ud800', 'D\xc3\xa9\x03\x04\xed\xa0\x80\x02'],
  [{ b: true, a: [null] }, 'EFa\x02FA\x02Hb\x02H1\x02'],
  [Buffer.of(255), 'G3&01\x02ff'],
  [new Date(1000), 'I3&31\x02'],
])('%o is the component %j', (x, component) => {
  expect(termsOf({ x }, index(1))).toEqual([`${component}\x01`]);
});

test('a descending component is reversed, a caseless one folded, and several items add a mark', () => {
  expect(termsOf({ x: true }, index(-1))).toEqual(['\xb8\xcf\x01']);
  expect(termsOf({ x: ['ẞ', 'Σ', 'ς'] }, index(1, true))).toEqual(['Dss\x02\x01', 'D\xcf\x83\x02\x01', '#\x01']);
});
