// What the owner of a cluster and an attached process send each other. Each is one structured clone.
import type { BucketOptions } from '../api/bucket-types.js';
import type { Job, JobProgress, JobResult } from '../jobs/types.js';
import type { Annotated, PlainError } from './cloning.js';

/** It goes up with any change to these messages, or to the table of methods. */
export const PROTOCOL_VERSION = 1;

/** The owner's first message. */
export interface Greeting {
  readonly version: number;
  readonly clusterId: string;
  readonly ringSize: number;
  readonly timeoutMs: number;
}

/** A bucket handle's name and options. `derivedBy` is the id of its `indexes` function. */
export interface HandleSpec extends Pick<BucketOptions, 'type' | 'encoding' | 'binary'> {
  readonly name: string;
  readonly derivedBy: string | undefined;
}

export interface Call {
  readonly id: number;
  /** The cluster, a bucket, or what the call with this id left open: a stream, a job or a `putMany`. */
  readonly target: undefined | HandleSpec | number;
  readonly method: string;
  /** The `Annotated` arguments, cloned when the call was made, less what `signal` and `callbacks` stand for. */
  readonly args: Uint8Array;
  readonly signal?: 'given' | 'aborted' | undefined;
  readonly callbacks?: readonly string[] | undefined;
  /** Whether an update's change is a function. */
  readonly hasChange?: boolean | undefined;
  readonly answers?: readonly Answer[] | undefined;
}

/** `abort` fires the signal of a call. `release` also closes what that call left open. */
export type ToOwner = Call | { readonly abort: number } | { readonly release: number };

export type FromOwner = { readonly id: number } & (
  | { readonly result: Annotated }
  | { readonly error: PlainError }
  | { readonly progress: unknown }
  | { readonly question: Question }
);

/** A write has stored nothing, because it needs to know what one of the caller's functions makes of a value. */
export interface Question {
  readonly of: 'indexes' | 'change';
  readonly input: unknown;
}

export type Answer = Question & ({ readonly output: unknown } | { readonly error: PlainError });

/** What a stream gives at once. A cursor stands for a call of `onCaughtUp`. */
export interface StreamBatch {
  readonly rows: readonly (object | string)[];
  readonly isDone: boolean;
}

export type JobSummary = Pick<Job, 'id' | 'kind' | 'type' | 'bucket'> & { readonly progress: JobProgress };

/** How a job stands. It has a result or an error once it has ended. */
export interface JobReport {
  readonly progress: JobProgress;
  readonly result?: JobResult;
  readonly error?: PlainError;
}
