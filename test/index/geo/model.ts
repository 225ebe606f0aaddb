// A brute force that shares neither code nor formulas with lib/geo, and seeded shapes to try it on.
const EARTH_METERS = 6_371_008.8;
const radians = (degrees) => (degrees * Math.PI) / 180;

function vector([lng, lat]) {
  const across = Math.cos(radians(lat));
  return [across * Math.cos(radians(lng)), across * Math.sin(radians(lng)), Math.sin(radians(lat))];
}

export function distance(from, to) {
  const [[a, b, c], [x, y, z]] = [vector(from), vector(to)];
  return EARTH_METERS * Math.atan2(Math.hypot(b * z - c * y, c * x - a * z, a * y - b * x), a * x + b * y + c * z);
}

/** By counting crossings, so it says nothing reliable of a point on an edge. */
function inRing(ring, [x, y]) {
  let crossings = 0;
  for (let at = 1; at < ring.length; at++) {
    const [from, to] = [ring[at - 1], ring[at]];
    if (from[1] > y !== to[1] > y && x < from[0] + ((y - from[1]) * (to[0] - from[0])) / (to[1] - from[1])) crossings++;
  }
  return crossings % 2 === 1;
}

export function inRegion({ type, coordinates }, position) {
  return (type === 'Polygon' ? [coordinates] : coordinates).some(
    ([outer, ...holes]) => inRing(outer, position) && !holes.some((hole) => inRing(hole, position)),
  );
}

/** The sorted keys of the `[key, position]` pairs that a `near` or `within` query must find. */
export function scan(places, { near, meters, within }) {
  return places
    .filter(([, position]) => (within ? inRegion(within, position) : distance(near, position) <= meters))
    .map(([key]) => key)
    .sort();
}

export const point = (coordinates) => ({ type: 'Point', coordinates });
export const polygon = (...rings) => ({ type: 'Polygon', coordinates: rings });
export const multiPolygon = (...parts) => ({ type: 'MultiPolygon', coordinates: parts.map((one) => one.coordinates) });

export const box = (west, south, east, north) => [
  [west, south],
  [east, south],
  [east, north],
  [west, north],
  [west, south],
];

const clamp = (value, bound) => Math.max(-bound, Math.min(bound, value));

export function rng(seed) {
  let state = seed;
  const between = (low, high) => low + ((state = (state * 48_271) % 2_147_483_647) / 2_147_483_647) * (high - low);
  const pick = (items) => items[Math.floor(between(0, items.length))];
  /** Evenly spread over the orders of magnitude. */
  const scale = (low, high) => Math.exp(between(Math.log(low), Math.log(high)));

  /** Within `degrees` on each axis, wrapped at the antimeridian and reflected at the poles. */
  function around([lng, lat], degrees) {
    const [x, y] = [lng + between(-degrees, degrees), lat + between(-degrees, degrees)];
    if (Math.abs(y) > 90) return [between(-180, 180), Math.sign(y) * 180 - y];
    return [((x + 540) % 360) - 180, y];
  }

  /** A jagged ring, wound either way, whose positions may have an altitude. */
  function ring([lng, lat], inner, outer) {
    const [corners, turn, altitude] = [pick([8, 11, 20]), pick([1, -1]), pick([[], [120]])];
    const positions = Array.from({ length: corners }, (_, at) => {
      const [angle, reach] = [(turn * at * 2 * Math.PI) / corners, between(inner, outer)];
      return [lng + reach * Math.cos(angle), lat + reach * Math.sin(angle), ...altitude];
    });
    return [...positions, positions[0]];
  }

  /** A polygon that stays on the map, with a hole half the time. */
  function shape([lng, lat], degrees) {
    const centre = [clamp(lng, 180 - degrees), clamp(lat, 90 - degrees)];
    const holes = pick([[], [ring(centre, degrees * 0.2, degrees * 0.4)]]);
    return polygon(ring(centre, degrees * 0.5, degrees), ...holes);
  }

  return { between, pick, scale, around, shape };
}
