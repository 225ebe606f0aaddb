// Harms that were each seen to give wrong answers, to abort the process or to keep the whole cluster shut.
import { copyFileSync, cpSync, rmSync, statSync, truncateSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { copyOf, pairsIn } from '../format/files.js';
import { fileIn } from '../hazards/scene.js';
import { filesIn, flipBit } from '../runtime/leveldb/stores.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { record } from '../support/healing.js';
import { killedAfter } from './children.js';
import { items } from './items.js';

const SLOW = { timeout: 300_000 };
const manifestIn = (store) => join(store, filesIn(store, /^MANIFEST-/)[0]);
const cutInHalf = (path) => truncateSync(path, statSync(path).size >> 1);

/** Harms n1 in a copy of a cluster. Of all the items, exactly `live` must be found, and n1 alone must be rebuilt. */
async function expectRebuilt(original, harm, cause, live) {
  const dir = copyOf(original);
  harm(join(dir, 'n1'));
  const cluster = await openOnDisk({ dir });
  const lost = record(cluster, 'storeLost');
  const bucket = cluster.bucket('b');
  async function expectExact() {
    for (let planOffset = 0; planOffset < 5; planOffset++) {
      expect(await bucket.count({ index: 'tag_bin', planOffset })).toBe(live.length);
    }
    const found = await bucket.getMany(items.map(({ key }) => key));
    expect(found.flatMap((object) => object?.value ?? [])).toEqual(live.map(({ value }) => value));
  }
  await expectExact();
  await cluster.settle();
  await cluster.repair();
  await expectExact();
  expect(lost).toEqual([{ node: 'n1', cause: expect.stringMatching(cause), partitionsLost: [] }]);
  await cluster.close();
}

describe('after SIGKILL', SLOW, () => {
  test('a store whose log is cut or deleted, or that is put back from a backup, is rebuilt, and no deleted key returns', async () => {
    const { dir, backup } = await killedAfter('deletes');
    const objects = (await pairsIn(join(dir, 'n2'))).filter(([key]) => key[0] === 'o').map(([key]) => key.slice(-8));
    expect(objects.sort()[0] >= items[200].key, 'the tombstones have been reaped').toBe(true);
    const live = items.slice(200, 1000);
    await expectRebuilt(dir, (store) => cutInHalf(fileIn(store, '.log')), /latest writes are missing/, live);
    await expectRebuilt(dir, (store) => rmSync(fileIn(store, '.log')), /log \d+\.log is missing/, live);
    const putBack = (store) => {
      rmSync(store, { recursive: true });
      cpSync(backup, store, { recursive: true });
    };
    await expectRebuilt(dir, putBack, /latest writes are missing/, live);
  });

  test('a store with one flipped bit in a table is rebuilt', async () => {
    const { dir } = await killedAfter('tables');
    const flip = (store) => flipBit(fileIn(store, '.ldb'), statSync(fileIn(store, '.ldb')).size >> 1);
    await expectRebuilt(dir, flip, /does not match its checksum/, items);
  });

  test("a store with a table cut in half, or with another node's manifest, is rebuilt", async () => {
    const { dir } = await killedAfter('tables');
    await expectRebuilt(dir, (store) => cutInHalf(fileIn(store, '.ldb')), /bytes, and should have/, items);
    const swap = (store) => copyFileSync(manifestIn(join(dir, 'n2')), manifestIn(store));
    await expectRebuilt(dir, swap, /table|is missing/, items);
  });
});

test('a store whose manifest loses its last 10 bytes after a compaction is rebuilt', SLOW, async () => {
  const dir = tempDir();
  const cluster = await openOnDisk({ dir });
  await cluster.bucket('b').putMany(items.slice(0, 1000));
  await cluster.compact();
  await cluster.bucket('b').putMany(items.slice(1000));
  await cluster.close();
  const cut = (store) => truncateSync(manifestIn(store), statSync(manifestIn(store)).size - 10);
  await expectRebuilt(dir, cut, /is missing/, items);
});

test("a store whose log is its own, but whose tables are another node's, is rebuilt", SLOW, async () => {
  // Every write goes to both nodes, so their stores count batches alike, and number their files alike.
  const dir = tempDir();
  for (const some of [items.slice(0, 10), items.slice(10, 20)]) {
    const cluster = await openOnDisk({ dir, nodes: 2, ringSize: 8, nVal: 2 });
    for (const { key, value, indexes } of some) await cluster.bucket('b').put(key, value, { indexes });
    await cluster.close();
  }
  function mix(store) {
    const other = join(dir, 'n2');
    for (const path of [manifestIn(other), fileIn(other, '.ldb')]) copyFileSync(path, join(store, basename(path)));
  }
  await expectRebuilt(dir, mix, /not the store that this node wrote/, items.slice(0, 20));
});
