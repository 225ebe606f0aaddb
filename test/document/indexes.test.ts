import { limits } from 'ringdex';
import { expect, test } from 'vitest';
import { openInMemory, openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';

const things = async (options = {}) => (await openInMemory({ ringSize: 8 })).bucket('things', options);
const putAll = (bucket, values) => bucket.putMany(Object.entries(values).map(([key, value]) => ({ key, value })));
const keysOf = async (bucket, query) => (await bucket.query(query)).keys;

test('values of every kind sort in MongoDB’s order, with an index and without', async () => {
  const bucket = await things({ encoding: 'msgpack' });
  const ascending = [
    [],
    null,
    NaN,
    -Infinity,
    -(2n ** 70n),
    -1.5,
    -1e-300,
    0,
    5e-324,
    2 ** 53,
    2n ** 53n + 1n,
    1e300,
    Infinity,
    '',
    'a',
    'a\0',
    '\u{10000}',
    {},
    { a: 1 },
    [[1]],
    Buffer.of(9),
    Buffer.of(0, 0),
    false,
    true,
    new Date(-1),
    new Date(1),
  ];
  const keys = ascending.map((_, at) => `k${99 - at}`);
  await bucket.putMany(ascending.map((x, at) => ({ key: keys[at], value: { x } })));
  expect(await keysOf(bucket, { sort: { x: 1 } })).toEqual(keys);
  await bucket.createIndex({ x: -1 });
  expect(await keysOf(bucket, { sort: { x: 1 } })).toEqual(keys);
  expect(await keysOf(bucket, { sort: { x: -1 } })).toEqual(keys.toReversed());
  expect(await keysOf(bucket, { where: { x: { $gt: 2 ** 53, $lt: 2n ** 1000n } } })).toEqual([keys[11], keys[10]]);
});

test('a missing field is indexed as null, and so is a value that is no document', async () => {
  const cluster = await openInMemory({ ringSize: 8 });
  const bucket = cluster.bucket('things');
  await bucket.createIndex({ a: 1 });
  await putAll(bucket, { missing: {}, null: { a: null }, one: { a: 1 } });
  await cluster.bucket('things', { encoding: 'buffer' }).put('bytes', Buffer.of(255));
  expect(await keysOf(bucket, { where: { a: null } })).toEqual(['bytes', 'missing', 'null']);
  expect(await keysOf(bucket, { where: { a: { $exists: false } } })).toEqual(['bytes', 'missing']);
});

test('two arrays in one index give every combination, up to the limit on entries', async () => {
  const bucket = await things();
  await bucket.createIndex({ a: 1, b: 1 });
  await bucket.put('k', { a: [1, 2], b: [3, 4] });
  expect(await keysOf(bucket, { where: { a: 2, b: 3 } })).toEqual(['k']);
  const many = Array.from({ length: 101 }, (_, at) => at);
  await failure(bucket.put('k', { a: many, b: many }), 'LIMIT_EXCEEDED', /index a_1_b_1 .* 10201/);
  await failure(bucket.put('k', { a: 'x'.repeat(limits.termBytesMax + 1) }), 'LIMIT_EXCEEDED', /the field a/);
  expect((await bucket.get('k')).value.a).toEqual([1, 2]);
});

test('one sibling must pass the whole of where, and the latest that does is aggregated', async () => {
  const bucket = await things();
  await bucket.setProps({ allowMult: true });
  await bucket.createIndex({ a: 1, b: 1 });
  for (const value of [
    { a: 1, b: 10 },
    { a: 1, b: 20 },
    { a: 2, b: 30 },
  ])
    await bucket.put('k', value);
  expect(await keysOf(bucket, { where: { a: 1, b: 30 } })).toEqual([]);
  expect(await bucket.aggregate({ where: { a: 1 }, compute: { b: { $sum: 'b' } } })).toEqual([{ group: {}, b: 20 }]);
});

test('a unique index binds the objects that pass its where and have its fields, whatever their case', async () => {
  const bucket = await things();
  await bucket.createIndex({ email: 1 }, { name: 'email', unique: true, caseless: true, where: { active: true } });
  await putAll(bucket, {
    ann: { email: 'Änn@x', active: true },
    old: { email: 'änn@x' },
    none: { active: true },
    null: { email: null, active: true },
  });
  const error = await failure(
    bucket.put('bob', { email: 'A\u0308NN@X', active: true }),
    'CONFLICT',
    /email is unique.*"Änn@x"/,
  );
  expect(error.holder).toBe('ann');
  await failure(bucket.update('old', { $set: { active: true } }), 'CONFLICT');
  const query = { where: { email: 'änn@X', active: true }, caseless: true };
  const { keys, stats } = await bucket.query(query);
  expect([keys, (await bucket.explain(query)).route]).toEqual([['ann'], 'lookup']);
  expect(stats.vnodes.length).toBeLessThanOrEqual(2);
  expect(await keysOf(bucket, { ...query, caseless: false })).toEqual([]);
  expect(await keysOf(bucket, { where: { email: 'nobody', active: true }, order: 'any' })).toEqual([]);
  await bucket.update('ann', { $set: { active: false } });
  await bucket.update('old', { $set: { active: true } });
});

test('duplicates fail the build of a unique index, and queries go on without it', async () => {
  const bucket = await things();
  await putAll(bucket, { a: { x: 1, y: 2 }, b: { x: 1, y: 2 }, c: { x: 1, y: 3 } });
  const error = await failure(bucket.createIndex({ x: 1, y: 1 }, { unique: true }), 'CONFLICT');
  expect(error.failedKeys.toSorted()).toEqual(['a', 'b']);
  expect(await keysOf(bucket, { where: { x: 1, y: 2 } })).toEqual(['a', 'b']);
  await bucket.createIndex({ x: 1, y: 1 });
  expect((await bucket.explain({ where: { x: 1 } })).drivingIndex).toBe('x_1_y_1');
});

test('a declaration outlasts a reopen, is listed as it was given, and no read shows its entries', async () => {
  const dir = tempDir();
  const where = { at: { $gte: new Date(0) }, $or: [{ n: 1n }, { s: /^a/i }, { s: { $in: ['b', /c/], $regex: 'b' } }] };
  const options = { include: ['long'], where, resident: true };
  const value = { at: new Date(5), n: 1, 'a.b': [1, 2], long: 'é'.repeat(400) };
  const first = await openOnDisk({ dir, ringSize: 8 });
  await first.bucket('b', { encoding: 'msgpack' }).createIndex({ 'a\\.b': -1 }, options);
  await first.bucket('b', { encoding: 'msgpack' }).put('k', value, { ttlMs: 1e9, indexes: { own_bin: 'x' } });
  await first.close();
  const bucket = (await openOnDisk({ dir })).bucket('b', { encoding: 'msgpack' });
  await bucket.createIndex({ 'a\\.b': -1 }, options);
  expect(await bucket.listIndexes()).toEqual([
    {
      name: 'a\\.b_-1',
      keys: { 'a\\.b': -1 },
      ...options,
      caseless: false,
      lookup: false,
      unique: false,
      state: 'ready',
    },
  ]);
  await failure(bucket.createIndex({ 'a\\.b': -1 }), 'CONFLICT', /other options/);
  const { rows, stats } = await bucket.query({ where: { ...where, 'a\\.b': 2 }, values: ['long', 'at'] });
  expect([rows, stats.objectsRead]).toEqual([[{ key: 'k', value: { long: value.long, at: value.at } }], 0]);
  expect((await bucket.get('k')).indexes).toEqual({ own_bin: ['x'] });
  await bucket.dropIndex({ 'a\\.b': -1 });
  expect(await bucket.listIndexes()).toEqual([]);
});

test('a query whose index is dropped while a vnode has its message gives the whole answer', async () => {
  const cluster = await openInMemory({ ringSize: 8, timeoutMs: 600_000 });
  const bucket = cluster.bucket('things');
  await bucket.createIndex({ n: 1 });
  await bucket.putMany(Array.from({ length: 30 }, (_, n) => ({ key: `k${n}`, value: { n } })));
  const held = cluster.faults.hold({ kind: 'scan', phase: 'request', times: 1 });
  const page = bucket.query({ sort: { n: -1 } });
  await held.reached();
  await bucket.dropIndex('n_1');
  held.heal();
  expect((await page).keys).toEqual(Array.from({ length: 30 }, (_, n) => `k${29 - n}`));
});

test('objects that move within a range while it is read are each counted once', async () => {
  const cluster = await openOnDisk({ ringSize: 8, nodes: 1, nVal: 8 });
  const bucket = cluster.bucket('things');
  await bucket.createIndex({ n: 1 });
  await bucket.putMany(Array.from({ length: 1500 }, (_, n) => ({ key: `k${n}`, value: { n } })));
  const counts = [];
  const move = async (key) => {
    for (let turn = 0; counts.length < 25; turn++) await bucket.put(key, { n: turn % 2 ? 0 : 9999 });
  };
  const movers = Promise.all(['k0', 'k1', 'k2'].map(move));
  while (counts.length < 25) counts.push(await bucket.count({ where: { n: { $gte: 0 } } }));
  await movers;
  expect(new Set(counts)).toEqual(new Set([1500]));
});

test.each([
  [{ a: [[5]] }, { a: 1 }, { a: { $elemMatch: { $elemMatch: { $gt: 1 } } } }],
  [{ a: [[{ x: 1 }]] }, { 'a.x': 1 }, { a: { $elemMatch: { $elemMatch: { x: 1 } } } }],
  [{ a: [[5]] }, { a: 1 }, { a: { $elemMatch: { $all: [{ $elemMatch: { $eq: 5 } }] } } }],
  [{ a: [{ x: [0, 9] }] }, { 'a.x': 1 }, { a: { $elemMatch: { x: { $gt: 1, $lt: 5 } } } }],
  [{ a: [{ 0: 'x' }, 'y'] }, { 'a.0': 1 }, { 'a.0': 'x' }],
])('%j is found through the index %j by %j', async (value, keys, where) => {
  const bucket = await things();
  await bucket.put('k', value);
  expect(await keysOf(bucket, { where })).toEqual(['k']);
  await bucket.createIndex(keys);
  expect(await keysOf(bucket, { where })).toEqual(['k']);
});

test('an object keeps its place in a sort when another of its siblings passes the filter', async () => {
  const bucket = (await openInMemory({ ringSize: 8, nVal: 8 })).bucket('things');
  await bucket.setProps({ allowMult: true });
  await bucket.createIndex({ a: 1, b: 1 });
  await bucket.putMany(Array.from({ length: 40 }, (_, b) => ({ key: `k${b}`, value: { a: 1, b } })));
  for (const value of [
    { a: 1, b: 999 },
    { a: 2, b: -1 },
  ])
    await bucket.put('both', value);
  expect(await keysOf(bucket, { filter: { 'value.a': 1 }, sort: { b: 1 }, limit: 2 })).toEqual(['both', 'k0']);
});

test('bounds within one $elemMatch read only their own range', async () => {
  const bucket = await things();
  await bucket.createIndex({ t: 1 });
  await bucket.putMany(Array.from({ length: 200 }, (_, n) => ({ key: `k${n}`, value: { t: [n, n + 1] } })));
  const { keys, stats } = await bucket.query({ where: { t: { $elemMatch: { $gte: 5, $lte: 6 } } } });
  expect([keys, stats.entriesRead < 10]).toEqual([['k4', 'k5', 'k6'], true]);
});

test('the advice of explain can be followed beside an index with the same keys, and neither is dropped by those', async () => {
  const bucket = await things();
  await bucket.createIndex({ s: 1 }, { include: ['n'] });
  expect(await bucket.explain({ groupBy: ['s'], compute: { n: { $sum: 'n' } } })).toMatchObject({
    route: 'bucket scan',
    isCovered: true,
  });
  const { advice } = await bucket.explain({ where: { s: 'LATE' }, caseless: true });
  await bucket.createIndex(...JSON.parse(`[${/createIndex\((.*)\)/.exec(advice.at(-1))[1]}]`));
  expect((await bucket.explain({ where: { s: 'LATE' }, caseless: true })).drivingIndex).toBe('s_1_2');
  await failure(bucket.dropIndex({ s: 1 }), 'INVALID_ARGUMENT', /by its name/);
  await bucket.dropIndex('s_1');
  await bucket.dropIndex({ s: 1 });
  expect(await bucket.listIndexes()).toEqual([]);
});

test('a continuation does not depend on the order in which where is written', async () => {
  const bucket = await things();
  await putAll(bucket, { j: { a: 1, b: 2 }, k: { a: 1, b: 2 } });
  const { continuation } = await bucket.query({ where: { a: 1, b: 2 }, limit: 1 });
  expect(await keysOf(bucket, { where: { b: 2, a: 1 }, continuation })).toEqual(['k']);
  await failure(bucket.query({ where: { a: 1 }, continuation }), 'INVALID_CONTINUATION');
});

test('jobs take where', async () => {
  const bucket = await things();
  await bucket.createIndex({ n: 1 });
  await putAll(bucket, { a: { n: 1 }, b: { n: 2 }, c: { n: 3 } });
  await bucket.updateWhere({ where: { n: { $gte: 2 } }, sort: { n: -1 } }, { $inc: { n: 10 } });
  await bucket.deleteWhere({ where: { n: { $gt: 12 } } });
  expect((await bucket.query({ sort: { n: -1 }, values: true })).rows).toEqual([
    { key: 'b', value: { n: 12 } },
    { key: 'a', value: { n: 1 } },
  ]);
});

test('sums are exact, so their order cannot matter', async () => {
  const bucket = await things({ encoding: 'msgpack' });
  const terms = {
    big: [1e300, 0.1, -1e300, 0.2],
    tenths: Array(10).fill(0.1),
    long: [2n ** 64n, 1n],
    none: ['x', null],
  };
  await bucket.putMany(
    Object.entries(terms).flatMap(([g, list]) => list.map((x, at) => ({ key: g + at, value: { g, x } }))),
  );
  const results = await bucket.aggregate({ groupBy: ['g'], compute: { sum: { $sum: 'x' }, mean: { $avg: 'x' } } });
  expect(results.map(({ sum, mean }) => [sum, mean])).toEqual([
    [0.1 + 0.2, (0.1 + 0.2) / 4],
    [2n ** 64n + 1n, 2 ** 63],
    [0, null],
    [1, 0.1],
  ]);
});

test.each([
  [(b) => b.query({ where: { a: { $foo: 1 } } }), /where has the unknown operator "\$foo" on a/],
  [(b) => b.query({ where: { a: undefined } }), /where compares a with undefined/],
  [(b) => b.query({ where: { a: { $gt: new Date() } } }), /compares a with .*Date.*'msgpack'/],
  [(b) => b.query({ sort: { a: 'desc' } }), /sort needs 1 or -1 as the direction of a/],
  [(b) => b.query({ sort: 'a' }), /sort takes paths and directions/],
  [(b) => b.query({ sort: { a: 1, 7: 1 } }), /moves to the front/],
  [(b) => b.query({ sort: { a: 1 }, order: 'any' }), /cannot be used together/],
  [(b) => b.query({ or: [{ index: 'a_geo', nearest: [0, 0] }] }), /one nearest/],
  [(b) => b.createIndex({}), /at least one path/],
  [(b) => b.createIndex({ a: 1 }, { path: 'a' }), /no option "path"/],
  [(b) => b.createIndex({ 'a.$': 1 }), /positional/],
  [(b) => b.aggregate({ groupBy: 'a', compute: {} }), /groupBy must be an array/],
  [(b) => b.aggregate({ compute: { n: { $sum: '$a' } } }), /without the \$/],
  [(b) => b.aggregate({ compute: { n: { $sum: 1 } } }), /\$sum of n needs a dotted path/],
  [(b) => b.aggregate({ compute: { n: { $median: 'a' } } }), /one of \$count/],
  [(b) => b.aggregate({ compute: {}, limit: 1 }), /no option "limit"/],
])('bad input is refused before any vnode is asked: %s', async (call, message) => {
  const cluster = await openInMemory({ ringSize: 8 });
  const scans = cluster.faults.delay({ kind: 'scan', ms: 0 });
  await failure(call(cluster.bucket('things')), 'INVALID_ARGUMENT', message);
  expect(scans.hits).toBe(0);
});

test('a value that a query cannot get past is named, and harms no node', async () => {
  const bucket = await things();
  await putAll(bucket, { long: { a: 'x'.repeat(9000), b: 1 } });
  await failure(
    bucket.query({ sort: { a: 1 } }),
    'LIMIT_EXCEEDED',
    /key "long" cannot be sorted: the size of the field a/,
  );
  await failure(bucket.query({ where: { 'value.b': 1 } }), 'INVALID_ARGUMENT', /write "b"/);
  expect(await keysOf(bucket, { sort: { b: 1 } })).toEqual(['long']);
});

test('the number of groups is limited', async () => {
  const { addValue, parseAggregation } = await import('../../lib/document/aggregate.js');
  const [groups, aggregation] = [new Map(), parseAggregation(['n'], {}, false)];
  for (let n = 0; n < limits.groupsMax; n++) addValue(groups, aggregation, { n });
  expect(() => addValue(groups, aggregation, { n: -1 })).toThrow('groupsMax');
});
