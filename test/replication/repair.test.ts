import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { primariesOf } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { expectHealed, loaded, nothingRepaired, record } from '../support/healing.js';
import { load, sampleObjects } from '../support/model.js';
import { keysUnderEveryPlan } from '../support/queries.js';
import { openWired } from '../support/wired.js';

const drift = ({ cluster, bucket }, key, part, replica = 0) =>
  cluster.faults.corrupt(bucket, key, { node: primariesOf(bucket, key)[replica], part, silent: true });

const holders = async (bucket, key) => (await bucket.inspect(key)).filter(({ siblings }) => siblings.length > 0).length;

describe('repair', () => {
  test('counts the copies of objects that it restores, and then finds nothing', async () => {
    const scene = await loaded();
    const events = record(scene.cluster, 'repair');
    await drift(scene, 'k0001', 'object', 0);
    await drift(scene, 'k0002', 'object', 1);
    await drift(scene, 'k0002', 'object', 2);
    expect((await scene.cluster.repair()).objectsRepaired).toBe(3);
    expect(events.reduce((sum, { objectsRepaired }) => sum + objectsRepaired, 0)).toBe(3);
    await expectHealed(scene);
  });

  test('restores a missing entry and removes an orphan: two repairs, then none', async () => {
    const { cluster, bucket, disk } = await openWired();
    const [node] = primariesOf(bucket, 'k');
    const withStore = async (use) => {
      await cluster.stop(node);
      const store = await disk.openStore(node, false);
      const { pairs } = await store.readText({ gte: 'e', lt: 'f' }, { countMax: 99, bytesMax: 1e6 });
      const result = await use(store, (term) => pairs.find(([key]) => key.includes(term)));
      await store.close();
      await cluster.start(node);
      await cluster.settle();
      return result;
    };
    await bucket.put('k', 1, { indexes: { colour_bin: 'red' } });
    const [key, value] = await withStore((_, entry) => entry('red'));
    await bucket.put('k', 2, { indexes: { colour_bin: 'blue' } });
    await withStore((store, entry) => store.write([{ key, value }, { key: entry('blue')[0] }], true));

    expect(await cluster.repair()).toEqual({ objectsRepaired: 0, entriesRepaired: 2 });
    expect(await cluster.repair()).toEqual(nothingRepaired);
    expect(await keysUnderEveryPlan(bucket, { index: 'colour_bin', eq: 'red' }, 16)).toEqual([]);
    expect(await keysUnderEveryPlan(bucket, { index: 'colour_bin', eq: 'blue' }, 16)).toEqual(['k']);
  });

  test('exchanges only hashes between equal replicas', async () => {
    const { cluster, bucket, wire } = await openWired({ ringSize: 8 });
    await load(bucket, sampleObjects(1000));
    await cluster.settle();
    wire.exchanges = [];
    expect(await cluster.repair()).toEqual(nothingRepaired);

    const digests = wire.exchanges.filter(({ body }) => body.op === 'digest');
    expect(new Set(wire.exchanges.map(({ body }) => body.op))).toEqual(new Set(['digest', 'audit']));
    expect(digests).toHaveLength(8 * 3);
    for (const { reply } of digests) expect(JSON.stringify(reply).length).toBeLessThan(200);
  });

  test('mends the running replicas while a node is stopped', async () => {
    const scene = await loaded();
    const away = primariesOf(scene.bucket, 'k0001')[2];
    await drift(scene, 'k0001', 'object');
    await scene.cluster.stop(away);
    expect((await scene.cluster.repair()).objectsRepaired).toBe(1);
    await scene.cluster.start(away);
    await expectHealed(scene);
  });

  test('fails, rather than reporting nothing, if a running replica does not answer', async () => {
    const { cluster } = await loaded({ count: 10, timeoutMs: 100 });
    cluster.faults.drop({ kind: 'repair', to: 'n2' });
    await expect(cluster.repair()).rejects.toMatchObject({ code: expect.stringMatching(/TIMEOUT|COVERAGE/) });
  });

  test('can be aborted', async () => {
    const { cluster } = await loaded({ count: 10 });
    const held = cluster.faults.hold({ kind: 'repair' });
    const controller = new AbortController();
    const repairing = cluster.repair({ signal: controller.signal });
    await held.reached();
    controller.abort();
    await failure(repairing, 'ABORTED');
  });
});

test('a get that sees a stale copy repairs it', async () => {
  const scene = await loaded();
  await drift(scene, 'k0001', 'object');
  expect(await holders(scene.bucket, 'k0001')).toBe(2);
  expect((await scene.bucket.get('k0001', { r: 3 })).value).toEqual({ i: 1, round: 0 });
  expect(await holders(scene.bucket, 'k0001')).toBe(3);
  await expectHealed(scene);
});

describe('the background pass', () => {
  async function driftForAMinute(antiEntropy) {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const scene = await loaded({ antiEntropy, count: 20, ringSize: 8 });
    const events = record(scene.cluster, 'repair');
    await drift(scene, 'k0001', 'object');
    await drift(scene, 'k0002', 'entries');
    // Small steps let the stores answer in between.
    for (let step = 0; step < 600; step++) await vi.advanceTimersByTimeAsync(100);
    return { scene, events };
  }

  test('is on by default, and mends objects and entries', async () => {
    const { scene, events } = await driftForAMinute(undefined);
    expect(events.some(({ objectsRepaired }) => objectsRepaired > 0)).toBe(true);
    expect(events.some(({ entriesRepaired }) => entriesRepaired > 0)).toBe(true);
    await expectHealed(scene);
  });

  test('can be turned off', async () => {
    const { scene, events } = await driftForAMinute(false);
    expect(events).toEqual([]);
    expect(await holders(scene.bucket, 'k0001')).toBe(2);
  });
});
