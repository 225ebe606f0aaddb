// Index ranges come to be held in memory by being queried.
import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { openInMemory, openOnDisk } from '../support/clusters.js';

async function filled(count, options = {}) {
  const cluster = await openInMemory({ nodes: 1, nVal: 1, ringSize: 8, ...options });
  const bucket = cluster.bucket('b');
  const keyOf = (n) => String(n).padStart(100, '0');
  await bucket.putMany(Array.from({ length: count }, (_, n) => ({ key: keyOf(n), value: n, indexes: { n_int: n } })));
  /** Asks for five terms, checks the answer, and says whether it needed no read of a store. */
  const isHit = async (n) => {
    const { misses } = cluster.status().cache;
    expect((await bucket.query({ index: 'n_int', gte: n, lt: n + 5 })).keys).toEqual(
      [0, 1, 2, 3, 4].map((at) => keyOf(n + at)),
    );
    return cluster.status().cache.misses === misses;
  };
  const heat = async (n) => {
    for (let tries = 0; !(await isHit(n)); tries++) expect(tries).toBeLessThan(2000);
  };
  return { cluster, bucket, keyOf, isHit, heat };
}

test('a queried index is answered from memory, and follows the writes', async () => {
  const { cluster, bucket, keyOf, isHit, heat } = await filled(300);
  expect(cluster.status().cache).toMatchObject({ usedBytes: 0, hitRate: 0 });
  await heat(10);
  await bucket.put(keyOf(299), 0, { indexes: { n_int: -1 } });
  await bucket.delete(keyOf(0));
  expect((await bucket.query({ index: 'n_int', lt: 2 })).keys).toEqual([keyOf(299), keyOf(1)]);
  expect(await isHit(200)).toBe(true);
  expect(cluster.status().cache.hitRate).toBeGreaterThan(0);
});

test('an index beyond the budget keeps its hot range through a scan of the whole', async () => {
  const { cluster, bucket, isHit, heat } = await filled(9000, { memoryBytes: 1 << 20 });
  for (let n = 0; n < 600; n++) await isHit((n * 977) % 8990);
  const { usedBytes, limitBytes, hitRate } = cluster.status().cache;
  expect(usedBytes).toBeGreaterThan(0.8 * limitBytes);
  expect(usedBytes).toBeLessThanOrEqual(limitBytes);
  expect(hitRate).toBeLessThan(0.7);
  await heat(4000);
  let count = 0;
  for await (const _ of bucket.stream({ index: 'n_int' })) count += 1;
  expect([count, await isHit(4000)]).toEqual([9000, true]);
});

test.each([false, true])(
  'a large store holds only the replica that its queries read (reverse: %s)',
  async (reverse) => {
    const cluster = await openOnDisk({ nodes: 1, nVal: 3, ringSize: 16, memoryBytes: 4 << 20 });
    const bucket = cluster.bucket('b');
    const keys = Array.from({ length: 3000 }, (_, n) => String(n).padStart(100, '0'));
    // Random values do not compress, so the store outgrows its share of the memory.
    await bucket.putMany(
      keys.map((key, n) => ({ key, value: randomBytes(1200).toString('base64'), indexes: { n_int: n } })),
    );
    await cluster.compact();
    for (let round = 0, hitsInARow = 0; hitsInARow < 50; round++) {
      expect(round).toBeLessThan(2000);
      const [n, { misses }] = [(round * 977) % 2990, cluster.status().cache];
      const wanted = keys.slice(n, n + 10);
      const page = await bucket.query({ index: 'n_int', gte: n, lt: n + 10, reverse });
      expect(page.keys).toEqual(reverse ? wanted.reverse() : wanted);
      hitsInARow = cluster.status().cache.misses === misses ? hitsInARow + 1 : 0;
    }
    const oneReplicaBytes = 3000 * 120;
    expect(cluster.status().cache.usedBytes).toBeGreaterThan(oneReplicaBytes);
    expect(cluster.status().cache.usedBytes).toBeLessThan(2 * oneReplicaBytes);
  },
);

test('the rows get the memory of a stopped node, and give up that of a new one', async () => {
  const cluster = await openInMemory({ nodes: 4, ringSize: 8, memoryBytes: 100e6 });
  const limitMb = () => Math.round(cluster.status().cache.limitBytes / 1e6);
  expect(limitMb()).toBe(52);
  await cluster.stop('n1');
  expect(limitMb()).toBe(64);
  await cluster.start('n1');
  await cluster.join('n5');
  await cluster.settle();
  expect(limitMb()).toBe(42);
});

test('a scan of values in their stored order leaves out deleted objects and other buckets', async () => {
  const { cluster, bucket, keyOf } = await filled(3000);
  await cluster.bucket('b0').put(keyOf(1), 1e9);
  for (let n = 0; n < 3000; n += 3) await bucket.put(keyOf(n), { n });
  for (let n = 0; n < 3000; n += 6) await bucket.delete(keyOf(n));
  const [{ total }] = await bucket.aggregate({ compute: { total: { $sum: 'n' } } });
  expect(total).toBe(750_000);
  const { keys } = await bucket.query({ where: { n: { $gt: 2980 } }, sort: { n: -1 } });
  expect(keys).toEqual([2997, 2991, 2985].map(keyOf));
});
