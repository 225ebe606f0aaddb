import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { isDeepStrictEqual } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { nothingRepaired } from '../support/healing.js';
import { BucketModel } from '../support/model.js';
import { repoRoot, scriptArgs } from '../support/processes.js';
import { rowsUnderEveryPlan } from '../support/queries.js';
import { keys, objectAt } from './workload.js';

const ringSize = 16;

/** Kills a writer after `writes` writes or `transfers` batches, and returns each key's last acknowledged version. */
async function writeAndKill(dir, versions, { writes, transfers, sync, stopped = [], flapping = [] }) {
  const plan = JSON.stringify({
    options: { dir, ringSize, sync, transferBatch: transfers && 1 },
    versions,
    stopped,
    flapping,
    transfers,
  });
  const child = spawn(process.execPath, scriptArgs(new URL('writer.ts', import.meta.url), plan), {
    cwd: repoRoot,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const closed = once(child, 'close');

  const acknowledged = { ...versions };
  let count = 0;
  for await (const line of createInterface({ input: child.stdout })) {
    const [key, version] = line.split(' ');
    acknowledged[key] = Number(version);
    if (++count === writes) child.kill('SIGKILL');
  }
  expect(await closed, 'the writer must run until it is killed').toEqual([null, 'SIGKILL']);
  return acknowledged;
}

/** Each key must hold its last acknowledged write, or the one then in flight. Returns the versions found. */
async function expectRecovered(dir, acknowledged) {
  const cluster = await openOnDisk({ dir });
  const bucket = cluster.bucket('things');
  const model = new BucketModel();
  const versions = {};
  for (const key of keys) {
    const object = await bucket.get(key);
    const found = object && { value: object.value, indexes: object.indexes };
    const allowed = [acknowledged[key], acknowledged[key] + 1];
    versions[key] = allowed.find((version) => isDeepStrictEqual(found, objectAt(key, version)));
    expect(versions[key], `${key} holds ${found?.value.version}, acknowledged ${acknowledged[key]}`).toBeDefined();
    if (found) model.put(key, found.value, found);
  }

  const expectEntriesMatchObjects = async () => {
    for (const index of ['version_int', 'tag_bin', '$key']) {
      expect(await rowsUnderEveryPlan(bucket, { index }, ringSize)).toEqual(model.rows({ index }));
    }
  };
  await expectEntriesMatchObjects();
  await cluster.settle();
  await expectEntriesMatchObjects();
  expect(await cluster.repair()).toEqual(nothingRepaired);
  for (const key of model.objects.keys()) expect(await bucket.inspect(key), key).toHaveLength(3);
  await cluster.close();
  return versions;
}

test('SIGKILL in mid-write loses no acknowledged write, and every plan agrees with the objects', async () => {
  const rounds = [
    { writes: 150, sync: true },
    { writes: 410, sync: false },
    { writes: 130, sync: true, stopped: ['n2'] },
    { writes: 1, sync: false, stopped: ['n1', 'n4'] },
    { writes: 700, sync: false, flapping: ['n3'] },
  ];
  const dir = tempDir();
  let versions = Object.fromEntries(keys.map((key) => [key, 0]));
  for (const round of rounds) versions = await expectRecovered(dir, await writeAndKill(dir, versions, round));
});

test('a second SIGKILL, before the node that was down has caught up, loses nothing either', async () => {
  const dir = tempDir();
  const none = Object.fromEntries(keys.map((key) => [key, 0]));
  const first = await writeAndKill(dir, none, { writes: 200, sync: false, stopped: ['n2'] });
  // The writer repeats the write that was in flight, so each key still holds one of two versions.
  await expectRecovered(dir, await writeAndKill(dir, first, { writes: 10, sync: false, stopped: ['n3'] }));
});

test('SIGKILL at many points of a join or a leave, under writes, loses and doubles nothing', async () => {
  const dir = tempDir();
  let versions = Object.fromEntries(keys.map((key) => [key, 0]));
  for (const [round, transfers] of [20, 1, 3, 7, 12, 16].entries()) {
    versions = await expectRecovered(dir, await writeAndKill(dir, versions, { transfers, sync: round % 3 === 2 }));
  }
});
