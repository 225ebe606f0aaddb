// Groups values and works out their totals. Each vnode does that for its own, and the coordinator joins the results.
import { compareValues } from '../filter/compare.js';
import { isContainer, ownField, pathOf, valuesAt } from '../filter/path.js';
import type { ByteString } from '../util/bytes.js';
import { invalidArgument, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import { checkFieldPath, checkSize } from './keys.js';
import { addNumber, addSum, emptySum, type Sum, totalOf } from './sum.js';
import { componentOf, encodeOrdered } from './tuple.js';

const OPERATORS = ['$count', '$sum', '$avg', '$min', '$max'] as const;

interface Measure {
  readonly name: string;
  readonly operator: (typeof OPERATORS)[number];
  /** Undefined for `$count`. */
  readonly steps?: readonly string[];
}

/** What `aggregate` is to work out. It is plain data. */
export interface Aggregation {
  readonly groupBy: readonly (readonly string[])[];
  readonly measures: readonly Measure[];
  readonly caseless: boolean;
}

export function parseAggregation(groupBy: unknown = [], compute: unknown, caseless: boolean): Aggregation {
  if (!Array.isArray(groupBy)) throw invalidArgument(`groupBy must be an array of paths, not ${show(groupBy)}`);
  if (!isContainer(compute) || Array.isArray(compute))
    throw invalidArgument(`aggregate needs compute, such as { total: { $sum: 'price' } }, not ${show(compute)}`);
  checkLimit('orderedPathsMax', groupBy.length, 'the number of paths in groupBy');
  checkLimit('measuresMax', Object.keys(compute).length, 'the number of fields in compute');
  const measures = Object.entries(compute).map(([name, given]) => parseMeasure(name, given));
  return { groupBy: Array.from(groupBy, (path) => checkInputPath(path, 'groupBy')), measures, caseless };
}

function parseMeasure(name: string, given: unknown): Measure {
  if (name === 'group')
    throw invalidArgument('compute cannot have a field named group, since each result has one already');
  const [[operator, operand] = [], other] = isContainer(given) ? Object.entries(given) : [];
  if (other || !OPERATORS.includes(operator as Measure['operator'])) {
    const found = other ? 'several' : show(operator ?? given);
    throw invalidArgument(`compute needs one of ${OPERATORS.join(', ')} for ${name}, not ${found}`);
  }
  if (operator !== '$count')
    return {
      name,
      operator: operator as Measure['operator'],
      steps: checkInputPath(operand, `${operator} of ${name}`),
    };
  if (operand !== true) throw invalidArgument(`$count of ${name} takes true, not ${show(operand)}`);
  return { name, operator };
}

/** MongoDB's pipelines write `$price`. Taken as a name, that would give totals of nothing. */
function checkInputPath(path: unknown, subject: string): string[] {
  const steps = checkFieldPath(path, subject);
  if (steps[0]!.startsWith('$')) throw invalidArgument(`${subject} has the path ${show(path)}: write it without the $`);
  return steps;
}

export function inputPaths({ groupBy, measures }: Aggregation): (readonly string[])[] {
  return [...groupBy, ...measures.flatMap(({ steps }) => (steps ? [steps] : []))];
}

/** One group's totals so far. It is plain data. */
export interface Group {
  /** What its values have at the paths of `groupBy`. */
  values: unknown[];
  count: number;
  /** For each measure a `Sum`, or the least or greatest value, which is null until there is one. */
  readonly totals: unknown[];
}

/** Groups by the tuple of their values, whose order is theirs. */
export type Groups = Map<ByteString, Group>;

function newGroup({ measures }: Aggregation, values: unknown[]): Group {
  return { values, count: 0, totals: measures.map(({ operator }) => (isSum(operator) ? emptySum() : null)) };
}

function isSum(operator: Measure['operator']): boolean {
  return operator === '$sum' || operator === '$avg';
}

/** What a path leads to, or null. Through an array, that is an array of what it leads to in each item. */
function valueAt(value: unknown, steps: readonly string[], at = 0): unknown {
  const step = steps[at];
  if (step === undefined) return value ?? null;
  if (!Array.isArray(value) || /^\d+$/.test(step)) return valueAt(ownField(value, step), steps, at + 1);
  return value.map((item) => valueAt(Array.isArray(item) ? undefined : ownField(item, step), steps, at + 1));
}

/** Counts one object's value. */
export function addValue(groups: Groups, aggregation: Aggregation, value: unknown): void {
  const { groupBy, measures, caseless } = aggregation;
  const values = groupBy.map((steps) => valueAt(value, steps));
  const components = values.map((one) => componentOf(encodeOrdered(one, caseless), 1));
  for (const [at, component] of components.entries()) checkSize(component, groupBy[at]!);
  const group = groupOf(groups, aggregation, components.join(''), values);
  group.count += 1;
  for (const [at, { operator, steps }] of measures.entries()) {
    for (const input of steps ? valuesAt(value, steps) : []) {
      if (!isSum(operator)) group.totals[at] = extreme(operator, group.totals[at], input);
      else if (typeof input === 'number' || typeof input === 'bigint') addNumber(group.totals[at] as Sum, input);
    }
  }
}

/** Counts all that another set of groups has counted. */
export function addGroups(groups: Groups, aggregation: Aggregation, others: Groups): void {
  for (const [tuple, other] of others) {
    const group = groupOf(groups, aggregation, tuple, other.values);
    group.count += other.count;
    for (const [at, { operator }] of aggregation.measures.entries()) {
      if (isSum(operator)) addSum(group.totals[at] as Sum, other.totals[at] as Sum);
      else group.totals[at] = extreme(operator, group.totals[at], other.totals[at]);
    }
  }
}

function groupOf(groups: Groups, aggregation: Aggregation, tuple: ByteString, values: unknown[]): Group {
  let group = groups.get(tuple);
  if (!group) groups.set(tuple, (group = newGroup(aggregation, values)));
  checkLimit('groupsMax', groups.size, 'the number of groups so far');
  // Values such as 'Oslo' and 'OSLO' may share a group, and which of them names it must not depend on the plan.
  for (const [at, value] of values.entries())
    if (value !== group.values[at]) group.values[at] = extreme('$min', group.values[at], value);
  return group;
}

/** The lesser or greater of two values. Null is neither, and a number is chosen over the bigint that equals it. */
function extreme(operator: Measure['operator'], held: unknown, value: unknown): unknown {
  if (held === null || value === null) return held ?? value;
  const order = compareValues(value, held) * (operator === '$min' ? -1 : 1);
  return order > 0 || (order === 0 && typeof held === 'bigint') ? value : held;
}

/** The results, in order of group. Without `groupBy` there is one, even of no objects. */
export function resultsOf(groups: Groups, aggregation: Aggregation): Record<string, unknown>[] {
  const { groupBy, measures } = aggregation;
  const sorted = [...groups.keys()].sort().map((tuple) => groups.get(tuple)!);
  if (groupBy.length === 0 && sorted.length === 0) sorted.push(newGroup(aggregation, []));
  return sorted.map(({ values, count, totals }) => ({
    group: Object.fromEntries(groupBy.map((steps, at) => [pathOf(steps), values[at]])),
    ...Object.fromEntries(measures.map(({ name, operator }, at) => [name, resultOf(operator, count, totals[at])])),
  }));
}

function resultOf(operator: Measure['operator'], count: number, total: unknown): unknown {
  if (!isSum(operator)) return operator === '$count' ? count : total;
  const sum = total as Sum;
  if (operator === '$sum') return totalOf(sum);
  return sum.count === 0 ? null : Number(totalOf(sum)) / sum.count;
}
