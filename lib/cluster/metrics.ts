import { channel } from 'node:diagnostics_channel';
import { createHistogram, type RecordableHistogram } from 'node:perf_hooks';
import type { Control } from '../metadata/store.js';
import { RingdexError } from '../util/errors.js';
import type { Metrics, OperationMetrics, OperationName, RequestMessage } from './types.js';

const NAMES: readonly OperationName[] = ['get', 'put', 'delete', 'query'];
const MICROSECONDS_MAX = 3_600_000_000;

/** Times the calls of a cluster, and publishes them. */
export class Meter {
  readonly #control: Control;
  readonly #requests = channel('ringdex:request');
  readonly #histograms = new Map<OperationName, RecordableHistogram>();
  readonly #failures = new Map<OperationName, number>();

  constructor(control: Control) {
    this.#control = control;
  }

  /** Call when an operation that began at `startedAt` has ended, with its error if it failed. */
  record(
    operation: OperationName,
    names: Pick<RequestMessage, 'type' | 'bucket'>,
    startedAt: number,
    error?: unknown,
  ): void {
    const durationMs = this.#control.runtime.clock.elapsed() - startedAt;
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
    return { operations: operations as Metrics['operations'], counters: { ...this.#control.counters } };
  }

  #describe(operation: OperationName): OperationMetrics {
    const histogram = this.#histograms.get(operation);
    const at = (percentile: number): number => (histogram?.percentile(percentile) ?? 0) / 1000;
    const latencyMs = { mean: (histogram?.mean ?? 0) / 1000, p50: at(50), p90: at(90), p99: at(99), max: at(100) };
    return { count: histogram?.count ?? 0, failed: this.#failures.get(operation) ?? 0, latencyMs };
  }
}
