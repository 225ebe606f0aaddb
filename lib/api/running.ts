import type { Call } from '../control/call.js';
import { Throttle } from '../control/throttle.js';
import type { Row } from '../index/span.js';
import { awaitRenewals } from '../kv/renewals.js';
import type { Sequence } from '../query/continuation.js';
import { Harvest, type Inquiry, type RowSource } from '../query/harvest.js';
import { Lookup } from '../query/lookup.js';
import type { ReadAheadShare } from '../query/read-ahead.js';
import { Readiness } from '../query/readiness.js';
import { openSource } from '../query/source.js';
import { isTally, type ScanSpec } from '../vnode/spec.js';
import type { ActiveQuery, AnyQuery, QueryStats } from './query-types.js';
import type { Scope } from './scope.js';
import { parseSelection } from './selection.js';

/** A throttled query reads about this many seconds' worth of rows at a time. */
const BATCH_SECONDS = 0.1;

export function inquiryOf({ engine }: Scope, query: AnyQuery, readAhead?: ReadAheadShare): Inquiry {
  const consistency = query.consistency ?? engine.control.settings.consistency;
  return {
    call: engine.call({ via: query.via, timeoutMs: query.timeoutMs, signal: query.signal, isAbortable: true }),
    planner: engine.planner,
    harvest: new Harvest(),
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
  readonly harvest: Harvest;
  readonly call: Call;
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
    this.harvest = inquiry.harvest;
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
    const { asked, entriesRead, objectsRead, replans } = this.harvest;
    const vnodes = [...new Set(asked.map(({ vnode }) => vnode))].sort((a, b) => a - b);
    return { vnodes, nodes: [...new Set(asked.map(({ node }) => node))].sort(), entriesRead, objectsRead, replans };
  }

  /** The next rows. For a tally there are none, and the harvest grows instead. Only `paidMax` of them are to be used. */
  async next(wanted: number, paidMax: number = wanted): Promise<Row[]> {
    const { count: counted, objectsRead } = this.harvest;
    await this.#readiness.wait();
    await awaitRenewals(this.call, this.#now, this.#scope.bucket);
    const rows = await this.source.next(Math.min(wanted, this.#batchMax));
    this.#readiness.verify();
    const count = this.#isTally ? this.harvest.count - counted : rows.length;
    this.#listing.rows += count;
    // What a filter turns down was read all the same.
    const refused = this.sequence.selection.filter
      ? this.harvest.objectsRead - objectsRead - (this.harvest.count - counted)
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
