// After one failed write, LevelDB fails all the rest until it is opened again.
import { join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { StoreError } from '../../lib/runtime/store.js';
import { pairsIn } from '../format/files.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { expectExact, FOUR_NODES, itemsOf, ONE_NODE } from './scene.js';

/** `when(node, batch)` picks the writes that fail. With `lands`, they reach the disk first. */
const fault = vi.hoisted(() => ({ when: undefined, lands: false, count: 0 }));
beforeEach(() => void Object.assign(fault, { when: undefined, lands: false, count: 0 }));

function failing(store, node) {
  const write = store.write.bind(store);
  let spent = false;
  store.write = async (batch, sync) => {
    if (!spent) {
      spent = Boolean(fault.when?.(node, batch));
      if (!spent || fault.lands) await write(batch, sync);
      if (!spent) return;
      fault.count += 1;
    }
    throw new StoreError('failed', 'IO error: fsync failed');
  };
  return store;
}

vi.mock('../../lib/runtime/directory.js', async (original) => {
  const { openDirectory } = await original();
  return {
    async openDirectory(dir, options) {
      const disk = await openDirectory(dir, options);
      const openStore = disk.openStore.bind(disk);
      disk.openStore = async (node, create) => failing(await openStore(node, create), node);
      return disk;
    },
  };
});

const items = itemsOf(40);
const isObject = ({ key }) => key[0] === 'o';

async function expectOnPrimariesAlone(cluster) {
  await cluster.settle();
  await expectExact(cluster, items);
  for (const { key, value } of items) {
    const copy = { primary: true, current: true, siblings: [{ value }] };
    expect(await cluster.bucket('b').inspect(key)).toMatchObject([copy, copy, copy]);
  }
}

test.each([false, true])('a store is reopened after a failed write, and catches up (it landed: %s)', async (lands) => {
  const cluster = await openOnDisk(FOUR_NODES);
  Object.assign(fault, { lands, when: (node, batch) => node === 'n1' && fault.count === 0 && batch.some(isObject) });
  await cluster.bucket('b').putMany(items);
  expect(fault.count).toBe(1);
  await expectExact(cluster, items);
  await expectOnPrimariesAlone(cluster);
});

test('a node that takes no writes is not read until it has caught up', async () => {
  const cluster = await openOnDisk(FOUR_NODES);
  fault.when = (node) => node === 'n1';
  await cluster.bucket('b').putMany(items);
  await expectExact(cluster, items);
  expect(fault.count).toBeGreaterThan(0);
  fault.when = undefined;
  await expectOnPrimariesAlone(cluster);
});

test('a put that the only store fails has an unknown outcome, and later puts work', async () => {
  const cluster = await openOnDisk(ONE_NODE);
  fault.when = () => true;
  await expect(cluster.bucket('b').put(items[0].key, 'lost')).rejects.toMatchObject({
    code: 'QUORUM_UNMET',
    outcome: 'unknown',
  });
  fault.when = undefined;
  await cluster.settle();
  await cluster.bucket('b').putMany(items);
  await expectExact(cluster, items);
});

test('a clearing of hints that was cut short is finished after a reopen', async () => {
  const dir = tempDir();
  const cluster = await openOnDisk({ dir, ...FOUR_NODES });
  await cluster.stop('n1');
  await cluster.bucket('b').putMany(items);
  await new Promise((resolve, reject) => {
    fault.when = (_node, batch) => {
      const clears = batch.some((operation) => isObject(operation) && !operation.value);
      if (clears) resolve();
      return clears;
    };
    cluster.start('n1').catch(reject);
  });
  await cluster.close();
  fault.when = undefined;
  const countObjects = async () => {
    const stores = await Promise.all(['n1', 'n2', 'n3', 'n4'].map((node) => pairsIn(join(dir, node))));
    return stores.flat().filter(([key]) => isObject({ key })).length;
  };
  expect(await countObjects()).toBeGreaterThan(3 * items.length);
  const reopened = await openOnDisk({ dir });
  await expectOnPrimariesAlone(reopened);
  await reopened.close();
  expect(await countObjects()).toBe(3 * items.length);
});
