import type { Scope } from '../api/bucket-context.js';
import { checkOptions } from '../api/check.js';
import type { AnyQuery, Explanation } from '../api/query-types.js';
import { parseProjection, parseSelection, QUERY_CHECKS } from '../api/selection.js';
import { type Condition, parseCondition } from '../index/condition.js';
import { conditionsOf, type Expression, isCondition } from '../index/expression.js';
import { isKeyField } from '../index/field.js';
import { hasLookup } from '../indexing/lookup-scan.js';
import { type BucketId, mappingPartition } from '../object/address.js';
import { plainSelection, type Selection } from '../protocol/scan.js';
import { reach, unanswerable } from '../rpc/router.js';
import { type Span, termOf } from '../util/span.js';
import type { QueryContext } from './context.js';
import { wholeSpan } from './continuation.js';
import { CoverageScan } from './coverage-scan.js';
import { inquiryOf } from './cursor.js';
import { firstRows } from './executor.js';
import { Readiness } from './readiness.js';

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
  { call, planner, consistency, offset, allowPartial }: QueryContext,
  { bucket, partitions }: Selection,
): Promise<Explanation['plan']> {
  const { plan, blocked } = await reach(call, {
    attempt: (usable, wary) =>
      planner.plan(
        call,
        { group: call.control.catalog.settings(bucket).group, partitions, consistency, offset },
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

async function adviceOn(inquiry: QueryContext, { bucket, where }: Selection): Promise<string[]> {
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

export interface Estimate {
  readonly rows: number;
  /** Whether `rows` was counted, scaled up from a sample, or is where the sample stopped. */
  readonly basis: 'exact' | 'sampled' | 'at least';
}

/** What a look at the start of an index shows. */
export type Spread = 'nearly unique' | 'few terms' | undefined;

const COUNTED_MAX = 512;
const SAMPLED_MAX = 8192;
const FEW_TERMS = 4;
/** With fewer rows than this, the shape of an index does not matter. */
const ADVISED_MIN = 64;

function read(
  inquiry: QueryContext,
  bucket: BucketId,
  condition: Condition,
  count: number,
  partitions?: number[],
): Promise<string[]> {
  const spec = { selection: plainSelection(bucket, condition), output: 'rows', now: inquiry.now } as const;
  return firstRows(inquiry, new CoverageScan(inquiry, spec, { partitions, span: wholeSpan(spec.selection) }), count);
}

/** Keys are hashed, so one partition is a fair sample of them all. */
export async function estimateRows(inquiry: QueryContext, bucket: BucketId, condition: Condition): Promise<Estimate> {
  const { length: counted } = await read(inquiry, bucket, condition, COUNTED_MAX);
  if (counted < COUNTED_MAX) return { rows: counted, basis: 'exact' };
  const { ringSize } = inquiry.call.control.placement;
  const partitions = Array.from({ length: Math.max(1, ringSize / 16) }, (_, at) => at);
  const { length: sampled } = await read(inquiry, bucket, condition, SAMPLED_MAX, partitions);
  const rows = Math.max(counted, (sampled * ringSize) / partitions.length);
  return { rows, basis: sampled < SAMPLED_MAX ? 'sampled' : 'at least' };
}

/** `whole` is a condition that takes all of an index. */
export async function estimateSpread(inquiry: QueryContext, bucket: BucketId, whole: Condition): Promise<Spread> {
  const rows = await read(inquiry, bucket, whole, COUNTED_MAX);
  if (rows.length < ADVISED_MIN) return;
  if (new Set(rows.map(termOf)).size > 0.9 * rows.length) return 'nearly unique';
  let span: Span = whole.span;
  for (let terms = 0; terms <= FEW_TERMS; terms++) {
    const [first] = await read(inquiry, bucket, { ...whole, span }, 1);
    if (first === undefined) return 'few terms';
    span = { gte: `${termOf(first)}\x01`, lt: span.lt };
  }
  return;
}
