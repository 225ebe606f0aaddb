import { expect, test } from 'vitest';
import { openInMemory } from '../../support/clusters.js';
import { failure } from '../../support/errors.js';
import { box, multiPolygon, point, polygon } from './model.js';

const index = 'at_geo';
const SQUARE = box(0, 0, 1, 1);
const openBucket = async () => (await openInMemory({ ringSize: 8 })).bucket('places');

test.each([
  ['swapped coordinates', [35.7, 139.7], /latitude 139.7, outside -90 to 90.*look swapped/],
  ['a latitude that no swap would mend', [120, -95], /latitude -95, outside -90 to 90, after the longitude 120$/],
  ['a longitude out of range', [181, 0], /longitude 181.*antimeridian into a MultiPolygon/],
  ['NaN', [Number.NaN, 0], /not a finite number: \[NaN, 0\]/],
  ['an infinite altitude', [0, 0, Infinity], /not a finite number/],
  ['text', ['1', '2'], /not a finite number/],
  ['one coordinate', [1], /needs \[longitude, latitude\]/],
  ['four coordinates', [1, 2, 3, 4], /needs \[longitude, latitude\]/],
])('a position with %s is refused wherever it appears', async (_name, position, message) => {
  const bucket = await openBucket();
  const region = polygon(SQUARE.with(2, position));
  for (const geometry of [point(position), region])
    await failure(bucket.put('k', 0, { indexes: { [index]: geometry } }), 'INVALID_INDEX', message);
  for (const query of [{ near: position, meters: 1 }, { contains: position }, { within: region }])
    await failure(bucket.query({ index, ...query }), 'INVALID_INDEX', message);
  expect(await bucket.get('k')).toBeUndefined();
});

test.each([
  ['an open ring', polygon(SQUARE.slice(0, 4)), /open ring: its last position must repeat its first/],
  ['an open hole', multiPolygon(polygon(SQUARE, SQUARE.slice(1))), /open ring/],
  ['a short ring', polygon([SQUARE[0], SQUARE[1], SQUARE[0]]), /fewer than four positions/],
  ['an empty ring', polygon([]), /array of positions/],
  ['a polygon nested too little', polygon(...SQUARE), /needs \[longitude, latitude\]/],
  ['a line', { type: 'LineString', coordinates: SQUARE }, /Point, Polygon or MultiPolygon, not .LineString/],
  ['a feature without a geometry', { type: 'Feature' }, /no geometry/],
  ['a bare position', [1, 2], /GeoJSON Point/],
  ['a name', 'Oslo', /GeoJSON Point/],
])('%s is refused in a write and in a query', async (_name, geometry, message) => {
  const bucket = await openBucket();
  const error = await failure(bucket.put('k', 0, { indexes: { [index]: geometry } }), 'INVALID_INDEX', message);
  expect(error.message).toContain(index);
  await failure(bucket.query({ index, within: geometry }), 'INVALID_INDEX', message);
});

test.each([
  [{ within: point([0, 0]) }, 'INVALID_INDEX', /for a point use near/],
  [{ within: undefined }, 'INVALID_ARGUMENT', /give it a polygon/],
  [{ contains: null }, 'INVALID_ARGUMENT', /give it \[longitude, latitude\]/],
  [{ near: [0, 0] }, 'INVALID_ARGUMENT', /near with meters/],
  [{ meters: 5 }, 'INVALID_ARGUMENT', /near with meters/],
  [{ near: [0, 0], meters: -1 }, 'INVALID_ARGUMENT', /meters must be a number from 0/],
  [{ near: [0, 0], meters: Number.NaN }, 'INVALID_ARGUMENT', /meters must be a number from 0/],
  [{ within: polygon(SQUARE), contains: [0, 0] }, 'INVALID_ARGUMENT', /given within and contains/],
  [{ eq: 'x' }, 'INVALID_ARGUMENT', /_geo/],
  [{ index: 'n_int', contains: [0, 0] }, 'INVALID_ARGUMENT', /_geo/],
])('the query %j is refused', async (query, code, message) => {
  await failure((await openBucket()).query({ index, ...query }), code, message);
});

test('a declared index refuses a value whose place is bad, and cannot be a lookup', async () => {
  const bucket = await openBucket();
  await failure(bucket.createIndex(index, { lookup: true }), 'INVALID_ARGUMENT', /cannot be a lookup/);
  await bucket.createIndex(index, { path: 'at' });
  await failure(bucket.put('tokyo', { at: point([35.7, 139.7]) }), 'INVALID_INDEX', /look swapped/);
  await bucket.put('tokyo', { at: point([139.7, 35.7]) });
  expect((await bucket.query({ index, near: [139.7, 35.6], meters: 12_000 })).keys).toEqual(['tokyo']);
});
