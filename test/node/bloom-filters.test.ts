import { expect, test } from 'vitest';
import { openOnDisk, primariesOf, tempDir } from '../support/clusters.js';
import { wipe } from '../support/healing.js';
import { vnodeReads } from '../support/store-reads.js';
import { keysOf, keysUpTo, scene, shape } from '../kv/scene.js';

const keys = keysUpTo(40);
const termOf = (key, round) => `${key}@${round}`;

const write = (bucket, round) =>
  bucket.putMany(keys.map((key) => ({ key, value: round, indexes: { mail_bin: termOf(key, round) } })));

/** How often vnodes are read, over every plan, for a term that nothing has. */
const readsForNothing = (bucket) =>
  vnodeReads('mail_bin', async () => {
    for (let planOffset = 0; planOffset < shape.ringSize; planOffset++)
      expect(await keysOf(bucket, { index: 'mail_bin', eq: 'nobody', planOffset })).toEqual([]);
  });

/** A node that has reopened its store builds a filter once enough reads have wanted one. */
const untilFiltered = (bucket) => expect.poll(() => readsForNothing(bucket), { interval: 1, timeout: 30_000 }).toBe(0);

/** Every plan finds each term with one read of a vnode, and every replica has each object. */
async function expectFound(bucket, round) {
  const reads = await vnodeReads('mail_bin', async () => {
    for (let planOffset = 0; planOffset < shape.ringSize; planOffset++) {
      const found = keys.map((key) => keysOf(bucket, { index: 'mail_bin', eq: termOf(key, round), planOffset }));
      expect(await Promise.all(found)).toEqual(keys.map((key) => [key]));
    }
  });
  // Where a plan's vnodes overlap, a second one has the term too.
  expect(reads).toBeGreaterThanOrEqual(keys.length * shape.ringSize);
  expect(reads).toBeLessThan(1.5 * keys.length * shape.ringSize);
  for (const key of keys)
    expect((await bucket.inspect(key)).map(({ siblings }) => siblings[0]?.value)).toEqual([round, round, round]);
}

test('a new cluster reads only the vnodes that have the term', async () => {
  const { bucket } = await scene();
  await write(bucket, 0);
  expect(await readsForNothing(bucket)).toBe(0);
  await expectFound(bucket, 0);
});

test('after a reopen a few reads build no filter, many do, and it has the writes made meanwhile', async () => {
  const dir = tempDir();
  const first = await openOnDisk({ ...shape, dir });
  await write(first.bucket('things'), 0);
  await first.close();
  const cluster = await openOnDisk({ ...shape, dir });
  const bucket = cluster.bucket('things');
  const unfiltered = await readsForNothing(bucket);
  expect(unfiltered).toBeGreaterThan(0);
  await cluster.settle();
  expect(await readsForNothing(bucket)).toBe(unfiltered);

  const filtered = new AbortController();
  let written = 0;
  const writing = async () => {
    do await bucket.put(`late${written}`, 1, { indexes: { late_int: written++ }, w: 3 });
    while (!filtered.signal.aborted);
  };
  await Promise.all([writing(), untilFiltered(bucket).finally(() => filtered.abort())]);
  await expectFound(bucket, 0);
  for (let eq = 0; eq < written; eq++) expect(await keysOf(bucket, { index: 'late_int', eq })).toEqual([`late${eq}`]);
});

test.each([
  ['a crash', (cluster) => cluster.faults.crash('n2'), (cluster) => cluster.start('n2')],
  ['a lost disk', () => {}, (cluster) => wipe(cluster, 'n2')],
  ['a join', () => {}, (cluster) => cluster.join('n6')],
  ['a leave', () => {}, (cluster) => cluster.leave('n1')],
])('no term or key is missed after %s', async (_, before, after) => {
  const { cluster, bucket } = await scene();
  await write(bucket, 0);
  await before(cluster);
  await write(bucket, 1);
  await after(cluster);
  await cluster.settle();
  await untilFiltered(bucket);
  await expectFound(bucket, 1);
});

test.each(['entries', 'object'] as const)('a filter built without the lost %s learns of the repair', async (part) => {
  const { cluster, bucket } = await scene();
  await write(bucket, 0);
  await cluster.settle();
  for (const node of primariesOf(bucket, keys[0]).slice(1)) {
    await cluster.faults.corrupt(bucket, keys[0], { node, part, silent: true });
    await cluster.stop(node);
    await cluster.start(node);
  }
  await cluster.settle();
  await untilFiltered(bucket);
  const { objectsRepaired, entriesRepaired } = await cluster.repair();
  expect(objectsRepaired + entriesRepaired).toBeGreaterThan(0);
  await expectFound(bucket, 0);
});

test('a filter that is worn out by terms that are gone is built again', async () => {
  const { bucket } = await scene({ nodes: 1, memoryBytes: 2 ** 20 });
  const readsFor = (eq) => vnodeReads('n_int', () => keysOf(bucket, { index: 'n_int', eq }));
  const rewrite = (round) => bucket.put('k', 1, { indexes: { n_int: keysUpTo(500).map((_, at) => 500 * round + at) } });
  await rewrite(0);
  await rewrite(1);
  expect(await readsFor(7)).toBeGreaterThan(0);
  // The filter has room for 67,000 items, and each round adds 1,500.
  for (let round = 2; round <= 50; round++) await rewrite(round);
  await expect.poll(() => readsFor(7), { interval: 1 }).toBe(0);
  expect(await keysOf(bucket, { index: 'n_int', eq: 25_007 })).toEqual(['k']);
});
