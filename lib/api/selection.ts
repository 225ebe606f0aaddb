import { parseFilter } from '../filter/parse.js';
import { checkPath, isPositional } from '../filter/path.js';
import { CONDITION_OPTIONS, EVERY_KEY } from '../index/condition.js';
import { type Expression, isByKey, isCondition, OPERATORS, parseExpression } from '../index/expression.js';
import { binaryTerm, encodeTerm } from '../index/term.js';
import type { Selection } from '../protocol/scan.js';
import { invalidArgument, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import type { BucketContext } from './bucket-context.js';
import { type Checks, checksLater, REQUEST_CHECKS } from './check.js';
import type { AnyQuery } from './query-types.js';
import type { RawQueryOptions } from './raw.js';
import * as is from './is.js';

const list = is.suchThat('an array', Array.isArray);

/** The options that say which objects match. */
export const SELECTION_CHECKS: Checks = {
  ...checksLater([...CONDITION_OPTIONS, ...OPERATORS, 'filter']),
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
  const isScan = !namesIndexes && (query.filter ?? query.keys ?? query.partitions) !== undefined;
  const where = isScan ? EVERY_KEY : startingAfter(parseExpression({ ...query }), after);
  const byKey = isByKey(where);
  return {
    bucket: bucket.id,
    where,
    byKey,
    // With one term, a key has one row anyway.
    distinct: Boolean(query.distinct) && isCondition(where) && where.onlyTerm === undefined,
    reverse: query.reverse ?? false,
    filter: query.filter === undefined ? undefined : parseFilter(query.filter, 'filter'),
    encoding: bucket.encoding,
    ...parseRestriction(bucket, query),
  };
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
export function parseProjection(bucket: BucketContext, { values }: AnyQuery): string[][] | undefined {
  if (values === undefined || typeof values === 'boolean') return;
  if (bucket.encoding !== 'json')
    throw invalidArgument(`values takes paths only with encoding 'json', not '${bucket.encoding}'`);
  checkLimit('conditionsMax', values.length, 'the number of paths in values');
  return Array.from(values, (path) => {
    const steps = checkPath(path, 'values');
    if (steps.some(isPositional))
      throw invalidArgument(`values has the positional path ${show(path)}: a path applies to every item of an array`);
    return steps;
  });
}
