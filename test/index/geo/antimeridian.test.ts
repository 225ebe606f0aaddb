import { expect, test } from 'vitest';
import { allowingStoredPlaces, decodePlace, encodePlace } from '../../../lib/index/place.js';
import { openInMemory } from '../../support/clusters.js';
import { failure } from '../../support/errors.js';
import { multiPolygon, point, polygon } from './model.js';

const index = 'area_geo';
const openBucket = async () => (await openInMemory({ nodes: 1, ringSize: 8 })).bucket('places');

/** A ring that runs through these longitudes at one latitude, and back through them at another. */
const strip = (longitudes, south = -19, north = -16) => [
  ...longitudes.map((lng) => [lng, south]),
  ...longitudes.toReversed().map((lng) => [lng, north]),
  [longitudes[0], south],
];
const FIJI = polygon(strip([177, -177]));
const [SUVA, LA_PAZ] = [
  [178.4, -18.1],
  [-68.1, -16.5],
];

test.each([
  ['an edge from 177 to -177', FIJI],
  ['an edge from 179 to -180', polygon(strip([179, -180]))],
  ['an outline that steps from 180 to -180 and goes on', polygon(strip([177, 180, 180, -180, -177]))],
  ['such a hole', multiPolygon(polygon(strip([-180, 180], -90, 90), strip([177, -177])))],
])('%s is refused, with both ways to mend it', async (_, shape) => {
  const bucket = await openBucket();
  const message = /antimeridian.*MultiPolygon.*add a position/;
  await failure(bucket.put('k', 0, { indexes: { [index]: shape } }), 'INVALID_INDEX', message);
  await failure(bucket.query({ index, within: shape }), 'INVALID_INDEX', message);
});

test('both mended forms work, as do boxes and bands round the whole world', async () => {
  const bucket = await openBucket();
  const shapes = {
    band: polygon(strip([-180, 180])),
    cut: multiPolygon(polygon(strip([177, 180])), polygon(strip([-180, -177]))),
    long: polygon(strip([177, 0, -177])),
    world: polygon(strip([-180, 180], -90, 90)),
  };
  for (const [key, shape] of Object.entries(shapes)) await bucket.put(key, 0, { indexes: { [index]: shape } });
  await bucket.put('suva', 0, { indexes: { at_geo: point(SUVA) } });
  expect((await bucket.query({ index, contains: SUVA })).keys).toEqual(['band', 'cut', 'world']);
  expect((await bucket.query({ index, contains: LA_PAZ })).keys).toEqual(['band', 'long', 'world']);
  expect((await bucket.query({ index: 'at_geo', within: shapes.world })).keys).toEqual(['suva']);
});

test('a stored shape with such an edge is read, updated, written back and deleted', async () => {
  const bucket = await openBucket();
  await bucket.put('fiji', { n: 1 }, { indexes: { [index]: decodePlace(`g${JSON.stringify(FIJI)}`) } });
  await bucket.update('fiji', { $inc: { n: 1 } });
  const { value, indexes, context } = await bucket.get('fiji');
  expect([value, indexes]).toEqual([{ n: 2 }, { [index]: [FIJI] }]);
  await bucket.put('fiji', { n: 3 }, { indexes, ifUnchanged: context });
  indexes[index][0].coordinates[0][1][0] = -176;
  await failure(bucket.put('fiji', { n: 4 }, { indexes }), 'INVALID_INDEX', /antimeridian/);
  await bucket.delete('fiji');
  expect((await bucket.query({ index })).keys).toEqual([]);
});

test('a shape that an object already has can be derived from its value again', () => {
  const outline = `g${JSON.stringify(FIJI)}`;
  const derive = () => encodePlace(FIJI, index);
  expect(allowingStoredPlaces([{ entries: [`${index}\0${outline}`] }], derive)).toContain(outline);
  expect(derive).toThrow(/antimeridian/);
});

test.each([
  { type: 'Feature', geometry: null },
  { type: 'Feature', geometry: multiPolygon() },
  multiPolygon(),
  polygon(),
  point([]),
  { type: 'GeometryCollection', geometries: [] },
])('%j gives no entry, and is refused in a query', async (shape) => {
  const bucket = await openBucket();
  await bucket.put('k', 0, { indexes: { [index]: shape, at_geo: [shape, point(SUVA)] } });
  expect((await bucket.get('k')).indexes).toEqual({ at_geo: [point(SUVA)] });
  await failure(bucket.query({ index, within: shape }), 'INVALID_INDEX');
});
