import { describe, expect, test } from 'vitest';
import { backends, openOnDisk, primariesOf, tempDir } from '../support/clusters.js';
import { churn, loaded, wipe } from '../support/healing.js';
import { load, sampleObjects } from '../support/model.js';
import { allPages, rowsUnderEveryPlan } from '../support/queries.js';
import { entryReads } from '../support/store-reads.js';
import { build, keysOf, keysUpTo, scene as emptyScene, virtually } from '../kv/scene.js';

const RING_SIZE = 8;
const QUERIES = [
  { index: 'size_int' },
  { index: 'size_int', eq: 1 },
  { index: 'size_int', gt: -7, lte: 12, reverse: true },
  { index: 'tag_bin', prefix: 'b' },
  { index: 'tag_bin', eq: 'a1', reverse: true },
  { index: 'tag_bin', termRegex: '2$' },
];

async function withResidents(options = {}) {
  const scene = await loaded({ ringSize: RING_SIZE, count: 80, ...options });
  for (const index of ['size_int', 'tag_bin']) await build(scene.bucket, index, { resident: true });
  return scene;
}

/** Every plan, page and count agrees with the model. Returns how often a store was read for that. */
async function readsToAgree({ bucket, model }, queries: any[] = QUERIES) {
  let reads = 0;
  for (const query of queries) {
    const rows = model.rows(query);
    expect(rows).not.toEqual([]);
    reads += await entryReads(query.index, async () => {
      expect(await rowsUnderEveryPlan(bucket, query, RING_SIZE)).toEqual(rows);
      expect((await allPages(bucket, { ...query, limit: 13 })).flatMap((page) => page.rows)).toEqual(rows);
      expect(await bucket.count(query)).toBe(rows.length);
    });
  }
  return reads;
}

test.each(backends)('$name, answers come from memory through rewrites and deletes', async ({ open }) => {
  const scene = await withResidents({ open });
  for (let round = 1; round < 4; round++) {
    expect(await readsToAgree(scene)).toBe(0);
    await churn(scene, round);
  }
  expect(await readsToAgree(scene)).toBe(0);
  expect(await readsToAgree(scene, [{ index: 'colour_bin' }])).toBeGreaterThan(0);
});

test('an index with a path is backfilled into memory, follows writes, and goes with dropIndex', async () => {
  const { bucket, model } = await loaded({ ringSize: RING_SIZE, count: 80 });
  await build(bucket, 'i_int', { path: 'i', resident: true });
  await bucket.put('k0003', { i: 500 });
  await bucket.delete('k0004');
  for (const { key, value } of model.objects.values()) model.put(key, value, { indexes: { i_int: value.i } });
  model.put('k0003', { i: 500 }, { indexes: { i_int: 500 } });
  model.delete('k0004');
  expect(await readsToAgree({ bucket, model }, [{ index: 'i_int' }, { index: 'i_int', lt: 9, reverse: true }])).toBe(0);

  await bucket.dropIndex('i_int');
  expect(await bucket.listIndexes()).toEqual([]);
  expect(await keysOf(bucket, { index: 'i_int' })).toEqual([]);
  await build(bucket, 'i_int', { path: 'round', resident: true });
  expect(await bucket.countByTerm({ index: 'i_int' })).toEqual([{ term: 0, count: 78 }]);
});

test('a later call turns residence off and on, and writes in between are not missed', async () => {
  const scene = await withResidents();
  await build(scene.bucket, 'size_int', { resident: false });
  expect(await scene.bucket.listIndexes()).toMatchObject([{ resident: false }, { resident: true }]);
  await churn(scene, 1);
  expect(await readsToAgree(scene)).toBeGreaterThan(0);
  await Promise.all([build(scene.bucket, 'size_int', { resident: true }), churn(scene, 2)]);
  expect(await readsToAgree(scene)).toBe(0);
});

test('rows expire on time, and a rewrite moves the time', () =>
  virtually(async ({ bucket, sleep }) => {
    await build(bucket, 'tag_bin', { resident: true });
    const put = (key, ttlMs?) => bucket.put(key, 1, { indexes: { tag_bin: 't' }, ttlMs });
    await Promise.all([put('brief', 10_000), put('extended', 10_000), put('lasting'), put('shortened')]);
    await Promise.all([put('extended', 60_000), put('shortened', 10_000)]);
    expect(await bucket.count({ index: 'tag_bin' })).toBe(4);
    await sleep(10_100);
    expect(await keysOf(bucket, { index: 'tag_bin' })).toEqual(['extended', 'lasting']);
    await sleep(50_000);
    expect(await keysOf(bucket, { index: 'tag_bin', eq: 't' })).toEqual(['lasting']);
  }));

test('it is loaded again after a reopen, under writes', async () => {
  const dir = tempDir();
  const { cluster: first, model } = await withResidents({ open: openOnDisk, dir });
  await first.close();
  const cluster = await openOnDisk({ dir, antiEntropy: false });
  const scene = { bucket: cluster.bucket('things'), model };
  await Promise.all([readsToAgree(scene, [{ index: '$key', gte: 'k0050' }]), churn(scene, 1)]);
  await readsToAgree(scene);
  await cluster.settle();
  expect(await readsToAgree(scene)).toBe(0);
});

describe('answers stay exact, and come from memory once settled', () => {
  const crash = async (scene) => {
    await scene.cluster.faults.crash('n2');
    await churn(scene, 1);
    await scene.cluster.start('n2');
  };
  const failWrites = async (scene) => {
    const fault = scene.cluster.faults.disk('n2', { error: 'ENOSPC' });
    await churn(scene, 1);
    fault.heal();
  };
  test.each([
    ['a crash', crash],
    ['failed writes', failWrites],
    ['a lost disk', ({ cluster }) => wipe(cluster, 'n2')],
    ['a join', ({ cluster }) => cluster.join('n6')],
    ['a leave', ({ cluster }) => cluster.leave('n1')],
  ])('after %s', async (_, upset) => {
    const scene = await withResidents({ transferBatch: 4 });
    await upset(scene);
    await churn(scene, 2);
    await readsToAgree(scene);
    await scene.cluster.settle();
    expect(await readsToAgree(scene)).toBe(0);
  });

  test('after a repair', async () => {
    const scene = await withResidents();
    const { cluster, bucket } = scene;
    for (const node of primariesOf(bucket, 'k0001'))
      await cluster.faults.corrupt(bucket, 'k0001', { node, part: 'entries', silent: true });
    await cluster.settle();
    expect(await keysOf(bucket, { index: 'size_int' })).not.toContain('k0001');
    expect((await cluster.repair()).entriesRepaired).toBeGreaterThan(0);
    expect(await readsToAgree(scene)).toBe(0);
  });
});

describe('past memoryBytes', () => {
  const bulky = keysUpTo(300).map((key) => ({ key, value: 1, indexes: { bulk_bin: key.padEnd(1000, 'x') } }));
  const query = { index: 'bulk_bin', gte: 'k0280' };
  const warningsOf = (cluster) => cluster.status().warnings.filter((warning) => warning.includes('resident'));

  test.each(['before', 'after'])('an index declared %s its writes is read from disk, with a warning', async (when) => {
    const { cluster, bucket } = await emptyScene({ memoryBytes: 2 ** 20 });
    if (when === 'before') await build(bucket, 'bulk_bin', { resident: true });
    expect(warningsOf(cluster)).toEqual([]);
    const model = await load(bucket, bulky);
    if (when === 'after') await build(bucket, 'bulk_bin', { resident: true });
    expect(warningsOf(cluster)).toEqual([expect.stringMatching(/bulk_bin of bucket things does not fit/)]);
    expect(await readsToAgree({ bucket, model }, [query])).toBeGreaterThan(0);

    // Dropping it gives the room to another.
    await bucket.dropIndex('bulk_bin');
    await load(bucket, sampleObjects(300), model);
    await build(bucket, 'tag_bin', { resident: true });
    expect(warningsOf(cluster)).toEqual([]);
    expect(await readsToAgree({ bucket, model }, [{ index: 'tag_bin', eq: 'a1' }])).toBe(0);
  });
});
