import { invalidArgument } from '../util/errors.js';
import type { Condition } from '../index/condition.js';
import { isKeyField } from '../index/field.js';
import { termOf } from '../util/span.js';
import { decodeTerm, type Term } from '../index/term.js';
import { checkOptions, consistency, REQUEST_CHECKS } from './check.js';
import type { AnyQuery, IndexStats, StatsOptions } from './query-types.js';
import { RunningQuery } from '../query/cursor.js';
import type { Scope } from './bucket-context.js';
import { parseProjection, STREAM_CHECKS } from './selection.js';

/** How many rows the query would return, so `limit` caps it. */
export function countRows(scope: Scope, query: AnyQuery): Promise<number> {
  checkOptions('count', query, STREAM_CHECKS);
  parseProjection(scope, query);
  const { limit = Infinity } = query;
  const run = new RunningQuery(scope, query, 'count');
  return run.complete(async () => {
    while (!run.source.isDone && run.results.count < limit) await run.next(limit - run.results.count);
    return Math.min(limit, run.results.count);
  });
}

export function countTerms(scope: Scope, query: AnyQuery): Promise<{ term: Term; count: number }[]> {
  const { limit: _, distinct: __, ...checks } = STREAM_CHECKS;
  checkOptions('countByTerm', query, checks);
  parseProjection(scope, query);
  const run = new RunningQuery(scope, query, 'terms');
  return run.complete(async () => {
    const { where, byKey, reverse } = run.sequence.selection;
    const { field } = where as Condition;
    if (byKey || isKeyField(field)) throw invalidArgument('countByTerm needs one condition, on a _bin or _int index');
    while (!run.source.isDone) await run.next(Infinity);
    const { terms } = run.results;
    const sorted = [...terms.keys()].sort();
    if (reverse) sorted.reverse();
    return sorted.map((term) => ({ term: decodeTerm(field.kind, term, scope.binary), count: terms.get(term)! }));
  });
}

/** Reads the index in order, so that its terms are counted without being remembered. */
export function indexStats(scope: Scope, index: string, options: StatsOptions): Promise<IndexStats> {
  checkOptions('indexStats', options, { consistency, ...REQUEST_CHECKS });
  const run = new RunningQuery(scope, { index, ...options }, 'rows');
  return run.complete(async () => {
    if (run.sequence.selection.byKey)
      throw invalidArgument('indexStats is for _bin and _int indexes: count a _geo index with count');
    const isKeys = isKeyField((run.sequence.selection.where as Condition).field);
    let [entries, distinctTerms] = [0, 0];
    let last: string | undefined;
    while (!run.source.isDone) {
      for (const row of await run.next(Infinity)) {
        const term = isKeys ? row : termOf(row);
        entries += 1;
        if (term !== last) distinctTerms += 1;
        last = term;
      }
    }
    return { entries, distinctTerms, entriesPerTerm: entries / (distinctTerms || 1) };
  });
}
