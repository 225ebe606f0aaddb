import { pbkdf2 } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ClassicLevel } from 'classic-level';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Watchdog } from '../../lib/runtime/watchdog.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';

test('an operation that never ends is given up, and others are refused until it does end', async () => {
  const watchdog = new Watchdog(100);
  let end;
  const stuck = new Promise((resolve) => (end = resolve));
  await expect(watchdog.guard(() => stuck)).rejects.toMatchObject({ kind: 'failed' });
  const start = vi.fn(async () => 'done');
  await expect(watchdog.guard(start)).rejects.toThrow(/has not answered/);
  expect(start).not.toHaveBeenCalled();
  end();
  await stuck;
  expect(await watchdog.guard(start)).toBe('done');
});

test('time in which the event loop or the thread pool is held does not count', async () => {
  const watchdog = new Watchdog(600);
  const hashes = Array.from({ length: 8 }, () => promisify(pbkdf2)('password', 'salt', 600_000, 64, 'sha512'));
  const guarded = watchdog.guard(() => stat('.'));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700);
  expect((await guarded).isDirectory()).toBe(true);
  await Promise.all(hashes);
});

const chainedBatch = Reflect.get(ClassicLevel.prototype, '_chainedBatch');

/** Makes the batches of the stores under these paths wait, as on a disk that does not answer. Returns what ends that. */
function hangWrites(paths) {
  let resume;
  const resumed = new Promise((resolve) => (resume = resolve));
  const spy = vi.spyOn(ClassicLevel.prototype, '_chainedBatch').mockImplementation(function () {
    const batch = chainedBatch.call(this);
    const write = batch._write.bind(batch);
    if (paths.includes(this.location)) batch._write = (options) => resumed.then(() => write(options));
    return batch;
  });
  const end = () => {
    spy.mockRestore();
    resume();
  };
  onTestFinished(end);
  return end;
}

// A disk gets five seconds, so the two clusters wait them out together.
test('a disk that never answers is done without if there are others, and otherwise ends in an error', async () => {
  const [loneDir, dir] = [tempDir(), tempDir()];
  const lone = await openOnDisk({ dir: loneDir, nodes: 1, nVal: 1, ringSize: 8 });
  const cluster = await openOnDisk({ dir, nodes: 4, ringSize: 8 });
  const bucket = cluster.bucket('b');
  const [{ node }] = bucket.preflist('k');
  const resume = hangWrites([join(loneDir, 'n1'), join(dir, node)]);

  const [error] = await Promise.all([failure(lone.bucket('b').put('k', 1), 'QUORUM_UNMET'), bucket.put('k', 1)]);
  expect(error.outcome).toBe('unknown');
  expect(error.message).toMatch(/has not answered/);
  await lone.close();
  expect(cluster.status().behind).toMatchObject([{ node }]);
  expect((await bucket.get('k')).value).toBe(1);

  resume();
  await cluster.settle();
  expect(cluster.status().behind).toEqual([]);
}, 180_000);
