import fc from 'fast-check';
import murmurhash from 'murmurhash';
import { expect, test } from 'vitest';
import { fromText } from '../../lib/util/bytes.js';
import { partitionOf } from '../../lib/ring/partition.js';

test.each([
  ['hello', 613153351],
  ['é', 269551495],
  ['', 0],
])('the hash of %j is %i', (text, hash) => {
  expect(murmurhash.v3(Buffer.from(text), 0)).toBe(hash);
});

// Stored data is found by these numbers, so they can never change.
test.each([
  ['default', 'users', 'ann', [7, 59, 948]],
  ['default', 'user', 'sann', [3, 31, 505]],
  ['wide', 'users', 'ann', [0, 5, 89]],
  ['default', 'cities', 'São Paulo', [6, 52, 833]],
  ['default', 'b', '😀', [7, 56, 907]],
  ['', '', 'k', [5, 42, 686]],
])('%j, %j, %j keeps its partition', (type, bucket, key, partitions) => {
  const found = [8, 64, 1024].map((size) => partitionOf(fromText(type), fromText(bucket), fromText(key), size));
  expect(found).toEqual(partitions);
});

test('takes the top bits of the hash of the length-prefixed parts, short or long', () => {
  const part = fc.uint8Array({ maxLength: 400, size: 'max' }).map((bytes) => Buffer.from(bytes));
  const prefixed = (bytes) => Buffer.concat([Buffer.from(bytes.length.toString(16).padStart(8, '0'), 'hex'), bytes]);
  fc.assert(
    fc.property(part, part, part, fc.integer({ min: 3, max: 10 }), (type, bucket, key, bits) => {
      const hash = murmurhash.v3(Buffer.concat([type, bucket, key].map(prefixed)), 0);
      const found = partitionOf(type.toString('latin1'), bucket.toString('latin1'), key.toString('latin1'), 2 ** bits);
      expect(found).toBe(hash >>> (32 - bits));
    }),
    { seed: 1, numRuns: 500, examples: [[Buffer.from('t'), Buffer.from('b'), Buffer.alloc(65_536, 0xfe), 10]] },
  );
});

test('spreads keys that differ little over all partitions', () => {
  const counts = Array(64).fill(0);
  for (let key = 0; key < 64_000; key++) counts[partitionOf('default', 'users', `user${key}`, 64)]++;
  expect(Math.min(...counts)).toBeGreaterThan(850);
  expect(Math.max(...counts)).toBeLessThan(1150);
});
