import { expect, test } from 'vitest';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { churn, expectExact, expectHealed, loaded, nextEvent, record, stepUntilSettled } from '../support/healing.js';
import { load, sampleObjects } from '../support/model.js';
import { rowsUnderEveryPlan } from '../support/queries.js';

test.each([
  ['join', 'n6'],
  ['leave', 'n1'],
])('at every step of a paused %s, every plan gives the full set once', async (call, node) => {
  const scene = await loaded({ ringSize: 8, count: 24, transferBatch: 2, timeoutMs: 60_000 });
  const { cluster, bucket, model } = scene;
  const held = cluster.faults.hold({ kind: 'handoff' });
  await cluster[call](node);
  const steps = await stepUntilSettled(cluster, held, async (step) => {
    if (step % 5 === 4) await churn(scene, step, 8);
    expect(await rowsUnderEveryPlan(bucket, { index: 'tag_bin' }, 8)).toEqual(model.rows({ index: 'tag_bin' }));
  });
  expect(steps).toBeGreaterThan(15);
  await expectHealed(scene);
});

test('events count the objects of each vnode that moves, a batch at a time', async () => {
  const { cluster, bucket, model } = await loaded({ transferBatch: 4 });
  const events = record(cluster, 'transfer');
  const { moves } = await cluster.join('n6');
  await cluster.settle();

  expect(new Set(events.map(({ vnode }) => vnode))).toEqual(new Set(moves.map(({ vnode }) => vnode)));
  for (const move of moves) {
    const keys = [...model.objects.keys()].filter((key) => bucket.preflist(key).some((at) => at.vnode === move.vnode));
    let before = 0;
    for (const event of events.filter(({ vnode }) => vnode === move.vnode)) {
      expect(event).toMatchObject({ ...move, total: keys.length });
      expect(event.done - before).toBeOneOf([1, 2, 3, 4]);
      before = event.done;
    }
    expect(before).toBe(keys.length);
  }
});

test('status lists the transfers that wait, and the progress of those under way', async () => {
  const { cluster } = await loaded({ transferBatch: 2, timeoutMs: 60_000 });
  const events = record(cluster, 'transfer');
  const held = cluster.faults.hold({ kind: 'handoff' });
  const { moves } = await cluster.join('n6');
  expect(cluster.status().transfers).toMatchObject(moves.map((move) => ({ ...move, done: 0 })));
  expect(cluster.status().behind).toMatchObject(moves.map(({ vnode, to }) => ({ vnode, node: to })));

  while (events.length === 0) await held.step();
  expect(cluster.status().transfers).toContainEqual(events.at(-1));
  expect(events.at(-1).done).toBeLessThan(events.at(-1).total);
  held.heal();
  await cluster.settle();
  expect(cluster.status()).toMatchObject({ transfers: [], behind: [] });
});

const mishaps = {
  stop: (cluster, node) => cluster.stop(node),
  crash: (cluster, node) => cluster.faults.crash(node),
  'loss of unsynced writes': (cluster, node) => cluster.faults.crash(node, { lose: 'unsynced' }),
  'loss of the disk': (cluster, node) => cluster.faults.crash(node, { lose: 'disk' }),
};

test.each(Object.keys(mishaps).flatMap((mishap) => ['from', 'to'].map((end) => ({ mishap, end }))))(
  'a transfer survives a $mishap at its $end end',
  async ({ mishap, end }) => {
    const scene = await loaded({ transferBatch: 1, count: 60 });
    const { cluster } = scene;
    const begun = nextEvent(cluster, 'transfer');
    const held = cluster.faults.hold({ kind: 'handoff', after: 25 });
    await cluster.join('n6');
    const [transfer] = await Promise.all([begun, held.reached()]);
    await mishaps[mishap](cluster, transfer[end]);
    held.heal();
    await churn(scene, 1);
    await expectExact(scene);
    await cluster.start(transfer[end]);
    await expectHealed(scene);
  },
);

test('a receiver that loses its unsynced writes just after a handoff has lost nothing', async () => {
  const scene = await loaded({ nodes: 1, sync: false });
  const { cluster } = scene;
  await cluster.replace('n1', 'n2');
  await cluster.settle();
  expect(cluster.status().nodes).toEqual([{ name: 'n2', state: 'up' }]);
  await cluster.faults.crash('n2', { lose: 'unsynced' });
  await cluster.start('n2');
  await expectHealed(scene);
});

test('a reopen resumes a transfer', async () => {
  const dir = tempDir();
  const first = await loaded({ open: openOnDisk, dir, transferBatch: 2 });
  const held = first.cluster.faults.hold({ kind: 'handoff', after: 30 });
  await first.cluster.replace('n1', 'n6');
  await held.reached();
  const { owners } = first.cluster.ring;
  await first.cluster.close();

  const cluster = await openOnDisk({ dir });
  const scene = { cluster, bucket: cluster.bucket('things'), model: first.model };
  expect(cluster.ring.owners).toEqual(owners);
  await expectExact(scene);
  await expectHealed(scene);
  expect(cluster.status().nodes.map(({ name }) => name)).not.toContain('n1');
});

test('settle says which stopped node a transfer is waiting for', async () => {
  const scene = await loaded();
  await scene.cluster.stop('n2');
  await scene.cluster.leave('n1');
  await failure(scene.cluster.settle(), 'COVERAGE_INCOMPLETE', /waiting for stopped nodes: n2/);
  await expectExact(scene);
  await scene.cluster.start('n2');
  await expectHealed(scene);
});

test('a node whose catch-up is held is behind, and no plan misses what it missed', async () => {
  const scene = await loaded({ count: 0, ringSize: 64 });
  const { cluster, bucket, model } = scene;
  await cluster.stop('n2');
  await load(bucket, sampleObjects(100), model);
  const held = cluster.faults.hold({ kind: 'handoff' });
  await cluster.start('n2');
  await held.reached();
  expect(new Set(cluster.status().behind.map(({ node }) => node))).toEqual(new Set(['n2']));
  await expectExact(scene);
  held.heal();
  await expectHealed(scene);
});
