// The options and results of the calls that act on the whole cluster. Users see these types.
import type { Consistency } from '../metadata/types.js';
import type { Counters, Transfer } from '../runtime/telemetry.js';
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
export type OperationName = 'get' | 'put' | 'delete' | 'query' | 'transaction';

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
  /** These two are empty for a transaction. */
  readonly type: string;
  readonly bucket: string;
  readonly durationMs: number;
  /** Present if it failed. */
  readonly code?: ErrorCode;
}

/** Used only when the cluster is created. */
export interface ClusterShape {
  /** A count, for nodes named n1, n2 and so on, or their names. The default is 5. */
  readonly nodes?: number | readonly string[] | undefined;
  /** The number of vnodes: a power of two from 8 to 1024. The default is 64. */
  readonly ringSize?: number | undefined;
  /** A node name for each vnode. It implies the other two. */
  readonly owners?: readonly string[] | undefined;
  /** How many replicas each object has, unless its bucket or type says otherwise. The default is 3. */
  readonly nVal?: number | undefined;
}

/** Used on every open. */
export interface ClusterSettings {
  /** Sync each write to disk before acknowledging it. The default is true. */
  readonly sync?: boolean | undefined;
  /** The budget for caches, write buffers, Bloom filters and index rows, over all nodes. The default is 192 MiB. */
  readonly memoryBytes?: number | undefined;
  /** The default is 5,000. */
  readonly timeoutMs?: number | undefined;
  readonly consistency?: Consistency | undefined;
  /** How many objects one message of a transfer carries. The default is 256. */
  readonly transferBatch?: number | undefined;
  /** Run `repair()` slowly in the background, over and over. The default is true. */
  readonly antiEntropy?: boolean | undefined;
  /** Fixes the cluster's random choices. */
  readonly seed?: number | undefined;
}

export type NodeState = 'up' | 'stopped' | 'unreachable' | 'rebuilding' | 'leaving';

/** It prints as tables. */
export interface ClusterStatus {
  readonly nodes: { readonly name: string; readonly state: NodeState }[];
  readonly transfers: Transfer[];
  /** Primaries that lack acknowledged writes. No read uses them for these partitions. */
  readonly behind: { readonly vnode: number; readonly node: string; readonly partitions: number[] }[];
  readonly cache: CacheStatus;
  readonly warnings: string[];
  toString(): string;
}

/** The index rows that the nodes hold in memory. The counts are of reads of one vnode's entries, since the cluster opened. */
export interface CacheStatus {
  readonly usedBytes: number;
  /** The part of `usedBytes` that resident indexes hold. */
  readonly pinnedBytes: number;
  readonly limitBytes: number;
  readonly hits: number;
  readonly misses: number;
  /** From 0 to 1, and 0 before any read. */
  readonly hitRate: number;
}

export interface StartOptions {
  /** The node's directory in `nodeDirs` is on a new disk, not on a mount that is missing: rebuild its store there. */
  readonly newDisk?: boolean | undefined;
}

export interface ChangeOptions {
  /** Return the moves and warnings, and change nothing. */
  readonly dryRun?: boolean | undefined;
}

export interface RemoveOptions extends ChangeOptions {
  /** Go on even if acknowledged writes are lost, and make the partitions that have lost some readable again. */
  readonly acceptLoss?: boolean | undefined;
}

export interface RingChange {
  readonly moves: { readonly vnode: number; readonly from: string; readonly to: string }[];
  readonly warnings: string[];
}

export interface RingRemoval extends RingChange {
  /** Empty unless `acceptLoss` was needed. */
  readonly partitionsLost: number[];
}
