// Checks compound, filtered, distinct and unordered queries, and counts, by trying each on every key of the bucket.
import type { Anomaly, RecordedQuery, RecordedQueryShape } from '../history.js';
import { anomalyOf, callName, type Evidence, keyOf, type RowFinding } from './anomalies.js';
import { projected } from './paths.js';
import { isByKey, listsEveryState, statesOf, termsOfRows } from './query-model.js';
import { checkRanking, isRanked } from './ranked-queries.js';
import {
  type Bytes,
  bytesOf,
  compareRows,
  type Row,
  rowId,
  showTerm,
  showValue,
  signatureOf,
  type Term,
  termOf,
} from './terms.js';
import type { Interval, Sibling, Timeline } from './timeline.js';

/** The terms of a key's rows in every possible state (`must`), and in some (`may`, undefined if it is not known). */
interface ExpectedTerms {
  readonly must: readonly Term[];
  readonly may: readonly Term[] | undefined;
}

/** Whether the query is one condition with its rows in order, so that `checkSimpleQueries` can check it. */
export function isSimple({ query, count }: RecordedQuery): boolean {
  const { index, filter, where, keys, partitions, distinct, values, order } = query;
  const hasExtras = Boolean(filter ?? where ?? keys ?? partitions) || distinct || values || order === 'any';
  return index !== undefined && count === undefined && !isByKey(query) && !hasExtras;
}

/** `earlier` holds the pages that led to this one, the first of them first. */
export function checkGeneralQuery(
  call: RecordedQuery,
  earlier: readonly RecordedQuery[],
  evidence: Evidence,
): Anomaly[] {
  const findings = isRanked(call.query)
    ? [...ghosts(call, evidence), ...checkRanking(call, earlier, evidence)]
    : [...disorder(call, earlier), ...ghosts(call, evidence), ...omissions(call, earlier, evidence)];
  return findings.map((finding) => anomalyOf(call, keyOf(finding.key), finding));
}

export function expectedTermsOf(
  query: RecordedQueryShape,
  key: Bytes,
  timeline: Timeline,
  interval: Interval,
): ExpectedTerms {
  const outcomes = statesOf(timeline.during(interval), query, key)?.map((state) => termsOfRows(query, key, state));
  if (!outcomes?.every((terms) => terms !== undefined)) return { must: [], may: undefined };
  const may = [...new Set(outcomes.flat())];
  return { must: may.filter((term) => outcomes.every((terms) => terms.includes(term))), may };
}

function rowsOf({ query, rows = [] }: RecordedQuery): Row[] {
  const listsKeys = ['$key', '$bucket'].includes(query.index?.toLowerCase() ?? '$key');
  return rows.map(({ term, key }) => ({
    term: isByKey(query) ? '' : termOf(listsKeys ? key : term!),
    key: bytesOf(key),
  }));
}

function showRow(term: Term): string {
  return term === '' ? 'its row' : `its row for ${showTerm(term)}`;
}

function precedes({ reverse }: RecordedQueryShape, one: Row, other: Row): boolean {
  return compareRows(one, other) * (reverse ? -1 : 1) < 0;
}

function disorder(call: RecordedQuery, earlier: readonly RecordedQuery[]): RowFinding[] {
  const before = earlier.flatMap(rowsOf);
  const seen = new Set(before.map(rowId));
  return rowsOf(call).flatMap((row, at, rows): RowFinding[] => {
    const { key, term } = row;
    if (seen.size === seen.add(rowId(row)).size)
      return [{ kind: 'duplicate-row', key, text: `repeated ${showRow(term)}` }];
    if (at === call.query.limit) return [{ kind: 'ghost-row', key, text: `gave ${showRow(term)} beyond its limit` }];
    const last = rows[at - 1] ?? before.at(-1);
    if (call.query.order === 'any' || !last || precedes(call.query, last, row)) return [];
    return [{ kind: 'misordered-row', key, text: `gave ${showRow(term)} after key ${showTerm(last.key)}` }];
  });
}

function ghosts(call: RecordedQuery, { timelines, unjudged }: Evidence): RowFinding[] {
  return rowsOf(call).flatMap(({ key, term }, at): RowFinding[] => {
    const timeline = timelines.get(key);
    const during = timeline?.during(call);
    const states = during ? statesOf(during, call.query, key) : [];
    const giving = states?.filter((state) => termsOfRows(call.query, key, state)?.includes(term) ?? true);
    const others = during?.possible.map(({ write }) => write);
    if (!giving || giving.some((state) => !termsOfRows(call.query, key, state))) unjudged.add(call.id);
    const ghost = (why: string): RowFinding[] => [
      { kind: 'ghost-row', key, text: `gave ${showRow(term)}${why}`, others },
    ];
    if (giving?.length === 0) return ghost(', which nothing that it could hold matches');
    const { values } = call.rows![at]!;
    if (!giving || !values) return [];
    const paths = call.query.values;
    const shows = ({ content }: Sibling, value: unknown): boolean => {
      if (typeof paths !== 'object') return signatureOf(content.value) === signatureOf(value);
      const due = projected(content.value, paths);
      if (!due) unjudged.add(call.id);
      return !due || signatureOf(due) === signatureOf(value);
    };
    const isHeld = (state: readonly Sibling[]): boolean =>
      values.every((value) => state.some((one) => shows(one, value)));
    const candidates = listsEveryState(during!) ? giving : [during!.possible];
    return candidates.some(isHeld) ? [] : ghost(` with ${showValue(values)}, which never matched`);
  });
}

/**
 * Finds missing rows. An ordered page must hold all rows between its ends. Unordered pages are judged together, once
 * the last has come.
 */
function omissions(call: RecordedQuery, earlier: readonly RecordedQuery[], evidence: Evidence): RowFinding[] {
  const { timelines, unjudged } = evidence;
  const { query } = call;
  const isUnordered = query.order === 'any';
  const pages = isUnordered ? [...earlier, call] : [call];
  const rows = pages.flatMap(rowsOf);
  const isCutShort = call.hasMore ?? (call.error !== undefined || call.rows!.length === query.limit);
  if (pages.some(({ isPartial }) => isPartial) || (isCutShort && (isUnordered || rows.length === 0))) return [];
  const cursor = isUnordered ? undefined : earlier.flatMap(rowsOf).at(-1);
  const shown = new Set(rows.map(rowId));
  const interval = { ...call, start: pages[0]!.start, startMs: pages[0]!.startMs };
  const isOwed = (row: Row): boolean =>
    (!cursor || precedes(query, cursor, row)) && (!isCutShort || precedes(query, row, rows.at(-1)!));
  return [...timelines].flatMap(([key, timeline]) => {
    const { must, may } = expectedTermsOf(query, key, timeline, interval);
    if (!may) unjudged.add(call.id);
    return must
      .filter((term) => !shown.has(rowId({ term, key })) && isOwed({ term, key }))
      .map((term): RowFinding => {
        const others = timeline.during(interval).possible.map(({ write }) => write);
        const text = `left out ${showRow(term)}, which it had after ${others.map(callName).join(' or ')}`;
        return { kind: 'missing-row', key, text, others };
      });
  });
}
