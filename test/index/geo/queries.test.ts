import { openCluster } from 'ringdex';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openInMemory } from '../../support/clusters.js';
import { allPages, collect } from '../../support/queries.js';
import { box, rng, inRegion, multiPolygon, point, polygon, scan } from './model.js';

const index = 'at_geo';
/** Where cells, hemispheres and the map itself end, and one ordinary place. */
const HOT_SPOTS = [
  [0, 0],
  [180, 0],
  [-180, 66],
  [0, 90],
  [0, -90],
  [90, 45],
  [10.75, 59.91],
];
const keysOf = async (bucket, query) => (await bucket.query({ index, ...query })).keys;

function regionAt(random, centre) {
  const parts = Array.from({ length: random.pick([1, 1, 3, 10]) }, (_, at) =>
    random.shape(at === 0 ? centre : random.around(random.pick(HOT_SPOTS), 20), random.scale(0.01, 60)),
  );
  return parts.length === 1 ? parts[0] : multiPolygon(...parts);
}

describe('against a brute force', () => {
  const seeded = rng(1);
  const anywhere = (random) => random.around(random.pick(HOT_SPOTS), random.scale(0.001, 90));
  const places = Array.from(
    { length: 800 },
    (_, n) => [`p${n}`, [...anywhere(seeded), ...(n % 5 ? [] : [n])]] as const,
  );
  const regions = Array.from({ length: 80 }, (_, n) => [`r${n}`, regionAt(seeded, anywhere(seeded))] as const);
  const numberOf = (key) => Number(key.slice(1));
  let cluster;
  let bucket;

  beforeAll(async () => {
    cluster = await openCluster({ memory: true, ringSize: 8 });
    bucket = cluster.bucket('places');
    const geometries = [...places.map(([key, position]) => [key, point(position)]), ...regions];
    await Promise.all(
      geometries.map(([key, geometry]) => {
        const n = numberOf(key);
        return bucket.put(key, { n }, { indexes: { [index]: geometry, third_int: n % 3 } });
      }),
    );
  });
  afterAll(() => cluster.close());

  const circle = (random) => ({ near: anywhere(random), meters: random.scale(100, 25_000_000) });
  const area = (random) => ({ within: regionAt(random, anywhere(random)) });
  const spot = (random) => ({ contains: anywhere(random) });
  const expectedOf = (query) =>
    query.contains
      ? regions
          .filter(([, region]) => inRegion(region, query.contains))
          .map(([key]) => key)
          .sort()
      : scan(places, query);

  describe.each([
    ['near', circle],
    ['within', area],
    ['contains', spot],
  ])('%s', (_name, draw) => {
    test('finds each key once, in key order', async () => {
      const random = rng(2);
      let found = 0;
      for (let trial = 0; trial < 40; trial++) {
        const query = draw(random);
        const keys = await keysOf(bucket, query);
        expect(keys, JSON.stringify(query)).toEqual(expectedOf(query));
        found += keys.length;
      }
      expect(found).toBeGreaterThan(50);
    });

    test('pages, streams, counts, and joins other conditions', async () => {
      const random = rng(3);
      const queries = Array.from({ length: 40 }, () => draw(random)).filter((query) => expectedOf(query).length > 3);
      expect(queries.length).toBeGreaterThan(2);
      for (const drawn of queries.slice(0, 2)) {
        const [query, expected] = [{ index, ...drawn }, expectedOf(drawn)];
        const limit = Math.ceil(expected.length / 4);
        const paged = async (more) =>
          (await allPages(bucket, { ...query, limit, ...more })).flatMap(({ keys }) => keys);
        expect(await paged({})).toEqual(expected);
        expect(await paged({ reverse: true })).toEqual(expected.toReversed());
        expect((await paged({ order: 'any' })).sort()).toEqual(expected);
        expect(await collect(bucket.stream(query))).toEqual(expected.map((key) => ({ key })));
        expect(await bucket.count(query)).toBe(expected.length);

        const third = { index: 'third_int', eq: 1 };
        const where = (passes) => expected.filter((key) => passes(numberOf(key)));
        expect((await bucket.query({ and: [query, third] })).keys).toEqual(where((n) => n % 3 === 1));
        expect((await bucket.query({ and: [third, { not: query }] })).keys).toEqual(
          [...places, ...regions]
            .map(([key]) => key)
            .filter((key) => numberOf(key) % 3 === 1 && !expected.includes(key))
            .sort(),
        );
        expect(await paged({ filter: { 'value.n': { $gte: 40 } } })).toEqual(where((n) => n >= 40));
      }
    });
  });

  test('the bare index lists each key once', async () => {
    expect(await keysOf(bucket, {})).toEqual([...places, ...regions].map(([key]) => key).sort());
  });
});

async function bucketWith(geometries) {
  const bucket = (await openInMemory({ ringSize: 8 })).bucket('places');
  for (const [key, given] of Object.entries(geometries)) {
    await bucket.put(key, 0, { indexes: { [index]: typeof given[0] === 'number' ? point(given) : given } });
  }
  return bucket;
}

describe('the edges of the map', () => {
  test('longitudes 180 and -180 are one line', async () => {
    const [eastern, western] = [polygon(box(170, -5, 180, 5)), polygon(box(-180, -5, -170, 5))];
    const points = { a: [180, 1], b: [-180, 1], east: [179.9, 1], west: [-179.9, 1], far: [0, 1] };
    const bucket = await bucketWith({ ...points, eastern, western });
    expect(await keysOf(bucket, { within: eastern })).toEqual(['a', 'b', 'east']);
    expect(await keysOf(bucket, { within: western })).toEqual(['a', 'b', 'west']);
    expect(await keysOf(bucket, { within: multiPolygon(eastern, western) })).toEqual(['a', 'b', 'east', 'west']);
    for (const position of [points.a, points.b]) {
      expect(await keysOf(bucket, { near: position, meters: 0 })).toEqual(['a', 'b']);
      expect(await keysOf(bucket, { near: position, meters: 12_000 })).toEqual(['a', 'b', 'east', 'west']);
      expect(await keysOf(bucket, { contains: position })).toEqual(['eastern', 'western']);
    }
  });

  test.each([90, -90])('latitude %i is one place', async (pole) => {
    const close = pole * 0.999;
    const [wedge, cap] = [polygon(box(10, pole * 0.9, 20, pole)), polygon(box(-180, pole * 0.9, 180, pole))];
    const points = { a: [0, pole], b: [123, pole], here: [15, close], over: [-165, close], other: [15, -pole] };
    const bucket = await bucketWith({ ...points, wedge, cap });
    expect(await keysOf(bucket, { near: [-77, pole], meters: 0 })).toEqual(['a', 'b']);
    expect(await keysOf(bucket, { near: points.here, meters: 15_000 })).toEqual(['a', 'b', 'here']);
    expect(await keysOf(bucket, { near: points.here, meters: 21_000 })).toEqual(['a', 'b', 'here', 'over']);
    expect(await keysOf(bucket, { within: wedge })).toEqual(['a', 'b', 'here']);
    expect(await keysOf(bucket, { within: cap })).toEqual(['a', 'b', 'here', 'over']);
    expect(await keysOf(bucket, { contains: points.b })).toEqual(['cap', 'wedge']);
    expect(await keysOf(bucket, { contains: points.over })).toEqual(['cap']);
  });
});

test.each([
  ['counterclockwise', (ring) => ring],
  ['clockwise', (ring) => ring.toReversed()],
  ['with altitudes', (ring) => ring.map((position, at) => [...position, at])],
])("a ring %s holds its edges and its hole's, but not the hole", async (_name, wind) => {
  const frame = polygon(wind(box(0, 0, 45, 45)), wind(box(10, 10, 20, 20)));
  const inside = { corner: [45, 45], edge: [0, 7], inner: [5, 5, -30], rim: [10, 15] };
  const outside = { hole: [15, 15], past: [45.000_000_1, 7] };
  const bucket = await bucketWith({ ...inside, ...outside, frame });
  expect(await keysOf(bucket, { within: frame })).toEqual(Object.keys(inside));
  for (const contains of Object.values(inside)) expect(await keysOf(bucket, { contains })).toEqual(['frame']);
  for (const contains of Object.values(outside)) expect(await keysOf(bucket, { contains })).toEqual([]);
  expect((await bucket.get('frame')).indexes).toEqual({ [index]: [frame] });
  expect((await bucket.get('inner')).indexes).toEqual({ [index]: [point([5, 5, -30])] });
});

test('an object with several places is found once, and leaves those that a write drops', async () => {
  const bucket = await bucketWith({
    chain: [point([1, 1]), point([1.1, 1]), polygon(box(0, 0, 2, 2)), polygon(box(0, 0, 3, 3))],
  });
  const queries = [{ near: point([1, 1]), meters: 50_000 }, { contains: point([1, 1]) }];
  for (const query of queries) expect(await bucket.count({ index, ...query })).toBe(1);
  await bucket.put('chain', 0, { indexes: { [index]: { type: 'Feature', geometry: point([9, 9]) } } });
  for (const query of queries) expect(await keysOf(bucket, query)).toEqual([]);
  expect(await keysOf(bucket, { near: [9, 9], meters: 0 })).toEqual(['chain']);
});
