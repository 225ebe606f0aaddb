import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openInMemory, openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { churn } from '../support/healing.js';
import { alterFile, expectBackupOf, flipBit, sceneOf, small, Traffic } from './scene.js';

const storesIn = (backup) => readdirSync(backup).filter((name) => /^n\d$/.test(name));

const harms = {
  'its directory wiped': (store) => rmSync(store, { recursive: true }),
  'a damaged table': (store) => alterFile(store, '.ldb', flipBit),
  'a damaged log': (store) => alterFile(store, '.log', flipBit),
};

/** Every store has a table and a log, and n2 is stopped. */
async function withStoppedNode(options) {
  const scene = await sceneOf(openOnDisk, options);
  await scene.cluster.compact();
  await churn(scene, 1, 16);
  await scene.cluster.stop('n2');
  return { ...scene, store: join(scene.dir, 'n2') };
}

test.each(Object.entries(harms))('a stopped node with %s is left out, and rebuilt in the backup', async (_, harm) => {
  const { cluster, store, to } = await withStoppedNode({ nodes: 3 });
  harm(store);
  const traffic = new Traffic(cluster);
  await traffic.advance(12);
  const backup = await traffic.backUp(to);
  await traffic.stop();
  expect(storesIn(to)).toEqual(['n1', 'n3']);
  await traffic.expectOneMoment(backup);
});

test.each([
  ...Object.entries(harms),
  ['a log cut short', (store) => alterFile(store, '.log', (bytes) => bytes.subarray(0, bytes.length >> 1))],
])('no backup is made if the only copy of something is on a stopped node with %s', async (_, harm) => {
  const { cluster, store, parent, to } = await withStoppedNode({ nodes: 2, nVal: 1 });
  harm(store);
  const error = await failure(cluster.backup(to), 'COVERAGE_INCOMPLETE', /only n2 has every write/);
  expect(error.partitions).toHaveLength(4);
  expect(readdirSync(parent)).toEqual([]);
});

test('a stopped last holder is copied if it is sound, and refused if it was put back from an older copy', async () => {
  const scene = await withStoppedNode({ nodes: 2, nVal: 1 });
  const { cluster, model, store, parent, to } = scene;
  const older = tempDir();
  cpSync(store, older, { recursive: true });
  await cluster.start('n2');
  await churn(scene, 2, 16);
  await cluster.stop('n2');
  await cluster.backup(to);
  await expectBackupOf(model, to);

  rmSync(store, { recursive: true });
  cpSync(older, store, { recursive: true });
  await failure(cluster.backup(join(parent, 'second')), 'COVERAGE_INCOMPLETE', /only n2/);
});

test('no backup is made if the only copy of something is in a damaged log of a running node', async () => {
  const { cluster, dir, to } = await sceneOf(openOnDisk, { nodes: 1, nVal: 1 });
  alterFile(join(dir, 'n1'), '.log', flipBit);
  await failure(cluster.backup(to), 'COVERAGE_INCOMPLETE', /only n1.*checksum/);
});

test.each([
  [3, async ({ cluster, model, to }) => cluster.backup(to).then(() => expectBackupOf(model, to))],
  [1, ({ cluster, to }) => failure(cluster.backup(to), 'COVERAGE_INCOMPLETE', /only n2/)],
])('in memory, a lost store is left out only if there are replicas: nVal %i', async (nVal, check) => {
  const scene = await sceneOf(openInMemory, { nodes: 3, nVal });
  await scene.cluster.faults.crash('n2', { lose: 'disk' });
  await check(scene);
});

test('a backup gathers the stores in nodeDirs, does without a missing mount, and opens with no nodeDirs', async () => {
  const nodeDirs = { n1: tempDir(), n2: tempDir() };
  const { cluster: first, dir, model, to } = await sceneOf(openOnDisk, { nodes: 3, nodeDirs });
  await first.close();
  rmSync(nodeDirs.n2, { recursive: true });
  const cluster = await openOnDisk({ ...small, dir, nodeDirs });
  await failure(cluster.backup(join(nodeDirs.n1, 'backup')), 'INVALID_ARGUMENT', /inside/);
  await cluster.backup(to);
  expect(storesIn(to)).toEqual(['n1', 'n3']);
  await expectBackupOf(model, to);
});
