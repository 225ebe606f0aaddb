import { openCluster } from 'ringdex';
import { afterAll, beforeAll, expect, test } from 'vitest';

let cluster, bucket;
const keysOf = async (filter, from = bucket) => (await from.query({ filter })).keys.join(' ');

beforeAll(async () => {
  cluster = await openCluster({ memory: true, ringSize: 8, antiEntropy: false });
  bucket = cluster.bucket('people');
  const pets = [
    { kind: 'cat', age: 2 },
    { kind: 'dog', age: 9 },
  ];
  await bucket.put(
    'ann',
    { name: 'Ann', age: 30, tags: ['a', 'b'], pets },
    { meta: { by: 'cy' }, indexes: { n_int: [1, 2] } },
  );
  await bucket.put('bob', 0);
  await bucket.put('bob', { name: 'bob', age: 41, tags: ['b'], pets: [{ kind: 'cat', age: 9 }], note: null });
  await bucket.put('cy', { name: 'Cy', age: '30', tags: [] });
  await cluster.bucket('people', { encoding: 'utf8' }).put('text', 'not { JSON');
});
afterAll(() => cluster.close());

test.each([
  [{}, 'ann bob cy text'],
  [{ 'value.age': 30 }, 'ann'],
  [{ 'value.age': { $gt: 30, $lte: 41 } }, 'bob'],
  [{ 'value.age': { $nin: [30, 41] } }, 'cy text'],
  [{ 'value.age': { $not: { $lt: 35 } } }, 'bob cy text'],
  [{ 'value.age': { $type: 'string' } }, 'cy'],
  [{ 'value.age': { $mod: [10, 1] } }, 'bob'],
  [{ 'value.note': { $exists: true } }, 'bob'],
  [{ 'value.note': null }, 'ann bob cy text'],
  [{ 'value.tags': ['b'] }, 'bob'],
  [{ 'value.tags.0': 'b' }, 'bob'],
  [{ 'value.tags': { $all: ['b', 'a'] } }, 'ann'],
  [{ 'value.tags': { $size: 0 } }, 'cy'],
  [{ 'value.pets.kind': 'cat', 'value.pets.age': 9 }, 'ann bob'],
  [{ 'value.pets': { $elemMatch: { kind: 'cat', age: 9 } } }, 'bob'],
  [{ 'value.name': /^[ab]/ }, 'bob'],
  [{ 'value.name': { $regex: '^[ab]', $options: 'i' } }, 'ann bob'],
  [{ 'value.name': { $not: /^a/i } }, 'bob cy text'],
  [{ 'value.pets.kind': /^d/ }, 'ann'],
  [{ 'value.tags': { $elemMatch: { $regex: 'a' } } }, 'ann'],
  [{ 'meta.by': 'cy' }, 'ann'],
  [{ 'indexes.n_int': 2 }, 'ann'],
  [{ generation: { $gt: 1 } }, 'bob'],
  [{ contentType: /json/ }, 'ann bob cy'],
  [{ lastModified: { $gt: new Date(1000) }, key: { $lt: 'c' } }, 'ann bob'],
  [{ lastModified: { $lt: new Date(1000) } }, ''],
])('%o matches "%s"', async (filter, keys) => expect(await keysOf(filter)).toBe(keys));

test.each(['value.tags.map', 'value.tags.push.name', 'value.name.charAt', 'value.age.toFixed'])(
  'the path %s finds nothing on a prototype',
  async (path) => expect(await keysOf({ [path]: { $exists: true } })).toBe(''),
);

test('a regex that would backtrack for ever is answered, wherever it stands', async () => {
  const long = cluster.bucket('long');
  const text = `${'a'.repeat(2000)}!`;
  await long.put('k', { text, list: [text] });
  const $regex = '^(a+)+$';
  expect(await keysOf({ 'value.text': new RegExp($regex) }, long)).toBe('');
  expect(await keysOf({ 'value.text': { $not: { $regex } } }, long)).toBe('k');
  expect(await keysOf({ 'value.list': { $elemMatch: { $regex } } }, long)).toBe('');
});

test('stored names that objects inherit are only data', async () => {
  const odd = cluster.bucket('odd');
  await odd.put('k', JSON.parse('{"__proto__":{"admin":true},"inner":{"constructor":null,"toString":1},"n":1}'));
  expect(await keysOf({ 'value.admin': true }, odd)).toBe('');
  expect(await keysOf({ 'value.inner': { constructor: null, toString: 1 } }, odd)).toBe('k');
  expect(await keysOf({ 'value.inner': { $in: [1, { a: 1 }] } }, odd)).toBe('');
  expect((await odd.query({ keys: ['k'], values: ['admin', 'n'] })).rows).toEqual([{ key: 'k', value: { n: 1 } }]);
  expect({}.admin).toBeUndefined();
});

test('a filter is applied before the limit counts', async () => {
  const page = await bucket.query({ filter: { 'value.name': 'Cy' }, limit: 1 });
  expect([page.keys, page.continuation]).toEqual([['cy'], undefined]);
});
