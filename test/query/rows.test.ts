import { expect, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { loaded } from '../support/healing.js';
import { allPages } from '../support/queries.js';

const openBucket = async () => (await openInMemory({ ringSize: 8, antiEntropy: false })).bucket('things');

test('a key with three terms has three pages of one row, and one with distinct', async () => {
  const bucket = await openBucket();
  await bucket.put('k', 0, { indexes: { n_int: [1, 2, 3] } });
  const termsOf = async (options) =>
    (await allPages(bucket, { index: 'n_int', limit: 1, ...options })).map(({ rows }) => rows.map(({ term }) => term));
  expect(await termsOf({})).toEqual([[1], [2], [3]]);
  expect(await termsOf({ distinct: true })).toEqual([[1]]);
  expect(await termsOf({ distinct: true, gt: 1 })).toEqual([[2]]);
});

test('the continuation of a distinct query does not grow', async () => {
  const { bucket } = await loaded();
  const pages = await allPages(bucket, { index: 'tag_bin', distinct: true, limit: 10 });
  expect(pages).toHaveLength(12);
  expect(new Set(pages.slice(0, -1).map(({ continuation }) => continuation.length)).size).toBe(1);
});

test('a returned value carries the matched term, while its object is being overwritten', async () => {
  const bucket = await openBucket();
  const keys = Array.from({ length: 40 }, (_, i) => `k${i}`);
  const paint = (key, colour) => bucket.put(key, colour, { indexes: { colour_bin: colour } });
  await Promise.all(keys.map((key) => paint(key, 'red')));
  let painters = keys.length;
  const painting = keys.map(async (key, at) => {
    for (let round = 0; round < 8; round++) await paint(key, (round + at) % 2 ? 'red' : 'blue');
    painters -= 1;
  });
  const answers = new Set();
  const read = async (query) => {
    for (;;) {
      const { rows, keys: found } = await bucket.query({ ...query, values: true });
      expect(rows.filter(({ value }) => value !== 'red')).toEqual([]);
      answers.add(found.join());
      if (painters === 0) return;
    }
  };
  const red = { index: 'colour_bin', eq: 'red' };
  await Promise.all([...painting, read(red), read({ or: [red] }), read({ ...red, order: 'any' })]);
  expect(answers.size, 'the reads must overlap the writes').toBeGreaterThan(3);
});

test('paging an and stays right when the other condition becomes the rare one', async () => {
  const bucket = await openBucket();
  const items = (prefix, count, indexes) =>
    Array.from({ length: count }, (_, i) => ({ key: `${prefix}${100 + i}`, value: i, indexes: indexes(i) }));
  const both = items('k', 30, (i) => ({ a_int: i, b_int: -i }));
  await bucket.putMany([...both, ...items('a', 150, (i) => ({ a_int: i }))]);
  const query = { and: [{ index: 'a_int' }, { index: 'b_int' }] };
  expect((await bucket.explain(query)).drivingIndex).toBe('b_int');
  const first = await bucket.query({ ...query, limit: 12 });
  await bucket.putMany(items('z', 400, (i) => ({ b_int: i })));
  expect((await bucket.explain(query)).drivingIndex).toBe('a_int');
  const rest = await bucket.query({ ...query, continuation: first.continuation });
  expect([...first.keys, ...rest.keys]).toEqual(both.map(({ key }) => key));
});

test('conditions see the entries of all siblings, and a filter one sibling at a time', async () => {
  const bucket = await openBucket();
  await bucket.setProps({ allowMult: true });
  await bucket.put('k', { a: 1 }, { indexes: { a_int: 1 } });
  await bucket.put('k', { b: 1 }, { indexes: { b_int: 1 } });
  const { rows } = await bucket.query({ and: [{ index: 'a_int' }, { index: 'b_int' }], values: true, metadata: true });
  expect(rows[0].siblings.map(({ value }) => value)).toEqual([{ a: 1 }, { b: 1 }]);
  expect(rows[0].metadata.indexes).toEqual({ a_int: [1], b_int: [1] });
  await failure((async () => rows[0].value)(), 'CONFLICT');
  expect(await bucket.count({ filter: { 'value.a': 1 } })).toBe(1);
  expect(await bucket.count({ filter: { 'value.a': 1, 'value.b': 1 } })).toBe(0);
});

const ann = {
  name: 'Ann',
  address: { city: 'Oslo', zip: 1 },
  pets: [{ kind: 'cat', age: 2 }, 7, { age: 3 }],
  none: null,
};

test.each([
  [true, ann],
  [['name', 'address.city'], { name: 'Ann', address: { city: 'Oslo' } }],
  [['address.city', 'address'], { address: ann.address }],
  [['pets.kind'], { pets: [{ kind: 'cat' }, {}] }],
  [['none', 'absent', 'name.length'], { none: null }],
  [[], {}],
])('values: %j gives %j', async (values, value) => {
  const bucket = await openBucket();
  await bucket.put('ann', ann, { indexes: { age_int: 30 } });
  expect((await bucket.query({ index: 'age_int', values })).rows).toEqual([{ term: 30, key: 'ann', value }]);
});

test('metadata comes without the value', async () => {
  const bucket = await openBucket();
  await bucket.put('ann', 0);
  const { lastModified } = await bucket.put('ann', ann, { indexes: { age_int: 30 }, meta: { by: 'bob' } });
  const metadata = {
    generation: 2,
    lastModified,
    contentType: 'application/json',
    meta: { by: 'bob' },
    indexes: { age_int: [30] },
  };
  expect((await bucket.query({ index: 'age_int', metadata: true })).rows).toEqual([{ term: 30, key: 'ann', metadata }]);
});

test('indexStats counts entries and terms', async () => {
  const { bucket } = await loaded({ count: 140 });
  expect(await bucket.indexStats('tag_bin')).toEqual({ entries: 280, distinctTerms: 7, entriesPerTerm: 40 });
  expect(await bucket.indexStats('$key')).toEqual({ entries: 140, distinctTerms: 140, entriesPerTerm: 1 });
  expect(await bucket.indexStats('absent_int')).toEqual({ entries: 0, distinctTerms: 0, entriesPerTerm: 0 });
});

test('without a single condition, a row has no term', async () => {
  const bucket = await openBucket();
  await bucket.put('k', 1, { indexes: { n_int: 1 } });
  const queries = [
    { or: [{ index: 'n_int' }] },
    { filter: { value: 1 } },
    { keys: ['k'] },
    { partitions: [bucket.partitionOf('k')] },
  ];
  for (const query of queries) expect((await bucket.query(query)).rows, JSON.stringify(query)).toEqual([{ key: 'k' }]);
});

test('a path in values that starts as a filter does is refused with a hint', async () => {
  const bucket = await openBucket();
  await bucket.put('bare', { title: 'A' });
  await bucket.put('wrapped', { value: { title: 'B' } });
  const valuesOf = async (keys, values) => (await bucket.query({ keys, values })).rows.map(({ value }) => value);
  await failure(valuesOf(['bare'], ['value.title']), 'INVALID_ARGUMENT', /write "title", without "value."/);
  expect(await valuesOf(['wrapped'], ['value.title'])).toEqual([{ value: { title: 'B' } }]);
  expect(await valuesOf(['bare'], ['value.title', 'title'])).toEqual([{ title: 'A' }]);
  await failure(valuesOf(['bare'], ['pets.$']), 'INVALID_ARGUMENT', /positional/);
});

test('an escaped dot reaches a field in a filter, an if, an update and values', async () => {
  const bucket = await openBucket();
  await bucket.put('k', { 'logo.svg': { size: 1, kind: 'image' }, logo: { svg: { size: 7 } } });
  const path = 'logo\\.svg.size';
  await bucket.update('k', { $inc: { [path]: 1 } }, { if: { [`value.${path}`]: 1 } });
  const { rows } = await bucket.query({ filter: { [`value.${path}`]: 2 }, values: [path] });
  expect(rows).toEqual([{ key: 'k', value: { 'logo.svg': { size: 2 } } }]);
});

test('a sibling that is not JSON fails only a read of its value', async () => {
  const cluster = await openInMemory({ ringSize: 8, antiEntropy: false });
  const [bucket, text] = [cluster.bucket('things'), cluster.bucket('things', { encoding: 'utf8' })];
  await bucket.setProps({ allowMult: true });
  await bucket.put('k', { a: 1 });
  await text.put('k', 'not { JSON');
  const rowOf = async (values) => (await bucket.query({ keys: ['k'], values })).rows[0];
  for (const { siblings } of [await rowOf(true), await rowOf(['a']), await bucket.get('k')]) {
    expect(siblings[0].value).toEqual({ a: 1 });
    await failure((async () => siblings[1].value)(), 'ENCODING');
  }
  await text.put('alone', 'not { JSON');
  await failure(bucket.get('alone'), 'ENCODING');
});
