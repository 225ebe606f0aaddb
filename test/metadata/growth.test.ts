import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { decodeState, encodeState } from '../../lib/metadata/format.js';
import { LevelStore } from '../../lib/runtime/level-store.js';
import { systemClock } from '../../lib/runtime/system.js';
import { churn, expectExact, expectHealed } from '../support/healing.js';
import { load, sampleObjects } from '../support/model.js';
import { openWired } from '../support/wired.js';

const bucketsOf = (cluster, count) => Array.from({ length: count }, (_, at) => cluster.bucket(`b${at}`));

function spyOn(object, method) {
  const spy = vi.spyOn(object, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

/** Its short background timers never fire, so healing that can wait does so until `settle()`. */
const patientClock = Object.assign(Object.create(systemClock), {
  after: (ms, ...rest) => systemClock.after(ms > 100 && ms <= 1000 ? 60_000 : ms, ...rest),
});

describe('settings of many buckets', () => {
  test('a change looks at few other buckets, and saves them all', async () => {
    const { cluster, modules, disk } = await openWired();
    await cluster.createBucketType('kind', { allowMult: false });
    await Promise.all(bucketsOf(cluster, 3000).map((bucket) => bucket.setProps({ w: 1 })));
    await cluster.bucket('b0').setProps({ w: 2 });
    const seen = new Set();
    for (const bucket of modules.catalog.snapshot().buckets) {
      const { id } = bucket;
      Object.defineProperty(bucket, 'id', { get: () => (seen.add(id), id) });
    }
    const write = spyOn(disk, 'writeMetadata');
    await cluster.bucket('b1').setProps({ w: 3 });
    await cluster.updateBucketType('kind', { nVal: 2 });
    await (await cluster.bucket('b2').createIndex('n_int', { path: 'n' })).done;
    expect(seen.size).toBeLessThan(300);
    const [bytes] = write.mock.lastCall;
    expect(decodeState(bytes).buckets).toEqual(modules.catalog.snapshot().buckets);
    expect(Buffer.compare(encodeState(decodeState(bytes)), bytes)).toBe(0);
  });

  test('a change that cannot be saved leaves no trace in what it shared with its draft', async () => {
    const { bucket, modules, disk } = await openWired();
    await (await bucket.createIndex('n_int', { path: 'n' })).done;
    const before = structuredClone(modules.catalog.snapshot());
    const write = spyOn(disk, 'writeMetadata').mockRejectedValue(new Error('the disk is full'));
    await expect(bucket.createIndex('n_int', { path: 'n', resident: true })).rejects.toThrow(/full/);
    await expect(bucket.setProps({ nVal: 2 })).rejects.toThrow(/full/);
    expect(modules.catalog.snapshot()).toEqual(before);
    expect(decodeState(write.mock.lastCall[0]).buckets).toEqual(before.buckets);
    write.mockRestore();
  });
});

describe('changes of nVal', () => {
  test('made together share one lane', async () => {
    const { cluster, modules } = await openWired();
    await Promise.all(bucketsOf(cluster, 100).map((bucket) => bucket.setProps({ nVal: 2 })));
    expect(modules.placement.groups.size).toBe(2);
  });

  test.each([2, 5])('to %i, made in turn between writes, share one lane', async (nVal) => {
    const { cluster, modules } = await openWired({ ringSize: 8, clock: patientClock });
    const scenes = [];
    for (const bucket of bucketsOf(cluster, 4)) {
      const scene = { cluster, bucket, model: await load(bucket, sampleObjects(16)) };
      await bucket.setProps({ nVal });
      await churn(scene, 1, 8);
      await expectExact(scene);
      scenes.push(scene);
    }
    expect(modules.placement.groups.size).toBe(2);
    for (const scene of scenes) await expectHealed(scene);
  });

  test.each(['has begun to heal', 'knows nothing of an outage'])('do not join a lane that %s', async (reason) => {
    const { cluster, modules, bucket } = await openWired({ ringSize: 8, clock: patientClock });
    const scene = { cluster, bucket, model: await load(bucket, sampleObjects(30)) };
    await cluster.bucket('first').setProps({ nVal: 2 });
    if (reason === 'has begun to heal') await cluster.settle();
    else await cluster.stop('n2');
    await churn(scene, 1);
    await bucket.setProps({ nVal: 2 });
    expect(modules.placement.groups.size).toBe(3);
    await cluster.start('n2');
    await expectHealed(scene);
  });
});

test('expired objects that must wait for a stopped node are read once, and reaped when it is back', async () => {
  let aheadMs = 0;
  const { cluster, bucket, modules } = await openWired({ ringSize: 8 });
  const now = modules.time.now.bind(modules.time);
  modules.time.now = () => now() + aheadMs;
  const items = Array.from({ length: 200 }, (_, at) => ({ key: `k${at}`, value: at, ttlMs: 60_000 }));
  await cluster.stop('n2');
  await bucket.putMany(items);
  aheadMs = 61_000;
  const reads = spyOn(LevelStore.prototype, 'readText');
  async function expiriesRead() {
    reads.mockClear();
    await cluster.settle();
    const chunks = await Promise.all(reads.mock.results.map(({ value }) => value));
    return chunks.flatMap(({ pairs }) => pairs).filter(([key]) => key[0] === 'x').length;
  }
  expect(await expiriesRead()).toBeGreaterThan(200);
  expect(await expiriesRead()).toBe(0);
  await cluster.start('n2');
  await cluster.settle();
  await cluster.settle();
  for (const { key } of items.slice(0, 30)) {
    expect((await bucket.inspect(key)).flatMap(({ siblings }) => siblings)).toEqual([]);
  }
});
