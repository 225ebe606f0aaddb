import { openCluster, splitPartitions } from 'ringdex';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { allPages } from '../support/queries.js';

const COUNT = 20_000;
const keyAt = (i) => `k${String(i).padStart(5, '0')}`;
const common = { index: 'common_bin', eq: 'yes' };
const rare = { index: 'rare_int', gte: 0 };
const rareKeys = Array.from({ length: 100 }, (_, i) => keyAt(i * 200));
let cluster, bucket;

beforeAll(async () => {
  cluster = await openCluster({ memory: true, seed: 1, antiEntropy: false });
  bucket = cluster.bucket('things');
  await bucket.putMany(
    Array.from({ length: COUNT }, (_, i) => ({
      key: keyAt(i),
      value: i,
      indexes: { common_bin: 'yes', ...(i % 200 === 0 && { rare_int: i }) },
    })),
  );
});
afterAll(() => cluster.close());

test.each([
  ['first', [rare, common]],
  ['last', [common, rare]],
])('an and of 100 objects with 20,000 reads under 800 entries, with the rare condition %s', async (_, and) => {
  const { keys, stats } = await bucket.query({ and });
  expect(keys).toEqual(rareKeys);
  expect(stats.entriesRead).toBeGreaterThanOrEqual(100);
  expect(stats.entriesRead).toBeLessThan(800);
});

test('ten rows of a common term, in any order, ask at most 3 vnodes', async () => {
  for (let planOffset = 0; planOffset < 64; planOffset += 7) {
    const { keys, stats } = await bucket.query({ ...common, order: 'any', limit: 10, planOffset });
    expect(new Set(keys).size).toBe(10);
    expect(stats.vnodes.length).toBeLessThanOrEqual(3);
  }
  expect((await bucket.query({ ...common, limit: 10 })).stats.vnodes.length).toBeGreaterThan(20);
});

test('a query in any order widens until it has every row of a rare term', async () => {
  const pages = await allPages(bucket, { ...rare, order: 'any', limit: 30 });
  expect(pages.flatMap(({ keys }) => keys).sort()).toEqual(rareKeys);
});

test('one key asks one of its vnodes, and no keys ask none', async () => {
  const { keys, stats } = await bucket.query({ ...common, keys: ['k00007'] });
  expect(keys).toEqual(['k00007']);
  expect(stats.vnodes).toHaveLength(1);
  expect(bucket.preflist('k00007').map(({ vnode }) => vnode)).toContain(stats.vnodes[0]);
  expect(await bucket.query({ ...common, keys: [] })).toMatchObject({ rows: [], stats: { vnodes: [] } });
});

test('a count over many chunks is exact', async () => {
  expect(await bucket.count(common)).toBe(COUNT);
  expect(await bucket.countByTerm({ index: 'common_bin' })).toEqual([{ term: 'yes', count: COUNT }]);
});

describe('splitPartitions', () => {
  test('cuts the ring into even, disjoint sets', () => {
    for (let parts = 1; parts <= 16; parts++) {
      const sets = splitPartitions(16, parts);
      const sizes = sets.map(({ length }) => length);
      expect(sets).toHaveLength(parts);
      expect(sets.flat()).toEqual([...Array(16).keys()]);
      expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
    }
  });

  test('gives workers each row once, from few vnodes', async () => {
    const found = [];
    for (const partitions of splitPartitions(64, 5)) {
      const { keys, stats } = await bucket.query({ ...rare, partitions });
      expect(keys).toEqual(rareKeys.filter((key) => partitions.includes(bucket.partitionOf(key))));
      expect(stats.vnodes.length).toBeLessThanOrEqual(6);
      found.push(...keys);
    }
    expect(found).toHaveLength(100);
  });

  test.each([
    [0, 1, /ringSize/],
    ['8', 1, /ringSize/],
    [8, 0, /parts/],
    [8, 9, /parts/],
    [8, 1.5, /parts/],
  ])('refuses %j and %j', (ringSize, parts, cause) => expect(() => splitPartitions(ringSize, parts)).toThrow(cause));
});

describe('explain', () => {
  test('names the driver, with estimates, advice and a plan that covers the ring once', async () => {
    const { plan, estimates, advice, ...rest } = await bucket.explain({ and: [common, rare] });
    expect(rest).toEqual({ route: 'index', drivingIndex: 'rare_int', order: 'key' });
    expect(estimates).toMatchObject([
      { index: 'common_bin', basis: 'sampled' },
      { index: 'rare_int', rows: 100, basis: 'exact' },
    ]);
    expect(Math.abs(estimates[0].rows / COUNT - 1)).toBeLessThan(0.15);
    expect(advice).toEqual([
      expect.stringMatching(/^common_bin has very few terms/),
      expect.stringMatching(/^rare_int is nearly unique/),
    ]);
    expect(plan.flatMap(({ partitions }) => partitions).sort((a, b) => a - b)).toEqual([...Array(64).keys()]);
  });

  test('shows the plan that the query follows', async () => {
    const query = { ...rare, planOffset: 2 };
    const { plan, order } = await bucket.explain(query);
    expect(order).toBe('term, key');
    expect(plan.map(({ vnode }) => vnode).sort((a, b) => a - b)).toEqual((await bucket.query(query)).stats.vnodes);
  });

  test.each([{ filter: { value: 1 } }, { not: rare }, { or: [rare, { not: rare }] }])(
    'says that %j scans',
    async (query) => {
      const { route, drivingIndex, advice } = await bucket.explain(query);
      expect([route, drivingIndex]).toEqual(['bucket scan', undefined]);
      expect(advice[0]).toMatch(/scans every object/);
    },
  );

  test('says that keys are read directly', async () => {
    expect(await bucket.explain({ keys: ['k00007'] })).toMatchObject({
      route: 'keys',
      plan: [{ partitions: [bucket.partitionOf('k00007')] }],
    });
  });
});
