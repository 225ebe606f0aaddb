import type { Anomaly, RecordedQuery } from '../history.js';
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
export function checkAnswers(own: readonly Call[], { timelines, declarations, calls }: Evidence): Anomaly[] {
  const queries = own
    .filter((call) => call.kind === 'query')
    .filter((call) => (call.rows ?? call.count) !== undefined && declarations.cover(call));
  const previousOf = ({ continues }: RecordedQuery): RecordedQuery | undefined =>
    calls.get(continues) as RecordedQuery | undefined;
  const shaped = queries
    .filter((one) => !isPlain(one))
    .flatMap((query) => {
      const earlier: RecordedQuery[] = [];
      for (let page = previousOf(query); page; page = previousOf(page)) earlier.unshift(page);
      return checkShaped(query, timelines, earlier);
    });
  return [...checkQueries(queries.filter(isPlain), timelines, previousOf), ...shaped];
}
