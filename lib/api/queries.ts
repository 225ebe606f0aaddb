import type { Modules } from '../cluster/assemble.js';
import type { Condition } from '../index/condition.js';
import { decodeTerm, isKeyField, type Term } from '../index/term.js';
import type { ScanSpec } from '../protocol/scan.js';
import type { QueryCursor } from '../query/cursor.js';
import type { ReadAheadShare } from '../query/sizing.js';
import type { Explanation, IndexStats } from '../query/types.js';
import type { RequestContext } from '../rpc/request.js';
import { invalidArgument } from '../util/errors.js';
import { beginRequest, type BucketContext } from './bucket-context.js';
import { checkOptions, REQUEST_CHECKS } from './check.js';
import * as is from './is.js';
import type { AnyQuery, Page, StatsOptions } from './query-types.js';
import type { RawQueryOptions } from './raw.js';
import { type AnyRow, rowPresenter } from './rows.js';
import { parseProjection, parseSelection, QUERY_CHECKS, STREAM_CHECKS } from './selection.js';

type QueryDeps = Pick<Modules, 'executor' | 'gate' | 'members' | 'meter' | 'requests' | 'shutdown'>;

/** A client's query, which is listed and timed until `end` is called. */
interface OpenQuery {
  readonly cursor: QueryCursor;
  readonly end: (error?: unknown) => void;
}

/** What a stream that has begun must give back. */
interface StreamHold {
  end?: OpenQuery['end'] | undefined;
  readAhead?: ReadAheadShare | undefined;
}

/** A stream that is dropped without being ended leaves the list of active queries once it is collected. */
const dropped = new FinalizationRegistry<StreamHold>(endStream);

/** The queries of one bucket handle. Each method checks a query, has the executor open it, and presents what it finds. */
export class BucketQueries {
  constructor(
    private readonly deps: QueryDeps,
    private readonly bucket: BucketContext,
  ) {}

  page(query: AnyQuery, raw: RawQueryOptions | undefined): Promise<Page<AnyRow>> {
    checkOptions('query', query, QUERY_CHECKS);
    const { allowPartial, limit = Infinity } = query;
    const paths = parseProjection(this.bucket, query);
    return this.#complete(query, outputOf(query), async (cursor) => {
      const present = rowPresenter(this.bucket, query, paths, cursor);
      const rows: AnyRow[] = [];
      const continuation = await cursor.page(limit, raw?.pageBytes ?? Infinity, (row) => rows.push(present(row)));
      const { stats, missing } = cursor.results;
      return {
        rows,
        keys: rows.map((row) => row.key),
        ...(continuation && { continuation }),
        stats,
        ...(allowPartial && { missingPartitions: [...missing].sort((a, b) => a - b) }),
      };
    });
  }

  stream(query: AnyQuery, raw: RawQueryOptions | undefined): AsyncGenerator<AnyRow, void> {
    const hold = {};
    const stream = this.#generate(query, raw, hold);
    dropped.register(stream, hold);
    return stream;
  }

  /** How many rows the query would return, so `limit` caps it. */
  count(query: AnyQuery): Promise<number> {
    checkOptions('count', query, STREAM_CHECKS);
    parseProjection(this.bucket, query);
    const { limit = Infinity } = query;
    return this.#complete(query, 'count', (cursor) => cursor.count(limit));
  }

  countByTerm(query: AnyQuery): Promise<{ term: Term; count: number }[]> {
    const { limit: _, distinct: __, ...checks } = STREAM_CHECKS;
    checkOptions('countByTerm', query, checks);
    parseProjection(this.bucket, query);
    return this.#complete(query, 'terms', async (cursor) => {
      const { where, byKey, reverse } = cursor.selection;
      const { field } = where as Condition;
      if (byKey || isKeyField(field)) throw invalidArgument('countByTerm needs one condition, on a _bin or _int index');
      await cursor.count(Infinity);
      const { terms } = cursor.results;
      const sorted = [...terms.keys()].sort();
      if (reverse) sorted.reverse();
      return sorted.map((term) => ({
        term: decodeTerm(field.kind, term, this.bucket.binary),
        count: terms.get(term)!,
      }));
    });
  }

  indexStats(index: string, options: StatsOptions): Promise<IndexStats> {
    checkOptions('indexStats', options, { consistency: is.consistency, ...REQUEST_CHECKS });
    return this.#complete({ index, ...options }, 'rows', (cursor) => {
      if (!cursor.selection.byKey) return cursor.indexStats();
      throw invalidArgument('indexStats is for _bin and _int indexes: count a _geo index with count');
    });
  }

  async explain(query: AnyQuery): Promise<Explanation> {
    checkOptions('explain', query, QUERY_CHECKS);
    parseProjection(this.bucket, query);
    const selection = parseSelection(this.bucket, query);
    const order = query.order === 'any' ? 'any' : selection.byKey || !('index' in query) ? 'key' : 'term, key';
    const { route, drivingIndex, ...rest } = await this.deps.executor.explain(this.#begin(query), selection, query);
    return { route, drivingIndex, order, ...rest };
  }

  async *#generate(query: AnyQuery, raw: RawQueryOptions | undefined, hold: StreamHold): AsyncGenerator<AnyRow, void> {
    const { executor, gate, shutdown } = this.deps;
    shutdown.check();
    checkOptions('a streamed query', query, STREAM_CHECKS);
    const output = outputOf(query);
    hold.readAhead = executor.joinReadAhead(output);
    try {
      const paths = parseProjection(this.bucket, query);
      const { cursor, end } = this.#open(query, output, hold.readAhead, raw);
      const { request } = cursor;
      const present = rowPresenter(this.bucket, query, paths, cursor);
      hold.end = end;
      for (let left = query.limit ?? Infinity; left > 0 && !cursor.isDone; ) {
        // The time that the consumer takes does not count against the timeout.
        request.renew();
        const found = await gate.run(() => cursor.next(left));
        left -= found.length;
        for (const row of found) {
          shutdown.check();
          request.checkAborted();
          yield present(row);
        }
      }
    } catch (error) {
      hold.end?.(error);
      throw error;
    } finally {
      endStream(hold);
    }
  }

  /** Runs a query that is not a stream, from its opening to its end. */
  async #complete<Result>(
    query: AnyQuery,
    output: ScanSpec['output'],
    read: (cursor: QueryCursor) => Promise<Result>,
  ): Promise<Result> {
    const { cursor, end } = this.#open(query, output);
    try {
      return await read(cursor);
    } catch (error) {
      end(error);
      throw error;
    } finally {
      end();
    }
  }

  #open(query: AnyQuery, output: ScanSpec['output'], readAhead?: ReadAheadShare, raw?: RawQueryOptions): OpenQuery {
    const { executor, meter } = this.deps;
    const { names, quota } = this.bucket;
    // Spreading the query into the options would be slower by several microseconds.
    const { consistency, planOffset, allowPartial, order, continuation, recordsPerSecond } = query;
    const how = {
      output,
      consistency,
      planOffset,
      allowPartial,
      order,
      continuation,
      recordsPerSecond,
      quota,
      readAhead,
    };
    const cursor = executor.open(this.#begin(query), parseSelection(this.bucket, query, raw?.after), how);
    quota?.admit('reads');
    return { cursor, end: meter.beginQuery(names, query, cursor) };
  }

  #begin({ via, timeoutMs, signal }: AnyQuery): RequestContext {
    return beginRequest(this.deps, { via, timeoutMs, signal, isAbortable: true });
  }
}

function outputOf(query: AnyQuery): 'objects' | 'rows' {
  return query.values || query.metadata ? 'objects' : 'rows';
}

function endStream(hold: StreamHold): void {
  hold.end?.();
  hold.readAhead?.release();
  hold.end = hold.readAhead = undefined;
}
