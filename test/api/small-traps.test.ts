import { getEventListeners } from 'node:events';
import { limits } from 'ringdex';
import { expect, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { run, scriptArgs } from '../support/processes.js';

const openBucket = async () => (await openInMemory({ nodes: 3, ringSize: 8 })).bucket('things');

test('a signal has one listener while calls share it, and none once they have ended', async () => {
  const cluster = await openInMemory({ nodes: 3, ringSize: 8 });
  const bucket = cluster.bucket('things');
  const signal = AbortSignal.any([new AbortController().signal]);
  const counts = new Set();
  const onProgress = () => counts.add(getEventListeners(signal, 'abort').length);
  const items = Array.from({ length: 30 }, (_, value) => ({ key: `k${value}`, value }));
  await bucket.putMany(items, { signal, onProgress });
  await bucket.put('k', { n: 1 }, { signal });
  await bucket.update('k', { $inc: { n: 1 } }, { signal });
  await bucket.getMany(['k', 'k1'], { signal });
  await bucket.count({ index: '$key', signal });
  for await (const _ of bucket.stream({ index: '$key', signal })) break;
  await bucket.delete('k', { signal });
  await cluster.settle();
  expect([...counts]).toEqual([1]);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

test("a putMany that stops is 'not-applied' only if it wrote nothing", async () => {
  const bucket = await openBucket();
  const [good, bad] = [1, Number.NaN].map((value) => ({ key: String(value), value }));
  const stopped = (items) => failure(bucket.putMany(items, { concurrency: 1 }), 'ENCODING');
  expect(await stopped([bad, good])).toMatchObject({ written: 0, outcome: 'not-applied' });
  expect(await stopped([good, bad])).toMatchObject({ written: 1, outcome: 'unknown', unknownKeys: [] });
});

test.each(['$key', 'path_bin'])('a prefix and a range both apply on %s', async (index) => {
  const bucket = await openBucket();
  await bucket.putMany(
    ['da', 'db/1', 'db/2', 'db/3', 'dc'].map((key) => ({ key, value: 0, indexes: { path_bin: key } })),
  );
  const keysOf = async (bounds) => (await bucket.query({ index, prefix: 'db/', ...bounds })).keys;
  expect(await keysOf({ gte: 'db/2' })).toEqual(['db/2', 'db/3']);
  expect(await keysOf({ gt: 'a', lt: 'db/3', reverse: true })).toEqual(['db/2', 'db/1']);
  expect(await keysOf({ gt: 'db/2', lte: 'z' })).toEqual(['db/3']);
  expect(await keysOf({ gte: 'dc' })).toEqual([]);
  await failure(keysOf({ eq: 'db/1' }), 'INVALID_ARGUMENT', /together/);
  await failure(keysOf({ gt: 'a', gte: 'a' }), 'INVALID_ARGUMENT', /together/);
});

test('an empty or matches nothing, in queries and in jobs, and an empty and is refused', async () => {
  const bucket = await openBucket();
  await bucket.putMany([1, 2].map((n) => ({ key: `k${n}`, value: { n }, indexes: { n_int: n } })));
  const [none, one] = [{ or: [] }, { index: 'n_int', eq: 1 }];
  for (const [query, keys] of [
    [none, []],
    [{ or: [one, none] }, ['k1']],
    [{ and: [one, none] }, []],
    [{ not: none }, ['k1', 'k2']],
    [{ ...none, keys: ['k1'], reverse: true }, []],
  ]) {
    expect((await bucket.query(query)).keys).toEqual(keys);
    await bucket.explain(query);
  }
  await (await bucket.deleteWhere(none)).done;
  await (await bucket.updateWhere({ not: none }, { $inc: { n: 10 } })).done;
  expect((await bucket.getMany(['k1', 'k2'])).map(({ value }) => value.n)).toEqual([11, 12]);
  await failure(bucket.deleteWhere({ or: [{ and: [] }] }), 'INVALID_ARGUMENT', /and must be an array/);
});

test("text that starts with U+FEFF is kept without msgpackr's native addon", async () => {
  const env = { ...process.env, MSGPACKR_NATIVE_ACCELERATION_DISABLED: 'true' };
  const args = scriptArgs(new URL('marked-text.ts', import.meta.url));
  expect(await run(process.execPath, args, { env })).toBe('kept');
});

test('a value whose shared references expand past the limit is refused without being expanded', async () => {
  const bucket = await openBucket();
  let reads = 0;
  let value: unknown = {
    get leaf() {
      return ++reads;
    },
  };
  for (let level = 0; level < 26; level++) value = level % 2 ? [value, value] : { a: value, b: value };
  await failure(bucket.put('k', value), 'LIMIT_EXCEEDED', /valueBytesMax/);
  await bucket.put('k', {});
  await failure(bucket.update('k', { $set: { value } }), 'LIMIT_EXCEEDED');
  await failure(
    bucket.update('k', () => value),
    'LIMIT_EXCEEDED',
    /valueBytesMax/,
  );
  expect(reads).toBeLessThan(10_000);
});

test('a shared reference is stored each time, and a cycle is named however large it is', async () => {
  const bucket = await openBucket();
  const shared = { text: 'x'.repeat(1 << 20) };
  await bucket.put('k', [shared, shared]);
  expect((await bucket.get('k')).value).toEqual([shared, shared]);
  for (const cycle of [shared, {}])
    await failure(bucket.put('k', Object.assign(cycle, { cycle })), 'ENCODING', /circular/);
});

// The terms are a proxy, which cannot be sent to another process.
test.skipIf(process.env.ATTACHED)('125 MiB of entries are refused before most of them are encoded', async () => {
  let reads = 0;
  const terms = new Proxy(Array.from({ length: 8000 }), {
    get: (list, at) =>
      typeof at === 'string' && /^\d/.test(at) ? `${++reads}`.padEnd(limits.termBytesMax, '\0') : list[at],
  });
  await failure((await openBucket()).put('k', 0, { indexes: { t_bin: terms } }), 'LIMIT_EXCEEDED', /entryBytesMax/);
  expect(reads).toBeLessThan(2000);
});

test('an update of the entries of a value that is not JSON succeeds, and only its value cannot be read', async () => {
  const cluster = await openInMemory();
  await cluster.bucket('b', { encoding: 'utf8' }).put('k', 'not JSON');
  const updated = await cluster.bucket('b').update('k', { addIndexes: { a_bin: 'x' } });
  expect([updated.generation, updated.indexes]).toEqual([2, { a_bin: ['x'] }]);
  expect(() => updated.value).toThrow('not JSON');
  await failure(cluster.bucket('b').get('k'), 'ENCODING');
});
