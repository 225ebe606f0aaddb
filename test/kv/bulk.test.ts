import { expect, test } from 'vitest';
import { failure } from '../support/errors.js';
import { openWired } from '../support/wired.js';
import { build, keysOf, keysUpTo, virtually } from './scene.js';

const item = (key, extra = {}) => ({ key, value: key, indexes: { tag_bin: 'x' }, ...extra });
const tagged = (bucket) => keysOf(bucket, { index: 'tag_bin', eq: 'x' });

/** Keys that share a partition. */
const neighbours = (bucket, count) =>
  keysUpTo(1000)
    .filter((key) => bucket.partitionOf(key) === 0)
    .slice(0, count);

test('the puts of a partition share one read, and one message to each replica', async () => {
  const { bucket, wire } = await openWired();
  const keys = keysUpTo(200);
  await bucket.putMany(keys.map((key) => item(key)));
  const sent = (kind) => wire.exchanges.filter((exchange) => exchange.kind === kind).length;
  expect([sent('get'), sent('put')]).toEqual([16, 48]);
  expect(await tagged(bucket)).toEqual(keys);
});

test('each object of a group is decided on what is stored under its own key', async () => {
  const { bucket } = await openWired();
  const [fresh, old, taken, guarded] = neighbours(bucket, 4);
  await bucket.put(old, 1, { indexes: { tag_bin: 'old' } });
  await bucket.put(taken, 1);
  const { context } = await bucket.put(guarded, 1);
  const items = [item(taken, { ifAbsent: true }), item(fresh), item(old), item(guarded, { ifUnchanged: context })];
  const error = await failure(bucket.putMany(items), 'CONDITION_FAILED', /ifAbsent/);
  expect(error).toMatchObject({ written: 3, failedKeys: [taken], outcome: 'not-applied' });
  const found = await bucket.getMany([fresh, old, taken, guarded]);
  expect(found.map(({ value, generation }) => [value, generation])).toEqual([
    [fresh, 1],
    [old, 2],
    [1, 1],
    [guarded, 2],
  ]);
  expect(await keysOf(bucket, { index: 'tag_bin' })).toEqual([fresh, old, guarded]);
});

test("objects that were written together do not take one another's contexts", async () => {
  const { bucket } = await openWired();
  const [one, other] = neighbours(bucket, 2);
  await bucket.putMany([item(one), item(other)]);
  const { context } = await bucket.get(one);
  await failure(bucket.put(other, 2, { ifUnchanged: context, indexes: {} }), 'INVALID_ARGUMENT', /another key/);
});

test('a unique index that is declared while a group is read binds its puts', async () => {
  const { bucket, wire } = await openWired();
  const keys = neighbours(bucket, 3);
  const reached = wire.hold(({ kind }) => kind === 'get');
  const writing = failure(bucket.putMany(keys.map((key) => item(key))), 'CONFLICT');
  await reached;
  await build(bucket, 'tag_bin', { unique: true });
  wire.release();
  expect((await writing).written).toBe(1);
  expect(await tagged(bucket)).toHaveLength(1);
});

test('a group whose replies are lost names all its keys, with an unknown outcome', () =>
  virtually(async ({ cluster, bucket }) => {
    const keys = neighbours(bucket, 5);
    const lost = cluster.faults.drop({ kind: 'put', phase: 'reply' });
    const error = await bucket.putMany(keys.map((key) => item(key))).catch((caught) => caught);
    expect(error).toMatchObject({ written: 0, failedKeys: keys, outcome: 'unknown' });
    lost.heal();
    await cluster.settle();
    expect(await tagged(bucket)).toEqual(keys);
  }));

test('without a current replica plain puts go on, and conditional ones are refused', () =>
  virtually(async ({ cluster, bucket }) => {
    const [guarded, ...plain] = neighbours(bucket, 4);
    const lost = cluster.faults.drop({ kind: 'get' });
    const items = [item(guarded, { ifAbsent: true }), ...plain.map((key) => item(key))];
    const error = await bucket.putMany(items).catch((caught) => caught);
    expect(error).toMatchObject({ written: 3, failedKeys: [guarded], outcome: 'not-applied' });
    lost.heal();
    await cluster.settle();
    expect(await tagged(bucket)).toEqual(plain);
  }));

test('an object is stored without waiting for its source to yield another', async () => {
  const { bucket } = await openWired();
  let onProgress;
  const stored = new Promise((resolve) => (onProgress = resolve));
  async function* source() {
    yield item('first');
    await stored;
    yield item('second');
  }
  expect(await bucket.putMany(source(), { onProgress })).toEqual({ written: 2 });
});
