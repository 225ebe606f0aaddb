// The checker's judgement of places, projections, filters and counts by term.
import { simulate } from 'ringdex/sim';
import { describe, expect, test } from 'vitest';
import { judgeHistory } from '../../lib/sim/checker/check.js';

const call = (start) => ({ id: start, bucket: 'b', start, end: start + 0.5 });
const put = (start, key, value, indexes = {}, more = {}) => ({
  kind: 'put',
  ...call(start),
  key,
  value,
  indexes,
  outcome: 'acknowledged',
  ...more,
});
const point = (...coordinates) => ({ type: 'Point', coordinates });
const box = (reach) => [
  [-reach, -reach],
  [reach, -reach],
  [reach, reach],
  [-reach, reach],
  [-reach, -reach],
];
const FRAME = { type: 'Polygon', coordinates: [box(5), box(1)] };
const STORED = [
  put(
    1,
    'a',
    { n: 1, tags: ['x', 'y'], box: { w: 2, h: 3 } },
    { at_geo: [JSON.stringify(point(3, 0))], t_bin: ['x', 'y'] },
  ),
  put(2, 'b', { n: 2, tags: [] }, { at_geo: [JSON.stringify(point(0, 0))], t_bin: ['x'] }),
  put(3, 'c', { n: 3 }, { at_geo: [JSON.stringify(point(179.9, 0))], area_geo: [JSON.stringify(FRAME)] }),
];

/** The kinds of anomaly in one answer, and `'unjudged'` if it could not be judged in full. */
function verdict(query, answer, stored: object[] = STORED): string[] {
  const asked = { kind: 'query', ...call(100), query, hasMore: false, ...answer };
  const { anomalies, unjudged } = judgeHistory([...stored, asked] as any);
  return [...anomalies.map(({ kind }) => kind), ...(unjudged.has(100) ? ['unjudged'] : [])];
}
const keys = (...names) => ({ rows: names.map((key) => ({ term: key, key })) });

describe('the checker', () => {
  test.each([
    [{ index: 'at_geo', within: FRAME }, 'a', 'b'],
    [{ index: 'at_geo', near: [-179.9, 0], meters: 22_300 }, 'c', 'a'],
    [{ index: 'at_geo', near: point(0, 0), meters: 333_000 }, 'b', 'a'],
    [{ index: 'area_geo', contains: [2, 2] }, 'c', 'a'],
    [{ filter: { 'value.tags': 'y' } }, 'a', 'b'],
    [{ filter: { 'value.tags': { $size: 0 } } }, 'b', 'c'],
    [{ filter: { 'value.tags': { $all: ['x', /Y/i] } } }, 'a', 'b'],
    [{ filter: { 'value.tags': null } }, 'c', 'b'],
    [{ filter: { 'value.box': { h: 3, w: 2 } } }, 'a', 'c'],
  ])('knows the one key that %j finds', (query, right, wrong) => {
    expect(verdict(query, keys(right))).toEqual([]);
    expect(verdict(query, keys(wrong))).toEqual(['ghost-row', 'missing-row']);
  });

  test('says that it cannot judge a point on an edge, or a filter on metadata', () => {
    expect(verdict({ index: 'area_geo', contains: [5, 0] }, keys())).toEqual(['unjudged']);
    expect(verdict({ filter: { generation: 1 } }, keys('a'))).toEqual(['unjudged']);
  });

  test('judges a projection', () => {
    const shown = (value) =>
      verdict({ keys: ['a'], values: ['n', 'box.w'] }, { rows: [{ key: 'a', values: [value] }] });
    expect(shown({ n: 1, box: { w: 2 } })).toEqual([]);
    expect(shown({ n: 1 })).toEqual(['ghost-row']);
    expect(shown({ n: 1, box: { w: 2, h: 3 } })).toEqual(['ghost-row']);
  });

  test('judges counts by term, and the number of terms', () => {
    const counted = (counts: Record<string, number>) =>
      verdict(
        { index: 't_bin' },
        { count: 3, termCounts: Object.entries(counts).map(([term, count]) => ({ term, count })) },
      );
    expect(counted({ x: 2, y: 1 })).toEqual([]);
    expect(counted({ x: 1, y: 2 })).toEqual(['wrong-count']);
    expect(counted({ y: 1, x: 2 })).toEqual(['wrong-count']);
    expect(verdict({ index: 't_bin' }, { count: 3, distinctTerms: 2 })).toEqual([]);
    expect(verdict({ index: 't_bin' }, { count: 3, distinctTerms: 3 })).toEqual(['wrong-count']);
  });

  test('wants no rows or the right ones from an index that may have been declared', () => {
    const stored = [...STORED, { kind: 'index', ...call(4), index: 'n_int', path: 'n', outcome: 'unknown' }];
    const rows = [
      { term: 2, key: 'b' },
      { term: 3, key: 'c' },
    ];
    const query = { index: 'n_int', gte: 2 };
    expect(verdict(query, { rows: [] }, stored)).toEqual([]);
    expect(verdict(query, { rows }, stored)).toEqual([]);
    expect(verdict(query, { rows: rows.slice(1) }, stored)).toEqual(['missing-row']);
  });

  test('judges a key that has eight siblings in doubt', () => {
    const stored = Array.from({ length: 8 }, (_, n) =>
      put(n + 1, 'a', { n }, { n_int: [n] }, { allowMult: true, outcome: 'unknown' }),
    );
    const both = (other) => ({
      and: [
        { index: 'n_int', eq: 1 },
        { index: 'n_int', eq: other },
      ],
    });
    expect(verdict(both(7), keys('a'), stored)).toEqual([]);
    expect(verdict(both(7), keys(), stored)).toEqual([]);
    expect(verdict(both(8), keys('a'), stored)).toEqual(['ghost-row']);
  });

  test('accepts the places that the store finds, given by hand or by a path', async () => {
    const run = await simulate({
      seed: 1,
      scenario: async ({ cluster }) => {
        const bucket = cluster.bucket('b');
        await bucket.createIndex('at_geo', { path: 'at' });
        const feature: any = { type: 'Feature', geometry: FRAME };
        await bucket.put('a', { at: point(3, 0, 12) }, { indexes: { area_geo: feature } });
        await bucket.put('b', { at: 'nowhere' }).catch(() => {});
        await bucket.get('a');
        expect((await bucket.query({ index: 'at_geo', within: feature })).keys).toEqual(['a']);
        expect((await bucket.query({ index: 'area_geo', contains: [2, 2] })).keys).toEqual(['a']);
      },
    });
    expect([run.anomalies, run.counts.unjudged]).toEqual([[], 0]);
  });
});

describe('the checker, on queries by value,', () => {
  const sum = {
    groupBy: [],
    compute: { n: { $count: true }, sum: { $sum: 'n' }, mean: { $avg: 'n' }, most: { $max: 'n' } },
  };
  const right = { group: {}, n: 3, sum: 6, mean: 2, most: 3 };
  const groups = (...list) => ({ count: list.length, groups: list });
  const byN = { where: { n: { $lt: 3 } }, groupBy: ['n'], compute: {} };

  test.each([
    [{ where: { tags: 'X' }, caseless: true }, keys('a'), []],
    [{ where: { n: { $gt: 1 } } }, keys('b'), ['missing-row']],
    [{ sort: { n: -1 } }, keys('c', 'b', 'a'), []],
    [{ sort: { tags: 1 } }, keys('b', 'c', 'a'), []],
    [{ sort: { n: -1 } }, keys('c', 'a', 'b'), ['misordered-row']],
    [{ sort: { n: -1 } }, keys('c', 'c', 'b', 'a'), ['duplicate-row']],
    [{ sort: { n: -1 }, limit: 2 }, { ...keys('c', 'a'), hasMore: true }, ['missing-row']],
    [{ sort: { n: 1 }, where: { n: 1 } }, keys('a', 'b'), ['ghost-row']],
    [{ sort: { box: 1 } }, keys('b', 'c', 'a'), ['unjudged']],
    [{ index: 'at_geo', nearest: [2, 0] }, keys('a', 'b', 'c'), []],
    [{ index: 'at_geo', nearest: [2, 0] }, keys('b', 'a', 'c'), ['misordered-row']],
    [sum, groups(right), []],
    ...['n', 'sum', 'mean', 'most'].map((name) => [sum, groups({ ...right, [name]: 1 }), ['wrong-count']]),
    [byN, groups({ group: { n: 1 } }, { group: { n: 2 } }), []],
    [byN, groups({ group: { n: 1 } }), ['wrong-count']],
    [byN, groups({ group: { n: 1 } }, { group: { n: 2 } }, { group: { n: 3 } }), ['wrong-count']],
  ])('judges %j answered by %j as %j', (query, answer, kinds) => {
    expect(verdict(query, answer)).toEqual(kinds);
  });

  test('follows a scenario in MessagePack, with a unique field index', async () => {
    const scenario = async ({ cluster }) => {
      const bucket = cluster.bucket('b', { encoding: 'msgpack' });
      await bucket.createIndex({ at: 1 }, { unique: true });
      await bucket.put('a', { at: new Date(2), id: 1n, raw: Buffer.of(200) });
      await bucket.put('b', { at: new Date(1) });
      await expect(bucket.put('c', { at: new Date(1) })).rejects.toThrow('unique');
      await bucket.update('a', { $push: { seen: new Date(3) } });
      expect((await bucket.query({ sort: { at: 1 }, values: true })).keys).toEqual(['b', 'a']);
    };
    expect(await simulate({ seed: 1, scenario })).toMatchObject({ anomalies: [], counts: { unjudged: 0 } });
  });
});

test('a key with many siblings in doubt may be as near as any of them', () => {
  const at = (start, key, x, more?) => put(start, key, {}, { at_geo: [JSON.stringify(point(x, 0))] }, more);
  const doubtful = [90, 80, 70, 60, 50, 40, 1].map((x, n) =>
    at(n + 1, 'a', x, { allowMult: true, outcome: 'unknown' }),
  );
  const rows = [{ key: 'a' }, { key: 'b' }];
  const verdictWithB = (x) => verdict({ index: 'at_geo', nearest: [0, 0] }, { rows }, [...doubtful, at(20, 'b', x)]);
  expect([verdictWithB(10), verdictWithB(0.5)]).toEqual([[], ['misordered-row']]);
});
