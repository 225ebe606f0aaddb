import { expect, test } from 'vitest';
import { systemClock } from '../../lib/runtime/system.js';
import { openWired } from '../support/wired.js';
import { build, numbered, scene } from '../kv/scene.js';

test('an index that has shrunk is resident again', async () => {
  const { cluster, bucket } = await scene({ memoryBytes: 2 ** 20 });
  await build(bucket, 'long_bin', { resident: true });
  const keys = await numbered(bucket, 120, (n) => ({ long_bin: 'x'.repeat(2000) + n }));
  expect(cluster.status().warnings).toEqual([expect.stringMatching(/long_bin .* does not fit/)]);
  await Promise.all(keys.slice(3).map((key) => bucket.delete(key)));
  await build(bucket, 'long_bin');
  expect(cluster.status().warnings).toEqual([]);
  expect(await bucket.listIndexes()).toMatchObject([{ resident: true }]);
  expect(await bucket.count({ index: 'long_bin' })).toBe(3);
});

test('failed writes take nothing from the budget for good', async () => {
  const { cluster, bucket, modules } = await openWired();

  await numbered(bucket, 50, (n) => ({ a_int: n, b_int: n }));
  for (const name of ['a_int', 'b_int']) await build(bucket, name, { resident: true });
  const fault = cluster.faults.disk(bucket.preflist('k')[0].node, { error: 'EIO', times: 1 });
  await bucket.put('k', 1, { indexes: { a_int: 1, b_int: 1 } });
  expect(fault.hits).toBe(1);
  await build(bucket, 'a_int');
  expect(modules.budget.pool.pinnedBytes).toBeGreaterThan(0);
  for (const name of ['a_int', 'b_int']) await build(bucket, name, { resident: false });
  expect(cluster.status().cache).toMatchObject({ usedBytes: 0, pinnedBytes: 0 });
});

test('a scan from memory lets a starved event loop turn', async () => {
  let isStarved = false;
  const { bucket } = await openWired({ clock: { ...systemClock, isStarved: () => isStarved } });
  await numbered(bucket, 20, (n) => ({ n_int: n }));
  await build(bucket, 'n_int', { resident: true });
  const turnsDuring = async (work) => {
    let hasTurned = false;
    setImmediate(() => (hasTurned = true));
    await work();
    return hasTurned;
  };
  expect(await turnsDuring(() => bucket.query({ index: 'n_int' }))).toBe(false);
  isStarved = true;
  expect(await turnsDuring(() => bucket.query({ index: 'n_int' }))).toBe(true);
});

test('making an index resident does not end the queries that are reading it', async () => {
  const { bucket } = await scene();
  await numbered(bucket, 30);
  await build(bucket, 'n_int', { path: 'n' });
  const terms = [];
  // A limit on its rate makes the stream read ten rows at a time.
  for await (const { term } of bucket.stream({ index: 'n_int', recordsPerSecond: 100 })) {
    if (terms.push(term) === 1) await build(bucket, 'n_int', { path: 'n', resident: true });
  }
  expect(terms).toEqual([...Array(30).keys()]);
});
