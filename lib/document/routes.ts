// The ways in which one index can find a query's objects. A route may find too many, and never too few: every match has
// an entry in one of its ranges, and if that range is ordered, at the place of its row.
import { stepsOf } from '../filter/path.js';
import { type Condition, parseCondition } from '../index/condition.js';
import type { FieldIndex, IndexDeclaration, OrderedPath } from '../index/declaration.js';
import type { Entry } from '../index/entries.js';
import { type Expression, isCondition } from '../index/expression.js';
import { type Field, hiddenField, isKeyField, parseField } from '../index/term.js';
import { AFTER, type ByteString, EVERYTHING, overlap, prefixed, type Span, startingWith } from '../util/bytes.js';
import { limits } from '../util/limits.js';
import { type Bound, type Clause, hasText, implies, isSamePath, pointsOf, spanOf } from './bounds.js';
import { covers, viewPaths } from './field-index.js';
import type { IndexRange, RangeOrder } from './ranges.js';
import { headOf, isComplete, SEVERAL } from './tuple.js';

/** A query reads at most this many ranges of one route. */
export const RANGES_MAX = 1024;

type Paths = readonly (readonly string[])[];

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

/** What is known to hold of every match. */
export interface Facts {
  readonly clauses: readonly Clause[];
  readonly bounds: readonly Bound[];
  readonly caseless: boolean;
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

const UNIQUE_NARROWNESS = 100;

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

export function routeThrough(index: IndexDeclaration, facts: Facts, needs: Needs): Route | undefined {
  return index.fields ? throughFields(index, index.fields, facts, needs) : throughPath(index, facts, needs);
}

function conditionOn(field: Field, span: Span, onlyTerm?: ByteString): Condition {
  return { index: field.name, field, span, regex: undefined, onlyTerm };
}

function conditionOnTerm(field: Field, term: ByteString): Condition {
  return conditionOn(field, startingWith(`${term}\0`), term);
}

/** The bound that lists the fewest values. */
function fewestOf(bounds: readonly Bound[]): Bound | undefined {
  return bounds.filter(({ operator }) => operator === 'in').sort((a, b) => a.operands.length - b.operands.length)[0];
}

/** How far a query's bounds fix an index's fields. */
interface Descent {
  /** For each number of leading fields that are fixed, from none on, the tuples that those may hold. */
  readonly levels: readonly (readonly ByteString[])[];
  /** What the bounds on the next field allow. A value with several items may meet each with another. */
  readonly spans: readonly Span[];
}

function descend({ keys, caseless }: FieldIndex, facts: Facts): Descent {
  // A caseless index keeps the equality of texts, and nothing else of them that a query which heeds case could use.
  const suits = ({ operator, operands }: Bound): boolean =>
    operator === 'prefix'
      ? !caseless
      : caseless === facts.caseless || !hasText(operands) || (caseless && operator === 'in');
  const levels = [['']];
  for (const { steps, direction } of keys) {
    const bounds = facts.bounds.filter((bound) => isSamePath(bound.steps, steps) && suits(bound));
    const [fewest, tuples] = [fewestOf(bounds), levels.at(-1)!];
    if (!fewest || tuples.length * fewest.operands.length > RANGES_MAX)
      return { levels, spans: bounds.map((bound) => spanOf(bound, direction, caseless)) };
    const points = pointsOf(fewest, direction, caseless);
    levels.push(tuples.flatMap((tuple) => points.map((point) => tuple + point)));
  }
  return { levels, spans: [] };
}

/** How the index's order serves the sort, once its first `skipped` fields are fixed. */
type Alignment = Omit<RangeOrder, 'prefix'> & { readonly skipped: number };

function align({ keys, caseless }: FieldIndex, fixed: number, needs: Needs): Alignment | undefined {
  const { sort } = needs;
  if (sort.length === 0)
    return fixed === keys.length ? { skipped: fixed, columns: 0, isFlipped: false, isTotal: true } : undefined;
  const skipped = keys.findIndex(({ steps }) => isSamePath(steps, sort[0]!.steps));
  if (skipped < 0 || skipped > fixed || caseless !== needs.caseless) return undefined;
  const isFlipped = keys[skipped]!.direction !== sort[0]!.direction;
  const fits = ({ steps, direction }: OrderedPath, at: number): boolean => {
    const key = keys[skipped + at];
    return key !== undefined && isSamePath(key.steps, steps) && (key.direction !== direction) === isFlipped;
  };
  const columns = sort.every(fits) ? sort.length : sort.findIndex((key, at) => !fits(key, at));
  return {
    skipped,
    columns,
    isFlipped,
    isTotal: !isFlipped && columns === sort.length && skipped + columns === keys.length,
  };
}

function throughFields(index: IndexDeclaration, fields: FieldIndex, facts: Facts, needs: Needs): Route | undefined {
  if (fields.where && !implies(facts.clauses, facts.caseless, fields.where)) return undefined;
  const field = hiddenField(index.name);
  const { levels, spans } = descend(fields, facts);
  const [fixed, tuples] = [levels.length - 1, levels.at(-1)!];
  const isWhole = fixed === fields.keys.length;
  const alignment = align(fields, fixed, needs);
  const has = (paths: Paths | undefined): boolean => paths !== undefined && covers(viewPaths(fields), paths);
  const view = !has(needs.tested) ? 'nothing' : has(needs.shown) ? 'values' : 'row';
  const span = spans.reduce(overlap, EVERYTHING);
  const ranges = tuples.map(
    (tuple): IndexRange => ({
      condition: isWhole ? conditionOnTerm(field, tuple) : conditionOn(field, prefixed(tuple, span)),
      view,
      order: alignment && { ...alignment, prefix: headOf(tuple, alignment.skipped) },
    }),
  );
  // An array sorts by an item that may lie outside the bounds, and may meet two bounds with no item between them.
  const isSorted = (at: number): boolean =>
    alignment !== undefined && at >= alignment.skipped && at < alignment.skipped + alignment.columns;
  const needsMarks = (at: number): boolean => (at < fixed ? isSorted(at) : spans.length > Number(!isSorted(at)));
  const marks = levels.flatMap((level, at) => (needsMarks(at) ? level : []));
  const isListed = isWhole && index.lookup && tuples.length === 1 && isComplete(tuples[0]!);
  return {
    ranges: [
      ...ranges,
      ...marks.map((tuple): IndexRange => ({ condition: conditionOnTerm(field, tuple + SEVERAL), view })),
    ],
    narrowness:
      isListed && index.unique ? UNIQUE_NARROWNESS : 2 * fixed + Number(spans.length > 0) + (fields.where ? 0.5 : 0),
    isOrdered: alignment !== undefined,
    isTotal: alignment?.isTotal ?? false,
    indexes: [index],
    lookup: isListed ? `${field.bytes}\0${tuples[0]}` : undefined,
  };
}

/** A path index has no entry for a missing field, so it can narrow a query, and cannot sort one. */
function throughPath(index: IndexDeclaration, facts: Facts, needs: Needs): Route | undefined {
  const [{ kind }, steps] = [parseField(index.name), stepsOf(index.path!)];
  // Where a step is a number, a filter looks at more than the index does.
  if (kind === 'geo' || (kind === 'bin' && facts.caseless) || steps.some((step) => /^\d+$/.test(step)))
    return undefined;
  const bounds = facts.bounds.filter(
    (bound) => isSamePath(bound.steps, steps) && bound.operands.every((one) => isTerm(kind, one)),
  );
  const fewest = fewestOf(bounds);
  if (fewest && fewest.operands.length > 0) {
    const terms = [...new Set(fewest.operands)].map((eq) =>
      parseCondition({ index: index.name, eq: kind === 'int' ? wholeOf(eq, 'lte') : eq }),
    );
    const route = routeOfConditions({ or: terms }, needs);
    const lookup = index.lookup && terms.length === 1 ? `${index.field}\0${terms[0]!.onlyTerm}` : undefined;
    return (
      route && { ...route, indexes: [index], lookup, ...(lookup && index.unique && { narrowness: UNIQUE_NARROWNESS }) }
    );
  }
  const spans = bounds.flatMap(({ operator, operands: [operand] }) => {
    if (operator === 'in' || (kind === 'int' && operator === 'prefix')) return [];
    return parseCondition({ index: index.name, [operator]: kind === 'int' ? wholeOf(operand, operator) : operand })
      .span;
  });
  if (spans.length === 0) return undefined;
  const usable = index.hasMarks ? spans : spans.slice(0, 1);
  const conditions = [conditionOn(parseField(index.name), usable.reduce(overlap))];
  if (usable.length > 1) conditions.push(conditionOnTerm(hiddenField(index.name), SEVERAL));
  const ranges = conditions.map((condition) => ({ condition, view: 'nothing' }) as const);
  return { ranges, narrowness: 1, isOrdered: false, isTotal: false, indexes: [index] };
}

/** Whether an operand can be turned into a term of a Riak-style index. */
function isTerm(kind: 'bin' | 'int', operand: unknown): boolean {
  if (kind === 'int') return typeof operand === 'bigint' || Number.isFinite(operand);
  return typeof operand === 'string' && operand.isWellFormed() && Buffer.byteLength(operand) <= limits.termBytesMax;
}

/** The integer that bounds integers as the operand does. */
function wholeOf(operand: unknown, operator: string): bigint {
  if (typeof operand === 'bigint') return operand;
  return BigInt((operator === 'gte' || operator === 'lt' ? Math.ceil : Math.floor)(operand as number));
}
