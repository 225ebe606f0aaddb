import { expect, test } from 'vitest';
import { systemClock } from '../../lib/runtime/system.js';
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
  expect(error).toMatchObject({ written: 3, failedKeys: [taken], outcome: 'unknown', unknownKeys: [] });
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
  expect(await writing).toMatchObject({ written: 1, holder: keys[0] });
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
    expect(error).toMatchObject({ written: 3, failedKeys: [guarded], outcome: 'unknown', unknownKeys: [] });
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

test('a damaged record fails only its own put', async () => {
  const { cluster, bucket } = await openWired();
  await bucket.setProps({ nVal: 1 });
  await cluster.settle();
  const [first, damaged, last] = neighbours(bucket, 3);
  await bucket.put(damaged, 1);
  await cluster.faults.corrupt(bucket, damaged, { node: bucket.preflist(damaged)[0].node, part: 'object' });
  const items = [first, damaged, last].map((key) => item(key, { ifAbsent: true }));
  const error = await failure(bucket.putMany(items), 'CORRUPT');
  expect(error).toMatchObject({ written: 2, failedKeys: [damaged], cause: { outcome: 'not-applied' } });
});

test("every put of a group takes its time from the coordinator's clock", async () => {
  const { cluster, bucket } = await openWired({ clock: { ...systemClock, now: () => 5000 } });
  const keys = neighbours(bucket, 3);
  cluster.faults.skew('n1', 1000);
  await bucket.putMany(
    keys.map((key) => item(key)),
    { via: 'n1' },
  );
  expect((await bucket.getMany(keys)).map(({ lastModified }) => lastModified)).toEqual([6000, 6000, 6000]);
});

test('inherited options hold, as they do for put', async () => {
  const { cluster, bucket } = await openWired();
  await cluster.stop(bucket.preflist('k')[0].node);
  await failure(bucket.putMany([item('k')], Object.create({ pw: 3 })), 'QUORUM_UNMET');
});

async function* stalling(...items) {
  yield* items;
  await new Promise(() => {});
}

test('a failure, an abort or a close does not wait for an idle source', async () => {
  const { cluster, bucket } = await openWired();
  await bucket.put('taken', 1);
  const refused = bucket.putMany(stalling(item('a'), item('taken', { ifAbsent: true })));
  expect(await failure(refused, 'CONDITION_FAILED')).toMatchObject({ written: 1, failedKeys: ['taken'] });

  const controller = new AbortController();
  const aborted = bucket.putMany(stalling(item('b')), {
    signal: controller.signal,
    onProgress: () => controller.abort(),
  });
  expect(await failure(aborted, 'ABORTED')).toMatchObject({ written: 1, failedKeys: [] });

  const closed = bucket.putMany(stalling(item('c')), { onProgress: () => void cluster.close() });
  expect(await failure(closed, 'CLOSED')).toMatchObject({ written: 1, failedKeys: [] });
});

test('every item that a failed call took is written or listed', async () => {
  const { cluster, bucket } = await openWired();
  let taken = 0;
  function* endless() {
    for (;;) {
      if (++taken === 20) void cluster.close();
      yield item(`k${taken}`);
    }
  }
  const { written, failedKeys } = await failure(bucket.putMany(endless(), { concurrency: 4 }), 'CLOSED');
  expect(written + failedKeys.length).toBe(taken);
});

test('a huge concurrency takes in no more than the cluster can use', async () => {
  const { bucket } = await openWired();
  let [taken, aheadMax] = [0, 0];
  function* source() {
    while (taken < 3000) yield item(`k${taken++}`);
  }
  const onProgress = ({ written }) => (aheadMax = Math.max(aheadMax, taken - written));
  await bucket.putMany(source(), { concurrency: 1e9, onProgress });
  expect(aheadMax).toBeLessThanOrEqual(1024);
});
