// Stores that LevelDB opens without complaint, although they are not what their node wrote.
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { expect, test } from 'vitest';
import { contentsOf, copyOf, pairsIn, withLevel } from '../format/files.js';
import { openOnDisk } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { expectExact, FOUR_NODES, fileIn, itemsOf, ONE_NODE, written } from './scene.js';

const items = itemsOf(160, 1000);
const objectsIn = async (store) => (await pairsIn(store)).filter(([key]) => key[0] === 'o');

/** Opens the cluster, and expects exact answers and each of `nodes` to get back the objects in `held`. */
async function expectRebuilt(dir, held) {
  const cluster = await openOnDisk({ dir });
  await expectExact(cluster, items);
  await cluster.settle();
  await cluster.close();
  for (const [node, objects] of Object.entries(held)) expect(await objectsIn(join(dir, node))).toEqual(objects);
}

async function damageLog(store, change) {
  const held = await objectsIn(store);
  const path = fileIn(store, '.log');
  writeFileSync(path, change(readFileSync(path)));
  expect((await objectsIn(store)).length, 'LevelDB opens it with objects missing').toBeLessThan(held.length);
  return held;
}

const flipMiddle = (log) => log.with(40_000, log[40_000] ^ 1);

test('a log with batches missing from the middle is rebuilt', async () => {
  const dir = await written(items, FOUR_NODES);
  const [lastBatch] = await pairsIn(join(dir, 'n1'));
  const n1 = await damageLog(join(dir, 'n1'), flipMiddle);
  expect(await pairsIn(join(dir, 'n1')), 'its end is intact').toContainEqual(lastBatch);
  await expectRebuilt(dir, { n1 });
});

test('a log that has lost its end is rebuilt', async () => {
  const dir = await written(items, FOUR_NODES);
  await expectRebuilt(dir, { n1: await damageLog(join(dir, 'n1'), (log) => log.subarray(0, 40_000)) });
});

test('the only store is refused if batches are missing', async () => {
  const dir = await written(items, ONE_NODE);
  await damageLog(join(dir, 'n1'), flipMiddle);
  await failure(openCluster({ dir }), 'CORRUPT', /missing from the middle/);
});

test('a store rolled back behind its last clean stop is rebuilt', async () => {
  const dir = await written(items.slice(0, 80), FOUR_NODES);
  const store = join(dir, 'n1');
  const backup = copyOf(store);
  await written(items.slice(80), { dir });
  const n1 = await objectsIn(store);
  rmSync(store, { recursive: true });
  cpSync(backup, store, { recursive: true });
  expect((await objectsIn(store)).length).toBeLessThan(n1.length);
  await expectRebuilt(dir, { n1 });
});

test('swapped directories are rebuilt', async () => {
  const dir = await written(items, FOUR_NODES);
  const held = { n1: await objectsIn(join(dir, 'n1')), n2: await objectsIn(join(dir, 'n2')) };
  for (const [from, to] of [
    ['n1', 'spare'],
    ['n2', 'n1'],
    ['spare', 'n2'],
  ])
    renameSync(join(dir, from), join(dir, to));
  expect(await objectsIn(join(dir, 'n1'))).not.toEqual(held.n1);
  await expectRebuilt(dir, held);
});

async function loseCurrent(store) {
  await withLevel(store, () => {});
  rmSync(join(store, 'CURRENT'));
  expect(await pairsIn(store), 'LevelDB would open it empty').toEqual([]);
}

test('a store without CURRENT is rebuilt', async () => {
  const dir = await written(items, FOUR_NODES);
  const n1 = await objectsIn(join(dir, 'n1'));
  await loseCurrent(join(dir, 'n1'));
  await expectRebuilt(dir, { n1 });
});

test('the only store keeps its tables if CURRENT is missing', async () => {
  const dir = await written(items, ONE_NODE);
  await loseCurrent(join(dir, 'n1'));
  const before = contentsOf(join(dir, 'n1'));
  await failure(openCluster({ dir }), 'CORRUPT', /CURRENT/);
  expect(contentsOf(join(dir, 'n1'))).toEqual(before);
});

async function withThreeMissing() {
  const dir = await written(items, FOUR_NODES);
  const nodes = ['n1', 'n2', 'n3'];
  for (const node of nodes) renameSync(join(dir, node), join(dir, `away-${node}`));
  const cluster = await openOnDisk({ dir });
  const error = await failure(cluster.bucket('b').query({ index: 'tag_bin' }), 'COVERAGE_INCOMPLETE');
  expect(error.partitions).toEqual([0, 4]);
  return { dir, nodes, cluster };
}

test('stores that were only away when the cluster opened can be put back', async () => {
  const { dir, nodes, cluster } = await withThreeMissing();
  await failure(cluster.settle(), 'COVERAGE_INCOMPLETE');
  expect((await failure(cluster.start('n1'), 'CORRUPT', /put it back/)).partitions).toEqual([0, 4]);
  await cluster.close();
  for (const node of nodes) renameSync(join(dir, `away-${node}`), join(dir, node));
  await expectExact(await openOnDisk({ dir }), items);
  expect(readdirSync(dir).filter((name) => name.startsWith('ringdex.kept-'))).toEqual([]);
});

test('accepting the loss of one such store gives up the others, and the rest of the data reads again', async () => {
  const { cluster } = await withThreeMissing();
  await failure(cluster.remove('n1'), 'COVERAGE_INCOMPLETE');
  expect((await cluster.remove('n1', { acceptLoss: true })).partitionsLost).toEqual([0, 4]);
  await cluster.settle();
  const bucket = cluster.bucket('b');
  const kept = items.filter(({ key }) => bucket.preflist(key)[0].vnode % 4 !== 0);
  expect((await bucket.query({ index: '$key' })).keys).toEqual(kept.map(({ key }) => key));
});

test('a directory that is deleted under a running node is noticed and rebuilt', async () => {
  const dir = await written(items, FOUR_NODES);
  const cluster = await openOnDisk({ dir });
  rmSync(join(dir, 'n2'), { recursive: true });
  await cluster.settle();
  expect(await objectsIn(copyOf(join(dir, 'n2')))).not.toHaveLength(0);
});
