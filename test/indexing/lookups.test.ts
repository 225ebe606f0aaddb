import { expect, test } from 'vitest';
import { failure } from '../support/errors.js';
import { BucketModel } from '../support/model.js';
import { allPages } from '../support/queries.js';
import { build, keysOf, numbered, scene, virtually } from '../kv/scene.js';

test.each([1, 2])('a lookup equals the cover and the model while nodes stop and start (seed %i)', (seed) =>
  virtually(async ({ cluster, bucket, random }) => {
    const pick = (items) => items[Math.floor(random() * items.length)];
    const terms = ['', 'a', 'ab', 'a\0', 'é'];
    const model = new BucketModel();
    await build(bucket, 'tag_bin', { lookup: true });
    for (let round = 0; round < 4; round++) {
      const node = pick(cluster.ring.owners);
      await cluster.stop(node);
      for (let step = 0; step < 12; step++) {
        const key = `k${Math.floor(random() * 10)}`;
        const options = { indexes: { tag_bin: [pick(terms), pick(terms)] } };
        const isDelete = random() < 0.25;
        for (const target of [bucket, model]) await (isDelete ? target.delete(key) : target.put(key, step, options));
        if (step === 8) await cluster.start(node);
        const query = { index: 'tag_bin', eq: pick(terms), reverse: random() < 0.5 };
        const cover = { ...query, partitions: [...cluster.ring.owners.keys()] };
        expect((await bucket.query(query)).rows).toEqual(model.rows(query));
        expect((await bucket.query(cover)).rows).toEqual(model.rows(query));
        expect(await bucket.count(query)).toBe(model.rows(query).length);
      }
      await cluster.settle();
    }
    expect((await bucket.explain({ index: 'tag_bin', eq: 'a' })).route).toBe('lookup');
  }, seed),
);

test.each([64, 1024])('a one-row lookup asks at most two vnodes of %i', async (ringSize) => {
  const { bucket } = await scene({ ringSize });
  const keys = await numbered(bucket, 10, (n) => ({ plain_int: n }));
  await build(bucket, 'n_int', { path: 'n', lookup: true });
  for (const [eq, key] of keys.entries()) {
    const page = await bucket.query({ index: 'n_int', eq, values: true });
    expect(page.rows).toEqual([{ term: eq, key, value: { n: eq } }]);
    expect(page.stats.vnodes.length).toBeLessThanOrEqual(2);
  }
  expect((await bucket.query({ index: 'n_int', eq: -1 })).stats.vnodes).toHaveLength(1);
  expect((await bucket.query({ index: 'plain_int', eq: 1 })).stats.vnodes.length).toBeGreaterThanOrEqual(ringSize / 3);
});

test.each([63, 64, 65, 200])('a term with %i keys pages and counts in full', async (count) => {
  const { bucket } = await scene();
  await build(bucket, 'tag_bin', { lookup: true });
  const keys = await numbered(bucket, count, () => ({ tag_bin: 'popular' }));
  const query = { index: 'tag_bin', eq: 'popular' } as const;
  const paged = async (options) => (await allPages(bucket, { ...query, ...options })).flatMap((page) => page.keys);
  expect(await keysOf(bucket, query)).toEqual(keys);
  expect(await paged({ limit: 32 })).toEqual(keys);
  expect(await paged({ limit: 70, reverse: true })).toEqual(keys.toReversed());
  expect((await paged({ limit: 70, order: 'any' })).sort()).toEqual(keys);
  expect(await paged({ limit: 2, filter: { 'value.n': { $gte: count - 3 } } })).toEqual(keys.slice(-3));
  expect(await bucket.count(query)).toBe(count);
});

test('explain shows the route, and ranges use the local entries', async () => {
  const { cluster, bucket } = await scene();
  const keys = await numbered(bucket, 10);
  await build(bucket, 'n_int', { path: 'n', lookup: true });
  expect(await bucket.explain({ index: 'n_int', eq: 1 })).toMatchObject({ route: 'lookup', plan: [{}] });
  expect((await bucket.explain({ index: 'n_int', gte: 5 })).route).toBe('index');
  expect(await keysOf(bucket, { index: 'n_int', gte: 5 })).toEqual(keys.slice(5));
  expect(await cluster.listBuckets()).toEqual(['things']);
  await failure(bucket.createIndex('at_geo', { lookup: true }), 'INVALID_ARGUMENT', /_geo/);
});
