import { once } from 'node:events';
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { openCluster } from 'ringdex';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tryLock, tryLockByName } from '../../lib/runtime/lock.js';
import { withLevel } from '../format/files.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { otherProcess } from './other-process.js';
import { expectExact, itemsOf, ONE_NODE } from './scene.js';

/** The code that a worker thread's attempt to open the directory ends with. The thread has ended by then. */
async function openInWorker(dir) {
  const source = `
    const { parentPort, workerData: { dir, entry } } = require('node:worker_threads');
    import('tsx/esm/api')
      .then(({ register }) => (register(), import(entry)))
      .then(({ openCluster }) => openCluster({ dir }))
      .then(() => 'opened', (error) => error.code ?? error.message)
      .then((code) => parentPort.postMessage(code));`;
  const entry = new URL('../../lib/ringdex.ts', import.meta.url).href;
  const worker = new Worker(source, { eval: true, workerData: { dir, entry } });
  const [code] = await once(worker, 'message');
  await worker.terminate();
  return code;
}

test('a second process gets LOCKED after fs.cp or a worker thread has touched the lock, which a SIGKILL frees', async () => {
  const [dir, copy, file, items] = [tempDir(), tempDir(), join(tempDir(), 'lock'), itemsOf(100)];
  const other = otherProcess();
  const cluster = await openOnDisk({ dir, ...ONE_NODE });
  // With the node stopped, only the cluster's lock can keep the other process out.
  const expectLockedOut = async () => {
    await cluster.stop('n1');
    expect(await other.call('open', { dir })).toMatchObject({ code: 'LOCKED' });
    await cluster.start('n1');
  };
  await cp(dir, copy, { recursive: true });
  await expectLockedOut();
  expect(await openInWorker(dir)).toBe('LOCKED');
  await expectLockedOut();
  await cluster.bucket('b').putMany(items);
  await cluster.close();

  expect(await other.call('open', { dir })).toBe('opened');
  await failure(openCluster({ dir }), 'LOCKED', dir);
  if (process.platform === 'linux') {
    // Format 1 takes the same file's lock through LevelDB.
    const asFormat1 = withLevel(join(dir, 'ringdex.lock'), () => {});
    await expect(asFormat1).rejects.toMatchObject({ cause: { code: 'LEVEL_LOCKED' } });
    expect(await other.call('lockByName', file)).toBe(true);
    expect(await tryLockByName(file)).toBeUndefined();
  }

  await other.kill();
  await expectExact(await openOnDisk({ dir }), items);
  if (process.platform === 'linux') await expect((await tryLockByName(file)).release()).resolves.toBeUndefined();
});

// The fallback needs a kind of socket name that macOS lacks, and macOS has the addon.
const LOCKS = [['tryLock', tryLock], ...(process.platform === 'darwin' ? [] : [['tryLockByName', tryLockByName]])];

test.skipIf(process.platform === 'darwin')('the locks with and without the addon exclude each other', async () => {
  const file = join(tempDir(), 'lock');
  for (const [first, second] of [
    [tryLock, tryLockByName],
    [tryLockByName, tryLock],
    [tryLock, tryLock],
  ]) {
    const lock = await first(file);
    expect([lock === undefined, await second(file)]).toEqual([false, undefined]);
    await lock.release();
  }
});

describe.each(LOCKS)('%s', (_name, take) => {
  async function held(path) {
    const lock = await take(path);
    onTestFinished(() => lock?.release());
    return lock;
  }

  test('holds when its file is copied or tried again, and says nothing of the copy', async () => {
    const [file, copy] = ['lock', 'copy'].map((name) => join(tempDir(), name));
    expect(await held(file)).toBeDefined();
    await cp(file, copy);
    expect([await held(file), await held(file)]).toEqual([undefined, undefined]);
    expect(await held(copy)).toBeDefined();
  });

  test('goes to one of many that race', async () => {
    const file = join(tempDir(), 'lock');
    const locks = await Promise.all(Array.from({ length: 8 }, () => held(file)));
    expect(locks.filter(Boolean)).toHaveLength(1);
  });

  test('is free once released, and a second release does not free the next holder', async () => {
    const file = join(tempDir(), 'lock');
    const first = await held(file);
    await first.release();
    expect(await held(file)).toBeDefined();
    await first.release();
    expect(await held(file)).toBeUndefined();
  });
});
