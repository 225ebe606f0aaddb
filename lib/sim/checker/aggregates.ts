// Checks an aggregate against what each key must and may have added to each group.
import type { RecordedQuery } from '../history.js';
import type { Evidence } from './anomalies.js';
import { passesWhere } from './filter.js';
import type { Fields } from './paths.js';
import { statesOf, termsOfRows } from './query-model.js';
import { type Bytes, showValue, signatureOf } from './terms.js';
import type { Sibling, Timeline } from './timeline.js';
import { comparedAt, compareRanks, fieldAt, rankOf, withoutCase } from './values.js';

/** One way in which a key may have counted: its group, and its inputs for each field of `compute`. */
interface Share {
  readonly group: string;
  readonly inputs: readonly (readonly unknown[])[];
}

/** The ways in which a key may have counted. Undefined among them stands for not counting at all. */
type Shares = readonly (Share | undefined)[];

function groupName(values: readonly unknown[]): string {
  return signatureOf(values.map((value) => [typeof value === 'string', value ?? null]));
}

/** Any sibling that passes may be the latest. The result is undefined if the checker cannot tell. */
function sharesOf(call: RecordedQuery, key: Bytes, timeline: Timeline): Shares | undefined {
  const { query } = call;
  const { groupBy = [], compute = {}, caseless } = query;
  const shareOf = ({ content: { value } }: Sibling): Share | 'unknown' => {
    const group = groupBy.map((path) => comparedAt(value, path, caseless));
    const fields = Object.values(compute).map((one) =>
      '$count' in one ? [1] : fieldAt(value, String(Object.values(one)[0])),
    );
    if ([...group, ...fields].some(({ length }) => length === 0)) return 'unknown';
    const inputs = fields.map((field) => field.flat(Infinity).filter((input) => input !== undefined && input !== null));
    return { group: groupName(group.map(([one]) => one)), inputs };
  };
  const shares = statesOf(timeline.during(call), query, key)?.flatMap((state) => {
    const rows = termsOfRows(query, key, state);
    if (!rows?.length) return [rows ? undefined : ('unknown' as const)];
    return state.filter((sibling) => passesWhere(query, sibling) !== false).map(shareOf);
  });
  return shares?.includes('unknown') ? undefined : (shares as Shares | undefined);
}

/** The first thing that is wrong with an aggregate's results, if any is. */
export function problemOfAggregate(call: RecordedQuery, { timelines, unjudged }: Evidence): string | undefined {
  const { groupBy = [], compute = {}, caseless } = call.query;
  const keys = Array.from(timelines, ([key, timeline]) => sharesOf(call, key, timeline));
  const results = call.groups!.map((result) => {
    const values = groupBy.map((path) => (result.group as Fields)[path]);
    return { result, values: caseless ? (withoutCase(values)?.data as unknown[] | undefined) : values };
  });
  if (!keys.every((shares) => shares !== undefined) || results.some(({ values }) => !values))
    return void unjudged.add(call.id);
  const byGroup = new Map(results.map(({ result, values }) => [groupName(values!), result]));
  if (byGroup.size < results.length) return 'gave a group twice';
  const lacking = keys.find(
    (shares) => shares.length > 0 && shares.every((share) => share && !byGroup.has(share.group)),
  );
  if (lacking) return `left out the group ${lacking[0]!.group}`;
  for (const [group, result] of byGroup) {
    const members = keys.filter((shares) => shares.some((share) => share?.group === group));
    if (members.length === 0 && groupBy.length > 0) return `gave the group ${group}, which nothing could be in`;
    for (const [at, [name, measure]] of Object.entries(compute).entries()) {
      const options = members.map((shares) => shares.map((share) => (share?.group === group ? share.inputs[at]! : [])));
      if (!isPossible(Object.keys(measure)[0]!, result[name], options))
        return `gave ${showValue(result[name])} as ${name} of the group ${group}, which it cannot have been`;
    }
  }
  return undefined;
}

/** Whether a total can come from one choice of inputs for each key. An average is judged only if there is no choice. */
function isPossible(operator: string, total: unknown, options: readonly (readonly (readonly unknown[])[])[]): boolean {
  const numbersIn = (inputs: readonly unknown[]): number[] =>
    inputs.filter((input) => typeof input === 'number' || typeof input === 'bigint').map(Number);
  const sum = (numbers: readonly number[]): number => numbers.reduce((all, one) => all + one, 0);
  if (operator === '$min' || operator === '$max') {
    const [own, sign] = [rankOf(total), operator === '$min' ? -1 : 1];
    const beats = (input: unknown): boolean =>
      total === null || (own !== undefined && sign * compareRanks(rankOf(input) ?? own, own) > 0);
    const isHeld = total === null || options.flat(2).some((input) => signatureOf(input) === signatureOf(total));
    return isHeld && !options.some((choices) => choices.every((inputs) => inputs.some(beats)));
  }
  const bound = (pick: typeof Math.min, of: typeof sum): number =>
    sum(options.map((choices) => pick(...choices.map((inputs) => of(numbersIn(inputs))))));
  const [least, most] = [bound(Math.min, sum), bound(Math.max, sum)];
  const counts = [Math.min, Math.max].map((pick) => bound(pick, ({ length }) => length));
  if (operator === '$avg' && (least !== most || counts[0] !== counts[1])) return true;
  if (operator === '$avg' && counts[0] === 0) return total === null;
  // The checker's own sums are rounded at each step.
  const slack = 1e-9 * bound(Math.max, (numbers) => sum(numbers.map(Math.abs)));
  const scaled = Number(total) * (operator === '$avg' ? counts[0]! : 1);
  return !Number.isFinite(slack) || (least - slack <= scaled && scaled <= most + slack);
}
