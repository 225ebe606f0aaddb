/** Longitude, then latitude, in degrees. An altitude may follow, and plays no part in queries. */
export type Position = readonly number[];

export interface Point {
  readonly type: 'Point';
  readonly coordinates: Position;
}

/** The outer ring, then any holes. Edges are straight in longitude and latitude, and rings may wind either way. */
export interface Polygon {
  readonly type: 'Polygon';
  readonly coordinates: readonly (readonly Position[])[];
}

export interface MultiPolygon {
  readonly type: 'MultiPolygon';
  readonly coordinates: readonly Polygon['coordinates'][];
}

export type Region = Polygon | MultiPolygon;
/** GeoJSON, as in RFC 7946. */
export type Geometry = Point | Region;

/** A geometry, or a GeoJSON Feature that stands for it. As a term, a Feature whose geometry is null gives no entry. */
export type GeoJson<Shape extends Geometry | null = Geometry | null> =
  NonNullable<Shape> | { readonly type: 'Feature'; readonly geometry: Shape };
