// One suite for every PortableBucket. RINGDEX_RIAK=riak://host:port adds a real cluster, which needs a backend with
// secondary indexes and an active bucket type `plain` with allow_mult. The suite leaves its buckets there.
import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { openCluster } from 'ringdex';
import { connect } from 'ringdex/client';
import { serve } from 'ringdex/server';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { failure } from '../support/errors.js';
import { all } from './client-scene.js';

async function embedded() {
  const cluster = await openCluster({ memory: true, nodes: 3, ringSize: 8 });
  await cluster.createBucketType('plain', { allowMult: true });
  return [cluster];
}

async function served() {
  const [cluster] = await embedded();
  const server = await serve(cluster, { httpPort: 0, pbPort: 0 });
  return [await connect(`riak://127.0.0.1:${server.pbPort}`, { consistency: 'eventual' }), server, cluster];
}

const real = async () => [await connect(process.env.RINGDEX_RIAK, { consistency: 'eventual' })];

const stores = [
  { name: 'embedded', open: embedded },
  { name: 'connect() to serve()', open: served },
  ...(process.env.RINGDEX_RIAK ? [{ name: 'Riak', open: real }] : []),
];

// Riak's queries read any one replica, so every write waits for them all.
const ALL = { w: 'all', dw: 'all' };

describe.each(stores)('$name', ({ open }) => {
  let opened;
  beforeAll(async () => void (opened = await open()));
  afterAll(async () => {
    for (const resource of opened) await resource.close();
  });
  const fresh = (options = {}) => opened[0].bucket(`portable-${randomUUID()}`, options);

  async function paged(bucket, query, limit) {
    const pages = [];
    let continuation;
    do {
      const page = await bucket.query({ ...query, limit, continuation });
      pages.push(page.rows);
      continuation = page.continuation;
    } while (continuation);
    return pages;
  }

  test('an object reads back whole, and a delete removes it everywhere', async () => {
    const users = fresh();
    const indexes = { Tag_BIN: ['b, c', 'a', 'a', '', undefined], age_int: [10n ** 30n, -41] };
    const written = await users.put('änn', { name: 'Ann' }, { indexes, meta: { from: 'é', empty: '' }, ...ALL });
    const stored = {
      value: { name: 'Ann' },
      indexes: { age_int: [-41, 10n ** 30n], tag_bin: ['', 'a', 'b, c'] },
      meta: { from: 'é', empty: '' },
      contentType: 'application/json',
      lastModified: written.lastModified,
    };
    const [missing, found] = await users.getMany(['bob', 'änn']);
    expect(missing).toBeUndefined();
    expect(found).toMatchObject({ key: 'änn', ...stored });
    expect(found.siblings).toEqual([stored]);
    await users.delete('änn', ALL);
    await users.delete('nobody');
    expect(await users.get('änn')).toBeUndefined();
    for (const index of ['tag_bin', '$key', '$bucket']) expect((await users.query({ index })).rows).toEqual([]);
  });

  test('a context settles siblings, and cannot erase entries by accident', async () => {
    const carts = fresh({ type: 'plain' });
    await carts.put('k', 1, { indexes: { n_int: 1 }, ...ALL });
    const second = await carts.put('k', 2, { indexes: { n_int: 2 }, ...ALL });
    const both = await carts.get('k');
    expect(both.siblings.map(({ value }) => value)).toEqual([1, 2]);
    expect(both.indexes).toEqual({ n_int: [1, 2] });
    expect(() => both.value).toThrow(/2 siblings/);
    await carts.put('k', 3, { context: second.context, indexes: {}, ...ALL });
    const { context, siblings } = await carts.get('k');
    expect(siblings.map(({ value }) => value)).toContain(1);
    await failure(carts.put('k', 4, { context }), 'INVALID_INDEX', /would erase/);
    await failure(carts.put('other', 4, { context }), 'INVALID_ARGUMENT', /another key/);
    await carts.put('k', 4, { context, indexes: { n_int: 4 }, ...ALL });
    expect((await carts.get('k')).value).toBe(4);
    expect((await carts.query({ index: 'n_int' })).rows).toEqual([{ term: 4, key: 'k' }]);
  });

  test('putMany keeps the order of one key, derives entries, and says where it stopped', async () => {
    const numbers = fresh({ indexes: (value) => ({ n_int: value }) });
    const items = Array.from({ length: 1100 }, (_, value) => ({ key: value < 1050 ? `k${value}` : 'last', value }));
    expect(await numbers.putMany(items, ALL)).toEqual({ written: 1100 });
    const terms = (await all(numbers.stream({ index: 'n_int' }))).map(({ term }) => term);
    expect(terms).toEqual([...items.slice(0, 1050).map(({ value }) => value), 1099]);
    expect(await all(numbers.stream({ index: 'n_int', gt: 5, limit: 1001 }))).toHaveLength(1001);
    const bad = [items[0], { key: 'bad', value: 0.5 }, items[1]];
    const error = await failure(numbers.putMany(bad, { concurrency: 1 }), 'INVALID_INDEX');
    expect(error).toMatchObject({ written: 1, failedKeys: ['bad'], outcome: 'unknown', unknownKeys: [] });
  });

  const byteTerms = fc.array(fc.constantFrom(0, 1, 97, 255), { maxLength: 2 }).map((list) => Buffer.from(list));
  const integers = fc.constantFrom(1 - 2 ** 53, -(2 ** 40), -3, -1, 0, 1, 255, 256, 2 ** 31, 2n ** 64n, 10n ** 300n);
  const compare = (a, b) => (Buffer.isBuffer(a) ? Buffer.compare(a, b) : Number(a > b) - Number(a < b));
  const holds = {
    eq: (term, bound) => compare(term, bound) === 0,
    prefix: (term, bound) => term.subarray(0, bound.length).equals(bound),
    gt: (term, bound) => compare(term, bound) > 0,
    gte: (term, bound) => compare(term, bound) >= 0,
    lt: (term, bound) => compare(term, bound) < 0,
    lte: (term, bound) => compare(term, bound) <= 0,
  };
  const SHAPES = [[], ['eq'], ['gt'], ['gte'], ['lt'], ['lte'], ['gt', 'lt'], ['gte', 'lte'], ['gt', 'lte']];

  test.each([
    {
      index: 'x_bin',
      terms: byteTerms,
      bounds: byteTerms,
      shapes: [...SHAPES, ['prefix'], ['prefix', 'gt'], ['prefix', 'lt']],
    },
    {
      index: '$key',
      terms: byteTerms,
      bounds: byteTerms,
      shapes: [...SHAPES, ['prefix'], ['prefix', 'gt'], ['prefix', 'lt']],
    },
    { index: 'x_int', terms: integers, bounds: fc.oneof(integers, fc.constantFrom(-(2n ** 63n), 10n ** 400n)) },
  ])('bounds, order and pages of $index equal a filter and a sort', async ({ index, terms, bounds, shapes }) => {
    const bucket = fresh({ binary: true });
    const keys = new Map(fc.sample(byteTerms, { seed: 1, numRuns: 40 }).map((key) => [key.toString('hex'), key]));
    keys.delete('');
    const rows = [];
    for (const key of keys.values()) {
      const own = fc.sample(fc.uniqueArray(terms, { maxLength: 3, comparator: holds.eq }), {
        seed: rows.length + key[0],
      })[0];
      await bucket.put(key, 0, { indexes: index === '$key' ? {} : { [index]: own }, ...ALL });
      rows.push(...(index === '$key' ? [key] : own).map((term) => ({ term, key })));
    }
    rows.sort((a, b) => compare(a.term, b.term) || compare(a.key, b.key));
    expect(rows.length).toBeGreaterThan(10);
    const cases = [fc.constantFrom(...(shapes ?? SHAPES)), fc.tuple(bounds, bounds), fc.integer({ min: 2, max: 9 })];
    const property = fc.asyncProperty(...cases, async (shape, values, limit) => {
      const query = { index, ...Object.fromEntries(shape.map((name, at) => [name, values[at]])) };
      const expected = rows.filter(({ term }) => shape.every((name) => holds[name](term, query[name])));
      const pages = await paged(bucket, query, limit);
      expect(pages.flat()).toEqual(expected);
      expect(pages).toHaveLength(Math.max(1, Math.ceil(expected.length / limit)));
    });
    await fc.assert(property, { seed: 5, numRuns: 50 });
  });

  test('a pattern is RE2 over text, and $bucket names the bucket', async () => {
    const bucket = fresh();
    await bucket.putMany(
      ['é', 'ab', 'c', 'd\n'].map((key) => ({ key, value: 0, indexes: { x_bin: key } })),
      ALL,
    );
    for (const index of ['x_bin', '$key']) {
      const pages = await paged(bucket, { index, termRegex: '^.$' }, 1);
      expect(pages).toEqual([[{ term: 'c', key: 'c' }], [{ term: 'é', key: 'é' }]]);
    }
    expect((await bucket.query({ index: '$bucket', limit: 1 })).rows).toEqual([{ term: bucket.name, key: 'ab' }]);
    const { continuation } = await bucket.query({ index: 'x_bin', limit: 1 });
    await failure(bucket.query({ index: 'x_bin', gt: 'a', continuation }), 'INVALID_CONTINUATION');
  });

  test('bad input gets the same errors', async () => {
    const bucket = fresh();
    await failure(bucket.put('', 1), 'INVALID_ARGUMENT', /empty/);
    await failure(bucket.put('k', new Map()), 'ENCODING');
    await failure(bucket.put('k', 1, { indexes: { age: 1 } }), 'INVALID_INDEX', /suffix/);
    await failure(bucket.put('k', 1, { indexes: { a_bin: 'x'.repeat(9000) } }), 'LIMIT_EXCEEDED');
    await failure(bucket.put('k', 1, { meta: { a: 1 } }), 'INVALID_ARGUMENT', /meta/);
    await failure(bucket.put('k', 1, { index: {} }), 'INVALID_ARGUMENT', /no option/);
    expect((await failure(bucket.put('k', 1, { w: 9 }), 'INVALID_ARGUMENT', /nVal/)).outcome).toBe('not-applied');
    await failure(bucket.get('k', { r: 0 }), 'INVALID_ARGUMENT');
    await failure(bucket.get('k', { signal: AbortSignal.abort() }), 'ABORTED');
    await failure(fresh({ type: 'nosuch' }).get('k'), 'INVALID_ARGUMENT', /type/);
    await failure(fresh({ type: 'nosuch' }).query({ index: 'a_bin' }), 'INVALID_ARGUMENT', /type/);
    await failure(bucket.query({ index: 'a_bin', eq: undefined }), 'INVALID_ARGUMENT');
    await failure(bucket.query({ index: 'a_int', eq: 'x' }), 'INVALID_INDEX');
    await failure(bucket.query({ index: 'a_bin', termRegex: '(?=a)' }), 'INVALID_ARGUMENT', /RE2/);
    await failure(bucket.query({ index: 'a_bin', continuation: 'x' }), 'INVALID_CONTINUATION');
    expect(await bucket.get('k')).toBeUndefined();
  });
});
