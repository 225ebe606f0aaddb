import { expect, test } from 'vitest';
import { keysOf, numbered, scene } from '../kv/scene.js';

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
