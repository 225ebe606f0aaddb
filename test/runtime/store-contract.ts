import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { AFTER } from '../../lib/util/bytes.js';
import { StoreError } from '../../lib/runtime/store.js';

const EVERYTHING = { gte: '', lt: AFTER };
const ROOMY = { countMax: 1000, bytesMax: 1 << 20 };
const key = fc.string({ unit: fc.constantFrom('\0', '\x01', 'a', '\x7f', '\x80', '\xff'), minLength: 1, maxLength: 3 });
const operation = fc.record({ key, value: fc.option(fc.string(), { nil: undefined }) });
const span = fc.oneof(
  fc.constant(EVERYTHING),
  fc.record({ gte: key, lt: key }),
  key.map((gte) => ({ gte, lt: gte + AFTER })),
);
const bounds = fc.record({
  countMax: fc.integer({ min: 1, max: 6 }),
  bytesMax: fc.constantFrom(1, 20, 1 << 20),
  reverse: fc.boolean(),
});

async function readAll(store, { gte, lt }, within) {
  const { pairs, more } = await store.readText({ gte, lt }, within);
  expect(pairs.length).toBeLessThanOrEqual(within.countMax);
  if (!more) return pairs;
  const [last] = pairs.at(-1);
  return [...pairs, ...(await readAll(store, within.reverse ? { gte, lt: last } : { gte: `${last}\0`, lt }, within))];
}

/** What every `Store` must do. `newDisk` gives an empty `Disk`. */
export function describeStoreContract(name, newDisk) {
  async function create() {
    const disk = await newDisk();
    const opened = { disk, store: await disk.openStore('n1', true) };
    onTestFinished(() => opened.store.close().then(() => disk.close()));
    return opened;
  }

  describe(`the store contract: ${name}`, () => {
    test('batches apply in order, and chunks add up to the span in byte order', async () => {
      const { store } = await create();
      const model = new Map();
      const property = fc.asyncProperty(fc.array(operation), span, bounds, async (batch, within, limits) => {
        await store.write(batch, false);
        for (const one of batch) model.set(one.key, one.value);
        const keys = [...model.keys()].filter(
          (one) => model.get(one) !== undefined && within.gte <= one && one < within.lt,
        );
        const expected = keys.sort((a, b) => (a < b ? -1 : 1)).map((one) => [one, model.get(one)]);
        expect(await readAll(store, within, limits)).toEqual(limits.reverse ? expected.toReversed() : expected);
      });
      await fc.assert(property, { seed: 1, numRuns: 100, endOnFailure: true });
    });

    test('bytes come back as written, in the order asked for', async () => {
      const { store } = await create();
      const value = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
      const long = '\xff'.repeat(70_000);
      await store.write(
        [
          { key: 'a', value },
          { key: long, value: value.subarray(200) },
        ],
        false,
      );
      expect(await store.getMany([long, long.slice(1), 'a', 'a'])).toEqual([
        value.subarray(200),
        undefined,
        value,
        value,
      ]);
      expect(await store.getMany([])).toEqual([]);
      expect((await store.readBytes(EVERYTHING, ROOMY)).pairs).toEqual([
        ['a', value],
        [long, value.subarray(200)],
      ]);
    });

    test('a read stops at the pair that passes bytesMax', async () => {
      const { store } = await create();
      await store.write(
        ['a', 'b', 'c', 'd'].map((one) => ({ key: one, value: Buffer.alloc(100) })),
        false,
      );
      const { pairs, more } = await store.readBytes(EVERYTHING, { countMax: 10, bytesMax: 150 });
      expect({ keys: pairs.map(([one]) => one), more }).toEqual({ keys: ['a', 'b'], more: true });
    });

    test('data outlives compaction and a reopen, and is its own node’s', async () => {
      const opened = await create();
      await opened.store.write(
        [
          { key: 'a', value: '1' },
          { key: 'b', value: '2' },
        ],
        false,
      );
      await opened.store.write([{ key: 'a' }], true);
      await opened.store.compact();
      expect(await opened.store.sizeBytes()).toBeGreaterThanOrEqual(0);
      await opened.store.close();
      opened.store = await opened.disk.openStore('n1', false);
      expect(await opened.store.readText(EVERYTHING, ROOMY)).toEqual({ pairs: [['b', '2']], more: false });
      await expect(opened.disk.openStore('n2', false)).rejects.toMatchObject({ kind: 'absent' });
    });

    test('a closed store rejects with StoreError, and a discarded one is absent', async () => {
      const { disk, store } = await create();
      await store.close();
      await expect(store.getMany(['a'])).rejects.toThrow(StoreError);
      await expect(store.readText(EVERYTHING, ROOMY)).rejects.toThrow(StoreError);
      await expect(store.readBytes(EVERYTHING, ROOMY)).rejects.toThrow(StoreError);
      await expect(store.write([{ key: 'a' }], false)).rejects.toThrow(StoreError);
      await disk.discardStore('n1');
      await expect(disk.openStore('n1', false)).rejects.toMatchObject({ kind: 'absent' });
    });
  });
}
