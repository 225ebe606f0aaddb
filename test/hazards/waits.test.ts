// Waits that must end, and calls that must not claim more than is on disk.
import { mkdirSync, renameSync, rmdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { expect, test, vi } from 'vitest';
import { inScenario, keysUpTo, putAll } from '../faults/scene.js';
import { openInMemory, openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { wipe } from '../support/healing.js';

test(
  'settle times out under a fault, although the metadata goes on being saved',
  inScenario(async ({ cluster, faults, bucket, sleep }) => {
    await putAll(bucket, keysUpTo(20));
    faults.drop({ kind: 'handoff' });
    await cluster.join('n6');
    const leases = cluster.bucket('leases');
    void (async () => {
      for (;;)
        await leases
          .put('k', 1, { ttlMs: 100 })
          .then(() => sleep(900))
          .then(() => leases.get('k'));
    })();
    await failure(cluster.settle(), 'TIMEOUT');
  }),
);

test(
  'a get waits for the write that it meets, and not for those queued behind that',
  inScenario(async ({ bucket, sleep }) => {
    let written = 0;
    const puts = Array.from({ length: 60 }, (_, n) => bucket.put('k', n).then(() => (written += 1)));
    for (let gets = 0; gets < 3; gets++) await sleep(3).then(() => bucket.get('k'));
    expect(written).toBeLessThan(30);
    await Promise.all(puts);
  }),
);

test('a query waits for a build that is queued behind other writes', async () => {
  const cluster = await openInMemory({ ringSize: 8, timeoutMs: 50 });
  const bucket = cluster.bucket('b');
  await bucket.put('k', { n: 1 });
  const flood = Promise.all(keysUpTo(5000).map((key) => cluster.bucket('other').put(key, 0)));
  await bucket.createIndex('n_int', { path: 'n', background: true });
  expect(await bucket.count({ index: 'n_int' })).toBe(1);
  await flood;
});

test('a build that is dropped at once does not report success', async () => {
  const bucket = (await openInMemory({ ringSize: 8 })).bucket('b');
  await bucket.put('k', { n: 1 });
  const [build] = await Promise.all([
    bucket.createIndex('n_int', { path: 'n', background: true }),
    bucket.dropIndex('n_int'),
  ]);
  await failure(build.done, 'ABORTED');
  expect(await bucket.listIndexes()).toEqual([]);
});

test('cancel rejects until the end of the job is on disk', async () => {
  const dir = tempDir();
  const cluster = await openOnDisk({ dir, ringSize: 8 });
  const bucket = cluster.bucket('b');
  await putAll(bucket, keysUpTo(20));
  const job = await bucket.deleteWhere({ index: '$key' }, { recordsPerSecond: 0.01, background: true });
  await cluster.settle();
  await vi.waitFor(() => mkdirSync(join(dir, 'ringdex.control.next')), 30_000);
  await failure(job.cancel(), 'QUORUM_UNMET');
  rmdirSync(join(dir, 'ringdex.control.next'));
  await job.cancel();
});

test('a control file that goes while the cluster is open is written anew, or warned of', async () => {
  const [root, disk] = [tempDir(), tempDir()];
  const dir = join(root, 'data');
  const cluster = await openOnDisk({ dir, nodes: 1, nVal: 1, ringSize: 8, nodeDirs: { n1: disk } });
  renameSync(dir, join(root, 'away'));
  await failure(cluster.settle(), 'QUORUM_UNMET');
  expect(cluster.status().warnings).toEqual([expect.stringMatching(/control file cannot be written/)]);
  mkdirSync(dir);
  await cluster.settle();
  expect(cluster.status().warnings).toEqual([]);
});

test('half of the nodes do not open without the control file, since the others may have gone on', async () => {
  const [dir, disks] = [tempDir(), tempDir()];
  const nodeDirs = Object.fromEntries(['n1', 'n2', 'n3', 'n4'].map((node) => [node, join(disks, node)]));
  await (await openOnDisk({ dir, nodes: 4, ringSize: 8, nodeDirs })).close();
  for (const path of [dir, nodeDirs.n1, nodeDirs.n2]) rmSync(path, { recursive: true });
  await failure(openCluster({ dir, nodeDirs }), 'COVERAGE_INCOMPLETE', /n1, n2 are missing.*acceptLoss/);
  expect(await (await openOnDisk({ dir, nodeDirs, acceptLoss: true })).bucket('b').get('k')).toBeUndefined();
});

test('a backup is refused while a loss has not been accepted, and stops if an async onProgress fails', async () => {
  const cluster = await openInMemory({ ringSize: 8, nVal: 1 });
  await putAll(cluster.bucket('b'), keysUpTo(20));
  const onProgress = () => Promise.reject(new Error('no terminal'));
  await failure(cluster.backup(join(tempDir(), 'to'), { onProgress }), 'ABORTED', /no terminal/);
  await wipe(cluster, 'n1');
  await failure(cluster.backup(join(tempDir(), 'to')), 'COVERAGE_INCOMPLETE', /lost acknowledged writes/);
});
