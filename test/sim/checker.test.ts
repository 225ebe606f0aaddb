import fc from 'fast-check';
import { checkHistory, simulate } from 'ringdex/sim';
import type { History, HistoryEntry } from 'ringdex/sim';
import { describe, expect, test } from 'vitest';

// A call's id is its start, and a put's value is its one term in tag_bin.
const call = (start: number, end: number) => ({ id: start, bucket: 'b', key: 'k', start, end });
const content = (value: string) => ({ value, indexes: { tag_bin: [value] } });
const entry = (fields: object) => fields as HistoryEntry;
const put = (start: number, end: number, value: string, more = {}) =>
  entry({ kind: 'put', ...call(start, end), outcome: 'acknowledged', ...content(value), ...more });
const add = (start: number, end: number, value: string, more = {}) =>
  put(start, end, value, { allowMult: true, ...more });
const remove = (start: number, end: number, more = {}) =>
  entry({ kind: 'delete', ...call(start, end), outcome: 'acknowledged', ...more });
const get = (start: number, end: number, ...values: string[]) =>
  entry({ kind: 'get', ...call(start, end), siblings: values.map(content), vnodes: [1, 2, 3] });
const query = (start: number, end: number, terms: unknown[], condition = {}, more = {}) =>
  entry({
    kind: 'query',
    ...call(start, end),
    query: { index: 'tag_bin', ...condition },
    rows: terms.map((term) => ({ term, key: 'k' })),
    hasMore: false,
    ...more,
  });
const copy = (vnode: number, values: string[], terms = values, primary = true) => ({
  vnode,
  node: `n${vnode}`,
  primary,
  siblings: values.map(content),
  entries: terms.map((term) => ({ index: 'tag_bin', term })),
});
const inspect = (start: number, ...copies: object[]) => entry({ kind: 'inspect', ...call(start, start), copies });

const UNKNOWN = { outcome: 'unknown' };
const REFUSED = { outcome: 'not-applied' };
const IF_ABSENT = { condition: 'ifAbsent' };
const unchangedSince = (contextFrom: number) => ({ condition: 'ifUnchanged', contextFrom });
const tagged = (...tag_bin: string[]) => put(1, 2, 'v', { indexes: { tag_bin } });
const A = put(1, 2, 'a');
const B = put(3, 4, 'b');
const ABC = tagged('a', 'b', 'c');
const SIZES = put(1, 2, 'v', { indexes: { size_int: [-2, 9, 10n, 2n ** 70n] } });
const FIRST_PAGE = query(3, 4, ['a'], { limit: 1 }, { hasMore: true });

describe('a legal history passes', () => {
  test.each<[string, History]>([
    ['either side of a concurrent put', [A, put(3, 9, 'b'), get(4, 5, 'a'), get(6, 7, 'b')]],
    ['either of two overlapping puts', [put(1, 4, 'a'), put(2, 3, 'b'), get(5, 6, 'b')]],
    ['calls that touch are concurrent', [put(1, 2, 'a'), get(2, 3)]],
    ['an unknown put that surfaces late', [A, put(3, 4, 'b', UNKNOWN), get(5, 6, 'a'), get(7, 8, 'b')]],
    ['an unknown delete', [A, remove(3, 4, UNKNOWN), query(5, 6, ['a']), query(7, 8, [])]],
    ['both rows or neither of a key that moves', [A, put(3, 9, 'b'), query(4, 5, ['a', 'b']), query(6, 7, [])]],
    ['siblings', [add(1, 2, 'a'), add(3, 4, 'b'), get(5, 6, 'a', 'b'), query(7, 8, ['a', 'b'])]],
    [
      'equal siblings',
      [add(1, 2, 'a'), get(3, 4, 'a'), add(5, 6, 'a'), add(7, 8, 'b', { contextFrom: 3 }), get(9, 9, 'a', 'b')],
    ],
    [
      "a put's context",
      [add(1, 2, 'a', UNKNOWN), add(3, 4, 'b'), add(5, 6, 'c', { contextFrom: 3 }), get(7, 8, 'a', 'c')],
    ],
    ['allowMult turned on, then off', [A, add(3, 4, 'b'), get(5, 6, 'a', 'b'), put(7, 8, 'c'), get(9, 9, 'c')]],
    ['allowMult in doubt, and on', [A, put(3, 4, 'b', { allowMult: 'unknown' }), get(5, 6, 'a', 'b')]],
    ['allowMult in doubt, and off', [A, put(3, 4, 'b', { allowMult: 'unknown' }), get(5, 6, 'b')]],
    ['pages', [ABC, FIRST_PAGE, query(5, 6, ['b', 'c'], {}, { continues: 3 })]],
    ['a page in reverse', [ABC, query(3, 4, ['c', 'b'], { reverse: true }, { hasMore: true })]],
    ['a partial page', [ABC, query(3, 4, ['b'], {}, { isPartial: true })]],
    ['a stream that failed', [ABC, query(3, 4, [], {}, { hasMore: true, error: 'TIMEOUT' })]],
    ['bounds', [ABC, query(3, 4, ['b'], { gt: 'a', lt: 'c' }), query(5, 6, ['b'], { prefix: 'b' })]],
    ['the order of bytes', [tagged('😀', '\uff5e'), query(3, 4, [Buffer.from('\uff5e'), '😀'])]],
    ['the order of integers', [SIZES, query(3, 4, [-2n, 9, 10, 2n ** 70n], { index: 'SIZE_int' })]],
    ['syntax that only RE2 has', [ABC, query(3, 4, ['b'], { termRegex: 'b\\z' })]],
    ['a pattern that backtracks', [tagged(`${'a'.repeat(99)}!`), query(3, 4, [], { termRegex: '^(a+)+$' })]],
    ['the name of the bucket as a term', [A, query(3, 4, ['b'], { index: '$bucket', eq: '_' })]],
    ['ifAbsent around a delete', [put(1, 9, 'a', IF_ABSENT), put(2, 8, 'b', IF_ABSENT), remove(3, 4)]],
    ['ifUnchanged beside a put', [A, put(3, 6, 'b'), put(4, 5, 'c', unchangedSince(1))]],
    ['copies that agree', [A, inspect(3, copy(1, ['a']), copy(2, ['a']), copy(3, [], [], false))]],
    ['a call refused for its arguments', [put(1, 2, 'a', { key: 7, ...REFUSED })]],
  ])('%s', (_, history) => {
    expect(checkHistory(history)).toEqual([]);
  });
});

describe('an anomaly is found, with its calls', () => {
  test.each<[string, string, number[], History]>([
    ['missing-row', 'of an acknowledged put', [3, 1], [A, query(3, 4, [])]],
    ['missing-row', 'that every state gives', [4, 1], [A, put(3, 9, 'a'), query(4, 5, [])]],
    ['missing-row', 'of a sibling', [5, 1], [add(1, 2, 'a'), add(3, 4, 'b'), query(5, 6, ['b'])]],
    ['missing-row', 'between pages', [5, 1], [ABC, FIRST_PAGE, query(5, 6, ['c'], {}, { continues: 3 })]],
    ['missing-row', 'in reverse', [3, 1], [ABC, query(3, 4, ['b'], { reverse: true }, { hasMore: true })]],
    ['missing-row', 'that matches a pattern', [3, 1], [ABC, query(3, 4, ['a'], { termRegex: '[ac]' })]],
    ['missing-row', 'of $bucket', [3, 1], [A, query(3, 4, [], { index: '$bucket' })]],
    ['ghost-row', 'of a replaced put', [5, 3, 1], [A, B, query(5, 6, ['a', 'b'])]],
    ['ghost-row', 'of a deleted key', [5, 3, 1], [A, remove(3, 4), query(5, 6, ['k'], { index: '$key' })]],
    ['ghost-row', 'of a refused put', [3, 1], [put(1, 2, 'a', REFUSED), query(3, 4, ['a'])]],
    ['ghost-row', 'outside the condition', [3], [ABC, query(3, 4, ['a', 'b'], { eq: 'a' })]],
    ['ghost-row', 'beyond the limit', [3], [ABC, query(3, 4, ['a', 'b', 'c'], { limit: 2 })]],
    ['ghost-row', 'under a pattern that cannot be judged', [3], [A, query(3, 4, ['z'], { termRegex: '(?P<x>z)' })]],
    ['duplicate-row', 'in a page', [3], [A, query(3, 4, ['a', 'a'])]],
    ['duplicate-row', 'across pages', [5, 3], [ABC, FIRST_PAGE, query(5, 6, ['a', 'b', 'c'], {}, { continues: 3 })]],
    ['misordered-row', 'by UTF-16', [3], [tagged('😀', '\uff5e'), query(3, 4, ['😀', '\uff5e'])]],
    ['misordered-row', 'by digits', [3], [SIZES, query(3, 4, [10, 9], { index: 'size_int', gte: 9, lte: 10 })]],
    ['stale-get', 'of an old value', [5, 3, 1], [A, B, get(5, 6, 'a'), get(7, 8, 'b')]],
    ['stale-get', 'of nothing', [3, 1], [A, get(3, 4), get(5, 6, 'a')]],
    ['stale-get', 'of a replaced unknown put', [5, 3, 1], [put(1, 2, 'a', UNKNOWN), B, get(5, 6, 'a'), get(7, 8, 'b')]],
    ['stale-get', 'of a later put', [1, 3], [get(1, 2, 'b'), B]],
    ['stale-get', 'of other indexes', [3], [put(1, 2, 'a', { indexes: {} }), get(3, 4, 'a')]],
    [
      'stale-get',
      'of a settled sibling',
      [7, 5, 1],
      [add(1, 2, 'a'), get(3, 4, 'a'), add(5, 6, 'b', { contextFrom: 3 }), get(7, 8, 'a', 'b')],
    ],
    ['stale-get', 'of one sibling twice', [3, 1], [add(1, 2, 'a'), get(3, 4, 'a', 'a')]],
    ['stale-get', 'of siblings without allowMult', [5, 1, 2], [put(1, 4, 'a'), put(2, 3, 'b'), get(5, 6, 'a', 'b')]],
    ['lost-write', 'of a key', [3, 1], [A, get(3, 4)]],
    ['lost-write', 'of an overwrite', [5, 3, 1], [A, B, get(5, 6, 'a')]],
    [
      'lost-write',
      'of an unseen sibling',
      [7, 3],
      [add(1, 2, 'a'), add(3, 4, 'b'), add(5, 6, 'c', { contextFrom: 1 }), get(7, 8, 'c')],
    ],
    ['lost-write', 'on every copy', [3, 1], [A, inspect(3, copy(1, []), copy(2, []))]],
    ['resurrected-key', 'after a delete', [5, 3, 1], [A, remove(3, 4), get(5, 6, 'a')]],
    [
      'resurrected-key',
      'with siblings',
      [5, 3, 1],
      [add(1, 2, 'a'), remove(3, 4, { allowMult: true }), get(5, 6, 'a')],
    ],
    ['broken-condition', 'on a key that exists', [3, 1], [A, put(3, 4, 'b', IF_ABSENT)]],
    ['broken-condition', 'on two creations at once', [2, 1], [put(1, 4, 'a', IF_ABSENT), put(2, 3, 'b', IF_ABSENT)]],
    ['broken-condition', 'on a changed key', [5, 3, 1], [A, B, put(5, 6, 'c', unchangedSince(1))]],
    [
      'broken-condition',
      'on a new sibling',
      [5, 3, 1],
      [add(1, 2, 'a'), add(3, 4, 'b'), add(5, 6, 'c', unchangedSince(1))],
    ],
    [
      'broken-condition',
      'on two updates at once',
      [4, 3, 1],
      [A, put(3, 6, 'b', unchangedSince(1)), put(4, 5, 'c', unchangedSince(1))],
    ],
    ['entry-mismatch', 'that is missing', [3], [A, inspect(3, copy(1, ['a'], []))]],
    ['entry-mismatch', 'that is stray', [3], [A, inspect(3, copy(1, ['a'], ['a', 'z']))]],
    ['diverged-replicas', 'among primaries', [3], [A, inspect(3, copy(1, ['a']), copy(2, []))]],
    ['diverged-replicas', 'left on a fallback', [3], [A, inspect(3, copy(1, ['a']), copy(2, ['a'], ['a'], false))]],
  ])('%s %s', (kind, _, calls, history) => {
    expect(checkHistory(history)).toMatchObject([{ kind, calls, bucket: 'b', key: 'k' }]);
  });

  test('the message names the key, the calls and the vnodes', () => {
    expect(checkHistory([A, remove(3, 4), get(5, 6, 'a')])).toMatchObject([
      {
        message:
          'key "k" in b: get #5 found "a" with its indexes, but delete #3, acknowledged earlier, had replaced put #1 (vnodes 1, 2, 3)',
        vnodes: [1, 2, 3],
      },
    ]);
  });
});

describe('unique terms, updates and expiry', () => {
  const unique = entry({ kind: 'index', ...call(1, 2), outcome: 'acknowledged', index: 'tag_bin', unique: true });
  const OTHER = { key: 'other' };
  const counted = (n: number) => ({ value: { n }, indexes: {} });
  const increment = (start: number, end: number, n: number, more = {}) =>
    put(start, end, '', { ...counted(n), increments: { n: 1 }, ...more });
  const read = (start: number, n: number) => entry({ ...get(start, start + 1), siblings: [counted(n)] });
  const job = (outcome: string) =>
    entry({ kind: 'job', ...call(3, 4), outcome, query: { index: '$bucket' }, increments: { n: 1 } });
  const ONE = increment(1, 2, 1);
  const FAILED = { ...UNKNOWN, isOpaque: true };
  const BRIEF = put(1, 2, 'a', { startMs: 0, endMs: 10, ttlMs: 100 });
  const at = (ms: number, made: HistoryEntry) => entry({ ...made, startMs: ms, endMs: ms });

  test.each<[string, History]>([
    ['a term that was given up', [unique, put(3, 4, 'a'), remove(5, 6), put(7, 8, 'a', OTHER)]],
    ['a claim that was refused', [unique, put(3, 4, 'a'), put(5, 6, 'a', { ...OTHER, ...REFUSED })]],
    ['a shared term of an ordinary index', [put(3, 4, 'a'), put(5, 6, 'a', OTHER)]],
    ['increments in turn', [ONE, increment(3, 4, 2), read(5, 2)]],
    ['an unknown increment, either way', [ONE, increment(3, 4, 0, FAILED), read(5, 1), read(7, 2)]],
    ['a job that applied once', [ONE, job('acknowledged'), read(5, 2)]],
    ['a job that failed before the key', [ONE, job('unknown'), read(5, 1)]],
    ['an object before and after it expires', [BRIEF, at(50, get(3, 4, 'a')), at(200, get(5, 6))]],
  ])('%s passes', (_, history) => {
    expect(checkHistory(history)).toEqual([]);
  });

  test.each<[string, string, number, History]>([
    ['broken-unique', 'by a second writer', 5, [unique, put(3, 4, 'a', OTHER), put(5, 6, 'a')]],
    ['lost-update', "in an update's result", 3, [ONE, increment(3, 4, 1)]],
    ['lost-update', 'of a job', 5, [ONE, job('acknowledged'), read(5, 1)]],
    ['repeated-update', "in an update's result", 3, [ONE, increment(3, 4, 3)]],
    ['repeated-update', 'of an unknown increment', 5, [ONE, increment(3, 4, 0, FAILED), read(5, 3)]],
    ['repeated-update', 'of a job', 5, [ONE, job('acknowledged'), read(5, 3)]],
  ])('%s %s is found', (kind, _, id, history) => {
    expect(checkHistory(history).map((found) => ({ ...found, calls: found.calls.slice(0, 1) }))).toMatchObject([
      { kind, calls: [id], key: 'k' },
    ]);
  });

  test.each([
    ['get', get(3, 4, 'a')],
    ['query', query(3, 4, ['a'])],
  ])('an expired object that shows in a %s is found', (_, shown) => {
    expect(checkHistory([BRIEF, at(200, shown)])).toMatchObject([
      { calls: [3, 1], message: expect.stringContaining('put #1 had expired') },
    ]);
  });
});

describe('compound and unordered queries, and counts', () => {
  const is = (eq: string) => ({ index: 'tag_bin', eq });
  const BOTH = { and: [is('a'), is('b')] };
  const ONLY_A = { and: [is('a'), { not: is('b') }] };
  const EITHER = { or: [is('a'), is('b')] };
  const joined = (shape: object, ...keys: string[]) =>
    query(3, 4, [], {}, { query: shape, rows: keys.map((key) => ({ key })) });
  const ANY = { order: 'any' };
  const ANY_FIRST = query(3, 4, ['c'], { ...ANY, limit: 1 }, { hasMore: true });
  const anyRest = (...terms: string[]) => query(5, 6, terms, ANY, { continues: 3 });
  const counted = (shape: object, count: number) => entry({ kind: 'query', ...call(3, 4), query: shape, count });

  test.each<[string, History]>([
    ['a key that meets both parts', [ABC, joined(BOTH, 'k')]],
    ['no row for a key that not excludes', [ABC, joined(ONLY_A)]],
    ['unordered pages', [ABC, ANY_FIRST, anyRest('b', 'a')]],
    ['a count of rows', [ABC, counted({ index: 'tag_bin' }, 3)]],
    ['a count at its limit', [ABC, counted({ index: 'tag_bin', limit: 2 }, 2)]],
    ['a count beside a delete', [ABC, remove(2, 9), counted(EITHER, 0)]],
  ])('passes %s', (_, history) => {
    expect(checkHistory(history)).toEqual([]);
  });

  test.each<[string, string, number[], History]>([
    ['missing-row', 'under and', [3, 1], [ABC, joined(BOTH)]],
    ['missing-row', 'from unordered pages', [5, 1], [ABC, ANY_FIRST, anyRest('a')]],
    ['ghost-row', 'that meets one part of and', [3, 1], [A, joined(BOTH, 'k')]],
    ['ghost-row', 'that not excludes', [3, 1], [ABC, joined(ONLY_A, 'k')]],
    ['ghost-row', 'of a replaced put, unordered', [5, 3], [A, B, query(5, 6, ['b', 'a'], ANY)]],
    ['duplicate-row', 'for each part of or', [3], [ABC, joined(EITHER, 'k', 'k')]],
    ['duplicate-row', 'across unordered pages', [5], [ABC, ANY_FIRST, anyRest('a', 'c', 'b')]],
    ['wrong-count', 'that is too low', [3], [ABC, counted({ index: 'tag_bin' }, 2)]],
    ['wrong-count', 'that has a key twice', [3], [ABC, counted(EITHER, 2)]],
  ])('finds a %s %s', (kind, _, calls, history) => {
    expect(checkHistory(history)).toMatchObject([{ kind, calls, bucket: 'b' }]);
  });
});

test.each<[unknown, string]>([
  [{}, 'a history must be an array'],
  [[A, null], 'history[1]: an entry must be an object'],
  [[{ ...A, kind: 'toString' }], 'history[0]: kind'],
  [[A, A], 'history[1]: id 1 is taken by history[0]'],
  [[put(2, 1, 'a')], 'history[0]: end'],
  [[put(1, 2, 'a', { outcome: 'ok' })], 'history[0]: outcome'],
  [[put(1, 2, 'a', { indexes: { tag_bin: 'a' } })], 'history[0]: indexes'],
  [[put(1, 2, 'a', { contextFrom: 9 })], 'history[0]: contextFrom'],
  [[query(1, 2, ['7'], { index: 'size_int' })], 'history[0]: rows'],
  [[query(1, 2, [], {}, { continues: 1 })], 'history[0]: continues'],
  [[inspect(1, {})], 'history[0]: copies'],
])('a malformed history is refused (%#)', (history, message) => {
  expect(() => checkHistory(history as History)).toThrow(
    expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(message) }),
  );
});

test('calls that each take effect at one instant raise no alarm, however they overlap', () => {
  const step = fc.record({
    op: fc.constantFrom('put', 'put', 'delete', 'get', 'query'),
    value: fc.constantFrom('a', 'b', 'c', 'd', 'e', 'f'),
    before: fc.nat(3),
    after: fc.nat(3),
    allowMult: fc.constantFrom(true, true, false),
    fate: fc.constantFrom('acknowledged', 'acknowledged', 'acknowledged', 'unknown', 'dropped', 'not-applied'),
    guard: fc.constantFrom('none', 'context', 'ifUnchanged', 'ifAbsent'),
  });
  const property = fc.property(fc.array(step, { maxLength: 30, size: 'max' }), (steps) => {
    let held: { at: number; value: string }[] = [];
    const reads: { id: number; end: number; upTo: number }[] = [];
    const history = steps.map(({ op, value, before, after, allowMult, fate, guard }, at) => {
      const [start, end, id] = [at - before, at + after, at];
      const values = held.map((sibling) => sibling.value);
      const upTo = held.at(-1)?.at;
      if (op === 'query') return query(start, end, [...new Set(values)].sort(), {}, { id });
      if (op === 'get' && upTo !== undefined) reads.push({ id, end, upTo });
      if (op === 'get') return entry({ ...get(start, end, ...values), id });
      const read =
        guard === 'context' || guard === 'ifUnchanged' ? reads.findLast((one) => one.end < start) : undefined;
      const condition = guard === 'ifAbsent' || (guard === 'ifUnchanged' && read) ? guard : undefined;
      const outcome = condition && upTo !== read?.upTo ? 'not-applied' : fate;
      if (outcome === 'acknowledged' || outcome === 'unknown') {
        held = held.filter((sibling) => allowMult && (read ? sibling.at > read.upTo : op === 'put'));
        if (op === 'put') held.push({ at, value });
      }
      const more = { id, allowMult, condition, contextFrom: read?.id, outcome: outcome.replace('dropped', 'unknown') };
      return op === 'put' ? put(start, end, value, more) : remove(start, end, more);
    });
    expect(checkHistory(history)).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('a scenario may change allowMult under writes that are waiting', async () => {
  const { anomalies, history } = await simulate({
    seed: 1,
    scenario: async ({ cluster }) => {
      const bucket = cluster.bucket('b');
      for (const allowMult of [true, false, true]) {
        const puts = [1, 2, 3, 4].map((value) => bucket.put('k', `${allowMult} ${value}`));
        await bucket.setProps({ allowMult });
        await Promise.all(puts);
        await bucket.get('k');
      }
    },
  });
  expect(history).toContainEqual(expect.objectContaining({ allowMult: 'unknown' }));
  expect(anomalies).toEqual([]);
});
