import { checkFieldPath, parseKeys } from '../document/keys.js';
import { parseFilter, parseWhere } from '../filter/parse.js';
import { CONDITION_OPTIONS, EVERY_KEY } from '../index/condition.js';
import { type Expression, isByKey, isCondition, OPERATORS, parseExpression } from '../index/expression.js';
import { nearestOf } from '../index/nearest.js';
import { binaryTerm, encodeTerm } from '../index/term.js';
import { isStructured } from '../object/value.js';
import type { Selection, ValueQuery } from '../protocol/scan.js';
import { invalidArgument } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import type { BucketContext } from './bucket-context.js';
import { type Checks, checksLater, REQUEST_CHECKS } from './check.js';
import type { AnyQuery } from './query-types.js';
import type { RawQueryOptions } from './raw.js';
import * as is from './is.js';

const list = is.suchThat('an array', Array.isArray);

/** The options that say which objects match. */
export const SELECTION_CHECKS: Checks = {
  ...checksLater([...CONDITION_OPTIONS, ...OPERATORS, 'filter', 'where', 'sort']),
  caseless: is.boolean,
  partitions: list,
  keys: list,
};

export const STREAM_CHECKS: Checks = {
  ...SELECTION_CHECKS,
  distinct: is.boolean,
  values: is.suchThat('true or an array of paths', (value) => typeof value === 'boolean' || Array.isArray(value)),
  metadata: is.boolean,
  order: is.oneOf('sorted', 'any'),
  limit: is.integer(1),
  continuation: is.checkedLater,
  reverse: is.boolean,
  recordsPerSecond: is.rate,
  consistency: is.consistency,
  planOffset: is.integer(0),
  ...REQUEST_CHECKS,
};

export const QUERY_CHECKS: Checks = { ...STREAM_CHECKS, allowPartial: is.boolean };

export function parseSelection(bucket: BucketContext, query: AnyQuery, after?: RawQueryOptions['after']): Selection {
  const namesIndexes = [...CONDITION_OPTIONS, ...OPERATORS].some((name) => name in query);
  const isScan =
    !namesIndexes && (query.filter ?? query.where ?? query.sort ?? query.keys ?? query.partitions) !== undefined;
  const where = isScan ? EVERY_KEY : startingAfter(parseExpression({ ...query }), after);
  const [byValue, nearest] = [parseValueQuery(bucket, query), nearestOf(where)];
  const isSorted = byValue !== undefined && byValue.sort.length > 0;
  checkOneOrder(query, isSorted, nearest !== undefined);
  const byKey = isSorted || isByKey(where);
  return {
    bucket: bucket.id,
    where,
    byKey,
    // With one term, a key has one row anyway.
    distinct: Boolean(query.distinct) && isCondition(where) && where.onlyTerm === undefined,
    reverse: query.reverse ?? false,
    filter: query.filter === undefined ? undefined : parseFilter(query.filter, 'filter', bucket.encoding !== 'msgpack'),
    byValue,
    nearest,
    encoding: bucket.encoding,
    ...parseRestriction(bucket, query),
  };
}

function parseValueQuery({ encoding }: BucketContext, query: AnyQuery): ValueQuery | undefined {
  const where = query.where === undefined ? {} : parseWhere(query.where, 'where', encoding === 'json');
  const sort = query.sort === undefined ? [] : parseKeys(query.sort, 'sort');
  const hasTests = Object.keys(where).length > 0;
  return hasTests || sort.length > 0
    ? { where: hasTests ? where : undefined, sort, caseless: query.caseless ?? false }
    : undefined;
}

function checkOneOrder({ order, reverse }: AnyQuery, isSorted: boolean, isNearest: boolean): void {
  const orders = [isSorted && 'sort', isNearest && 'nearest', order === 'any' && "order: 'any'"].filter(Boolean);
  if (orders.length > 1)
    throw invalidArgument(`${orders.join(' and ')} cannot be used together, since each sets the order`);
  if (isNearest && reverse) throw invalidArgument('nearest gives the closest first, and takes no reverse');
}

/** The condition, less its rows up to the one that a protocol's own continuation names. */
function startingAfter(condition: Expression, after: RawQueryOptions['after']): Expression {
  if (!after || !isCondition(condition)) return condition;
  const { field, span } = condition;
  const term = field.name === '$key' ? '' : encodeTerm(field.kind, after.term, 'the continuation');
  const gte = `${term}\0${binaryTerm(after.key, 'the continuation')}\0`;
  return gte > span.gte ? { ...condition, span: { gte, lt: span.lt } } : condition;
}

function parseRestriction(bucket: BucketContext, query: AnyQuery): Pick<Selection, 'partitions' | 'keys'> {
  const checkPartition = is.integer(0, bucket.ringSize - 1);
  for (const partition of query.partitions ?? []) checkPartition(partition, 'each of partitions');
  const allowed = query.partitions && new Set(query.partitions);
  if (!query.keys) return { partitions: allowed && ascending(allowed) };
  checkLimit('queryKeysMax', query.keys.length, 'the number of keys');
  const addresses = Array.from(query.keys, (key) => bucket.address(key)).filter(
    ({ partition }) => allowed?.has(partition) ?? true,
  );
  const keys = [...new Map(addresses.map(({ key, partition }) => [key, partition]))].sort(([a], [b]) =>
    a < b ? -1 : 1,
  );
  return { keys, partitions: ascending(new Set(keys.map(([, partition]) => partition))) };
}

function ascending(partitions: ReadonlySet<number>): number[] {
  return [...partitions].sort((a, b) => a - b);
}

/** The paths that `values` picks, if it picks any. */
export function parseProjection(bucket: BucketContext, { values }: Pick<AnyQuery, 'values'>): string[][] | undefined {
  if (values === undefined || typeof values === 'boolean') return;
  if (!isStructured(bucket.encoding))
    throw invalidArgument(`values takes paths only with encoding 'json' or 'msgpack', not '${bucket.encoding}'`);
  checkLimit('conditionsMax', values.length, 'the number of paths in values');
  return Array.from(values, (path) => checkFieldPath(path, 'values'));
}
