import { randomBytes } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openOnDisk, primariesOf, stopAll, tempDir } from '../support/clusters.js';
import { churn, expectHealed, loaded } from '../support/healing.js';
import { load, sampleObjects } from '../support/model.js';
import { keysUnderEveryPlan } from '../support/queries.js';
import { openWired } from '../support/wired.js';

const bytesIn = (dir) =>
  readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .reduce((sum, file) => sum + statSync(join(file.parentPath, file.name)).size, 0);

test('disk use returns to near its earlier level after keys are written, deleted and compacted', async () => {
  const dir = tempDir();
  const { cluster, bucket } = await loaded({ open: openOnDisk, dir });
  await cluster.compact();
  const before = bytesIn(dir);
  const keys = Array.from({ length: 3000 }, () => randomBytes(12).toString('hex'));
  await bucket.putMany(keys.map((key) => ({ key, value: 0, indexes: { name_bin: key } })));
  await cluster.compact();
  const grown = bytesIn(dir) - before;

  await Promise.all(keys.map((key) => bucket.delete(key)));
  await cluster.settle();
  await cluster.compact();
  expect(grown).toBeGreaterThan(500_000);
  expect(bytesIn(dir) - before).toBeLessThan(grown / 20);
});

test('tombstones, hints and log records stay while a replica is away, and then all go', async () => {
  const { cluster, bucket, disk } = await openWired();
  const nodes = ['n1', 'n2', 'n3', 'n4', 'n5'];
  async function recordsOn(names) {
    await stopAll(cluster, names);
    let count = 0;
    for (const name of names) {
      const store = await disk.openStore(name, false);
      for (const [gte, lt] of ['ef', 'lm', 'op']) {
        count += (await store.readBytes({ gte, lt }, { countMax: 1e4, bytesMax: 1e7 })).pairs.length;
      }
      await store.close();
    }
    return count;
  }
  const { objects } = await load(bucket, sampleObjects(50));
  await cluster.stop('n1');
  await Promise.all([...objects.keys()].map((key) => bucket.delete(key)));
  await cluster.settle();
  await cluster.compact();
  expect(await recordsOn(nodes.slice(1))).toBeGreaterThan(0);

  for (const node of nodes) await cluster.start(node);
  await cluster.settle();
  await cluster.compact();
  expect(await recordsOn(nodes)).toBe(0);
});

test('a deleted key does not return with a replica that slept through reaping, a join and a reopen', async () => {
  const dir = tempDir();
  const first = await loaded({ open: openOnDisk, dir, count: 40 });
  const { model } = first;
  await first.bucket.put('gone', 1, { indexes: { colour_bin: 'pink' } });
  const [sleeper] = primariesOf(first.bucket, 'gone');
  await first.cluster.stop(sleeper);
  await first.bucket.delete('gone');
  for (let round = 1; round <= 3; round++) {
    await churn(first, round);
    await first.cluster.settle();
    await first.cluster.repair();
    await first.cluster.compact();
  }
  await first.cluster.join('n6');
  await first.cluster.close();

  const cluster = await openOnDisk({ dir });
  const bucket = cluster.bucket('things');
  const expectAbsent = async () => {
    expect(await bucket.get('gone', { r: 3 })).toBeUndefined();
    for (const index of ['colour_bin', '$key', '$bucket']) {
      expect(await keysUnderEveryPlan(bucket, { index }, 16)).toEqual(model.keys({ index }));
    }
  };
  await expectAbsent();
  await expectHealed({ cluster, bucket, model });
  await cluster.compact();
  await expectAbsent();
  expect((await bucket.inspect('gone')).flatMap(({ siblings, entries }) => [...siblings, ...entries])).toEqual([]);
});

test('a term that only a stale replica still holds matches nothing', async () => {
  const { cluster, bucket } = await loaded({ count: 0 });
  await bucket.put('k', 1, { indexes: { colour_bin: 'red' } });
  const [stale] = primariesOf(bucket, 'k');
  await cluster.stop(stale);
  await bucket.put('k', 2, { indexes: { colour_bin: 'blue' } });
  cluster.faults.hold({ kind: 'handoff' });
  await cluster.start(stale);
  expect((await bucket.inspect('k'))[0]).toMatchObject({ node: stale, current: false, siblings: [{ value: 1 }] });
  expect(await keysUnderEveryPlan(bucket, { index: 'colour_bin', eq: 'red' }, 16)).toEqual([]);
});
