import type { Row } from '../index/term.js';
import { AFTER, EVERYTHING, from, type Span } from '../util/bytes.js';
import { assert } from '../util/errors.js';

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
  const ready: Row[] = [];
  for (const { rows } of runs) {
    for (const row of rows) {
      if (row < horizon === reverse) break;
      ready.push(row);
    }
  }
  // The engine's sort finds the runs and merges them, faster than a heap in JavaScript would.
  ready.sort();
  for (let at = 1; at < ready.length; at++) assert(ready[at - 1] !== ready[at], 'only one replica sends each row');
  if (reverse) ready.reverse();
  if (ready.length > countMax) ready.length = countMax;
  const last = ready.at(-1);
  if (last === undefined) return ready;
  for (const run of runs) {
    const kept = run.rows.findIndex((row) => (reverse ? row < last : row > last));
    run.rows = kept < 0 ? [] : run.rows.slice(kept);
  }
  return ready;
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
