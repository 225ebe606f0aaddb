// What queries by value read. `npm run bench -- documents` shows the same at 200,000 objects, and on all the cities.
import { openCluster } from 'ringdex';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';

const flights = Array.from({ length: 20_000 }, (_, at) => ({
  key: `f${at}`,
  value: { origin: `O${at % 10}`, date: (at * 7919) % 20_000, delay: (at % 97) / 4, gate: at % 400, note: 'x' },
}));
const keysBy = (test_, order) =>
  flights
    .filter(({ value }) => test_(value))
    .sort((a, b) => order?.(a.value, b.value) || (a.key < b.key ? -1 : 1))
    .map(({ key }) => key);
let cluster;
let bucket;

beforeAll(async () => {
  cluster = await openCluster({ memory: true });
  bucket = cluster.bucket('flights');
  await bucket.createIndex({ origin: 1, date: -1 }, { include: ['delay'] });
  await bucket.createIndex('gate_int', { path: 'gate' });
  await bucket.putMany(flights);
});
afterAll(() => cluster.close());

test.each([-1, 1])(
  'the first 20 of an origin by date %i read few entries, and only their own objects',
  async (date) => {
    const query = { where: { origin: 'O3' }, sort: { date }, limit: 20, values: true };
    const expected = keysBy(
      ({ origin }) => origin === 'O3',
      (a, b) => date * (a.date - b.date),
    );
    const first = await bucket.query(query);
    const second = await bucket.query({ ...query, continuation: first.continuation });
    expect([...first.keys, ...second.keys]).toEqual(expected.slice(0, 40));
    for (const { stats } of [first, second]) {
      expect(stats.entriesRead).toBeLessThan(500);
      expect(stats.objectsRead).toBeLessThanOrEqual(21);
    }
  },
);

test('a query that needs only the paths of an index reads no object', async () => {
  const { rows, stats } = await bucket.query({
    where: { origin: 'O1', delay: { $gt: 23.8 } },
    values: ['delay', 'date'],
  });
  expect(rows.map(({ key }) => key)).toEqual(keysBy(({ origin, delay }) => origin === 'O1' && delay > 23.8));
  expect([rows[0].value.delay, stats.objectsRead]).toEqual([24, 0]);
});

test('an aggregate over included fields reads no object, and another reads them all', async () => {
  // No read of an object can succeed once its record is damaged on every replica.
  const lone = await openInMemory({ nodes: 1, nVal: 1, antiEntropy: false });
  const few = lone.bucket('flights');
  await few.createIndex({ origin: 1 }, { include: ['delay'] });
  await few.putMany(flights.slice(0, 20));
  for (const { key } of flights.slice(0, 20)) await lone.faults.corrupt(few, key, { node: 'n1', part: 'object' });
  const [first] = await few.aggregate({
    groupBy: ['origin'],
    compute: { n: { $count: true }, mean: { $avg: 'delay' } },
  });
  expect(first).toEqual({ group: { origin: 'O0' }, n: 2, mean: 1.25 });
  await expect(few.aggregate({ compute: { sum: { $sum: 'gate' } } })).rejects.toMatchObject({ name: 'RingdexError' });
});

test.each([
  ['where', { where: { gate: { $gte: 10, $lt: 12 } } }],
  ['filter', { filter: { 'value.gate': { $in: [10, 11] } } }],
])('a path index serves a %s', async (_, query) => {
  const { keys, stats } = await bucket.query(query);
  expect(keys).toEqual(keysBy(({ gate }) => gate === 10 || gate === 11));
  expect(stats.objectsRead).toBe(100);
  expect(await bucket.explain(query)).toMatchObject({ route: 'index', drivingIndex: 'gate_int', advice: [] });
});

test('a page of a range that nearly everything meets is found in key order, without reading the range', async () => {
  const { keys, stats } = await bucket.query({ where: { gate: { $gte: 1 } }, limit: 5 });
  expect(keys).toEqual(keysBy(({ gate }) => gate >= 1).slice(0, 5));
  expect(stats.entriesRead).toBeLessThan(4000);
});

test('explain names the index to create', async () => {
  const explained = await bucket.explain({ where: { note: 'x' }, sort: { delay: -1 } });
  expect(explained).toMatchObject({ route: 'bucket scan', order: 'sort, key', suggestedIndex: { note: 1, delay: -1 } });
  expect(explained.advice.at(-1)).toContain('createIndex({"note":1,"delay":-1})');
});

test('a sort and an aggregate that exceed the memory budget take more passes, and give the same answers', async () => {
  const small = await openInMemory({ memoryBytes: 2 ** 20, ringSize: 8, nodes: 1, nVal: 1 });
  const things = small.bucket('things');
  const some = flights.slice(0, 6000);
  await things.putMany(some);
  const { keys, stats } = await things.query({ sort: { delay: -1, date: 1 } });
  expect(keys).toEqual(
    some.toSorted(({ value: a }, { value: b }) => b.delay - a.delay || a.date - b.date).map(({ key }) => key),
  );
  expect(stats.objectsRead).toBeGreaterThan(2 * some.length);
  await things.createIndex({ date: 1 }, { include: ['gate'] });
  await things.putMany(
    some.slice(0, 2000).map(({ key, value }) => ({ key, value: { ...value, gate: 'g'.repeat(2000) } })),
  );
  expect(await things.aggregate({ compute: { n: { $count: true }, sum: { $sum: 'gate' } } })).toEqual([
    { group: {}, n: 6000, sum: some.slice(2000).reduce((sum, { value }) => sum + value.gate, 0) },
  ]);
});
