// What the checker makes of a store's own claims: counts, generations, refusals and listings.
import { checkHistory } from 'ringdex/sim';
import { describe, expect, test } from 'vitest';

const call = (start) => ({ id: start, bucket: 'b', start, end: start + 1 });
const content = (key, term) => ({ value: { key }, indexes: { u_bin: [term] } });
const put = (start, key, term, more = {}) => ({
  kind: 'put',
  ...call(start),
  key,
  ...content(key, term),
  outcome: 'acknowledged',
  ...more,
});
const get = (start, key, term, more = {}) => ({
  kind: 'get',
  ...call(start),
  key,
  siblings: [content(key, term)],
  ...more,
});
const kindsIn = (...history) => checkHistory(history).map(({ kind }) => kind);

describe('a unique index', () => {
  const unique = { kind: 'index', ...call(0), index: 'u_bin', unique: true, outcome: 'acknowledged' };
  const inDoubt = put(10, 'a', 't', { outcome: 'unknown' });
  const row = {
    kind: 'query',
    ...call(30),
    query: { index: 'u_bin', limit: 1 },
    rows: [{ term: 't', key: 'a' }],
    hasMore: true,
  };
  const refused = (holder) => put(20, 'b', 't', { outcome: 'not-applied', error: 'CONFLICT', holder });

  test.each([get(30, 'a', 't'), row])(
    'is broken by a write in doubt that a $kind shows after a rival has the term',
    (read) => {
      expect(kindsIn(unique, inDoubt, read)).toEqual([]);
      expect(kindsIn(unique, inDoubt, put(20, 'b', 't'), read)).toEqual(['broken-unique']);
    },
  );

  test('may refuse a put only for a key that can hold its term', () => {
    expect(kindsIn(unique, inDoubt, refused('a'))).toEqual([]);
    expect(kindsIn(unique, put(10, 'a', 'other'), refused('a'))).toEqual(['broken-unique']);
    expect(kindsIn(unique, inDoubt, refused('c'))).toEqual(['broken-unique']);
  });
});

test('generation may go down only where the key may have been gone', () => {
  const [first, second] = [get(10, 'a', 't', { generation: 5 }), get(40, 'a', 'v', { generation: 1 })];
  const deletion = { kind: 'delete', ...call(20), key: 'a', outcome: 'acknowledged' };
  expect(kindsIn(put(0, 'a', 't'), first, put(30, 'a', 'v'), second)).toEqual(['not-linearizable']);
  expect(kindsIn(put(0, 'a', 't'), first, deletion, put(30, 'a', 'v'), second)).toEqual([]);
});

test.each([
  [0, ['wrong-count']],
  [1, []],
  [2, []],
  [3, ['wrong-count']],
])('a job that must have changed one object, and may have changed two, says %i', (changed, kinds) => {
  const job = {
    kind: 'job',
    ...call(40),
    query: { index: 'u_bin', eq: 't' },
    update: { $inc: { n: 1 } },
    outcome: 'acknowledged',
    changed,
  };
  expect(kindsIn(put(0, 'a', 't'), put(10, 'b', 't', { outcome: 'unknown' }), put(20, 'c', 'other'), job)).toEqual(
    kinds,
  );
});

test('an inspection ends the doubt about a failed delete', () => {
  const deletion = { kind: 'delete', ...call(10), key: 'a', outcome: 'unknown' };
  const copy = {
    vnode: 0,
    node: 'n1',
    primary: true,
    siblings: [content('a', 't')],
    entries: [{ index: 'u_bin', term: 't' }],
  };
  const inspection = { kind: 'inspect', ...call(20), key: 'a', copies: [copy] };
  const empty = { kind: 'query', ...call(30), query: { index: 'u_bin' }, rows: [], hasMore: false };
  expect(kindsIn(put(0, 'a', 't'), deletion, empty)).toEqual([]);
  expect(kindsIn(put(0, 'a', 't'), deletion, inspection, empty)).toEqual(['missing-row']);
});

test.each([
  [new Date(1), new Date(2)],
  [new Map([['a', 1]]), new Map([['a', 2]])],
  [new Set([1]), new Set([2])],
])('%o is told from %o', (old, value) => {
  const writes = [put(0, 'a', 't', { value: old }), put(10, 'a', 't', { value })];
  const showing = (shown) => get(20, 'a', 't', { siblings: [{ value: shown, indexes: { u_bin: ['t'] } }] });
  expect(kindsIn(...writes, showing(structuredClone(value)))).toEqual([]);
  expect(kindsIn(...writes, showing(old))).toEqual(['lost-write']);
});
