// MessagePack values, the operators on arrays, and `onError`.
import { expect, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';

const RICH = {
  at: new Date(1.7e12 + 1),
  old: new Date(-1),
  id: 5n,
  huge: -(10n ** 40n),
  raw: Buffer.of(0, 255),
  n: 2 ** 40,
  inf: -Infinity,
};

test('msgpack keeps what JSON cannot, and paths, filters and updates see it', async () => {
  const cluster = await openInMemory({ ringSize: 8 });
  const bucket = cluster.bucket('b', { encoding: 'msgpack' });
  await bucket.createIndex('id_int', { path: 'id' });
  await bucket.put('k', { ...RICH, gone: undefined, list: [RICH] });
  expect((await bucket.get('k')).value).toStrictEqual({ ...RICH, list: [RICH] });
  const query = {
    index: 'id_int',
    eq: 5,
    filter: { 'value.at': { $gt: new Date(0) }, 'value.raw': RICH.raw },
    values: ['list.at'],
  };
  expect((await bucket.query(query)).rows).toEqual([{ key: 'k', term: 5, value: { list: [{ at: RICH.at }] } }]);
  const change = {
    $inc: { id: 1 },
    $max: { old: new Date(0) },
    $set: { raw: Buffer.of(1) },
    $pull: { list: { id: 5 } },
  };
  await bucket.updateWhere({ where: { huge: { $type: 'long' } } }, change);
  expect((await bucket.get('k')).value).toMatchObject({ id: 6n, old: new Date(0), raw: Buffer.of(1), list: [] });
  await failure(cluster.bucket('b').get('k'), 'ENCODING', /encoding 'msgpack'/);
});

test('a msgpack handle reads JSON, and an update changes the object over', async () => {
  const cluster = await openInMemory({ ringSize: 8 });
  const bucket = cluster.bucket('b', { encoding: 'msgpack' });
  await failure(
    cluster.bucket('b').put('k', { at: new Date() }),
    'ENCODING',
    /value.at is .*encoding 'msgpack' keeps it/,
  );
  await cluster.bucket('b').put('k', { n: 1 });
  const updated = await bucket.update('k', { $set: { at: RICH.at } });
  expect([updated.value, updated.contentType]).toEqual([{ n: 1, at: RICH.at }, 'application/msgpack']);
  await failure(bucket.put('k', {}, { contentType: 'text/plain' }), 'INVALID_ARGUMENT', /does not suit/);
});

test.each([
  [new Map()],
  [new Date(NaN)],
  ['\ud800'],
  [[undefined]],
  [JSON.parse('{"__proto__":1}')],
  [new Float32Array(1)],
])('msgpack refuses %o, which it would change', async (x) => {
  const bucket = (await openInMemory({ ringSize: 8 })).bucket('b', { encoding: 'msgpack' });
  await failure(bucket.put('k', { x }), 'ENCODING', /^value\.x/);
});

test.each([
  [{}, { $push: { a: 1, 'b.c': { $each: [2, [3]] } } }, { a: [1], b: { c: [2, [3]] } }],
  [
    { a: [1, { x: 1, y: 2 }] },
    { $addToSet: { a: { $each: [1, 2, 2, { y: 2, x: 1 }] } } },
    { a: [1, { x: 1, y: 2 }, 2] },
  ],
  [{ a: [1, [1], 2, 1] }, { $pull: { a: 1, 'no.such': 1 } }, { a: [[1], 2] }],
  [{ a: [1, 5, '7', 9] }, { $pull: { a: { $gte: 5 } } }, { a: [1, '7'] }],
  [{ a: [{ x: 1, y: 1 }, { x: 2 }, 1] }, { $pull: { a: { x: 1 } } }, { a: [{ x: 2 }, 1] }],
  [{ a: ['ab', 'b'] }, { $pull: { a: /^a/ } }, { a: ['b'] }],
  [{ a: 5, b: 5, c: null }, { $min: { a: 3, b: 7, c: 1, d: 1 } }, { a: 3, b: 5, c: null, d: 1 }],
  [{ a: [{ n: 1 }, { n: 9 }], s: 5 }, { $max: { 'a.$[].n': 4, s: '' } }, { a: [{ n: 4 }, { n: 9 }], s: '' }],
])('%j under %o becomes %j', async (before, change, after) => {
  const bucket = (await openInMemory({ ringSize: 8 })).bucket('b');
  await bucket.put('k', before);
  expect((await bucket.update('k', change)).value).toEqual(after);
});

test.each([
  [{ $push: { n: 1 } }, /\$push of n .* holds 5, and not an array/],
  [{ $pull: { n: 1 } }, /not an array/],
  [{ $push: { a: { $each: [1], $slice: 2 } } }, /"\$slice"/],
  [{ $addToSet: { a: { $each: 1 } } }, /array for \$each/],
  [{ $push: { a: 1 }, $pull: { a: 2 } }, /more than once/],
])('%j is refused, and changes nothing', async (change, message) => {
  const bucket = (await openInMemory({ ringSize: 8 })).bucket('b');
  await bucket.put('k', { n: 5 });
  await failure(bucket.update('k', change), 'INVALID_ARGUMENT', message);
  expect((await bucket.get('k')).generation).toBe(1);
});

test('with onError, putMany goes on past the items that were not applied', async () => {
  const cluster = await openInMemory({ ringSize: 8, timeoutMs: 100 });
  const bucket = cluster.bucket('b');
  await bucket.put('taken', 0);
  const items = [
    { key: 'a', value: 1 },
    { key: '', value: 2 },
    { key: 'taken', value: 3, ifAbsent: true },
    { key: 'd', value: new Date() },
    { key: 'e', value: 5 },
  ];
  const seen = [];
  const onError = (error, item) => seen.push([items.indexOf(item), error.code, error.outcome]);
  expect(await bucket.putMany(items, { onError, concurrency: 1 })).toEqual({ written: 2, failed: 3 });
  expect(seen).toEqual([
    [1, 'INVALID_ARGUMENT', 'not-applied'],
    [2, 'CONDITION_FAILED', 'not-applied'],
    [3, 'ENCODING', 'not-applied'],
  ]);

  const giveUp = () => Promise.reject(new Error('enough'));
  expect(await failure(bucket.putMany(items, { onError: giveUp, concurrency: 1 }), 'ABORTED', /enough/)).toMatchObject({
    written: 1,
  });
  cluster.faults.drop({ kind: 'put', phase: 'reply' });
  await expect(bucket.putMany(items.slice(0, 1), { onError })).rejects.toMatchObject({ unknownKeys: ['a'] });
  expect(seen).toHaveLength(3);
});
