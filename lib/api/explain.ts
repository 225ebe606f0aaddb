import { reach, unanswerable } from '../control/reach.js';
import { type Condition, parseCondition } from '../index/condition.js';
import { conditionsOf, type Expression, isCondition } from '../index/expression.js';
import { isKeyField } from '../index/field.js';
import { mappingPartition } from '../object/lookup.js';
import { type Estimate, estimateRows, estimateSpread } from '../query/estimate.js';
import type { Inquiry } from '../query/harvest.js';
import { hasLookup } from '../query/lookup.js';
import { Readiness } from '../query/readiness.js';
import type { Selection } from '../vnode/spec.js';
import { checkOptions } from './check.js';
import type { AnyQuery, Explanation } from './query-types.js';
import { inquiryOf } from './running.js';
import type { Scope } from './scope.js';
import { parseProjection, parseSelection, QUERY_CHECKS } from './selection.js';

export async function explainQuery(scope: Scope, query: AnyQuery): Promise<Explanation> {
  checkOptions('explain', query, QUERY_CHECKS);
  parseProjection(scope, query);
  const selection = parseSelection(scope, query);
  const { bucket, where, keys, byKey, filter } = selection;
  const inquiry = inquiryOf(scope, query);
  await new Readiness(inquiry.call, selection, false).wait();
  const isLookup = hasLookup(scope.engine.control, selection, inquiry);
  const plan = await planOf(
    inquiry,
    isLookup ? { ...selection, partitions: [partitionOfTerm(scope, where as Condition)] } : selection,
  );
  const estimates = new Map<Condition, Estimate>();
  for (const condition of conditionsOf(where)) estimates.set(condition, await estimateRows(inquiry, bucket, condition));
  const drivers = keys
    ? []
    : (driversOf(where, estimates) ?? []).filter(({ field, span }) => !isKeyField(field) || span.gte !== '' || !filter);
  const route = isLookup ? 'lookup' : keys ? 'keys' : drivers.length > 0 ? 'index' : 'bucket scan';
  const advice = route === 'bucket scan' ? ['no index narrows this query, so it scans every object in the bucket'] : [];
  return {
    route,
    drivingIndex: drivers.length > 0 ? [...new Set(drivers.map(({ index }) => index))].join(', ') : undefined,
    order: query.order === 'any' ? 'any' : byKey || !('index' in query) ? 'key' : 'term, key',
    plan,
    estimates: Array.from(estimates, ([{ index }, estimate]) => ({ index, ...estimate })),
    advice: [...advice, ...(isLookup ? [] : await adviceOn(inquiry, selection))],
  };
}

function partitionOfTerm({ bucket, engine }: Scope, { field, onlyTerm }: Condition): number {
  return mappingPartition(bucket, `${field.bytes}\0${onlyTerm}`, engine.control.placement.ringSize);
}

async function planOf(
  { call, planner, consistency, offset, allowPartial }: Inquiry,
  { bucket, partitions }: Selection,
): Promise<Explanation['plan']> {
  const { plan, blocked } = await reach(call, {
    attempt: (usable, wary) =>
      planner.plan(
        call,
        { lane: call.control.catalog.settings(bucket).lane, partitions, consistency, offset },
        usable,
        wary,
      ),
    awaitsRecovery: consistency === 'current',
    reserveMs: allowPartial ? call.timeoutMs / 2 : 0,
  });
  if (blocked.length > 0 && !allowPartial) throw unanswerable(call, blocked);
  return plan.map((scan) => ({ ...scan, partitions: [...scan.partitions] }));
}

/** The conditions whose entries bound the expression most cheaply. Undefined if none do. */
function driversOf(expression: Expression, estimates: ReadonlyMap<Condition, Estimate>): Condition[] | undefined {
  if (isCondition(expression)) return [expression];
  if ('not' in expression) return;
  const parts = ('and' in expression ? expression.and : expression.or).map((part) => driversOf(part, estimates));
  const bounded = parts.filter((part) => part !== undefined);
  if ('or' in expression) return bounded.length === parts.length ? bounded.flat() : undefined;
  const cost = (drivers: readonly Condition[]): number =>
    drivers.reduce((sum, driver) => sum + estimates.get(driver)!.rows, 0);
  return bounded.sort((a, b) => cost(a) - cost(b))[0];
}

async function adviceOn(inquiry: Inquiry, { bucket, where }: Selection): Promise<string[]> {
  const advice: string[] = [];
  const indexes = conditionsOf(where).filter(({ field }) => !isKeyField(field) && field.kind !== 'geo');
  for (const index of new Set(indexes.map((condition) => condition.index))) {
    const spread = await estimateSpread(inquiry, bucket, parseCondition({ index }));
    if (spread === 'nearly unique') {
      advice.push(
        `${index} is nearly unique, so an eq query asks every vnode of the plan for one row: a lookup index or a key would ask two or one`,
      );
    } else if (spread === 'few terms') {
      advice.push(
        `${index} has very few terms, so it narrows a query little: join it with another condition, or use a filter`,
      );
    }
  }
  return advice;
}
