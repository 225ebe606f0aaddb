// Checks ordered queries of one condition. These are the most common, so their check avoids visiting every key.
import type { Anomaly, RecordedCondition, RecordedQuery } from '../history.js';
import { anomalyOf, callName, type Evidence, type Finding, keyOf, whyImpossible } from './anomalies.js';
import { Deadlines, getOrAdd, rank } from './search.js';
import { gives, type Selection, selectionOf, termsIn } from './selection.js';
import { bytesOf, compareRows, type Row, rowId, showTerm, termOf } from './terms.js';
import { always, isAcknowledged, type Sibling, Timeline, type Timelines } from './timeline.js';

interface Page {
  readonly call: RecordedQuery;
  readonly selection: Selection;
  readonly rows: readonly Row[];
  /** The row after which this page was to begin, and the page that ended with that row. */
  readonly cursor: { readonly row: Row; readonly page: RecordedQuery } | undefined;
  /** Negative if the first row comes first in the query's order. */
  readonly compare: (one: Row, other: Row) => number;
}

type RowFinding = Finding & { readonly row: Row };

const NEVER_WRITTEN = new Timeline([], () => undefined);

/** Checks the answered one-condition queries of one bucket. */
export function checkSimpleQueries(
  queries: readonly RecordedQuery[],
  previousOf: (query: RecordedQuery) => RecordedQuery | undefined,
  evidence: Evidence,
): Anomaly[] {
  const indexes = new Map<string, LiveRows>();
  return queries
    .toSorted((one, other) => one.start - other.start)
    .flatMap((call) => {
      const page = pageOf(call, previousOf);
      const { index } = page.selection;
      const liveRows = getOrAdd(indexes, index, () => new LiveRows(index, evidence.timelines));
      const findings = [...disorder(page), ...ghosts(page, evidence), ...omissions(page, liveRows, evidence)];
      return findings.map((finding) => anomalyOf(call, keyOf(finding.row.key), finding));
    });
}

function pageOf(call: RecordedQuery, previousOf: (query: RecordedQuery) => RecordedQuery | undefined): Page {
  let previous = previousOf(call);
  while (previous && !previous.rows?.length) previous = previousOf(previous);
  return {
    call,
    selection: selectionOf(call.query as RecordedCondition),
    rows: rowsOf(call),
    cursor: previous && { row: rowsOf(previous).at(-1)!, page: previous },
    compare: call.query.reverse ? (one, other): number => compareRows(other, one) : compareRows,
  };
}

function rowsOf({ query, rows = [] }: RecordedQuery): Row[] {
  const listsKeys = (query.index ?? '$bucket').toLowerCase() === '$bucket';
  return rows.map(({ term, key }) => ({ term: termOf(listsKeys ? key : term!), key: bytesOf(key) }));
}

function showRow({ call, selection }: Page, { term }: Row): string {
  return selection.index === '$key' ? `its ${call.query.index} row` : `the row ${selection.index} ${showTerm(term)}`;
}

/** Finds repeated, misordered and excess rows, which are wrong whatever was written. */
function disorder(page: Page): RowFinding[] {
  const { call, rows, cursor, compare } = page;
  const findings: RowFinding[] = [];
  const seen = new Set(cursor && [rowId(cursor.row)]);
  for (const [at, row] of rows.entries()) {
    const before = rows[at - 1] ?? cursor?.row;
    const others = cursor && compare(row, cursor.row) <= 0 ? [cursor.page] : [];
    if (seen.has(rowId(row))) {
      findings.push({ kind: 'duplicate-row', row, text: `repeated ${showRow(page, row)}`, others });
    } else if (before && compare(before, row) > 0) {
      const text = `gave ${showRow(page, row)} after term ${showTerm(before.term)} of key ${showTerm(before.key)}`;
      findings.push({ kind: 'misordered-row', row, text, others });
    }
    seen.add(rowId(row));
  }
  const excess = rows[call.query.limit ?? rows.length];
  if (excess) {
    const text = `gave ${showRow(page, excess)} beyond its limit of ${call.query.limit}`;
    findings.push({ kind: 'ghost-row', row: excess, text });
  }
  return findings;
}

function ghosts(page: Page, { timelines, unjudged }: Evidence): RowFinding[] {
  const { call } = page;
  const { index, isBelow, isAbove, matches } = page.selection;
  return page.rows.flatMap((row): RowFinding[] => {
    if (isBelow(row.term) || isAbove(row.term) || matches(row.term) === false) {
      return [{ kind: 'ghost-row', row, text: `gave ${showRow(page, row)}, which is outside its condition` }];
    }
    const timeline = timelines.get(row.key) ?? NEVER_WRITTEN;
    const givesRow = ({ content }: Sibling): boolean => gives(index, row, content);
    const states = timeline.during(call);
    if (states.isOpaque || matches(row.term) === undefined) unjudged.add(call.id);
    if (states.isOpaque || states.possible.some(givesRow)) return [];
    const { text, others } = whyImpossible(timeline, call, (content) => gives(index, row, content));
    return [{ kind: 'ghost-row', row, text: `gave ${showRow(page, row)}, but ${text}`, others }];
  });
}

function omissions(page: Page, liveRows: LiveRows, { timelines, unjudged }: Evidence): RowFinding[] {
  const { call, rows, cursor, compare, selection } = page;
  const isCutShort = call.hasMore ?? (call.error !== undefined || rows.length === call.query.limit);
  const last = rows.at(-1);
  if (call.isPartial || (isCutShort && !last)) return [];
  const isPast = (row: Row): boolean => cursor !== undefined && compare(row, cursor.row) <= 0;
  const isToCome = (row: Row): boolean => isCutShort && compare(row, last!) > 0;
  const [isUnder, isOver] = call.query.reverse ? [isToCome, isPast] : [isPast, isToCome];
  const shown = new Set(rows.map(rowId));
  const isBelow = (row: Row): boolean => selection.isBelow(row.term) || isUnder(row);
  const isAbove = (row: Row): boolean => selection.isAbove(row.term) || isOver(row);
  return liveRows
    .at(call.start, isBelow, isAbove)
    .filter((row) => !shown.has(rowId(row)) && selection.matches(row.term) !== false)
    .flatMap((row): RowFinding[] => {
      const states = timelines.get(row.key)!.during(call);
      const givesRow = ({ content }: Sibling): boolean => gives(selection.index, row, content);
      const isUnclear = states.isOpaque || selection.matches(row.term) === undefined;
      if (isUnclear) unjudged.add(call.id);
      if (isUnclear || !always(states, givesRow)) return [];
      const { write } = states.possible.findLast(
        (one) => givesRow(one) && isAcknowledged(one) && one.write.end < call.start,
      )!;
      const text = `left out ${showRow(page, row)}, which ${callName(write)}, acknowledged earlier, had stored`;
      return [{ kind: 'missing-row', row, text, others: [write] }];
    });
}

interface RowLifetime {
  readonly from: number;
  readonly until: number;
  readonly row: Row & { position: number };
}

/**
 * The rows of one index that an acknowledged put has stored and no write has certainly replaced. A query can owe no
 * others, so its check costs about as much as its answer, however long the history.
 */
class LiveRows {
  readonly #rows: readonly Row[];
  readonly #deadlines: Deadlines;
  /** The lifetimes that have not yet begun, the latest first. */
  readonly #upcoming: RowLifetime[] = [];

  constructor(index: string, timelines: Timelines) {
    const rows = new Map<string, RowLifetime['row']>();
    for (const [key, timeline] of timelines) {
      for (const { write, content, replacedBy } of timeline.siblings.filter(isAcknowledged)) {
        for (const term of termsIn(index, key, content)) {
          const row = getOrAdd(rows, rowId({ term, key }), () => ({ term, key, position: 0 }));
          this.#upcoming.push({ from: write.end, until: replacedBy?.end ?? Infinity, row });
        }
      }
    }
    const sorted = [...rows.values()].sort(compareRows);
    for (const [position, row] of sorted.entries()) row.position = position;
    this.#rows = sorted;
    this.#deadlines = new Deadlines(sorted.length);
    this.#upcoming.sort((one, other) => other.from - one.from);
  }

  /** The rows that are live at `time` and between two bounds, in order. `time` must not decrease between calls. */
  at(time: number, isBelow: (row: Row) => boolean, isAbove: (row: Row) => boolean): Row[] {
    while ((this.#upcoming.at(-1)?.from ?? Infinity) < time) {
      const { row, until } = this.#upcoming.pop()!;
      this.#deadlines.extend(row.position, until);
    }
    const end = rank(this.#rows, (row) => !isAbove(row));
    return this.#deadlines.reaching(time, rank(this.#rows, isBelow), end).map((position) => this.#rows[position]!);
  }
}
