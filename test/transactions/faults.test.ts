// A commit is cut off at each of its messages, and must then be stored whole or not at all.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inScenario, NODES } from '../faults/scene.js';
import { keysOf } from '../kv/scene.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { openWired } from '../support/wired.js';

const KEYS = ['a', 'b', 'c'];
const setAll = (cluster, bucket, value, options?) =>
  cluster.transaction(
    (tx) => Promise.all(KEYS.map((key) => tx.use(bucket).put(key, value, { indexes: { v_bin: value } }))),
    options,
  );
const valuesIn = async (bucket) => (await bucket.getMany(KEYS)).map((object) => object?.value);
/** Three messages store the record, nine the objects, and three erase the record. */
const CUTS = [0, 1, 2, 3, 5, 8, 11, 12, 14];

test.each(CUTS)('a backup that is made after %i messages of a commit holds all of it or none', async (count) => {
  const cluster = await openOnDisk({ ringSize: 8, timeoutMs: 600_000 });
  const bucket = cluster.bucket('things');
  await setAll(cluster, bucket, 'old');
  await cluster.settle();
  const hold = cluster.faults.hold({ kind: 'put' });
  const committing = setAll(cluster, bucket, 'new');
  for (let step = 0; step < count; step++) await hold.step();
  await hold.reached();
  const dir = join(tempDir(), 'backup');
  await cluster.backup(dir);
  hold.heal();
  await committing;
  const restored = await openOnDisk({ dir });
  const expected = count === 0 ? 'old' : 'new';
  expect(await keysOf(restored.bucket('things'), { index: 'v_bin', eq: expected })).toEqual(KEYS);
  expect(await valuesIn(restored.bucket('things'))).toEqual(KEYS.map(() => expected));
  // The record is not rolled forward a second time.
  await restored.bucket('things').put('a', 'later');
  await restored.backup(`${dir}2`);
  expect((await valuesIn((await openOnDisk({ dir: `${dir}2` })).bucket('things')))[0]).toBe('later');
});

describe('a commit that cannot store one of its objects', () => {
  const stick = async ({ cluster, faults, bucket }) => {
    await setAll(cluster, bucket, 'old');
    const drop = faults.drop({ kind: 'put', bucket, key: 'b' });
    const error = await setAll(cluster, bucket, 'new').catch((reason) => reason);
    expect(error.outcome).toBe('unknown');
    return drop;
  };

  test(
    'shows no part, says so, leaves other keys alone, and is finished when the fault ends',
    inScenario(async (scene) => {
      const { cluster, bucket } = scene;
      const drop = await stick(scene);
      await failure(bucket.get('a'), 'TIMEOUT', /transaction on the key/);
      expect((await failure(bucket.put('c', 'plain'), 'TIMEOUT')).outcome).toBe('not-applied');
      expect(cluster.status().warnings.join()).toMatch(
        /transaction in bucket things cannot be finished.*did not answer/,
      );
      await bucket.put('other', 1);
      drop.heal();
      await cluster.settle();
      expect(await keysOf(bucket, { index: 'v_bin', eq: 'new' })).toEqual(KEYS);
      expect(await valuesIn(bucket)).toEqual(['new', 'new', 'new']);
      expect(cluster.status().warnings).toEqual([]);
    }),
  );

  test(
    'is waited for by the build of an index',
    inScenario(async ({ cluster, faults, bucket, sleep }) => {
      const drop = faults.drop({ kind: 'put', bucket, key: 'b' });
      const putBoth = (tx) => Promise.all(['a', 'b'].map((key) => tx.use(bucket).put(key, { n: 1 })));
      await expect(cluster.transaction(putBoth)).rejects.toMatchObject({ outcome: 'unknown' });
      const building = bucket.createIndex('n_int', { path: 'n' });
      await sleep(20_000);
      drop.heal();
      await building;
      expect(await keysOf(bucket, { index: 'n_int' })).toEqual(['a', 'b']);
    }),
  );

  test('is finished by the close that heals the fault', async () => {
    const dir = tempDir();
    const cluster = await openOnDisk({ dir, ringSize: 8, timeoutMs: 100 });
    await stick({ cluster, faults: cluster.faults, bucket: cluster.bucket('things') });
    await cluster.close();
    expect(await valuesIn((await openOnDisk({ dir })).bucket('things'))).toEqual(['new', 'new', 'new']);
  });
});

test(
  'a quorum that is known to be out of reach fails the transaction before anything is sent',
  inScenario(async ({ cluster, bucket }) => {
    await bucket.setProps({ pw: 'all' });
    await cluster.stop(bucket.preflist('b')[0].node);
    expect((await failure(setAll(cluster, bucket, 'new'), 'QUORUM_UNMET')).outcome).toBe('not-applied');
    expect(await valuesIn(bucket)).toEqual([undefined, undefined, undefined]);
  }),
);

test(
  'a write in doubt cannot turn up behind what a transaction has read',
  inScenario(async ({ cluster, faults, bucket, primaries: [lonely, other] }) => {
    const split = faults.partition([[lonely], NODES.filter((node) => node !== lonely)]);
    await expect(bucket.put('k', 'doubtful', { via: lonely })).rejects.toMatchObject({ outcome: 'unknown' });
    const read = await cluster.transaction((tx) => tx.use(bucket).get('k'), { via: other });
    split.heal();
    await cluster.settle();
    expect([read, await bucket.get('k')]).toEqual([undefined, undefined]);
  }),
);

test.each([true, false])('failWrite with applied: %s loses the answer of a whole commit, or its request', (applied) =>
  inScenario(async ({ cluster, faults, bucket }) => {
    faults.failWrite({ bucket, key: 'b', applied, times: 1 });
    expect((await failure(setAll(cluster, bucket, 'new'), 'TIMEOUT')).outcome).toBe('unknown');
    expect(await valuesIn(bucket)).toEqual(KEYS.map(() => (applied ? 'new' : undefined)));
  })(undefined),
);

test('after a crash, a bucket whose records cannot be read holds up only the buckets that it has shared a commit with', async () => {
  const cluster = await openOnDisk({ ringSize: 8 });
  await cluster.bucket('cache').setProps({ nVal: 1 });
  await cluster.settle();
  for (const name of ['cache', 'accounts']) await setAll(cluster, cluster.bucket(name), 'old');
  const dir = join(tempDir(), 'backup');
  await cluster.backup(dir);
  rmSync(join(dir, 'n2'), { recursive: true });
  const restored = await openOnDisk({ dir, timeoutMs: 100 });
  expect(await valuesIn(restored.bucket('accounts'))).toEqual(['old', 'old', 'old']);
  await failure(restored.bucket('cache').put('a', 'new'), 'TIMEOUT', /transaction/);
  expect(restored.status().warnings.join()).toMatch(/transaction in bucket cache cannot be finished.*: partition/);
});

test('the metadata does not go on listing every bucket that has had a transaction', async () => {
  const { cluster, modules } = await openWired({ ringSize: 8 });
  for (let at = 0; at < 300; at++) await cluster.transaction((tx) => tx.use(cluster.bucket(`b${at}`)).put('k', 1));
  expect(modules.metadata.transacting.size).toBeLessThan(100);
});
