// The ways in which one index can find a query's objects. A route may find too many, and never too few: every match has
// an entry in one of its ranges, and if that range is ordered, at the place of its row.
import type { Condition } from '../index/condition.js';
import type { IndexDeclaration, OrderedPath } from '../index/declaration.js';
import type { Entry } from '../index/entries.js';
import { type Expression, isCondition } from '../index/expression.js';
import { type Field, isKeyField } from '../index/term.js';
import { AFTER, type ByteString, type Span, startingWith } from '../util/bytes.js';
import type { Paths } from './field-index.js';
import type { IndexRange } from './ranges.js';

/** A query reads at most this many ranges of one route. */
export const RANGES_MAX = 1024;

/** What a query needs of its objects. */
export interface Needs {
  /** Empty for the order of keys. */
  readonly sort: readonly OrderedPath[];
  readonly caseless: boolean;
  /** The paths that decide a row. Undefined if that takes more than the value. */
  readonly tested: Paths | undefined;
  /** The paths that a row shows. Undefined if it needs its whole object. */
  readonly shown: Paths | undefined;
}

export interface Route {
  readonly ranges: readonly IndexRange[];
  /** Two for each field that is fixed, and one for a field that is bounded. It stands in for statistics. */
  readonly narrowness: number;
  /** Whether the entries come in the rows' order, at least by the first field, and whether in just that order. */
  readonly isOrdered: boolean;
  readonly isTotal: boolean;
  /** The declarations that it relies on. */
  readonly indexes: readonly IndexDeclaration[];
  /** The one entry that every match has, if a lookup index lists its keys. */
  readonly lookup?: Entry | undefined;
}

export const UNIQUE_NARROWNESS = 100;

/** The route through a query's own conditions on Riak-style indexes, if those bound it. */
export function routeOfConditions(where: Expression, { sort }: Pick<Needs, 'sort'>): Route | undefined {
  if ('not' in where) return undefined;
  if (!isCondition(where)) {
    const parts = ('and' in where ? where.and : where.or).map((part) => routeOfConditions(part, { sort }));
    return 'and' in where ? bestOf(parts.filter((part) => part !== undefined)) : unionOf(parts);
  }
  const { field, onlyTerm, place, span } = where;
  const isOrdered = onlyTerm !== undefined && sort.length === 0;
  const order = isOrdered ? { prefix: onlyTerm, columns: 0, isFlipped: false, isTotal: true } : undefined;
  const ranges = (place?.spans ?? [span]).map(
    (one) => ({ condition: { ...where, span: one }, view: 'nothing', order }) as const,
  );
  const narrowness = isKeyField(field) ? Number(span.gte !== '' || span.lt !== AFTER) : onlyTerm === undefined ? 1 : 2;
  return { ranges, narrowness, isOrdered, isTotal: isOrdered, indexes: [] };
}

/** The route that finds what any of these would. */
export function unionOf(given: readonly (Route | undefined)[]): Route | undefined {
  const routes = given.filter((route) => route !== undefined && route.narrowness > 0) as Route[];
  const ranges = routes.flatMap((route) => route.ranges);
  if (routes.length < given.length || ranges.length > RANGES_MAX) return undefined;
  return {
    ranges,
    narrowness: Math.min(...routes.map(({ narrowness }) => narrowness)),
    isOrdered: routes.every(({ isOrdered }) => isOrdered),
    isTotal: routes.every(({ isTotal }) => isTotal),
    indexes: [...new Set(routes.flatMap(({ indexes }) => indexes))],
  };
}

const VIEW_RANKS = { nothing: 0, row: 1, values: 2 } as const;

/** How much the route's views spare the reading of objects, from 0 to 2. */
export function viewRank({ ranges }: Route): number {
  return Math.min(2, ...ranges.map(({ view }) => VIEW_RANKS[view]));
}

/** The narrowest route. Among equals, order counts first, and then views. */
export function bestOf(routes: readonly Route[]): Route | undefined {
  const merit = (route: Route): number =>
    route.narrowness * 100 + Number(route.isOrdered) * 10 + viewRank(route) * 2 + Number(route.isTotal);
  return routes.reduce<Route | undefined>(
    (best, route) => (best && merit(best) >= merit(route) ? best : route),
    undefined,
  );
}

export function conditionOn(field: Field, span: Span, onlyTerm?: ByteString): Condition {
  return { index: field.name, field, span, regex: undefined, onlyTerm };
}

export function conditionOnTerm(field: Field, term: ByteString): Condition {
  return conditionOn(field, startingWith(`${term}\0`), term);
}
