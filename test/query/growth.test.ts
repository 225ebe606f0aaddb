import { describe, expect, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';
import { allPages } from '../support/queries.js';
import { openWired } from '../support/wired.js';

const spread = (at, step) => (at * step) % 1;
const itemAt = (at) => {
  const [x, y] = [spread(at, 0.754877666), spread(at, 0.569840291)];
  const indexes = { x_int: Math.floor(x * 100), y_int: Math.floor(y * 100) };
  return { key: `k${at}`, value: at, indexes: { ...indexes, at_geo: { type: 'Point', coordinates: [x, y] } } };
};
const [left, low] = ['x_int', 'y_int'].map((index) => ({ index, lt: 60 }));
const triangle = {
  type: 'Polygon',
  coordinates: [
    [
      [0.1, 0.1],
      [0.9, 0.1],
      [0.3, 0.9],
      [0.1, 0.1],
    ],
  ],
};

async function filled(count) {
  const bucket = (await openInMemory({ ringSize: 8, nodes: 1, nVal: 1, antiEntropy: false })).bucket('things');
  await bucket.putMany(Array.from({ length: count }, (_, at) => itemAt(at)));
  return bucket;
}

describe('paging', () => {
  test('reads at most 15 times as much at ten times the data', async () => {
    const buckets = [await filled(400), await filled(4000)];
    for (const query of [
      { index: 'at_geo', near: [0.5, 0.5], meters: 35_000 },
      { index: 'at_geo', within: triangle },
      { and: [left, low] },
      { or: [left, low].map(({ index }) => ({ index, gte: 80 })) },
      { and: [{ index: 'x_int', gte: 40 }, { not: low }] },
      { not: { index: 'x_int', gte: 30 } },
    ]) {
      const costs = [];
      for (const bucket of buckets) {
        const pages = await allPages(bucket, { ...query, limit: 10 });
        expect(pages.flatMap(({ keys }) => keys)).toEqual((await bucket.query(query)).keys);
        costs.push(pages.reduce((sum, { stats }) => sum + stats.entriesRead + stats.objectsRead, 0));
      }
      expect(costs[1] / costs[0], JSON.stringify(query)).toBeLessThanOrEqual(15);
    }
  });

  test.each([false, true])('sees what is written between pages, with reverse %s', async (reverse) => {
    const bucket = await filled(300);
    const model = new Map(Array.from({ length: 300 }, (_, at) => [`k${at}`, itemAt(at).indexes]));
    for (let [round, last, continuation] = [0]; round === 0 || continuation; round++) {
      const page = await bucket.query({ and: [left, { index: 'y_int', lt: 90 }], limit: 5, reverse, continuation });
      const wanted = [...model]
        .filter(([key, { x_int, y_int }]) => x_int < 60 && y_int < 90 && (!last || (reverse ? key < last : key > last)))
        .map(([key]) => key)
        .sort();
      expect(page.keys).toEqual((reverse ? wanted.reverse() : wanted).slice(0, 5));
      [last, continuation] = [page.keys.at(-1), page.continuation];
      for (let at = round * 9; at < round * 9 + 9; at++) {
        const [key, { indexes }] = [`k${(at * 37) % 400}`, itemAt(at + 1000)];
        await bucket.put(key, 0, { indexes });
        model.set(key, indexes);
      }
    }
  });
});

describe('listBuckets', () => {
  test('sends a few bounded messages, and none for each bucket', async () => {
    const { cluster, wire } = await openWired({ ringSize: 8, nodes: 1, nVal: 1 });
    const names = Array.from({ length: 2500 }, (_, at) => `b${at}`);
    await Promise.all(names.map((name) => cluster.bucket(name).put('k', 1)));
    wire.exchanges.length = 0;
    expect(await cluster.listBuckets()).toEqual(names.sort());
    expect(wire.exchanges.length).toBeGreaterThan(1);
    expect(wire.exchanges.length).toBeLessThan(10);
  });

  test('passes over large buckets, and believes no stale copy', async () => {
    const { cluster, wire } = await openWired({ ringSize: 8 });
    await cluster.bucket('large').putMany(Array.from({ length: 500 }, (_, at) => itemAt(at)));
    await Promise.all(['gone', 'small'].map((name) => cluster.bucket(name).put('k', 1)));
    const [{ node }] = cluster.bucket('gone').preflist('k');
    await cluster.stop(node);
    await cluster.bucket('gone').delete('k');
    const held = cluster.faults.hold({ kind: 'handoff' });
    await cluster.start(node);
    wire.exchanges.length = 0;
    expect(await cluster.listBuckets()).toEqual(['large', 'small']);
    expect(wire.exchanges.length).toBeLessThan(10);
    held.heal();
  });
});
