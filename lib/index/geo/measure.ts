import pointInPolygon from 'point-in-polygon-hao';
import { polygonsOf } from './geometry.js';
import type { Position, Region } from './types.js';

export interface Box {
  readonly west: number;
  readonly south: number;
  readonly east: number;
  readonly north: number;
}

/** The mean radius. Distances are along great circles of a sphere. */
const EARTH_METERS = 6_371_008.8;
/** No two places are this far apart. */
export const METERS_MAX = Math.ceil(Math.PI * EARTH_METERS);
const RADIAN = 180 / Math.PI;
/** Widens a circle's box past any rounding. */
const MARGIN_DEGREES = 1e-6;

/** The distance is exactly 0 between two coordinates of one point, on the antimeridian or at a pole. */
export function metersBetween([lng1, lat1]: Position, [lng2, lat2]: Position): number {
  const haversine = (degrees: number): number => Math.sin(degrees / RADIAN / 2) ** 2;
  const cosine = (lat: number): number => Math.sin((90 - Math.abs(lat)) / RADIAN);
  const sum = haversine(lat2! - lat1!) + cosine(lat1!) * cosine(lat2!) * haversine((lng2! - lng1!) % 360);
  return 2 * EARTH_METERS * Math.asin(Math.min(1, Math.sqrt(sum)));
}

/** Whether a region holds a point. Edges are inside. Longitudes 180 and -180 are one line, and a pole is one point. */
export function holds(region: Region, [lng, lat]: Position): boolean {
  return polygonsOf(region).some((rings) => {
    if (Math.abs(lat!) === 90) return rings[0]!.some((position) => position[1] === lat);
    const longitudes = Math.abs(lng!) === 180 ? [180, -180] : [lng!];
    return longitudes.some((one) => pointInPolygon([one, lat!], rings as number[][][]) !== false);
  });
}

export function boxAround(positions: readonly Position[]): Box {
  let [west, south, east, north] = [180, 90, -180, -90];
  for (const [lng, lat] of positions) {
    [west, east] = [Math.min(west, lng!), Math.max(east, lng!)];
    [south, north] = [Math.min(south, lat!), Math.max(north, lat!)];
  }
  return { west, south, east, north };
}

/** Boxes that hold a circle: two if it crosses the antimeridian. */
export function boxesOfCircle([lng, lat]: Position, meters: number): Box[] {
  const angle = meters / EARTH_METERS;
  const [south, north] = [lat! - angle * RADIAN - MARGIN_DEGREES, lat! + angle * RADIAN + MARGIN_DEGREES];
  if (south <= -90 || north >= 90)
    return [{ west: -180, south: Math.max(-90, south), east: 180, north: Math.min(90, north) }];
  const reach = Math.asin(Math.min(1, Math.sin(angle) / Math.cos(lat! / RADIAN))) * RADIAN + MARGIN_DEGREES;
  const boxes = [-360, 0, 360].map((turn) => ({
    west: Math.max(-180, lng! + turn - reach),
    south,
    east: Math.min(180, lng! + turn + reach),
    north,
  }));
  return boxes.filter(({ west, east }) => west <= east);
}
