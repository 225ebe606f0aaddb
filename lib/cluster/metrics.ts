import { channel } from 'node:diagnostics_channel';
import { createHistogram, type RecordableHistogram } from 'node:perf_hooks';
import type { QueryCursor } from '../query/cursor.js';
import type { Clock } from '../runtime/runtime.js';
import type { Counters } from '../runtime/telemetry.js';
import { RingdexError } from '../util/errors.js';
import type { Shutdown } from '../util/signal.js';
import type { Metrics, OperationMetrics, OperationName, RequestMessage } from './types.js';

const NAMES: readonly OperationName[] = ['get', 'put', 'delete', 'query', 'transaction'];
const MICROSECONDS_MAX = 3_600_000_000;

type Names = Pick<RequestMessage, 'type' | 'bucket'>;

/** Times the calls of a cluster, publishes them, and lists the queries that are under way. */
export class Meter {
  /** Each describes a query that is under way. */
  readonly #queries = new Set<() => object>();
  #lastQueryId = 0;
  readonly #requests = channel('ringdex:request');
  readonly #histograms = new Map<OperationName, RecordableHistogram>();
  readonly #failures = new Map<OperationName, number>();

  constructor(
    private readonly clock: Clock,
    private readonly counters: Counters,
    shutdown: Shutdown,
  ) {
    // A stream that is idle would otherwise stay listed after the cluster has closed.
    shutdown.once(() => this.#queries.clear());
  }

  get queries(): object[] {
    return Array.from(this.#queries, (describe) => describe());
  }

  /** Lists a query until the returned function is called, with its error if it failed. */
  beginQuery(names: Names, query: object, cursor: QueryCursor, abort: () => void): (error?: unknown) => void {
    const [id, wallTime, startedAt] = [++this.#lastQueryId, this.clock.now(), this.clock.elapsed()];
    const describe = (): object => ({ id, ...names, query, startedAt: wallTime, rows: cursor.rowCount, abort });
    this.#queries.add(describe);
    return (error) => {
      if (this.#queries.delete(describe)) this.record('query', names, startedAt, error);
    };
  }

  /** Call when an operation that began at `startedAt` has ended, with its error if it failed. */
  record(operation: OperationName, names: Names, startedAt: number, error?: unknown): void {
    const durationMs = this.clock.elapsed() - startedAt;
    let histogram = this.#histograms.get(operation);
    if (!histogram)
      this.#histograms.set(operation, (histogram = createHistogram({ highest: MICROSECONDS_MAX, figures: 2 })));
    histogram.record(Math.min(MICROSECONDS_MAX, Math.max(1, Math.round(durationMs * 1000))));
    if (error !== undefined) this.#failures.set(operation, (this.#failures.get(operation) ?? 0) + 1);
    if (!this.#requests.hasSubscribers) return;
    const code = error instanceof RingdexError ? error.code : undefined;
    this.#requests.publish({ operation, ...names, durationMs, ...(code && { code }) } satisfies RequestMessage);
  }

  snapshot(): Metrics {
    const operations = Object.fromEntries(NAMES.map((name) => [name, this.#describe(name)]));
    return { operations: operations as Metrics['operations'], counters: structuredClone(this.counters) };
  }

  #describe(operation: OperationName): OperationMetrics {
    const histogram = this.#histograms.get(operation);
    const at = (percentile: number): number => (histogram?.percentile(percentile) ?? 0) / 1000;
    const latencyMs = { mean: (histogram?.mean ?? 0) / 1000, p50: at(50), p90: at(90), p99: at(99), max: at(100) };
    return { count: histogram?.count ?? 0, failed: this.#failures.get(operation) ?? 0, latencyMs };
  }
}
