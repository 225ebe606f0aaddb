// Reads from a filter what every value that passes it must have, and turns that into spans of encoded values.
import { isDeepStrictEqual } from 'node:util';
import { valueKind } from '../filter/compare.js';
import { type Filter, isOperatorTest, type Pattern, stepsOfKey } from '../filter/parse.js';
import { isContainer } from '../filter/path.js';
import { untagged } from '../filter/tagged.js';
import { AFTER, type ByteString, type Span, startingWith } from '../util/bytes.js';
import { componentOf, type Direction, encodeOrdered, flip, kindPrefix, textPrefix } from './tuple.js';

/** One operator on one path, or with an empty key, a `$or` or `$nor`. A filter holds if all its clauses do. */
export interface Clause {
  readonly key: string;
  readonly operator: string;
  readonly operand: unknown;
}

export function clausesOf(filter: Filter): Clause[] {
  return Object.entries(filter).flatMap(([key, test]): Clause[] => {
    if (key === '$and') return (test as Filter[]).flatMap(clausesOf);
    return key.startsWith('$') ? [{ key: '', operator: key, operand: test }] : operatorsOf(key, test as Filter);
  });
}

function operatorsOf(key: string, { $matches, $jsFlags, ...others }: Filter): Clause[] {
  const operands = Object.entries(others);
  if ($matches !== undefined) operands.push(['$matches', { $matches, $jsFlags }]);
  return operands.map(([operator, operand]) => ({ key, operator, operand }));
}

/** Something that a value at a path must meet: to be among `operands`, or to compare so with the one operand. */
export interface Bound {
  /** They start inside the value. */
  readonly steps: readonly string[];
  readonly operator: 'in' | 'gt' | 'gte' | 'lt' | 'lte' | 'prefix';
  readonly operands: readonly unknown[];
  /** Bounds that have the same `item` come from one `$elemMatch`, so one item of an array meets them all. */
  readonly item?: object | undefined;
}

/** What is known to hold of every match. */
export interface Facts {
  readonly clauses: readonly Clause[];
  readonly bounds: readonly Bound[];
  readonly caseless: boolean;
  /** Whether they hold of the sibling that gives an object its place in a sort, as a `where` does and a `filter` may not. */
  readonly givesPlace: boolean;
}

/** The bounds that follow from the clauses. A value may meet them all, and still fail the clauses. */
export function boundsOf(clauses: readonly Clause[]): Bound[] {
  return clauses.flatMap((clause) => {
    const [root, ...steps] = stepsOfKey(clause.key);
    return root === 'value' && steps.length > 0 ? boundsAt(steps, clause) : [];
  });
}

function boundsAt(steps: readonly string[], { operator, operand }: Clause, item?: object): Bound[] {
  // An index holds an array's items, and not the array.
  const bound = (name: Bound['operator'], given: readonly unknown[]): Bound[] => {
    const operands = untagged(given) as unknown[];
    return operands.some((one) => Array.isArray(one) || isOperatorTest(one))
      ? []
      : [{ steps, operator: name, operands, item }];
  };
  const ofTest = (test: Filter, within = item): Bound[] =>
    operatorsOf('', test).flatMap((clause) => boundsAt(steps, clause, within));
  switch (operator) {
    case '$eq':
      return bound('in', [operand]);
    case '$in':
      return bound('in', operand as unknown[]);
    case '$gt':
    case '$gte':
    case '$lt':
    case '$lte':
      return bound(operator.slice(1) as Bound['operator'], [operand]);
    case '$all':
      return (operand as Filter[]).flatMap((one) => (isOperatorTest(untagged(one)) ? ofTest(one) : bound('in', [one])));
    case '$matches': {
      const prefix = literalStart((operand as Pattern).$matches);
      return prefix ? bound('prefix', [prefix]) : [];
    }
    case '$elemMatch':
      // An index holds an array within an array whole, and not its items.
      if (item) return [];
      return isOperatorTest(operand) ? ofTest(operand, operand) : boundsInItems(steps, operand as Filter);
    default:
      return [];
  }
}

/** An item that is itself an array has fields under `$elemMatch` alone: its positions, and null for every name. */
function boundsInItems(steps: readonly string[], filter: Filter): Bound[] {
  return clausesOf(filter)
    .filter(({ key }) => key !== '' && !/^\d+$/.test(stepsOfKey(key)[0]!))
    .flatMap((clause) => boundsAt([...steps, ...stepsOfKey(clause.key)], clause))
    .filter(({ operands }) => !operands.includes(null));
}

/** The text that every match of an anchored pattern starts with. A pattern with flags starts with those instead. */
function literalStart(source: string): string | undefined {
  return source.includes('|') ? undefined : /^\^((?:[\w @:/-](?![?*{]))*)/.exec(source)?.[1];
}

/** Whether an operand's comparisons depend on case. */
export function hasText(operand: unknown): boolean {
  return typeof operand === 'string' || (isContainer(operand) && Object.values(operand).some(hasText));
}

/** Each branch of a `$or` asks again for the points of the bounds around it. */
const points = new WeakMap<Bound, Map<string, ByteString[]>>();

/** The components that meet a bound whose operator is `'in'`, in order. */
export function pointsOf(bound: Bound, direction: Direction, caseless: boolean): ByteString[] {
  const known = points.get(bound) ?? new Map<string, ByteString[]>();
  const form = `${direction} ${caseless}`;
  const encode = (one: unknown): ByteString => componentOf(encodeOrdered(one, caseless), direction);
  if (!known.has(form)) points.set(bound, known.set(form, [...new Set(bound.operands.map(encode))].sort()));
  return known.get(form)!;
}

/** A span of components that holds all that meet a bound. A comparison holds only among values of its operand's kind. */
export function spanOf(bound: Bound, direction: Direction, caseless: boolean): Span {
  const { operator, operands } = bound;
  if (operator === 'in') {
    const listed = pointsOf(bound, direction, caseless);
    return { gte: listed[0] ?? AFTER, lt: (listed.at(-1) ?? '') + AFTER };
  }
  const turned = (encoded: ByteString): ByteString => (direction === 1 ? encoded : flip(encoded));
  if (operator === 'prefix') return startingWith(turned(textPrefix(operands[0] as string)));
  const kind = startingWith(turned(kindPrefix(valueKind(operands[0]))));
  const equal = startingWith(turned(encodeOrdered(operands[0], caseless)));
  const isClosed = operator.endsWith('e');
  return operator.startsWith('g') === (direction === 1)
    ? { gte: isClosed ? equal.gte : equal.lt, lt: kind.lt }
    : { gte: kind.gte, lt: isClosed ? equal.lt : equal.gte };
}

/** The bound that lists the fewest values. */
export function fewestOf(bounds: readonly Bound[]): Bound | undefined {
  return bounds.filter(({ operator }) => operator === 'in').sort((a, b) => a.operands.length - b.operands.length)[0];
}

/** Whether an array could meet these bounds with no one item that meets them all. */
export function maySplit(bounds: readonly Bound[]): boolean {
  return new Set(bounds.map((bound) => bound.item ?? bound)).size > 1;
}

export function isSamePath(one: readonly string[], other: readonly string[]): boolean {
  return one.length === other.length && one.every((step, at) => step === other[at]);
}

/** Whether every value that meets the clauses passes a partial index's `where`. It may say no where the truth is yes. */
export function implies({ clauses, bounds: all, caseless }: Facts, where: Filter): boolean {
  // The index's `where` heeds case, so what a caseless query says of text proves nothing.
  const known = clauses.filter(({ operand }) => !caseless || !hasText(operand));
  const textless = all.filter(({ operands }) => !caseless || !hasText(operands));
  // Where a path ends in a position, `$elemMatch` looks inside an array that the other operators test whole.
  const bounds = textless.filter(({ steps }) => !/^\d+$/.test(steps.at(-1)!));
  return clausesOf(where).every((clause) => {
    if (known.some((one) => isDeepStrictEqual(one, clause))) return true;
    const own = bounds.filter(({ steps }) => isSamePath(['value', ...steps], stepsOfKey(clause.key)));
    if (clause.operator === '$exists')
      return clause.operand === true && own.some((one) => !one.operands.includes(null));
    const [demand] = /^\$(eq|in|[gl]te?)$/.test(clause.operator) ? boundsOf([clause]) : [];
    return demand !== undefined && own.some((bound) => isWithin(bound, demand));
  });
}

function isWithin(bound: Bound, demand: Bound): boolean {
  if (demand.operator === 'in') {
    const allowed = new Set(pointsOf(demand, 1, false));
    return bound.operator === 'in' && pointsOf(bound, 1, false).every((point) => allowed.has(point));
  }
  const [inner, outer] = [spanOf(bound, 1, false), spanOf(demand, 1, false)];
  return inner.gte >= outer.gte && inner.lt <= outer.lt;
}
