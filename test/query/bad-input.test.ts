import { expect, test } from 'vitest';
import { limits } from '../../lib/util/limits.js';
import { failure } from '../support/errors.js';
import { loaded } from '../support/healing.js';
import { collect } from '../support/queries.js';

const one = { index: 'size_int' };
const nest = (depth, wrap, inner) => (depth === 0 ? inner : wrap(nest(depth - 1, wrap, inner)));
const many = (limit, item) => Array(limits[limit] + 1).fill(item);
const filtered = (filter) => ({ ...one, filter });
const circular = {};
circular.not = circular;

/** Every call that takes a query refuses it, and no vnode is asked. */
async function expectRefused(query, code, cause) {
  const { cluster, bucket } = await loaded({ count: 0, nodes: 1, ringSize: 8 });
  const scans = cluster.faults.delay({ kind: 'scan', ms: 1 });
  for (const call of ['query', 'count', 'countByTerm', 'explain']) await failure(bucket[call](query), code, cause);
  await failure(collect(bucket.stream(query)), code, cause);
  expect([scans.hits, cluster.activeQueries()]).toEqual([0, []]);
  await bucket.query(one);
  expect(scans.hits).toBeGreaterThan(0);
}

test.each([
  ['no selector', {}, /index/],
  ['an unknown joiner', { xor: [one] }, /xor/],
  ['an empty and', { and: [] }, /and must be an array/],
  ['an or that is no list', { not: { or: one } }, /or must be an array/],
  ['a list under not', { not: [one] }, /not takes conditions/],
  ['a null condition', { and: [one, null] }, /and takes conditions/],
  ['two joiners', { and: [one], or: [one] }, /side by side/],
  ['a joiner beside an index', { ...one, not: one }, /side by side/],
  ['an option inside a condition', { and: [{ ...one, limit: 1 }] }, /limit/],
  ['a partition past the ring', { ...one, partitions: [8] }, /partitions/],
  ['a negative partition', { ...one, partitions: [-1] }, /partitions/],
  ['keys that are no list', { ...one, keys: 'k' }, /keys/],
  ['a key that is a number', { ...one, keys: [1] }, /key/],
  ['an unknown order', { ...one, order: 'random' }, /order/],
  ['a rate of zero', { ...one, recordsPerSecond: 0 }, /recordsPerSecond/],
  ['values that are no list', { ...one, values: 'name' }, /values/],
  ['an empty step in values', { ...one, values: ['a..b'] }, /dotted path/],
  ['a prototype in values', { ...one, values: ['__proto__.x'] }, /prototype/],
  ['a filter that is a function', filtered(() => true), /filter/],
  ['an unknown root', filtered({ plan: 'pro' }), /unknown root.*value\.plan/],
  ['an unknown operator', filtered({ 'value.n': { $near: 1 } }), /\$near/],
  ['an undefined value', filtered({ 'value.n': undefined }), /undefined/],
  ['an empty $or', filtered({ $or: [] }), /\$or/],
  ['an $in that is no list', filtered({ key: { $in: 'k' } }), /array for \$in/],
  ['$where', filtered({ $where: 'true' }), /\$where/],
  ['$expr', filtered({ $or: [{ $expr: { $function: { body: () => true, args: [] } } }] }), /\$expr/],
  ['$where under $elemMatch', filtered({ value: { $elemMatch: { $where: 'true' } } }), /\$where/],
  ['$where under $all', filtered({ value: { $all: [{ $elemMatch: { $where: 'true' } }] } }), /\$where/],
  ['a function to compare with', filtered({ value: { $eq: () => true } }), /not a JSON value/],
  ['a broken regex', filtered({ key: { $regex: '(' } }), /regex/],
  ['a backreference', filtered({ key: /(a)\1/ }), /regex/],
  ['an unknown regex flag', filtered({ key: { $regex: 'a', $options: 'x' } }), /flags/],
  ['a path by __proto__', filtered({ 'value.__proto__.x': 1 }), /prototype/],
  ['__proto__ in a value', filtered({ value: JSON.parse('{"__proto__":{}}') }), /__proto__/],
])('%s is INVALID_ARGUMENT', (_, query, cause) => expectRefused(query, 'INVALID_ARGUMENT', cause));

test.each([
  ['a deep expression', nest(33, (not) => ({ not }), one), /queryDepthMax/],
  ['a circular expression', circular, /queryDepthMax/],
  ['a deep filter', filtered(nest(33, (part) => ({ $and: [part] }), {})), /queryDepthMax/],
  ['a long path', filtered({ [`value${'.a'.repeat(32)}`]: 1 }), /queryDepthMax/],
  ['a wide expression', { or: many('conditionsMax', one) }, /conditionsMax/],
  ['a wide projection', { ...one, values: many('conditionsMax', 'a') }, /conditionsMax/],
  ['a wide filter', filtered({ key: { $in: many('filterSizeMax', 'k') } }), /filterSizeMax/],
  ['a long list of keys', { ...one, keys: many('queryKeysMax', 'k') }, /queryKeysMax/],
])('%s is LIMIT_EXCEEDED', (_, query, cause) => expectRefused(query, 'LIMIT_EXCEEDED', cause));

test('a continuation serves only the query that gave it', async () => {
  const { bucket } = await loaded({ count: 20 });
  const { continuation } = await bucket.query({ ...one, limit: 1 });
  for (const change of [
    { filter: { key: 'k' } },
    { distinct: true },
    { order: 'any' },
    { partitions: [1] },
    { keys: ['k'] },
  ])
    await failure(bucket.query({ ...one, ...change, continuation }), 'INVALID_CONTINUATION');
});

test('countByTerm, projections and quotas refuse what they cannot use', async () => {
  const { cluster, bucket } = await loaded({ count: 0 });
  await failure(bucket.countByTerm({ ...one, distinct: true }), 'INVALID_ARGUMENT', /distinct/);
  await failure(bucket.countByTerm({ and: [one] }), 'INVALID_ARGUMENT', /one condition/);
  await failure(bucket.countByTerm({ index: '$key' }), 'INVALID_ARGUMENT', /one condition/);
  await failure(cluster.bucket('b', { encoding: 'utf8' }).query({ ...one, values: ['a'] }), 'INVALID_ARGUMENT', /json/);
  expect(() => cluster.quota({ readsPerSecond: 0 })).toThrow(/readsPerSecond/);
  expect(() => cluster.quota({ maxWaitMs: -1 })).toThrow(/maxWaitMs/);
  expect(() => cluster.bucket('b', { quota: { readsPerSecond: 1 } })).toThrow(/quota/);
});
