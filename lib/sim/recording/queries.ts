import type { Bucket, Encoding } from '../../api/bucket-types.js';
import type { AnyQuery, Condition, Page, Row, RowValue, StatsOptions } from '../../api/query-types.js';
import type { RecordedQuery, RecordedQueryShape, RecordedRow } from '../history.js';
import { canonical, canonicalFields, canonicalValue } from './canonical.js';
import { codeOf, type HistoryRecorder } from './recorder.js';

/** The methods that put a bucket's queries into the history. */
export function recordQueries(
  bucket: Bucket,
  name: string,
  encoding: Encoding | undefined,
  recorder: HistoryRecorder,
): object {
  const queries = new QueryRecorder(bucket, name, encoding, recorder);
  return {
    query: (query: AnyQuery) => queries.query(query),
    count: (query: AnyQuery) =>
      queries.tally(
        query,
        () => bucket.count(query),
        (count) => ({ count }),
      ),
    countByTerm: (query: Condition) =>
      queries.tally(
        query,
        () => bucket.countByTerm(query),
        (counts) => ({
          count: counts.reduce((sum, { count }) => sum + count, 0),
          termCounts: canonicalFields(counts),
        }),
      ),
    indexStats: (index: string, options?: StatsOptions) =>
      queries.tally(
        { index },
        () => bucket.indexStats(index, options),
        ({ entries, distinctTerms }) => ({ count: entries, distinctTerms }),
      ),
    stream: (query: AnyQuery) => queries.stream(query),
  };
}

/** A bucket is listed if it has a live key, so a listing goes into the history as a count of its keys that stops at one. */
export async function recordListing(
  bucket: string,
  recorder: HistoryRecorder,
  isListed: () => Promise<boolean>,
): Promise<void> {
  const call = recorder.begin<RecordedQuery>({ kind: 'query', bucket, query: { index: '$key', limit: 1 } });
  try {
    recorder.end<RecordedQuery>(call, { count: Number(await isListed()) });
  } catch (error) {
    recorder.end<RecordedQuery>(call, { error: codeOf(error) });
    throw error;
  }
}

class QueryRecorder {
  readonly #bucket: Bucket;
  readonly #name: string;
  readonly #encoding: Encoding | undefined;
  readonly #recorder: HistoryRecorder;

  constructor(bucket: Bucket, name: string, encoding: Encoding | undefined, recorder: HistoryRecorder) {
    this.#bucket = bucket;
    this.#name = name;
    this.#encoding = encoding;
    this.#recorder = recorder;
  }

  async query(query: AnyQuery): Promise<Page> {
    const call = this.#beginQuery(query);
    try {
      const page = (await this.#bucket.query(query)) as Page;
      if (page.continuation) this.#recorder.tokens.set(page.continuation, call.id);
      const isPartial = Boolean(page.missingPartitions?.length);
      const rows = page.rows.map((row) => this.#recordedRow(row, query));
      this.#recorder.end<RecordedQuery>(call, {
        rows,
        hasMore: Boolean(page.continuation),
        isPartial,
        vnodes: [...page.stats.vnodes],
      });
      return page;
    } catch (error) {
      this.#recorder.end<RecordedQuery>(call, { error: codeOf(error) });
      throw error;
    }
  }

  async *stream(query: AnyQuery): AsyncGenerator<Row, void> {
    const call = this.#beginQuery(query);
    const rows: RecordedRow[] = [];
    let ending: Partial<RecordedQuery> = { hasMore: true };
    try {
      for await (const row of this.#bucket.stream(query) as AsyncGenerator<Row>) {
        rows.push(this.#recordedRow(row, query));
        yield row;
      }
      ending = { hasMore: rows.length === query.limit };
    } catch (error) {
      ending = { hasMore: true, error: codeOf(error) };
      throw error;
    } finally {
      this.#recorder.end<RecordedQuery>(call, { rows, ...ending });
    }
  }

  /** Records a call that counts a query's rows. */
  async tally<Result>(
    query: AnyQuery,
    ask: () => Promise<Result>,
    describe: (result: Result) => Partial<RecordedQuery>,
  ): Promise<Result> {
    const call = this.#beginQuery(query);
    try {
      const result = await ask();
      this.#recorder.end<RecordedQuery>(call, describe(result));
      return result;
    } catch (error) {
      this.#recorder.end<RecordedQuery>(call, { error: codeOf(error) });
      throw error;
    }
  }

  #recordedRow(row: Row & Partial<RowValue<unknown>>, { values }: AnyQuery): RecordedRow {
    // A value that cannot be decoded is not enumerable.
    const shown = row.siblings?.map(({ value }) => value) ?? (Object.keys(row).includes('value') ? [row.value] : []);
    const recorded = { term: canonical(row.term), key: canonical(row.key) };
    return values ? { ...recorded, values: shown.map((value) => canonicalValue(value, this.#encoding)) } : recorded;
  }

  #beginQuery(given: AnyQuery): ReturnType<typeof HistoryRecorder.prototype.begin<RecordedQuery>> {
    const { continuation, signal: _, ...query } = given ?? {};
    const continues = this.#recorder.tokens.get(continuation ?? '');
    return this.#recorder.begin<RecordedQuery>({
      kind: 'query',
      bucket: this.#name,
      query: canonicalFields(query) as RecordedQueryShape,
      continues,
    });
  }
}
