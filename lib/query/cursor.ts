import type { RequestContext } from '../rpc/request.js';
import { Throttle } from '../runtime/throttle.js';
import type { Row } from '../util/span.js';
import { awaitRenewals } from '../kv/renewals.js';
import type { Sequence } from './continuation.js';
import { ScanResults, type QueryContext, type RowSource } from './context.js';
import { Lookup } from '../indexing/lookup-scan.js';
import type { ReadAheadShare } from './sizing.js';
import { Readiness } from './readiness.js';
import { openSource } from './executor.js';
import { isTally, type ScanSpec } from '../protocol/scan.js';
import type { ActiveQuery, AnyQuery, QueryStats } from '../api/query-types.js';
import type { Scope } from '../api/bucket-context.js';
import { parseSelection } from '../api/selection.js';

/** A throttled query reads about this many seconds' worth of rows at a time. */
const BATCH_SECONDS = 0.1;

export function inquiryOf({ engine }: Scope, query: AnyQuery, readAhead?: ReadAheadShare): QueryContext {
  const consistency = query.consistency ?? engine.control.settings.consistency;
  return {
    call: engine.call({ via: query.via, timeoutMs: query.timeoutMs, signal: query.signal, isAbortable: true }),
    planner: engine.planner,
    results: new ScanResults(),
    consistency,
    offset: query.planOffset ?? engine.planner.nextOffset(engine.control.isLarge, consistency),
    allowPartial: query.allowPartial ?? false,
    now: engine.control.now(),
    readAhead,
  };
}

/** A query from its first read to its last: listed as active, paced, and timed. */
export class RunningQuery {
  readonly sequence: Sequence;
  readonly source: RowSource;
  readonly results: ScanResults;
  readonly call: RequestContext;
  readonly #readiness: Readiness;
  readonly #scope: Scope;
  readonly #throttle: Throttle | undefined;
  readonly #batchMax: number;
  readonly #now: number;
  readonly #startedAt: number;
  readonly #listing: { -readonly [Name in keyof ActiveQuery]: ActiveQuery[Name] };
  readonly #isTally: boolean;
  #isPaidFor = false;

  constructor(scope: Scope, query: AnyQuery, output: ScanSpec['output'], readAhead?: ReadAheadShare) {
    const { control, queries } = scope.engine;
    const { clock } = control.runtime;
    const inquiry = inquiryOf(scope, query, readAhead);
    const { call } = inquiry;
    this.sequence = { selection: parseSelection(scope, query), isUnordered: query.order === 'any' };
    this.source = openSource(inquiry, this.sequence, output, query.continuation);
    this.#readiness = new Readiness(call, this.sequence.selection, this.source instanceof Lookup);
    this.results = inquiry.results;
    this.call = call;
    this.#scope = scope;
    this.#now = inquiry.now;
    this.#isTally = isTally({ output });
    this.#throttle = query.recordsPerSecond ? new Throttle(clock, query.recordsPerSecond) : undefined;
    this.#batchMax = Math.ceil(
      BATCH_SECONDS * Math.min(query.recordsPerSecond ?? Infinity, scope.quota?.readsPerSecond ?? Infinity),
    );
    this.#startedAt = clock.elapsed();
    scope.quota?.admit('reads');
    this.#listing = {
      id: ++scope.engine.lastQueryId,
      ...scope.names,
      query,
      startedAt: clock.now(),
      rows: 0,
      abort: () => call.abort(),
    };
    queries.add(this.#listing);
  }

  get stats(): QueryStats {
    const { asked, entriesRead, objectsRead, replans } = this.results;
    const vnodes = [...new Set(asked.map(({ vnode }) => vnode))].sort((a, b) => a - b);
    return { vnodes, nodes: [...new Set(asked.map(({ node }) => node))].sort(), entriesRead, objectsRead, replans };
  }

  /** The next rows. For a tally there are none, and the harvest grows instead. Only `paidMax` of them are to be used. */
  async next(wanted: number, paidMax: number = wanted): Promise<Row[]> {
    const { count: counted, objectsRead } = this.results;
    await this.#readiness.wait();
    await awaitRenewals(this.call, this.#now, this.#scope.bucket);
    const rows = await this.source.next(Math.min(wanted, this.#batchMax));
    this.#readiness.verify();
    const count = this.#isTally ? this.results.count - counted : rows.length;
    this.#listing.rows += count;
    // What a filter turns down was read all the same.
    const refused = this.sequence.selection.filter
      ? this.results.objectsRead - objectsRead - (this.results.count - counted)
      : 0;
    if (this.#batchMax < Infinity) await this.#pace(Math.min(count, paidMax) + Math.max(0, refused));
    this.call.noteProgress();
    return rows;
  }

  end(error?: unknown): void {
    const { queries, meter } = this.#scope.engine;
    if (queries.delete(this.#listing)) meter.record('query', this.#scope.names, this.#startedAt, error);
  }

  /** Runs a whole query that is not a stream. */
  async complete<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      const result = await work();
      this.end();
      return result;
    } catch (error) {
      this.end(error);
      throw error;
    }
  }

  /** A query that finds nothing still costs one read. */
  async #pace(count: number): Promise<void> {
    const charged = this.#isPaidFor || !this.source.isDone ? count : Math.max(1, count);
    if (charged === 0) return;
    this.#isPaidFor = true;
    await this.call.pause(this.#throttle?.book(count) ?? 0);
    await this.#scope.quota?.spend('reads', charged, this.call);
  }
}
