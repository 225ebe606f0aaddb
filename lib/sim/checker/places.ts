// The checker's own geometry, which shares no code with the store's. A place is recorded as the JSON of its geometry.
import { type RecordedQueryShape } from '../history.js';

type Position = readonly [longitude: number, latitude: number];
type Ring = readonly Position[];
type Geometry =
  | { readonly type: 'Point'; readonly coordinates: Position }
  | { readonly type: 'Polygon'; readonly coordinates: readonly Ring[] }
  | { readonly type: 'MultiPolygon'; readonly coordinates: readonly (readonly Ring[])[] };

const EARTH_RADIUS_METERS = 6_371_008.8;
/** Rounding may put a position that is this close to an edge on either side of it. */
const MARGIN_DEGREES = 1e-9;
export const MARGIN_METERS = 0.5;

export function isPlaceIndex(index: string): boolean {
  return /_geo$/i.test(index);
}

function geometryOf(given: unknown): Geometry | undefined {
  if (Array.isArray(given)) return geometryOf({ type: 'Point', coordinates: given });
  const { type, coordinates, geometry } = (given ?? {}) as Record<string, unknown>;
  if (type === 'Feature') return geometryOf(geometry);
  const isPlace = type === 'Point' || type === 'Polygon' || type === 'MultiPolygon';
  return isPlace && Array.isArray(coordinates) && coordinates.length > 0
    ? ({ type, coordinates } as Geometry)
    : undefined;
}

/** The recorded term of a geometry or a Feature. Anything else has none. */
export function placeTerms(given: unknown): string[] {
  const place = Array.isArray(given) ? undefined : geometryOf(given);
  return place ? [JSON.stringify(place)] : [];
}

/** Whether a recorded place meets a condition. Undefined means that it is too close to an edge to tell. */
export function meetsPlace(
  { within, near, nearest, meters = Infinity, contains }: RecordedQueryShape,
  term: string,
): boolean | undefined {
  const place = JSON.parse(term) as Geometry;
  const asked = geometryOf(within ?? near ?? nearest ?? contains);
  if (!asked) return true;
  if (asked.type !== 'Point') return place.type === 'Point' && isInside(place.coordinates, asked);
  if (contains) return place.type !== 'Point' && isInside(asked.coordinates, place);
  if (place.type !== 'Point') return false;
  const spare = meters - metersBetween(place.coordinates, asked.coordinates);
  return Math.abs(spare) < MARGIN_METERS ? undefined : spare > 0;
}

/** How far a recorded place is from a centre. A region counts as out of reach. */
export function distanceTo(centre: unknown, term: string): number {
  const [place, asked] = [JSON.parse(term) as Geometry, geometryOf(centre)!];
  return place.type === 'Point' ? metersBetween(place.coordinates, asked.coordinates as Position) : Infinity;
}

/** The length of the arc over the straight line that joins two positions through the globe. */
function metersBetween(one: Position, other: Position): number {
  const inSpace = (position: Position): number[] => {
    const [longitude, latitude] = [(position[0] * Math.PI) / 180, (position[1] * Math.PI) / 180];
    return [Math.cos(latitude) * Math.cos(longitude), Math.cos(latitude) * Math.sin(longitude), Math.sin(latitude)];
  };
  const to = inSpace(other);
  const chord = Math.hypot(...inSpace(one).map((part, axis) => part - to[axis]!));
  return 2 * EARTH_RADIUS_METERS * Math.asin(Math.min(1, chord / 2));
}

/** A position is inside a polygon if a line due east from it crosses an odd number of edges. */
function isInside(position: Position, region: Exclude<Geometry, { type: 'Point' }>): boolean | undefined {
  const [x, y] = position;
  // The antimeridian and the poles each have several spellings.
  if (Math.abs(x) === 180 || Math.abs(y) === 90) return undefined;
  const polygons = (region.type === 'Polygon' ? [region.coordinates] : region.coordinates).map((rings) =>
    rings.flatMap((ring) => ring.slice(1).map((to, at) => [ring[at]!, to] as const)),
  );
  if (polygons.flat().some(([from, to]) => degreesToEdge(position, from, to) < MARGIN_DEGREES)) return undefined;
  const crosses = ([[x1, y1], [x2, y2]]: readonly [Position, Position]): boolean =>
    y1 > y !== y2 > y && x < x1 + ((y - y1) / (y2 - y1)) * (x2 - x1);
  return polygons.some((edges) => edges.filter(crosses).length % 2 === 1);
}

function degreesToEdge([x, y]: Position, [x1, y1]: Position, [x2, y2]: Position): number {
  const [dx, dy] = [x2 - x1, y2 - y1];
  const share = Math.max(0, Math.min(1, ((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy || 1)));
  return Math.hypot(x1 + share * dx - x, y1 + share * dy - y);
}
