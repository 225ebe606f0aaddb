import type { Bucket, Encoding } from '../api/bucket-types.js';
import type { AnyQuery, Condition, Page, Row, RowValue, StatsOptions } from '../api/query-types.js';
import { canonical, canonicalFields, canonicalValue } from './canonical.js';
import { type HistoryRecorder, codeOf } from './history-recorder.js';
import type { RecordedQuery, RecordedQueryShape, RecordedRow } from './history.js';

/** The methods that put a bucket's queries into the history. */
export function recordQueries(
  bucket: Bucket,
  name: string,
  encoding: Encoding | undefined,
  chronicle: HistoryRecorder,
): object {
  const recorder = new QueryRecorder(bucket, name, encoding, chronicle);
  return {
    query: (query: AnyQuery) => recorder.query(query),
    count: (query: AnyQuery) =>
      recorder.tally(
        query,
        () => bucket.count(query),
        (count) => ({ count }),
      ),
    countByTerm: (query: Condition) =>
      recorder.tally(
        query,
        () => bucket.countByTerm(query),
        (counts) => ({
          count: counts.reduce((sum, { count }) => sum + count, 0),
          termCounts: canonicalFields(counts),
        }),
      ),
    indexStats: (index: string, options?: StatsOptions) =>
      recorder.tally(
        { index },
        () => bucket.indexStats(index, options),
        ({ entries, distinctTerms }) => ({ count: entries, distinctTerms }),
      ),
    stream: (query: AnyQuery) => recorder.stream(query),
  };
}

/** A bucket is listed if it has a live key, so a listing goes into the history as a count of its keys that stops at one. */
export async function recordListing(
  bucket: string,
  chronicle: HistoryRecorder,
  isListed: () => Promise<boolean>,
): Promise<void> {
  const call = chronicle.begin<RecordedQuery>({ kind: 'query', bucket, query: { index: '$key', limit: 1 } });
  try {
    chronicle.end<RecordedQuery>(call, { count: Number(await isListed()) });
  } catch (error) {
    chronicle.end<RecordedQuery>(call, { error: codeOf(error) });
    throw error;
  }
}

class QueryRecorder {
  readonly #bucket: Bucket;
  readonly #name: string;
  readonly #encoding: Encoding | undefined;
  readonly #chronicle: HistoryRecorder;

  constructor(bucket: Bucket, name: string, encoding: Encoding | undefined, chronicle: HistoryRecorder) {
    this.#bucket = bucket;
    this.#name = name;
    this.#encoding = encoding;
    this.#chronicle = chronicle;
  }

  async query(query: AnyQuery): Promise<Page> {
    const call = this.#beginQuery(query);
    try {
      const page = (await this.#bucket.query(query)) as Page;
      if (page.continuation) this.#chronicle.tokens.set(page.continuation, call.id);
      const isPartial = Boolean(page.missingPartitions?.length);
      const rows = page.rows.map((row) => this.#recordedRow(row, query));
      this.#chronicle.end<RecordedQuery>(call, {
        rows,
        hasMore: Boolean(page.continuation),
        isPartial,
        vnodes: [...page.stats.vnodes],
      });
      return page;
    } catch (error) {
      this.#chronicle.end<RecordedQuery>(call, { error: codeOf(error) });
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
      this.#chronicle.end<RecordedQuery>(call, { rows, ...ending });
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
      this.#chronicle.end<RecordedQuery>(call, describe(result));
      return result;
    } catch (error) {
      this.#chronicle.end<RecordedQuery>(call, { error: codeOf(error) });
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
    const continues = this.#chronicle.tokens.get(continuation ?? '');
    return this.#chronicle.begin<RecordedQuery>({
      kind: 'query',
      bucket: this.#name,
      query: canonicalFields(query) as RecordedQueryShape,
      continues,
    });
  }
}
