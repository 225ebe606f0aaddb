import type { Bucket, Encoding } from '../../api/bucket-types.js';
import type { AggregateQuery, AnyQuery, Condition, Page, Row, RowValue, StatsOptions } from '../../api/query-types.js';
import type { RecordedQuery, RecordedQueryShape, RecordedRow } from '../history.js';
import { canonical, canonicalFields, canonicalValues } from './canonical.js';
import { codeOf, type HistoryRecorder, type Writable } from './recorder.js';

/** The methods that put a bucket's queries into the history. */
export function recordQueries(
  bucket: Bucket,
  name: string,
  encoding: Encoding | undefined,
  recorder: HistoryRecorder,
): object {
  const begin = (given: AnyQuery): Writable<RecordedQuery> => {
    const { continuation, signal: _, ...rest } = given ?? {};
    const query = canonicalFields(rest) as RecordedQueryShape;
    const continues = recorder.tokens.get(continuation ?? '');
    return recorder.begin<RecordedQuery>({ kind: 'query', bucket: name, query, continues });
  };
  const recordedRow = (row: Row & Partial<RowValue<unknown>>, { values }: AnyQuery): RecordedRow => {
    const recorded = { term: canonical(row.term), key: canonical(row.key) };
    return values ? { ...recorded, values: canonicalValues(row, encoding) } : recorded;
  };
  return {
    query(query: AnyQuery): Promise<Page> {
      const call = begin(query);
      const describe = ({ rows, continuation, missingPartitions, stats }: Page): Partial<RecordedQuery> => {
        if (continuation) recorder.tokens.set(continuation, call.id);
        return {
          rows: rows.map((row) => recordedRow(row, query)),
          hasMore: Boolean(continuation),
          isPartial: Boolean(missingPartitions?.length),
          vnodes: [...stats.vnodes],
        };
      };
      return recorder.track(call, () => bucket.query(query) as Promise<Page>, describe);
    },
    count: (query: AnyQuery) =>
      recorder.track(
        begin(query),
        () => bucket.count(query),
        (count) => ({ count }),
      ),
    aggregate: (query: AggregateQuery) =>
      recorder.track(
        begin(query as AnyQuery),
        () => bucket.aggregate(query),
        (groups) => ({ count: groups.length, groups: structuredClone(groups) }),
      ),
    countByTerm: (query: Condition) =>
      recorder.track(
        begin(query),
        () => bucket.countByTerm(query),
        (counts) => ({ count: counts.reduce((sum, { count }) => sum + count, 0), termCounts: canonicalFields(counts) }),
      ),
    indexStats: (index: string, options?: StatsOptions) =>
      recorder.track(
        begin({ index }),
        () => bucket.indexStats(index, options),
        ({ entries, distinctTerms }) => ({ count: entries, distinctTerms }),
      ),
    async *stream(query: AnyQuery): AsyncGenerator<Row, void> {
      const call = begin(query);
      const rows: RecordedRow[] = [];
      let ending: Partial<RecordedQuery> = { hasMore: true };
      try {
        for await (const row of bucket.stream(query) as AsyncGenerator<Row>) {
          rows.push(recordedRow(row, query));
          yield row;
        }
        ending = { hasMore: rows.length === query.limit };
      } catch (error) {
        ending = { hasMore: true, error: codeOf(error) };
        throw error;
      } finally {
        recorder.end<RecordedQuery>(call, { rows, ...ending });
      }
    },
  };
}

/** A bucket is listed if it has a live key, so a listing is recorded as a count of its keys that stops at one. */
export function recordListing(
  bucket: string,
  recorder: HistoryRecorder,
  isListed: () => Promise<boolean>,
): Promise<boolean> {
  const call = recorder.begin<RecordedQuery>({ kind: 'query', bucket, query: { index: '$key', limit: 1 } });
  return recorder.track(call, isListed, (listed) => ({ count: Number(listed) }));
}
