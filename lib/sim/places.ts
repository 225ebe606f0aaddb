// Seeded places. Points and corners lie on different grids, so that no point is on an edge.
import type { PlaceCondition } from '../api/query-types.js';
import type { Point, Position, Region } from '../index/geo/types.js';
import type { Rng } from './rng.js';

/** Places gather at the origin, on both sides of the antimeridian, and near a pole. */
const CENTRES = [
  [0, 0],
  [0, 0],
  [174, 10],
  [-174, 10],
  [40, 84],
] as const;

function drawPosition(rng: Rng): Position {
  const [x, y] = rng.pick(CENTRES);
  return [x + rng.between(-5, 5) + 0.137, y + rng.between(-5, 5) + 0.291];
}

export function drawPoint(rng: Rng): Point {
  return { type: 'Point', coordinates: drawPosition(rng) };
}

export function drawRegion(rng: Rng): Region {
  const ring = ([x, y]: readonly [number, number], reach: number, corners: number): Position[] => {
    const box = [
      [x - reach, y - reach],
      [x + reach, y - reach],
      [x + reach, y + reach],
      [x - reach, y + reach],
    ];
    return [...box.slice(0, corners), box[0]!];
  };
  const centre = rng.pick(CENTRES);
  const reach = rng.between(3, 6);
  switch (rng.weighted({ simple: 3, holed: 1, several: 1 })) {
    case 'simple':
      return { type: 'Polygon', coordinates: [ring(centre, reach, rng.between(3, 4))] };
    case 'holed':
      return { type: 'Polygon', coordinates: [ring(centre, reach, 4), ring(centre, 2, 4)] };
    case 'several':
      return { type: 'MultiPolygon', coordinates: CENTRES.slice(1, 4).map((one) => [ring(one, reach, 4)]) };
  }
}

export function drawPlaceCondition(rng: Rng): PlaceCondition {
  switch (rng.pick(['within', 'near', 'contains'] as const)) {
    case 'within':
      return { index: 'at_geo', within: drawRegion(rng) };
    case 'near':
      return { index: 'at_geo', near: drawPosition(rng), meters: rng.pick([1000, 450_000, 1_500_000]) };
    case 'contains':
      return { index: 'area_geo', contains: drawPosition(rng) };
  }
}
