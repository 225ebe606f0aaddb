import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bucketId } from '../../lib/object/address.js';
import { entryChanges, replaceObject, versionOf } from '../../lib/vnode/apply.js';
import { bloomHash } from '../../lib/vnode/index-cache.js';
import { hashOf, onVnode, BloomFilter } from '../../lib/vnode/bloom-filter.js';

const bytes = fc.string({ unit: fc.nat(255).map((code) => String.fromCharCode(code)), maxLength: 12 });

test('it has all that was added, however small or overfull it is', () => {
  const terms = fc.array(bytes, { maxLength: 300, size: 'max' });
  const property = fc.property(fc.constantFrom(0, 1, 32, 100.5, 4096), terms, (size, added) => {
    const filter = new BloomFilter(size);
    expect(added.filter((term) => filter.mayHave(hashOf(term)))).toEqual([]);
    for (const term of added) filter.add(hashOf(term));
    expect(added.filter((term) => !filter.mayHave(hashOf(term)))).toEqual([]);
    expect(filter.size).toBeLessThanOrEqual(new Set(added).size);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test.each([
  ['counted terms', (i) => onVnode(hashOf(`user${i}@example.com`), 0)],
  ['the same terms on other vnodes', (i) => onVnode(hashOf(`size_int ${i >> 6}`), i % 64)],
])('at its capacity it turns away 98 in 100 of the absent: %s', (_, hashAt) => {
  const filter = new BloomFilter(20_000);
  const { capacity } = filter;
  for (let pass = 0; pass < 2; pass++) for (let i = 0; i < capacity; i++) filter.add(hashAt(2 * i));
  expect(capacity).toBe(16_000);
  expect(filter.size).toBeGreaterThan(0.99 * capacity);
  expect(filter.size).toBeLessThanOrEqual(capacity);

  let mistakes = 0;
  for (let i = 0; i < capacity; i++) if (filter.mayHave(hashAt(2 * i + 1))) mistakes += 1;
  expect(mistakes / capacity).toBeLessThan(0.02);
});

test('the hashes that a write brings are those that a rebuild takes from its keys', () => {
  const term = bytes.map((text) => text.replaceAll('\0', ''));
  const property = fc.property(bytes, bytes, term, fc.nat(1023), fc.nat(1), (bucket, key, given, vnode, expiresAt) => {
    const siblings = [{ entries: [`f_bin\0${given}`], expiresAt, value: Buffer.alloc(0), meta: [] }];
    const batch = [];
    const version = versionOf(bucketId('t', bucket) + key, 5, { seqNo: 1, siblings, jobs: [] });
    replaceObject(batch, vnode, version, entryChanges(undefined, version));
    expect(batch).toHaveLength(3 + expiresAt);
    expect(batch.map(({ hash }) => hash)).toEqual(batch.map((operation) => bloomHash(operation.key)));
  });
  fc.assert(property, { seed: 1 });
});
