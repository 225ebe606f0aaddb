// The estimates and advice of `explain`, which come from samples of the indexes.
import { idealKeys } from '../document/access.js';
import { nameOf } from '../document/field-index.js';
import { presentKeys } from '../document/keys.js';
import { viewRank } from '../document/routes.js';
import { type Condition, parseCondition } from '../index/condition.js';
import { conditionsOf, type Expression, isCondition } from '../index/expression.js';
import { isKeyField, type Row, termOf } from '../index/term.js';
import type { Selection } from '../protocol/scan.js';
import type { AccessPlanner } from './access-planner.js';
import type { Explanation } from './types.js';

/** Reads the first `count` rows of a condition, in these partitions or else in all. */
export type Sampler = (condition: Condition, count: number, partitions?: number[]) => Promise<Row[]>;

type Estimate = Omit<Explanation['estimates'][number], 'index'>;
type Analysis = Omit<Explanation, 'order' | 'plan'>;

const SCAN_ADVICE = 'no index narrows this query, so it scans every object in the bucket';
const COUNTED_MAX = 512;
const SAMPLED_MAX = 8192;
const FEW_TERMS = 4;
/** With fewer rows than this, the shape of an index does not matter. */
const ADVISED_MIN = 64;

export async function analyse(
  selection: Selection,
  usesLookup: boolean,
  sample: Sampler,
  ringSize: number,
): Promise<Analysis> {
  const { where, keys, filter, byValue } = selection;
  const estimates = new Map<Condition, Estimate>();
  for (const condition of conditionsOf(where))
    estimates.set(condition, await estimateRows(condition, sample, ringSize));
  const narrows = ({ field, span }: Condition): boolean =>
    !isKeyField(field) || span.gte !== '' || !(filter ?? byValue);
  const drivers = keys ? [] : (driversOf(where, estimates) ?? []).filter(narrows);
  const route = usesLookup ? 'lookup' : keys ? 'keys' : drivers.length > 0 ? 'index' : 'bucket scan';
  const advice = route === 'bucket scan' ? [SCAN_ADVICE] : [];
  const indexes = conditionsOf(where).filter(({ field }) => !usesLookup && !isKeyField(field) && field.kind !== 'geo');
  for (const index of new Set(indexes.map((condition) => condition.index)))
    advice.push(...(await adviceOn(index, sample)));
  return {
    route,
    drivingIndex: drivers.length > 0 ? [...new Set(drivers.map(({ index }) => index))].join(', ') : undefined,
    estimates: Array.from(estimates, ([{ index }, estimate]) => ({ index, ...estimate })),
    advice,
  };
}

/** Adds the field and path indexes that a query would use, and the one that it lacks. */
export function withAccess(analysis: Analysis, planner: AccessPlanner): Analysis {
  const { plan, request } = planner;
  const names = plan?.route.indexes.map(({ name }) => name) ?? [];
  // An index that is read whole, for its views alone, narrows nothing.
  const isServed = names.length > 0 && (plan!.route.narrowness > 0 || plan!.route.isOrdered);
  const advice = analysis.advice.filter((text) => names.length === 0 || text !== SCAN_ADVICE);
  const ideal = idealKeys(request);
  const lacksOrder = request.sort.length > 0 && !plan!.route.isOrdered;
  const lacksBounds = (plan?.route.narrowness ?? 0) < 1 && ideal.length > request.sort.length;
  const unready = lacksOrder || lacksBounds ? planner.unready : undefined;
  if (unready?.state === 'building') advice.push(`index ${unready.name} will serve this query once it is built`);
  else if (unready) advice.push(`index ${unready.name} would serve this query, but its build failed: create it again`);
  const suggestedIndex = (lacksOrder || lacksBounds) && !unready ? presentKeys(ideal) : undefined;
  if (suggestedIndex) {
    let name = nameOf(ideal);
    for (let number = 2; planner.has(name); number++) name = `${nameOf(ideal)}_${number}`;
    const options = { ...(name !== nameOf(ideal) && { name }), ...(request.caseless && { caseless: true }) };
    const given = Object.keys(options).length > 0 ? [suggestedIndex, options] : [suggestedIndex];
    const problem = lacksOrder ? 'each page sorts all that matches' : 'no index bounds this query';
    advice.push(`${problem}: createIndex(${given.map((one) => JSON.stringify(one)).join(', ')}) would serve it`);
  }
  return {
    route: isServed && analysis.route !== 'lookup' ? 'index' : analysis.route,
    drivingIndex: names.length > 0 ? names.join(', ') : analysis.drivingIndex,
    isCovered: names.length > 0 && viewRank(plan!.route) === 2 && analysis.route !== 'lookup',
    ...(suggestedIndex && { suggestedIndex }),
    // The size of the bucket says nothing of a query that an index narrows.
    estimates: analysis.estimates.filter(({ index }) => !isServed || index !== '$key'),
    advice,
  };
}

/** Keys are hashed, so a few partitions are a fair sample of them all. */
async function estimateRows(condition: Condition, sample: Sampler, ringSize: number): Promise<Estimate> {
  const { length: counted } = await sample(condition, COUNTED_MAX);
  if (counted < COUNTED_MAX) return { rows: counted, basis: 'exact' };
  const partitions = Array.from({ length: Math.max(1, ringSize / 16) }, (_, at) => at);
  const { length: sampled } = await sample(condition, SAMPLED_MAX, partitions);
  const rows = Math.max(counted, (sampled * ringSize) / partitions.length);
  return { rows, basis: sampled < SAMPLED_MAX ? 'sampled' : 'at least' };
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

/** Looks at the start of an index, for terms that are nearly unique or very few. */
async function adviceOn(index: string, sample: Sampler): Promise<string[]> {
  const all = parseCondition({ index });
  const rows = await sample(all, COUNTED_MAX);
  if (rows.length < ADVISED_MIN) return [];
  if (new Set(rows.map(termOf)).size > 0.9 * rows.length) {
    const cost = 'an eq query asks every vnode of the plan for one row';
    return [`${index} is nearly unique, so ${cost}: a lookup index or a key would ask two or one`];
  }
  for (let terms = 0, { span } = all; terms <= FEW_TERMS; terms++) {
    const [first] = await sample({ ...all, span }, 1);
    const cure = 'join it with another condition, or use a filter';
    if (first === undefined) return [`${index} has very few terms, so it narrows a query little: ${cure}`];
    span = { gte: `${termOf(first)}\x01`, lt: span.lt };
  }
  return [];
}
