// The checker's search for an order of each key's calls.
import fc from 'fast-check';
import { checkHistory, simulate } from 'ringdex/sim';
import { describe, expect, test } from 'vitest';
import { judgeHistory } from '../../lib/sim/checker/check.js';

const call = (start, end, key = 'k') => ({ id: start, bucket: 'b', key, start, end, startMs: start, endMs: end });
const content = (value) => ({ value, indexes: { n_int: value.n === undefined ? [] : [value.n] } });
const ACKNOWLEDGED = { outcome: 'acknowledged' };
const UNKNOWN = { outcome: 'unknown' };
const REFUSED = { outcome: 'not-applied', error: 'CONDITION_FAILED' };
const put = (start, end, n, more = {}): any => ({
  kind: 'put',
  ...call(start, end),
  ...ACKNOWLEDGED,
  ...content({ n }),
  ...more,
});
const get = (start, end, n?, more = {}): any => ({
  kind: 'get',
  ...call(start, end),
  siblings: n === undefined ? [] : [content({ n })],
  ...more,
});
const declared: any = { kind: 'index', ...call(-2, -1), index: 'n_int', path: 'n', declaredAt: -1, ...ACKNOWLEDGED };
const increment = (start, end, n, more = {}) => put(start, end, n, { update: { $inc: { n: 1 }, upsert: {} }, ...more });
const failedIncrement = (start, end) => increment(start, end, undefined, { ...UNKNOWN, isOpaque: true });
const job = (start, end, query, more): any => ({
  kind: 'job',
  id: start,
  bucket: 'b',
  start,
  end,
  query,
  ...ACKNOWLEDGED,
  ...more,
});
const RAISES = { update: { $inc: { n: 10 } } };
const query = (start, terms): any => ({
  kind: 'query',
  ...call(start, start + 1),
  query: { index: 'n_int' },
  rows: terms.map((term) => ({ term, key: 'k' })),
  hasMore: false,
});
const kindsIn = (history) => [...new Set(checkHistory([declared, ...history]).map(({ kind }) => kind))];
const ONE = put(1, 2, 1);

describe('a history is flagged', () => {
  test.each([
    [
      'gets that waver long after two overlapping puts',
      [put(1, 4, 1), put(2, 3, 2), get(5, 6, 1), get(7, 8, 2)],
      'not-linearizable',
    ],
    ['new, then old, during one put', [ONE, put(3, 9, 2), get(4, 5, 2), get(6, 7, 1)], 'not-linearizable'],
    [
      'an unknown put that shows and then does not',
      [ONE, put(3, 4, 2, UNKNOWN), get(5, 6, 2), get(7, 8, 1)],
      'not-linearizable',
    ],
    ['a key that is gone after a failed update', [ONE, failedIncrement(3, 4), get(5, 6)], 'not-linearizable'],
    ['a value that nobody wrote after a failed update', [ONE, failedIncrement(3, 4), get(5, 6, 7)], 'not-linearizable'],
    ['a row that nobody wrote after a failed update', [ONE, failedIncrement(3, 4), query(5, [7])], 'ghost-row'],
    ['two increments that both return 1', [increment(1, 3, 1), increment(2, 4, 1)], 'lost-update'],
    ['an increment that counts twice', [increment(1, 2, 1), increment(3, 4, 3)], 'repeated-update'],
    [
      'a key that a finished deleteWhere matched',
      [ONE, job(3, 4, { index: 'n_int', eq: 1 }, { deletes: true }), get(5, 6, 1)],
      'not-linearizable',
    ],
    [
      'a row that a finished deleteWhere matched',
      [ONE, job(3, 4, { index: 'n_int', eq: 1 }, { deletes: true }), query(5, [1])],
      'ghost-row',
    ],
    [
      'a key that a job did not match, and that is gone',
      [ONE, job(3, 4, { index: 'n_int', eq: 2 }, { deletes: true }), get(5, 6)],
      'not-linearizable',
    ],
    ['a key that a job changed twice', [ONE, job(3, 4, { index: '$key' }, RAISES), get(5, 6, 21)], 'not-linearizable'],
    [
      'an ifAbsent that failed on a missing key',
      [put(1, 2, 1, { ...REFUSED, condition: 'ifAbsent' })],
      'broken-condition',
    ],
    ['an if that did not hold', [ONE, put(3, 4, 2, { if: { 'value.n': 5 } })], 'broken-condition'],
    [
      'an if that failed although it held',
      [ONE, put(3, 4, 2, { ...REFUSED, if: { 'value.n': 1 } })],
      'broken-condition',
    ],
    [
      'an update that drops the expiry',
      [put(1, 2, 1, { ttlMs: 100 }), increment(3, 4, 2, { expires: false })],
      'not-linearizable',
    ],
    [
      'an updated object that outlives its expiry',
      [put(1, 2, 1, { ttlMs: 100 }), increment(3, 4, 2), query(200, [2])],
      'ghost-row',
    ],
    [
      'an object that returns after it has expired',
      [put(1, 50, 1, { ttlMs: 100 }), get(110, 111), get(120, 121, 1)],
      'not-linearizable',
    ],
    [
      'a function that was given a stale value',
      [ONE, put(3, 4, 2), put(5, 6, 9, { update: { transformed: [[{ n: 1 }, { n: 9 }]] } })],
      'not-linearizable',
    ],
  ])('for %s', (_, history, kind) => expect(kindsIn(history)).toEqual([kind]));
});

describe('a history passes', () => {
  test.each([
    ['an unknown put that shows late', [ONE, put(3, 4, 2, UNKNOWN), get(5, 6, 1), get(7, 8, 2)]],
    [
      'any number of failed increments',
      [ONE, failedIncrement(3, 4), failedIncrement(5, 6), failedIncrement(7, 8), get(9, 10, 3)],
    ],
    ['the row of a failed update that never takes effect', [ONE, failedIncrement(3, 4), query(5, [2]), get(7, 8, 1)]],
    [
      'a key that stops matching during a job',
      [ONE, job(3, 8, { index: 'n_int', eq: 1 }, RAISES), put(4, 5, 2), get(9, 10, 2)],
    ],
    [
      'a key that is put again during a deleteWhere',
      [ONE, job(3, 20, { index: '$key' }, { deletes: true }), get(4, 5), put(6, 7, 2), get(8, 9, 2), get(21, 22)],
    ],
    [
      'a cancelled job that changed nothing',
      [ONE, job(3, 4, { index: '$key' }, { ...RAISES, ...UNKNOWN }), get(5, 6, 1)],
    ],
    [
      'a put that keeps the expiry',
      [put(1, 2, 1, { ttlMs: 100 }), put(3, 4, 2, { contextFrom: 1, keepsExpiry: true }), get(200, 201)],
    ],
  ])('with %s', (_, history) =>
    expect(judgeHistory([declared, ...history])).toEqual({ anomalies: [], unjudged: new Set() }),
  );
});

/** Tries every order of the calls, and every choice of the unknown ones. */
function hasOrder(left, value?) {
  if (left.every(({ outcome }) => outcome === 'unknown')) return true;
  return left.some((next) => {
    const others = left.filter((other) => other !== next);
    const earlier = others.filter(({ end }) => end < next.start);
    if (earlier.some(({ outcome }) => outcome !== 'unknown')) return false;
    if (next.kind === 'get') return next.siblings[0]?.value.n === value && hasOrder(others, value);
    const stored = next.update ? (value ?? 0) + 1 : next.value.n;
    if (next.outcome === 'acknowledged' && stored !== next.value.n) return false;
    return hasOrder(
      others.filter((other) => !earlier.includes(other)),
      stored,
    );
  });
}

test('the verdict on small random histories is that of trying every order', () => {
  const drawn = fc.tuple(fc.nat(5), fc.nat(8), fc.nat(4), fc.integer({ min: 1, max: 3 }));
  const verdicts = { true: 0, false: 0 };
  fc.assert(
    fc.property(fc.array(drawn, { minLength: 2, maxLength: 7, size: 'max' }), (calls) => {
      const history = calls.map(([kind, from, length, n], at) => {
        const [start, end] = [from * 100 + at, (from + length) * 100 + 50 + at];
        const makers = [put, put, (...args) => put(...args, UNKNOWN), increment, failedIncrement, get];
        return makers[kind](start, end, n);
      });
      const isLegal = hasOrder(history);
      verdicts[`${isLegal}`] += 1;
      expect(kindsIn(history).length === 0).toBe(isLegal);
    }),
    { seed: 1, numRuns: 3000 },
  );
  expect(Math.min(verdicts.true, verdicts.false)).toBeGreaterThan(500);
});

test('100,000 overlapping calls on one key are all judged', () => {
  const history = Array.from({ length: 100_000 }, (_, at) => {
    const [start, end] = [at * 10, at * 10 + 45];
    return at % 2 ? get(start, end, at - 1) : put(start, end, at, at % 20 ? {} : UNKNOWN);
  });
  expect(judgeHistory(history)).toEqual({ anomalies: [], unjudged: new Set() });
});

test("a scenario's concurrent updates, functions and jobs are all judged", async () => {
  const scenario = async ({ cluster }) => {
    const bucket = cluster.bucket('b', { indexes: ({ n }) => (n % 2 ? { odd_int: n } : {}) });
    await Promise.all(Array.from({ length: 100 }, (_, n) => bucket.put('k', { n })));
    await Promise.all(Array.from({ length: 100 }, () => bucket.update('k', { $inc: { n: 1 } })));
    await bucket.updateWhere({ index: '$key' }, ({ n }) => ({ n: 2 * n + 1 }), { ttlMs: 60_000 });
    expect((await bucket.query({ index: 'odd_int' })).keys).toEqual(['k']);
  };
  expect(await simulate({ seed: 1, scenario })).toMatchObject({ anomalies: [], counts: { unjudged: 0 } });
});

test('eight overlapping puts of siblings are judged, and thirty that stay in doubt are counted as unjudged', () => {
  const puts = (count, more) =>
    Array.from({ length: count }, (_, n) => put(n, 100 + n, n, { allowMult: true, ...more }));
  const read = (count) => get(200, 201, 0, { siblings: puts(count, {}) });
  expect(judgeHistory([...puts(8, {}), read(8)])).toEqual({ anomalies: [], unjudged: new Set() });
  expect(judgeHistory([...puts(30, UNKNOWN), read(3)])).toEqual({ anomalies: [], unjudged: new Set([200]) });
});

test('a null term in a scenario is recorded as no entry', async () => {
  const scenario = ({ cluster }) => cluster.bucket('b').put('k', 1, { indexes: { n_int: null, tag_bin: [null, 'x'] } });
  expect((await simulate({ seed: 1, scenario })).anomalies).toEqual([]);
});
