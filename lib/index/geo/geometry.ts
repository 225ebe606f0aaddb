// Checks GeoJSON, and measures it: distances, containment and bounding boxes.
import { RingdexError, show } from '../../util/errors.js';
import { checkLimit } from '../../util/limits.js';
import type { Geometry, Polygon, Position, Region } from './types.js';

function refusal(subject: string, problem: string): RingdexError {
  return new RingdexError('INVALID_INDEX', `${subject} ${problem}`);
}

/** Checks a position, and returns a copy. */
export function parsePosition(given: unknown, subject: string): Position {
  if (!Array.isArray(given) || given.length < 2 || given.length > 3) {
    throw refusal(subject, `needs [longitude, latitude] for a position, not ${show(given)}`);
  }
  const position = Array.from(given as number[]);
  if (!position.every(Number.isFinite))
    throw refusal(subject, `has a coordinate that is not a finite number: [${position.map(show).join(', ')}]`);
  const [lng, lat] = position as [number, number];
  if (Math.abs(lat) > 90) {
    const hint =
      Math.abs(lng) <= 90 && Math.abs(lat) <= 180 ? ': they look swapped, and GeoJSON puts longitude first' : '';
    throw refusal(subject, `has the latitude ${lat}, outside -90 to 90, after the longitude ${lng}${hint}`);
  }
  if (Math.abs(lng) > 180) {
    throw refusal(
      subject,
      `has the longitude ${lng}, outside -180 to 180: cut a shape that crosses the antimeridian into a MultiPolygon`,
    );
  }
  return position;
}

/** Checks GeoJSON, and returns a copy with only its type and coordinates. A Feature stands for its geometry. */
export function parseGeometry(given: unknown, subject: string): Geometry {
  const outer = (given ?? {}) as { type?: unknown; coordinates?: unknown; geometry?: object };
  if (outer.type === 'Feature' && !outer.geometry) throw refusal(subject, 'has a Feature with no geometry');
  const { type, coordinates } = outer.type === 'Feature' ? (outer.geometry as typeof outer) : outer;
  if (type === 'Point') return { type, coordinates: parsePosition(coordinates, subject) };
  let positions = 0;
  const each = <Parsed>(list: unknown, what: string, parse: (item: unknown) => Parsed): Parsed[] => {
    if (!Array.isArray(list) || list.length === 0)
      throw refusal(subject, `needs an array of ${what}, not ${show(list)}`);
    return Array.from(list, parse);
  };
  const parseRing = (list: unknown): Position[] => {
    checkLimit(
      'positionsMax',
      (positions += Array.isArray(list) ? list.length : 0),
      `the number of positions in ${subject}`,
    );
    const ring = each(list, 'positions for a ring', (position) => parsePosition(position, subject));
    const [first, last] = [ring[0]!, ring.at(-1)!];
    if (first[0] !== last[0] || first[1] !== last[1])
      throw refusal(subject, 'has an open ring: its last position must repeat its first');
    if (ring.length < 4) throw refusal(subject, 'has a ring of fewer than four positions');
    return ring;
  };
  const parsePolygon = (rings: unknown): Position[][] => each(rings, 'rings for a polygon', parseRing);
  if (type === 'Polygon') return { type, coordinates: parsePolygon(coordinates) };
  if (type === 'MultiPolygon') return { type, coordinates: each(coordinates, 'polygons', parsePolygon) };
  throw refusal(subject, `takes a GeoJSON Point, Polygon or MultiPolygon, not ${show(type ?? given)}`);
}

/** Whether this is one of GeoJSON's ways to say that something has no location. */
export function isNowhere(given: unknown): boolean {
  type Loose = { type?: unknown; coordinates?: unknown; geometries?: unknown; geometry?: Loose | null };
  const outer = (given ?? {}) as Loose;
  const geometry = outer.type === 'Feature' ? outer.geometry : outer;
  if (!geometry) return geometry === null;
  const parts = geometry.type === 'GeometryCollection' ? geometry.geometries : geometry.coordinates;
  return typeof geometry.type === 'string' && Array.isArray(parts) && parts.length === 0;
}

/** Refuses an edge of over 180 degrees of longitude. It could cross the antimeridian, or go the long way round. */
export function checkEdges(region: Region, subject: string): void {
  for (const closed of polygonsOf(region).flat()) {
    const ring = closed.filter(
      ([lng, lat], at) => at > 0 && (lng !== closed[at - 1]![0] || lat !== closed[at - 1]![1]),
    );
    for (const [at, from] of ring.entries()) {
      const to = ring[(at + 1) % ring.length]!;
      const degrees = Math.abs(to[0]! - from[0]!);
      const isAtPole = Math.abs(from[1]!) === 90 && from[1] === to[1];
      if (degrees <= 180 || isAtPole) continue;
      // A box round the whole world is allowed. It turns along the antimeridian, which a crossing outline does not.
      const turns = ring.at(at - 1)![0] === from[0] || ring[(at + 2) % ring.length]![0] === to[0];
      if (degrees === 360 && turns) continue;
      throw refusal(
        subject,
        `has an edge from longitude ${from[0]} to ${to[0]}, which could cross the antimeridian or go the long way round: ` +
          'to cross it, cut the shape at 180 into a MultiPolygon; to go the long way, add a position along the edge',
      );
    }
  }
}

export function polygonsOf(region: Region): readonly Polygon['coordinates'][] {
  return region.type === 'Polygon' ? [region.coordinates] : region.coordinates;
}
