import { existsSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { describe, expect, test } from 'vitest';
import { openInMemory, openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { FURNISHED, furnish } from './furnishings.js';
import { otherProcess } from './other-process.js';
import { expectExact, FOUR_NODES, itemsOf, ONE_NODE, written } from './scene.js';

const items = itemsOf(40);

async function expectUnharmed(dir) {
  const cluster = await openOnDisk({ dir });
  await expectExact(cluster, items);
  expect(cluster.status().warnings).toEqual([]);
  expect(cluster.metrics().counters.storesLost).toBe(0);
}

// Every write to this device fails as it does on a full disk.
describe.runIf(existsSync('/dev/full'))('with no space left', () => {
  /** Returns what makes room again. */
  function fill(paths) {
    for (const path of paths) symlinkSync('/dev/full', path);
    return () => paths.forEach((path) => rmSync(path, { force: true }));
  }

  test('a store fails to open with IO_ERROR that names the cause, and a retry in the same process works', async () => {
    const dir = await written(items, FOUR_NODES);
    // LevelDB writes one of these files at each open.
    const free = fill(Array.from({ length: 9 }, (_, n) => join(dir, 'n3', `00000${n + 1}.dbtmp`)));
    await failure(openCluster({ dir }), 'IO_ERROR', /n3.*No space left on device/);
    free();
    await expectUnharmed(dir);
  });

  test('the control file fails the open with IO_ERROR that names the cause, and a retry works', async () => {
    const dir = await written(items, FOUR_NODES);
    const free = fill([join(dir, 'ringdex.control.next')]);
    await failure(openCluster({ dir }), 'IO_ERROR', /control file.*no space left on device/);
    free();
    await expectUnharmed(dir);
  });

  test('a new cluster is not half made, so the retry may give it another shape', async () => {
    const dir = tempDir();
    const free = fill([join(dir, 'ringdex.control.next')]);
    await failure(openCluster({ dir, ringSize: 16 }), 'IO_ERROR', /no space left on device/);
    free();
    expect((await openOnDisk({ dir, ...FOUR_NODES })).ring.size).toBe(8);
  });

  test('a stopped node fails to start with IO_ERROR, keeps its store, and starts once there is room', async () => {
    const dir = await written(items, FOUR_NODES);
    const cluster = await openOnDisk({ dir });
    await cluster.stop('n3');
    const free = fill(Array.from({ length: 9 }, (_, n) => join(dir, 'n3', `00000${n + 1}.dbtmp`)));
    await failure(cluster.start('n3'), 'IO_ERROR', /n3.*No space left on device/);
    await expectExact(cluster, items);
    free();
    await cluster.start('n3');
    expect(cluster.metrics().counters.storesLost).toBe(0);
  });
});

test.skipIf(process.platform === 'win32')(
  'an open that lacks descriptors gives IO_ERROR that names the cause, never gets past the lock, and can be retried',
  async () => {
    const dir = tempDir();
    const other = otherProcess({ descriptors: 128 });
    const owner = await openOnDisk({ dir, ...FOUR_NODES });
    await furnish(owner);
    const openWith = async (spare) => {
      await other.call('hoard', spare);
      const result = await other.call('open', { dir, sync: false });
      await other.call('release');
      return result;
    };

    // A process that could not load the lock's addon on first use would go on with a lock of another kind.
    await other.call('hoard', 0);
    expect(await other.call('lock', join(dir, 'ringdex.lock', 'LOCK'))).toMatchObject({ code: 'EMFILE' });
    await other.call('release');
    for (const { name } of owner.status().nodes) await owner.stop(name);
    for (const spare of [60, 0, 1, 2])
      expect(await openWith(spare)).toMatchObject({ code: expect.stringMatching(/^(IO_ERROR|LOCKED)$/) });
    await owner.close();

    let [spare, result] = [0, undefined];
    for (; (result = await openWith(spare)) !== 'opened'; spare++)
      expect(result).toEqual({ code: 'IO_ERROR', message: expect.stringMatching(/too many open files/i) });
    expect(spare).toBeGreaterThan(10);
    await other.call('close');
    expect(await other.call('open', { dir })).toBe('opened');
    expect(await other.call('describe')).toEqual({ ...FURNISHED, warnings: [], storesLost: 0 });

    // Work in the background would give its descriptors back after the hoarding.
    await other.call('settle');
    await other.call('hoard', 0);
    const refusal = await other.call('join', 'n5');
    await other.call('release');
    expect(refusal).toEqual({ code: 'IO_ERROR', message: expect.stringMatching(/too many open files/i) });
  },
);

describe('the nVal option', () => {
  test('lets one node keep one copy with no warning, also after reopening', async () => {
    const dir = await written(items, { ...ONE_NODE, nVal: 1 });
    for (const given of [{}, { nVal: 1 }]) {
      const cluster = await openOnDisk({ dir, ...given });
      const bucket = cluster.bucket('b');
      expect(cluster.status().warnings).toEqual([]);
      expect((await bucket.props()).nVal).toBe(1);
      expect(await bucket.inspect(items[0].key)).toHaveLength(1);
      await expectExact(cluster, items);
      await cluster.close();
    }
  });

  test('is 3 if it is left out, which one node warns of', async () => {
    const cluster = await openInMemory(ONE_NODE);
    await cluster.bucket('b').put('k', 1);
    expect(await cluster.bucket('b').inspect('k')).toHaveLength(3);
    expect(cluster.status().warnings).toEqual([expect.stringContaining('nVal 3')]);
  });

  test('is what a new bucket type inherits, and what resetProps goes back to', async () => {
    const cluster = await openOnDisk({ dir: await written([], { ...FOUR_NODES, nVal: 2 }) });
    await cluster.createBucketType('heir', { allowMult: false });
    await cluster.createBucketType('own', { allowMult: false, nVal: 4 });
    const types = await Promise.all(['default', 'heir', 'own'].map((type) => cluster.bucketTypeProps(type)));
    expect(types.map(({ nVal }) => nVal)).toEqual([2, 2, 4]);
    await failure(cluster.createBucketType('strict', { allowMult: false, w: 3 }), 'INVALID_ARGUMENT', /nVal of 2/);
    const bucket = cluster.bucket('b');
    await bucket.setProps({ nVal: 3 });
    await bucket.resetProps();
    expect((await bucket.props()).nVal).toBe(2);
  });

  test('cannot change at a later open, which leaves the directory free', async () => {
    const dir = await written(items, FOUR_NODES);
    await failure(openCluster({ dir, nVal: 1 }), 'INVALID_ARGUMENT', /nVal is 1.*created with 3.*setProps/);
    await expectUnharmed(dir);
  });

  test.each([0, -1, 1.5, 9, Number.NaN, '1', null, true])('refuses %s, and creates nothing', async (nVal) => {
    const dir = join(tempDir(), 'data');
    await failure(openCluster({ dir, ringSize: 8, nVal }), 'INVALID_ARGUMENT', /nVal must be an integer from 1 to.* 8/);
    expect(existsSync(dir)).toBe(false);
  });
});
