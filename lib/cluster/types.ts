import type { Counters } from '../runtime/telemetry.js';
import type { ErrorCode } from '../util/errors.js';

/** Counted in bytes. `total` grows as the cluster is written to, and only the last report has `done` equal to it. */
export interface BackupProgress {
  readonly done: number;
  readonly total: number;
}

export interface BackupOptions {
  readonly onProgress?: ((progress: BackupProgress) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** `'query'` includes streams and counts. Each object of a bulk call counts as one `'get'` or `'put'`. */
export type OperationName = 'get' | 'put' | 'delete' | 'query';

export interface OperationMetrics {
  readonly count: number;
  readonly failed: number;
  /** From a histogram with two significant figures. */
  readonly latencyMs: Readonly<Record<'mean' | 'p50' | 'p90' | 'p99' | 'max', number>>;
}

/** Totals since the cluster was opened. */
export interface Metrics {
  readonly operations: Readonly<Record<OperationName, OperationMetrics>>;
  readonly counters: Readonly<Counters>;
}

/** Published on the diagnostics channel `ringdex:request` as each operation ends. */
export interface RequestMessage {
  readonly operation: OperationName;
  readonly type: string;
  readonly bucket: string;
  readonly durationMs: number;
  /** Present if it failed. */
  readonly code?: ErrorCode;
}
