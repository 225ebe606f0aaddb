import { expect, test } from 'vitest';
import { failure } from '../support/errors.js';
import { keysOf, scene, virtually } from './scene.js';

const increment = (bucket) => bucket.update('k', { $inc: { n: 1 } }, { upsert: {} });

test('1,000 concurrent increments give 1,000, and each sees a total of its own', async () => {
  const { bucket } = await scene();
  const results = await Promise.all(Array.from({ length: 1000 }, () => increment(bucket)));
  expect(new Set(results.map(({ value }) => value.n)).size).toBe(1000);
  expect(await bucket.get('k')).toMatchObject({ value: { n: 1000 }, generation: 1000 });
});

test.each([1, 2])('under lost and doubled messages, no increment counts twice or is lost (seed %i)', (seed) =>
  virtually(async ({ cluster, bucket }) => {
    const faults = [
      cluster.faults.drop({ kind: 'put', probability: 0.8 }),
      cluster.faults.duplicate({ kind: 'put', probability: 0.5 }),
    ];
    const outcomes = { acknowledged: 0, unknown: 0, 'not-applied': 0 };
    const client = async () => {
      // An unknown outcome is rare, so go on until there is one.
      for (let i = 0; i < (outcomes.unknown > 0 ? 15 : 200); i++)
        outcomes[(await increment(bucket).catch((error) => error)).outcome ?? 'acknowledged']++;
    };
    await Promise.all([client(), client(), client(), client()]);
    expect(Math.min(outcomes.acknowledged, outcomes.unknown, ...faults.map(({ hits }) => hits))).toBeGreaterThan(0);
    cluster.faults.healAll();
    await cluster.settle();
    const { n } = (await bucket.get('k')).value;
    expect(n).toBeGreaterThanOrEqual(outcomes.acknowledged);
    expect(n).toBeLessThanOrEqual(outcomes.acknowledged + outcomes.unknown);
  }, seed),
);

test('operators and index edits change what they name, and keep the rest', async () => {
  const { bucket } = await scene();
  await bucket.put('k', { a: { n: 1 }, b: 2 }, { meta: { m: 'v' }, indexes: { tag_bin: ['x', 'y'], old_int: 1 } });
  const object = await bucket.update(
    'k',
    { $inc: { 'a.n': -3 }, $set: { 'c.d': [1] }, $unset: ['b'], removeIndexes: { tag_bin: 'x' } },
    { addIndexes: { tag_bin: 'z' }, removeIndexes: ['old_int'] },
  );
  expect(object.value).toEqual({ a: { n: -2 }, c: { d: [1] } });
  expect([object.meta, object.indexes]).toEqual([{ m: 'v' }, { tag_bin: ['y', 'z'] }]);
  expect(await bucket.get('k')).toEqual(object);
  expect(await keysOf(bucket, { index: 'old_int' })).toEqual([]);
});

test('a function runs once however often its write is resent, and derived entries follow', () =>
  virtually(async ({ cluster }) => {
    const bucket = cluster.bucket('things', { indexes: ({ n }) => ({ n_int: n }) });
    await bucket.put('k', { n: 1 });
    const fault = cluster.faults.drop({ kind: 'put', phase: 'reply', times: 3 });
    let calls = 0;
    await bucket.update('k', ({ n }) => ({ n: n + ++calls }));
    expect([calls, fault.hits]).toEqual([1, 3]);
    expect((await bucket.query({ index: 'n_int' })).rows).toEqual([{ term: 2, key: 'k' }]);
  }));

test.each<[string, any, string]>([
  ['$inc of text', { $inc: { s: 1 } }, 'INVALID_ARGUMENT'],
  ['$inc by NaN', { $inc: { n: Number.NaN } }, 'INVALID_ARGUMENT'],
  ['an unknown operator', { $push: { n: 1 } }, 'INVALID_ARGUMENT'],
  ['a plain value', { n: 2 }, 'INVALID_ARGUMENT'],
  ['an async function', async (value) => value, 'INVALID_ARGUMENT'],
  ['a function that returns nothing', () => {}, 'INVALID_ARGUMENT'],
  ['a function that throws', (value) => value.no.field, 'ABORTED'],
])('%s is refused, and changes nothing', async (_, update, code) => {
  const { bucket } = await scene();
  await bucket.put('k', { n: 1, s: 'text' });
  await failure(bucket.update('k', update), code);
  expect(await bucket.get('k')).toMatchObject({ value: { n: 1, s: 'text' }, generation: 1 });
});

test('an update needs one value to start from', async () => {
  const { bucket } = await scene();
  await failure(bucket.update('k', { $inc: { n: 1 } }), 'CONDITION_FAILED', /upsert/);
  await bucket.setProps({ allowMult: true });
  for (const n of [1, 2]) await bucket.put('k', { n });
  await failure(increment(bucket), 'CONFLICT', /2 siblings/);
});

test('`if` keeps the newest of changes that come out of order', async () => {
  const { bucket } = await scene();
  const apply = (at) => bucket.update('k', { $set: { at } }, { if: { 'value.at': { $lt: at } }, upsert: {} });
  const results = await Promise.allSettled([3, 1, 7, 5, 7, 2].map(apply));
  expect(results.filter(({ status }) => status === 'fulfilled')).toHaveLength(2);
  const stale = { if: { 'value.at': { $lt: 7 } } };
  expect((await failure(bucket.put('k', {}, stale), 'CONDITION_FAILED')).outcome).toBe('not-applied');
  await failure(bucket.delete('k', stale), 'CONDITION_FAILED');
  await failure(bucket.put('missing', {}, stale), 'CONDITION_FAILED');
  expect((await bucket.get('k'))?.value).toEqual({ at: 7 });
  await bucket.put('k', { at: 8 }, { if: { generation: 2 } });
  await bucket.delete('k', { if: { 'value.at': 8 } });
  expect(await bucket.get('k')).toBeUndefined();
});
