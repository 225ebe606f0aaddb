import { expect, onTestFinished, test, vi } from 'vitest';
import { ShardCopier } from '../../lib/replication/copier.js';
import { systemClock } from '../../lib/runtime/system.js';
import { openInMemory, primariesOf, startAll, stopAll } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { loaded, record } from '../support/healing.js';
import { keysUnderEveryPlan } from '../support/queries.js';
import { openWired } from '../support/wired.js';

test('a write that lands late on a fallback’s new store does not outlive its tombstone', async () => {
  const { cluster, bucket, wire, disk } = await openWired();
  const primaries = primariesOf(bucket, 'k');
  const neighbour = Array.from({ length: 200 }, (_, n) => `x${n}`).find(
    (key) => bucket.preflist(key)[0].vnode === bucket.preflist('k')[0].vnode,
  );
  await cluster.stop(primaries[0]);
  const fallback = bucket.preflist('k').find(({ primary }) => !primary).node;
  const held = wire.hold(({ kind, to }) => kind === 'put' && to === fallback);
  const writing = bucket.put('k', 1, { via: primaries[1] });
  await held;
  await cluster.stop(fallback);
  await disk.discardStore(fallback);
  await cluster.start(fallback);
  wire.release();
  await writing;
  await cluster.start(primaries[0]);
  await cluster.settle();
  await bucket.delete('k');
  await cluster.settle();
  await cluster.compact();

  // The fallback stands in again, and hands back all that it holds of the partition.
  await stopAll(cluster, primaries);
  await bucket.put(neighbour, 2);
  await startAll(cluster, primaries);
  await cluster.settle();
  expect(await bucket.get('k')).toBeUndefined();
  expect(await keysUnderEveryPlan(bucket, { index: '$key' }, 16)).toEqual([neighbour]);
});

test('a catch-up that lands after n_val has dropped its receiver leaves nothing there', async () => {
  const { cluster, bucket, wire } = await openWired();
  const [first, second, third] = primariesOf(bucket, 'k');
  await cluster.stop(third);
  await bucket.put('k', 1);
  const held = wire.hold(({ kind, body }) => kind === 'handoff' && body.op === 'put');
  await cluster.start(third);
  await held;
  await bucket.setProps({ nVal: 2 });
  await vi.waitFor(() => expect(wire.exchanges.some(({ body, to }) => body.op === 'clear' && to === third)).toBe(true));
  wire.release();
  await cluster.settle();
  await bucket.delete('k');
  await cluster.settle();
  await cluster.compact();
  await bucket.setProps({ nVal: 3 });
  await cluster.settle();

  expect(await keysUnderEveryPlan(bucket, { index: '$key' }, 16)).toEqual([]);
  await stopAll(cluster, [first, second]);
  expect(await bucket.get('k')).toBeUndefined();
});

test('a new type cannot be written to before it is on disk', async () => {
  const { cluster, disk } = await openWired();
  const writeMetadata = disk.writeMetadata.bind(disk);
  let release;
  const reached = new Promise((resolve) => {
    disk.writeMetadata = (bytes) => {
      disk.writeMetadata = writeMetadata;
      resolve();
      return new Promise((proceed) => (release = proceed)).then(() => writeMetadata(bytes));
    };
  });
  const bucket = cluster.bucket('things', { type: 'fresh' });
  const creating = cluster.createBucketType('fresh', { allowMult: false });
  await reached;
  await expect(bucket.put('k', 1)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT', outcome: 'not-applied' });
  release();
  await creating;
  await bucket.put('k', 1);
});

test('a get that waits for a cut-off partition to heal does not spin', async () => {
  const { cluster, bucket, wire, modules } = await openWired({ timeoutMs: 1000 });
  const primaries = primariesOf(bucket, 'k');
  await stopAll(cluster, primaries);
  await bucket.put('k', 1);
  void wire.hold(({ from, to }) => primaries.includes(from) !== primaries.includes(to));
  await startAll(cluster, primaries);
  await vi.waitFor(() => expect(modules.replicator.isIdle).toBe(true), 5000);
  const prioritize = vi.spyOn(modules.replicator, 'prioritize');
  wire.discard();
  expect((await bucket.get('k')).value).toBe(1);
  expect(prioritize.mock.calls.length).toBeLessThan(200);
});

test('settle gives up on a full disk, because retries are not progress', async () => {
  const { cluster, bucket } = await loaded({ count: 0, timeoutMs: 300 });
  const full = cluster.faults.disk(primariesOf(bucket, 'k')[2], { error: 'ENOSPC' });
  await failure(bucket.put('k', 1, { w: 3, pw: 3 }), 'QUORUM_UNMET');
  await failure(cluster.settle(), 'TIMEOUT', /did not finish/);
  full.heal();
  await cluster.settle({ timeoutMs: 5000 });
}, 10_000);

test('one bad record does not cost the only running copy of the others', async () => {
  const { cluster, bucket } = await loaded({ count: 0 });
  const [last, ...others] = primariesOf(bucket, 'k');
  const losses = record(cluster, 'storeLost');
  await bucket.put('k', 1);
  await stopAll(cluster, others);
  await cluster.faults.corrupt(bucket, 'k', { node: last, part: 'object' });
  await failure(bucket.get('k'), 'CORRUPT');
  await cluster.compact();
  expect((await cluster.bucket('other').query({ index: '$key' })).keys).toEqual([]);
  expect(losses).toEqual([]);
  expect(cluster.status().warnings).toEqual([expect.stringContaining(`${last} is damaged`)]);

  await startAll(cluster, others);
  await cluster.settle();
  expect((await bucket.get('k', { r: 3 })).value).toBe(1);
});

test('a call times out even if every timer fires late, as on a busy event loop', async () => {
  let lateMs = 0;
  const clock = {
    ...systemClock,
    elapsed: () => systemClock.elapsed() + lateMs,
    after(ms, callback, keepAlive) {
      const fire = () => {
        lateMs += 300;
        callback();
      };
      return systemClock.after(ms, fire, keepAlive);
    },
  };
  const { bucket, wire } = await openWired({ clock });
  void wire.hold(({ kind }) => kind === 'get');
  await failure(bucket.get('k', { timeoutMs: 200 }), 'TIMEOUT');
  expect(lateMs).toBeLessThan(5000);
}, 10_000);

test('a source that loses its disk before a handoff begins is not copied as if it were whole', async () => {
  const cluster = await openInMemory({ ringSize: 8 });
  const bucket = cluster.bucket('b');
  await bucket.putMany(Array.from({ length: 400 }, (_, n) => ({ key: `k${n}`, value: n })));
  const held = cluster.faults.hold({ kind: 'handoff' });
  await cluster.replace('n1', 'n6');
  await held.reached();
  await cluster.faults.crash('n1', { lose: 'disk' });
  await cluster.start('n1');
  held.heal();
  await cluster.settle();
  expect(await keysUnderEveryPlan(bucket, { index: '$key' }, 8)).toHaveLength(400);
  expect(await cluster.repair()).toEqual({ objectsRepaired: 0, entriesRepaired: 0 });
});

test('lowering nVal keeps the spare copies while the remaining primary is stopped', async () => {
  const cluster = await openInMemory({ ringSize: 8 });
  const bucket = cluster.bucket('b');
  await bucket.putMany(Array.from({ length: 50 }, (_, n) => ({ key: `k${n}`, value: n })));
  await cluster.stop('n3');
  await bucket.setProps({ nVal: 1 });
  await cluster.settle();
  expect((await bucket.query({ index: '$key' })).keys).toHaveLength(50);
});

test('a store that is lost while a handoff rests after its last batch is filled anew', async () => {
  const { cluster, bucket } = await openWired({ ringSize: 8, nodes: 4 });
  const keys = Array.from({ length: 80 }, (_, at) => `k${at}`);
  await bucket.putMany(keys.map((key) => ({ key, value: key })));
  await cluster.settle();
  const { value: transfer } = Object.getOwnPropertyDescriptor(ShardCopier.prototype, 'transfer');
  let loss;
  const spy = vi
    .spyOn(ShardCopier.prototype, 'transfer')
    .mockImplementation(function (shard, step, plannedAt, onBatch) {
      return transfer.call(this, shard, step, plannedAt, async (batch) => {
        await onBatch(batch);
        if (batch.sent > 0 && !loss)
          await (loss = cluster.faults.crash('n5', { lose: 'disk' }).then(() => cluster.start('n5')));
      });
    });
  onTestFinished(() => spy.mockRestore());
  await cluster.join('n5');
  await cluster.settle();
  expect(loss).toBeDefined();
  for (const key of keys) {
    expect((await bucket.inspect(key)).map(({ siblings }) => siblings[0]?.value)).toEqual([key, key, key]);
  }
});
