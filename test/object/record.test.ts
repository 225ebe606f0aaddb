import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeRecord, encodeRecord } from '../../lib/object/record.js';
import { isIntact } from '../../lib/object/sealed.js';

const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constant('__proto__'));
const byteString = fc.uint8Array({ maxLength: 80, size: 'max' }).map((bytes) => Buffer.from(bytes).toString('latin1'));
const sibling = fc.record({
  seqNo: fc.maxSafeNat(),
  lastModified: fc.maxSafeNat(),
  expiresAt: fc.maxSafeNat(),
  contentType: text,
  meta: fc.array(fc.tuple(text, text), { maxLength: 3 }),
  entries: fc.array(byteString, { maxLength: 3 }),
  value: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
});
const object = fc.record({
  seqNo: fc.maxSafeNat(),
  generation: fc.nat(),
  siblings: fc.array(sibling, { maxLength: 3 }),
  jobs: fc.array(fc.maxSafeNat(), { maxLength: 3 }),
});

test('a record comes back as it was, and is intact only under its own id', () => {
  fc.assert(
    fc.property(byteString, object, (id, stored) => {
      const record = encodeRecord(id, stored);
      expect(decodeRecord(record)).toEqual(stored);
      expect([isIntact(id, record), isIntact(`${id}\0`, record)]).toEqual([true, false]);
    }),
    { seed: 1, numRuns: 200 },
  );
});

test('every flipped bit and every truncation of a record shows', () => {
  for (const stored of fc.sample(object, { seed: 1, numRuns: 5 })) {
    const record = encodeRecord('id', stored);
    const damaged = [...record.keys()].flatMap((at) => [
      record.subarray(0, at),
      ...[1, 2, 4, 8, 16, 32, 64, 128].map((bit) => record.with(at, record[at] ^ bit)),
    ]);
    expect(damaged.filter((bytes) => isIntact('id', bytes))).toEqual([]);
  }
});
