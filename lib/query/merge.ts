import type { Row } from '../index/term.js';
import { AFTER, EVERYTHING, from, type Span } from '../util/bytes.js';
import { mergeRows } from './merge-rows.js';

/** The rows that one replica has sent and the merge has not yet given out. */
export interface Run {
  /** In the query's order. */
  rows: Row[];
  /** What it has yet to send lies in here. Undefined once it has sent everything. */
  rest: Span | undefined;
}

/** One merge takes no more rows than this from a run, so that a long run does not hold up the event loop. */
const RUN_ROWS_MAX = 2048;

/** Takes, in order, the first `countMax` of the rows that no run can still undercut. */
export function takeMerged(runs: readonly Run[], reverse: boolean, countMax: number): Row[] {
  let horizon = reverse ? '' : AFTER;
  for (const { rows, rest: unsent } of runs) {
    const rest = rows.length > RUN_ROWS_MAX ? from(EVERYTHING, rows[RUN_ROWS_MAX]!, reverse) : unsent;
    if (rest && reverse && rest.lt > horizon) horizon = rest.lt;
    if (rest && !reverse && rest.gte < horizon) horizon = rest.gte;
  }
  const counts = runs.map(({ rows }) => countWhile(rows, (row) => row < horizon !== reverse));
  const ready = mergeRows(runs.map(({ rows }, at) => (counts[at] === rows.length ? rows : rows.slice(0, counts[at]))));
  if (reverse) ready.reverse();
  const firstLeft = ready[countMax];
  if (firstLeft !== undefined) ready.length = countMax;
  for (const [at, run] of runs.entries()) {
    const taken =
      firstLeft === undefined
        ? counts[at]
        : countWhile(run.rows, (row) => (reverse ? row > firstLeft : row < firstLeft));
    if (taken !== 0) run.rows = run.rows.slice(taken);
  }
  return ready;
}

/** How many rows pass a test that, once it has failed for a row, fails for all the later ones. */
function countWhile(rows: readonly Row[], passes: (row: Row) => boolean): number {
  if (rows.length === 0 || passes(rows.at(-1)!)) return rows.length;
  let low = 0;
  for (let high = rows.length - 1; low < high; ) {
    const middle = (low + high) >> 1;
    if (passes(rows[middle]!)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The run that holds the next row, or may yet send it. */
export function leaderOf<One extends Run>(runs: readonly One[], reverse: boolean): One | undefined {
  let leader: One | undefined;
  let best = '';
  for (const run of runs) {
    const { rows, rest } = run;
    // In reverse, a row stands for the end of the span that it would begin.
    const head = reverse ? (rows[0] === undefined ? rest?.lt : `${rows[0]}\0`) : (rows[0] ?? rest?.gte);
    if (head === undefined || (leader && (reverse ? head <= best : head >= best))) continue;
    [leader, best] = [run, head];
  }
  return leader;
}
