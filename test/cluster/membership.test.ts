import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { backends, openInMemory, openOnDisk, primariesOf, stopAll, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { churn, expectExact, expectHealed, loaded, statesOf } from '../support/healing.js';
import { keysUnderEveryPlan } from '../support/queries.js';

const changes = [
  { call: 'join', args: ['n6'], members: ['n1', 'n2', 'n3', 'n4', 'n5', 'n6'] },
  { call: 'leave', args: ['n1'], members: ['n2', 'n3', 'n4', 'n5'] },
  { call: 'replace', args: ['n3', 'n7'], members: ['n1', 'n2', 'n4', 'n5', 'n7'] },
  { call: 'remove', args: ['n4'], members: ['n1', 'n2', 'n3', 'n5'] },
];
const membersOf = (cluster) => Object.keys(statesOf(cluster)).sort();
const snapshot = (cluster) => ({ ring: cluster.ring, status: cluster.status() });

describe.each(changes)('$call', ({ call, args, members }) => {
  test.each(backends)('$name, keeps every answer exact under writes', async ({ open }) => {
    const scene = await loaded({ open, count: 60, transferBatch: 2 });
    await scene.cluster[call](...args);
    await churn(scene, 1);
    await expectExact(scene);
    await expectHealed(scene);
    expect(membersOf(scene.cluster)).toEqual(members);
    expect([...new Set(scene.cluster.ring.owners)].sort()).toEqual(members);
  });

  test('with dryRun changes nothing, and foretells the moves', async () => {
    const cluster = await openInMemory({ ringSize: 16 });
    const before = snapshot(cluster);
    const foretold = await cluster[call](...args, { dryRun: true });
    expect(snapshot(cluster)).toEqual(before);

    expect(await cluster[call](...args)).toEqual(foretold);
    const moves = cluster.ring.owners.map((to, vnode) => ({ vnode, from: before.ring.owners[vnode], to }));
    expect(foretold.moves).toEqual(moves.filter(({ from, to }) => from !== to));
    expect(cluster.ring.version).toBeGreaterThan(before.ring.version);
  });
});

test('a dry run warns of crowded replicas, and of moves that must wait', async () => {
  const cluster = await openInMemory({ nodes: 3, ringSize: 16 });
  await cluster.stop('n2');
  expect((await cluster.leave('n1', { dryRun: true })).warnings).toEqual([
    expect.stringMatching(/16 of 16 partitions do not have their replicas on distinct nodes/),
    expect.stringMatching(/n2 is stopped/),
  ]);
});

describe('a refusal names its cause and changes nothing', () => {
  const unsafeNames = ['', '..', '../n6', 'a/b', 'a\\b', 'a\0', 'nul', 'n6.', 'ringdex.lock', 'x'.repeat(65), 6];
  test.each([
    ['leave', ['n9'], /unknown node.*n9/],
    ['remove', ['n9'], /unknown node.*n9/],
    ['replace', ['n9', 'n6'], /unknown node.*n9/],
    ['join', ['n2'], /duplicate node name n2/],
    ['join', ['N2'], /duplicate node name N2/],
    ['join', ['n2', { dryRun: true }], /duplicate/],
    ['replace', ['n1', 'n2'], /duplicate node name n2/],
    ['replace', ['n1', 'n1'], /duplicate node name n1/],
    ['replace', ['n1', '../n6'], /directory name/],
    ['join', ['n6', { dryrun: true }], /dryrun/],
    ['leave', ['n1', { acceptLoss: true }], /acceptLoss/],
    ['remove', ['n1', { acceptLoss: 'yes' }], /acceptLoss/],
    ...unsafeNames.map((name) => ['join', [name], /directory name/]),
  ])('%s %j', async (call, args, cause) => {
    const cluster = await openInMemory({ ringSize: 8 });
    const before = snapshot(cluster);
    await failure(cluster[call](...args), 'INVALID_ARGUMENT', cause);
    expect(snapshot(cluster)).toEqual(before);
  });

  test.each(['leave', 'remove'])('%s of the last node that is staying', async (call) => {
    const scene = await loaded({ nodes: 2, count: 20 });
    const held = scene.cluster.faults.hold({ kind: 'handoff' });
    await scene.cluster.leave('n1');
    await failure(scene.cluster.leave('n1'), 'INVALID_ARGUMENT', /n1 is already leaving/);
    await failure(scene.cluster[call]('n2'), 'INVALID_ARGUMENT', /n2 is the last node/);
    held.heal();
    await expectHealed(scene);
    expect(statesOf(scene.cluster)).toEqual({ n2: 'up' });
  });
});

describe('removing the last current copy of a partition', () => {
  async function lastCopy() {
    const cluster = await openInMemory({ ringSize: 16 });
    const bucket = cluster.bucket('things');
    await bucket.setProps({ nVal: 1 });
    await cluster.settle();
    const keys = Array.from({ length: 60 }, (_, n) => `k${n}`).sort();
    await bucket.putMany(keys.map((key) => ({ key, value: 0 })));
    const survivors = keys.filter((key) => primariesOf(bucket, key)[0] !== 'n2');
    await cluster.stop('n2');
    return { cluster, bucket, keys, survivors };
  }

  test('is refused, and the data is there when the node returns', async () => {
    const { cluster, bucket, keys } = await lastCopy();
    const before = snapshot(cluster);
    const error = await failure(cluster.remove('n2'), 'COVERAGE_INCOMPLETE', /n2 holds the last current.*acceptLoss/);
    expect(error.partitions).toHaveLength(cluster.ring.owners.filter((node) => node === 'n2').length);
    expect(await cluster.remove('n2', { acceptLoss: true, dryRun: true })).toMatchObject({
      partitionsLost: error.partitions,
    });
    expect(snapshot(cluster)).toEqual(before);
    await cluster.start('n2');
    expect(await keysUnderEveryPlan(bucket, { index: '$key' }, 16)).toEqual(keys);
  });

  test('goes ahead with acceptLoss, which reports the partitions and keeps the rest', async () => {
    const { cluster, bucket, survivors } = await lastCopy();
    const { partitions } = await failure(cluster.remove('n2'), 'COVERAGE_INCOMPLETE');
    expect((await cluster.remove('n2', { acceptLoss: true })).partitionsLost).toEqual(partitions);
    await cluster.settle();
    expect(await keysUnderEveryPlan(bucket, { index: '$key' }, 16)).toEqual(survivors);
    expect(cluster.status().warnings).toEqual([]);
  });

  test('is what a third remove in a row would do, before any rebuild', async () => {
    const scene = await loaded();
    const { cluster, bucket } = scene;
    const nodes = primariesOf(bucket, 'k0000');
    const held = cluster.faults.hold({ kind: 'handoff' });
    await stopAll(cluster, nodes);
    for (const node of nodes.slice(0, 2)) expect((await cluster.remove(node)).partitionsLost).toEqual([]);
    await failure(cluster.remove(nodes[2]), 'COVERAGE_INCOMPLETE', /last current copy/);
    held.heal();
    await cluster.start(nodes[2]);
    await expectHealed(scene);
  });
});

test('calls that overlap take effect in the order in which they were made', async () => {
  const scene = await loaded({ transferBatch: 2 });
  const { cluster } = scene;
  await Promise.all([
    cluster.join('n6'),
    cluster.leave('n1'),
    cluster.replace('n6', 'n7'),
    failure(cluster.join('n7'), 'INVALID_ARGUMENT', /duplicate/),
    cluster.remove('n2'),
    cluster.join('n2'),
    churn(scene, 1),
  ]);
  await expectExact(scene);
  await expectHealed(scene);
  expect(membersOf(cluster)).toEqual(['n2', 'n3', 'n4', 'n5', 'n7']);
});

test('a node that is still leaving may join again', async () => {
  const scene = await loaded({ transferBatch: 2 });
  const held = scene.cluster.faults.hold({ kind: 'handoff', after: 40 });
  await scene.cluster.leave('n1');
  await held.reached();
  expect(statesOf(scene.cluster).n1).toBe('leaving');
  await churn(scene, 1);
  await scene.cluster.join('n1');
  held.heal();
  await expectHealed(scene);
  expect(statesOf(scene.cluster).n1).toBe('up');
});

test('the directory of a node that has left is gone, and the name starts afresh', async () => {
  const dir = tempDir();
  const scene = await loaded({ open: openOnDisk, dir, count: 40 });
  expect(existsSync(join(dir, 'n1'))).toBe(true);
  await scene.cluster.leave('n1');
  await scene.cluster.settle();
  expect(existsSync(join(dir, 'n1'))).toBe(false);
  await churn(scene, 1);
  await scene.cluster.join('n1');
  await expectHealed(scene);
});

test('a typed bucket is answered through a node that has just joined', async () => {
  const cluster = await openInMemory({ ringSize: 16 });
  await cluster.createBucketType('wide', { nVal: 4, allowMult: false });
  const bucket = cluster.bucket('things', { type: 'wide' });
  await bucket.putMany(['a', 'b', 'c'].map((key) => ({ key, value: key, indexes: { colour_bin: 'red' } })));
  cluster.faults.hold({ kind: 'handoff' });
  await cluster.join('n6');
  expect(await keysUnderEveryPlan(bucket, { index: 'colour_bin', eq: 'red', via: 'n6' }, 16)).toEqual(['a', 'b', 'c']);
  expect((await bucket.get('b', { via: 'n6' })).value).toBe('b');
});

describe('badly spaced owners', () => {
  const owners = [...'aaaabbbbccccddee'];

  test('are warned of, and mended by a join', async () => {
    const scene = await loaded({ owners });
    expect(scene.cluster.status().warnings).toEqual([expect.stringMatching(/not have their replicas on distinct/)]);
    await scene.cluster.join('f');
    await churn(scene, 1);
    await expectHealed(scene);
    expect(scene.cluster.status().warnings).toEqual([]);
  });

  test('refuse, rather than shorten, an answer that one stopped node holds all of', async () => {
    const scene = await loaded({ owners });
    const { cluster, bucket } = scene;
    await cluster.stop('a');
    const { partitions } = await failure(bucket.query({ index: '$key' }), 'COVERAGE_INCOMPLETE');
    expect(partitions).toHaveLength(2);
    await failure(cluster.remove('a'), 'COVERAGE_INCOMPLETE', /last current copy/);
    await cluster.start('a');
    await cluster.leave('a');
    await expectHealed(scene);
  });
});
