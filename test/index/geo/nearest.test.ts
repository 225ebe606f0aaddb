import { expect, test } from 'vitest';
import { openInMemory } from '../../support/clusters.js';
import { point, rng } from './model.js';

/** By the angle between two vectors, which is not how the store measures. */
function metersApart(one, other) {
  const [a, b] = [one, other].map(([lng, lat]) => {
    const [x, y] = [(lng * Math.PI) / 180, (lat * Math.PI) / 180];
    return [Math.cos(y) * Math.cos(x), Math.cos(y) * Math.sin(x), Math.sin(y)];
  });
  const length = (sign) => Math.hypot(...a.map((part, at) => part + sign * b[at]));
  return 2 * Math.atan2(length(-1), length(1)) * 6_371_008.8;
}

test('nearest pages equal a scan, at the poles and the antimeridian, with bounds and other conditions', async () => {
  const random = rng(3);
  const centres = [
    [0, 0],
    [179.9, 10],
    [-179.9, 10],
    [30, 89.5],
    [10.7, 59.9],
  ];
  const draw = () => random.around(random.pick(centres), random.pick([0.001, 0.4]));
  const places = Array.from({ length: 300 }, (_, n) => ({
    key: `k${n}`,
    n,
    at: Array.from({ length: 1 + Number(n % 7 === 0) }, draw),
  }));
  const cluster = await openInMemory({ ringSize: 16 });
  const bucket = cluster.bucket('places');
  await bucket.putMany(
    places.map(({ key, n, at }) => ({ key, value: { n }, indexes: { at_geo: at.map(point), odd_int: n % 2 } })),
  );
  await cluster.stop('n2');
  const shapes = [
    [(near) => near, () => true],
    [(near) => ({ ...near, meters: 30_000 }), ({ meters }) => meters <= 30_000],
    [(near) => ({ ...near, where: { n: { $lt: 20 } }, values: true }), ({ n }) => n < 20],
    [(near) => ({ and: [{ index: 'odd_int', eq: 1 }, near] }), ({ n }) => n % 2 === 1],
    [(near) => ({ ...near, keys: ['k0', 'k1', 'k2'] }), ({ n }) => n < 3],
  ];
  for (let trial = 0; trial < 15; trial++) {
    const [nearest, [shape, isWanted]] = [trial < 10 ? draw() : [-90, -45], shapes[trial % shapes.length]];
    const measured = places.map((one) => ({
      ...one,
      meters: Math.min(...one.at.map((at) => metersApart(at, nearest))),
    }));
    const expected = measured.filter(isWanted).sort((a, b) => a.meters - b.meters);
    const query = shape({ index: 'at_geo', nearest });
    const rows = [];
    for (let continuation = null; continuation !== undefined; ) {
      const page = await bucket.query({ ...query, continuation, limit: random.pick([1, 5, 60]) });
      rows.push(...page.rows);
      continuation = page.continuation;
    }
    expect(rows.map(({ key }) => key)).toEqual(expected.map(({ key }) => key));
    for (const [at, { meters }] of rows.entries()) expect(meters).toBeCloseTo(expected[at].meters, 2);
    expect(await bucket.count(query)).toBe(expected.length);
  }
});
