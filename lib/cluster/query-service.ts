import type { Row } from '../index/term.js';
import type { Selection } from '../protocol/scan.js';
import type { Output } from '../query/access-planner.js';
import type { QueryCursor } from '../query/cursor.js';
import type { QueryExecutor, RunOptions } from '../query/executor.js';
import type { ReadAheadShare } from '../query/sizing.js';
import type { Explanation } from '../query/types.js';
import type { RequestContext, Requests, RequestSettings } from '../rpc/request.js';
import type { ByteString } from '../util/bytes.js';
import type { Shutdown } from '../util/signal.js';
import type { CallGate } from './gate.js';
import type { Meter } from './metrics.js';
import type { Caller } from './object-service.js';

/** A client's query, once it has been checked. */
export interface CheckedQuery extends Output {
  /** The query as the client gave it. */
  readonly given: RequestSettings & RunOptions & { readonly limit?: number | undefined };
  readonly selection: Selection;
}

/** A query that is listed and timed until `end` is called. */
interface OpenQuery {
  readonly request: RequestContext;
  readonly cursor: QueryCursor;
  readonly end: (error?: unknown) => void;
}

/** What a stream that has begun must give back. */
interface StreamHold {
  end?: OpenQuery['end'] | undefined;
  readAhead?: ReadAheadShare | undefined;
}

/** `itemsOf` gives what turns each batch of rows into the stream's items. */
export type StreamQuery<Out> = CheckedQuery & {
  readonly itemsOf: (cursor: QueryCursor) => (rows: Row[]) => Iterable<Out>;
};

/** Serves clients' queries: it has the executor open them, holds them to their quota, and lists and times them. */
export class QueryService {
  /** A stream that is dropped without being ended leaves the list of active queries once it is collected. */
  readonly #dropped = new FinalizationRegistry<StreamHold>(endStream);

  constructor(
    private readonly shutdown: Shutdown,
    private readonly requests: Requests,
    private readonly executor: QueryExecutor,
    private readonly gate: CallGate,
    private readonly meter: Meter,
  ) {}

  /** Runs a query that is not a stream, from its opening to its end. */
  async run<Out>(caller: Caller, query: CheckedQuery, read: (cursor: QueryCursor) => Promise<Out>): Promise<Out> {
    const { cursor, end } = this.#open(caller, query, undefined);
    try {
      return await read(cursor);
    } catch (error) {
      end(error);
      throw error;
    } finally {
      end();
    }
  }

  /** Nothing happens until the first row is asked for. Only then does `check` run. */
  stream<Out>(caller: Caller, check: () => StreamQuery<Out>): AsyncGenerator<Out, void> {
    const hold = {};
    const stream = this.#generate(caller, check, hold);
    this.#dropped.register(stream, hold);
    return stream;
  }

  explain(query: CheckedQuery): Promise<Omit<Explanation, 'order'>> {
    return this.executor.explain(this.#begin(query.given), query.selection, query.given, query);
  }

  listBuckets(type: ByteString, options: RequestSettings): Promise<ByteString[]> {
    return this.executor.listBuckets(this.requests.beginForClient(options), type);
  }

  async *#generate<Out>(caller: Caller, check: () => StreamQuery<Out>, hold: StreamHold): AsyncGenerator<Out, void> {
    this.shutdown.check();
    const query = check();
    hold.readAhead = this.executor.joinReadAhead(query.output === 'objects' ? 'objects' : 'rows');
    try {
      const { request, cursor, end } = this.#open(caller, query, hold.readAhead);
      const present = query.itemsOf(cursor);
      hold.end = end;
      for (let left = query.given.limit ?? Infinity; left > 0 && !cursor.isDone; ) {
        // The time that the consumer takes does not count against the timeout.
        request.renew();
        const found = await this.gate.run(() => cursor.next(left));
        left -= found.length;
        for (const item of present(found)) {
          this.shutdown.check();
          request.checkAborted();
          yield item;
        }
      }
    } catch (error) {
      hold.end?.(error);
      throw error;
    } finally {
      endStream(hold);
    }
  }

  #open({ names, quota }: Caller, query: CheckedQuery, readAhead: ReadAheadShare | undefined): OpenQuery {
    const { given, selection, output, aggregation, paths } = query;
    const request = this.#begin(given);
    const cursor = this.executor.open(request, selection, given, { output, aggregation, paths, quota, readAhead });
    quota?.admit('reads');
    return { request, cursor, end: this.meter.beginQuery(names, given, cursor, () => request.abort()) };
  }

  #begin({ via, timeoutMs, signal }: RequestSettings): RequestContext {
    return this.requests.beginForClient({ via, timeoutMs, signal, isAbortable: true });
  }
}

function endStream(hold: StreamHold): void {
  hold.end?.();
  hold.readAhead?.release();
  hold.end = hold.readAhead = undefined;
}
