// The rows of a `nearest` query. A row's term is a distance, as the 16 hex digits of a double, which sort as it does.
import { invalidArgument } from '../util/errors.js';
import type { Entry } from './entries.js';
import { conditionsOf, type Expression } from './expression.js';
import { METERS_MAX, metersBetween } from './geo/measure.js';
import type { Position } from './geo/types.js';
import { decodePlace, type PlaceTest } from './place.js';
import type { EncodedTerm, Field, Row } from './term.js';

export interface Nearest {
  readonly field: Field;
  readonly centre: Position;
  readonly meters: number;
}

/** The expression's `nearest`, if it has one. Every match must meet that condition, or some would have no distance. */
export function nearestOf(where: Expression): Nearest | undefined {
  const [condition, other] = conditionsOf(where).filter(({ place }) => place?.isNearest);
  if (!condition) return undefined;
  if (other || !('and' in where ? where.and : [where]).includes(condition))
    throw invalidArgument('a query takes one nearest, at its top or directly under its and');
  const { centre, meters } = condition.place!.test as Extract<PlaceTest, { op: 'near' }>;
  return { field: condition.field, centre, meters: Math.min(meters, METERS_MAX) };
}

export function distanceTerm(meters: number): EncodedTerm {
  const bytes = Buffer.allocUnsafe(8);
  bytes.writeDoubleBE(meters + 0);
  return bytes.toString('hex');
}

/** The distance that a row, or a bound between rows, starts with. */
export function distanceOf(row: Row): number {
  return row === '' ? 0 : Buffer.from(row.slice(0, 16), 'hex').readDoubleBE();
}

/** How far a point's term is from the centre. */
export function metersTo({ centre }: Nearest, term: EncodedTerm): number {
  return metersBetween(centre, decodePlace(term)!.coordinates as Position);
}

/** The term of an object that is known to match: the distance of its nearest point. */
export function nearestTerm(nearest: Nearest, entries: readonly Entry[]): EncodedTerm {
  const prefix = `${nearest.field.bytes}\0`;
  const points = entries.filter((entry) => entry.startsWith(`${prefix}p`));
  return distanceTerm(Math.min(...points.map((entry) => metersTo(nearest, entry.slice(prefix.length)))));
}
