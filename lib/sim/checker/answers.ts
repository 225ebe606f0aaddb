import type { Anomaly, RecordedQuery } from '../history.js';
import { checkCounts } from './counts.js';
import type { Declarations } from './declarations.js';
import { checkQueries } from './queries.js';
import { checkShaped, isPlain } from './shapes.js';
import type { Bytes } from './terms.js';
import type { Timeline } from './timeline.js';
import type { Call } from './validate.js';

/** What is known of one bucket. */
export interface Evidence {
  readonly timelines: ReadonlyMap<Bytes, Timeline>;
  readonly declarations: Declarations;
  /** Every call of the history, by id. */
  readonly calls: ReadonlyMap<number | undefined, Call>;
  /** Is given the id of each read that could not be judged in full. */
  readonly unjudged: Set<number>;
}

/** Checks the queries and counts of one bucket. */
export function checkAnswers(own: readonly Call[], { timelines, declarations, calls, unjudged }: Evidence): Anomaly[] {
  const handWritten = new Set(own.flatMap(handWrittenIndexes));
  const queries = own
    .filter((call) => call.kind === 'query')
    .filter((call) => {
      if ((call.rows ?? call.count) === undefined) return false;
      if (declarations.cover(call)) return true;
      // An index that may not have been declared has either no rows or the right ones, if only its path can fill it.
      const index = call.query.index?.toLowerCase();
      if (index !== undefined && declarations.pathOf(index) !== undefined && !handWritten.has(index))
        return (call.rows?.length ?? call.count) !== 0;
      unjudged.add(call.id);
      return false;
    });
  const previousOf = ({ continues }: RecordedQuery): RecordedQuery | undefined =>
    calls.get(continues) as RecordedQuery | undefined;
  const shaped = queries
    .filter((one) => !isPlain(one))
    .flatMap((query) => {
      if (query.count !== undefined) return checkCounts(query, timelines, unjudged);
      const earlier: RecordedQuery[] = [];
      for (let page = previousOf(query); page; page = previousOf(page)) earlier.unshift(page);
      return checkShaped(query, timelines, earlier, unjudged);
    });
  return [...checkQueries(queries.filter(isPlain), timelines, previousOf, unjudged), ...shaped];
}

/** The indexes in which a call may have put terms of its own. */
function handWrittenIndexes(call: Call): string[] {
  if (call.kind !== 'put' && call.kind !== 'job') return [];
  const { addIndexes = {}, derived = [] } = call.update ?? {};
  const given = call.kind === 'put' && !call.update ? call.indexes : addIndexes;
  return [given, ...derived.map(([, indexes]) => indexes)].flatMap((indexes) => Object.keys(indexes));
}
