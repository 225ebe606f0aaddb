import { expect, test } from 'vitest';
import { keysOf, keysUpTo, numbered, scene } from '../kv/scene.js';

const COUNT = 2000;

test('a build shares each message between many objects', async () => {
  const { cluster, bucket } = await scene();
  const keys = await numbered(bucket, COUNT);
  const messages = cluster.faults.delay({ kind: 'put', ms: 0 });
  await bucket.createIndex('n_int', { path: 'n' });
  expect(messages.hits).toBeGreaterThan(0);
  expect(messages.hits).toBeLessThan(COUNT / 3);
  expect(await keysOf(bucket, { index: 'n_int' })).toEqual(keys);
});

test('a build in large batches reaches a replica that holds other versions than those it read', async () => {
  const { cluster, bucket } = await scene();
  const keys = await numbered(bucket, COUNT, (n) => ({ old_int: n }));
  const catchUp = cluster.faults.hold({ kind: 'handoff' });
  await cluster.stop('n2');
  await bucket.putMany(keys.map((key, n) => ({ key, value: { n: COUNT - n }, indexes: { new_int: n } })));
  await cluster.start('n2');
  await bucket.createIndex('n_int', { path: 'n' });
  catchUp.heal();
  await cluster.settle();
  expect(await cluster.repair()).toEqual({ objectsRepaired: 0, entriesRepaired: 0 });
  expect(await keysOf(bucket, { index: 'n_int' })).toEqual(keys.toReversed());
});

test('a build of large objects keeps its messages small', async () => {
  const { cluster, bucket } = await scene();
  const { vnode } = bucket.preflist('k0')[0];
  const keys = keysUpTo(400)
    .filter((key) => bucket.preflist(key)[0].vnode === vnode)
    .slice(0, 12);
  await bucket.putMany(keys.map((key, n) => ({ key, value: { n, text: 'x'.repeat(1 << 20) } })));
  const messages = cluster.faults.delay({ kind: 'put', ms: 0 });
  await bucket.createIndex('n_int', { path: 'n' });
  // Twelve megabytes go to each of three replicas.
  expect(messages.hits).toBeGreaterThanOrEqual(9);
  expect(await keysOf(bucket, { index: 'n_int' })).toEqual(keys);
});

test('explain points to an index that is being built or has failed, and suggests no twin', async () => {
  const { bucket } = await scene();
  await numbered(bucket, 20);
  const job = await bucket.createIndex({ n: 1 }, { background: true, recordsPerSecond: 1 });
  const explain = () => bucket.explain({ where: { n: 5 } });
  expect((await explain()).advice.at(-1)).toMatch(/n_1 will serve/);
  await job.cancel();
  expect((await explain()).advice.at(-1)).toMatch(/n_1 would serve.*create it again/);
  expect((await explain()).suggestedIndex).toBeUndefined();
});

test('dropIndex refuses options, and then drops nothing', async () => {
  const { bucket } = await scene();
  await bucket.createIndex({ n: 1 });
  await expect(bucket.dropIndex('n_1', { dryRun: true })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  expect(await bucket.listIndexes()).toHaveLength(1);
});
