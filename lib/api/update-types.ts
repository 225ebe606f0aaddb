import type { JobProgress } from '../jobs/types.js';
import type { Expiry, Indexes, WriteOptions } from './object-types.js';
import type { Filter } from './query-types.js';

export interface IndexEdits {
  readonly addIndexes?: Indexes | undefined;
  /** Terms, or the names of whole indexes. They go before `addIndexes` come. */
  readonly removeIndexes?: Indexes | readonly string[] | undefined;
}

/** By dotted paths within the value. */
export interface Operators extends IndexEdits {
  /** A missing field counts as 0. */
  readonly $inc?: Readonly<Record<string, number>> | undefined;
  readonly $set?: object | undefined;
  readonly $unset?: Readonly<Record<string, unknown>> | readonly string[] | undefined;
}

/** A function runs once for each object, under its lock, and returns the new value without waiting. */
export type Update<Value> = Operators | ((value: Value) => Value);

/** Without `ttlMs`, the object keeps its expiry. */
export interface UpdateOptions<Start> extends IndexEdits, Expiry, WriteOptions {
  /** Fail with `CONDITION_FAILED` unless the object passes. It does not stop an upsert. */
  readonly if?: Filter;
  /** The value to start from, if the key is missing. */
  readonly upsert?: Start | undefined;
}

export interface JobOptions {
  readonly recordsPerSecond?: number | undefined;
  /** Resolve once the job has started, not once it is done. Then watch it, or cancel it, through the `Job`. */
  readonly background?: boolean | undefined;
  /** Cancels the job. What it has changed stays changed. Not with `background`. */
  readonly signal?: AbortSignal | undefined;
  /** Called after each batch, and once at the end. Not with `background`. */
  readonly onProgress?: ((progress: JobProgress) => void) | undefined;
}

export interface UpdateWhereOptions extends JobOptions, IndexEdits, Expiry {}

export interface IndexOptions extends JobOptions {
  /** Where its terms are in a JSON value. Without it, writes give them, or the handle's `indexes` function derives them. */
  readonly path?: string | undefined;
  /** Also keep the index by term, so that an `eq` query reads one partition. Each new term costs a write. */
  readonly lookup?: boolean | undefined;
  /** Let only one object hold each term. It implies `lookup`. */
  readonly unique?: boolean | undefined;
  /** Also keep its entries in memory on each vnode, within `memoryBytes`. This alone may be changed by a later call. */
  readonly resident?: boolean | undefined;
}

export interface IndexDefinition {
  readonly name: string;
  readonly path: string | undefined;
  readonly lookup: boolean;
  readonly unique: boolean;
  readonly resident: boolean;
  readonly state: 'building' | 'ready' | 'failed' | 'dropping';
}
