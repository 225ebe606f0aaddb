// The terms of a _geo index. A point has one term: `p`, its cell and its coordinates, so a scan can test it without its
// object. A region has `g` and its GeoJSON, which stays in the record, and `r` and a cell for each covering cell.
import { AFTER, type Span, startingWith } from '../util/bytes.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import { boxesOfRegion, type Cell, cellOf, coverBoxes, REGION_LEVELS } from './geo/cells.js';
import { checkEdges, isNowhere, parseGeometry, parsePosition } from './geo/geometry.js';
import { boxesOfCircle, holds, METERS_MAX, metersBetween } from './geo/measure.js';
import type { Geometry, Position, Region } from './geo/types.js';
import type { EncodedTerm } from './term.js';

export type PlaceTest =
  | { readonly op: 'within'; readonly region: Region }
  | { readonly op: 'near'; readonly centre: Position; readonly meters: number }
  | { readonly op: 'contains'; readonly point: Position }
  | { readonly op: 'anywhere' };

/** A test, and the spans of the index that hold all that can pass it. */
export interface Place {
  readonly test: PlaceTest;
  readonly spans: readonly Span[];
  /** The query wants its rows in order of distance from the test's centre. */
  readonly isNearest?: true;
}

export const PLACE_OPTIONS = ['within', 'near', 'nearest', 'meters', 'contains'] as const;

// A stored region may have an edge that `checkEdges` would refuse, and its object must stay writable.
/** The regions that were read from a store, with the terms that they were read from. */
const readFrom = new WeakMap<object, EncodedTerm>();
let replaced: readonly { readonly entries: readonly string[] }[] = [];

/** Runs synchronous work that derives an object's entries anew. Regions that its siblings have skip `checkEdges`. */
export function allowingStoredPlaces<Result>(siblings: typeof replaced, work: () => Result): Result {
  const outer = replaced;
  replaced = siblings;
  try {
    return work();
  } finally {
    replaced = outer;
  }
}

function isStored(given: object, outline: EncodedTerm): boolean {
  const ending = `\0${outline}`;
  return readFrom.get(given) === outline || replaced.some(({ entries }) => entries.some((one) => one.endsWith(ending)));
}

export function encodePlace(given: unknown, subject: string): EncodedTerm[] {
  if (isNowhere(given)) return [];
  const geometry = parseGeometry(given, subject);
  if (geometry.type === 'Point') return [`p${cellOf(geometry.coordinates)}${JSON.stringify(geometry.coordinates)}`];
  const outline = `g${JSON.stringify(geometry)}`;
  if (!isStored(given as object, outline)) checkEdges(geometry, subject);
  return [outline, ...coverBoxes(boxesOfRegion(geometry), REGION_LEVELS).map((cell) => `r${cell}`)];
}

/** Decodes a term. The result is undefined for a covering cell. */
export function decodePlace(term: EncodedTerm): Geometry | undefined {
  if (term[0] === 'p') return { type: 'Point', coordinates: JSON.parse(term.slice(term.indexOf('['))) as Position };
  if (term[0] !== 'g') return undefined;
  const region = JSON.parse(term.slice(1)) as Region;
  readFrom.set(region, term);
  return region;
}

export function parsePlace(given: Readonly<Partial<Record<(typeof PLACE_OPTIONS)[number], unknown>>>): Place {
  const named = PLACE_OPTIONS.filter((name) => name in given).join(' and ');
  const position = (name: 'near' | 'nearest' | 'contains'): Position => {
    const value = given[name] as { type?: unknown } | undefined;
    if (value === undefined || value === null)
      throw invalidArgument(`${name} is ${value}: give it [longitude, latitude]`);
    if (value.type === undefined) return parsePosition(value, name);
    const geometry = parseGeometry(value, name);
    return parsePosition(geometry.type === 'Point' ? geometry.coordinates : value, name);
  };
  switch (named) {
    case '':
      return { test: { op: 'anywhere' }, spans: [startingWith('')] };
    case 'within': {
      if (given.within === undefined || given.within === null)
        throw invalidArgument('within has no value: give it a polygon');
      const region = parseGeometry(given.within, 'within');
      if (region.type === 'Point')
        throw new RingdexError('INVALID_INDEX', 'within takes a Polygon or a MultiPolygon: for a point use near');
      checkEdges(region, 'within');
      return { test: { op: 'within', region }, spans: pointSpans(coverBoxes(boxesOfRegion(region))) };
    }
    case 'near and meters':
      return circle(checkMeters(given.meters), position('near'));
    case 'nearest':
    case 'nearest and meters':
      return {
        ...circle(given.meters === undefined ? METERS_MAX : checkMeters(given.meters), position('nearest')),
        isNearest: true,
      };
    case 'contains': {
      const point = position('contains');
      const cell = cellOf(point);
      return {
        test: { op: 'contains', point },
        spans: REGION_LEVELS.map((level) => startingWith(`r${cell.slice(0, level)}\0`)),
      };
    }
    default:
      throw invalidArgument(
        `a _geo index takes within, or near with meters, or nearest, or contains, and was given ${named}`,
      );
  }
}

function checkMeters(meters: unknown): number {
  if (typeof meters === 'number' && Number.isFinite(meters) && meters >= 0) return meters;
  throw invalidArgument(`meters must be a number from 0, not ${show(meters)}`);
}

/** The points that are at most this far from a centre. */
export function circle(meters: number, centre: Position): Place {
  return { test: { op: 'near', centre, meters }, spans: pointSpans(coverBoxes(boxesOfCircle(centre, meters))) };
}

/** The spans of the points in some cells. Consecutive cells share a span. */
function pointSpans(cells: readonly Cell[]): Span[] {
  const spans: Span[] = [];
  for (const [at, cell] of cells.entries()) {
    const before = cells[at - 1];
    const isNext = before?.length === cell.length && Number.parseInt(cell, 4) === Number.parseInt(before, 4) + 1;
    spans.push({ gte: isNext ? spans.pop()!.gte : `p${cell}`, lt: `p${cell}${AFTER}` });
  }
  return spans;
}

/** The exact test. No covering cell passes it. */
export function isInPlace(test: PlaceTest, term: EncodedTerm): boolean {
  if (test.op === 'anywhere') return true;
  if (term[0] !== (test.op === 'contains' ? 'g' : 'p')) return false;
  if (test.op === 'contains') return holds(JSON.parse(term.slice(1)) as Region, test.point);
  const position = decodePlace(term)!.coordinates as Position;
  return test.op === 'within' ? holds(test.region, position) : metersBetween(test.centre, position) <= test.meters;
}
