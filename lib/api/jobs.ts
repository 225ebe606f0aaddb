import { checkPath } from '../filter/path.js';
import type { Field } from '../index/field.js';
import type { IndexRequest } from '../indexing/manager.js';
import type { StartedJob } from '../jobs/manager.js';
import type { Job } from '../jobs/types.js';
import { abortError, abortListeners, tellProgress } from '../util/abort.js';
import { invalidArgument, RingdexError } from '../util/errors.js';
import type { BucketContext } from './bucket-context.js';
import { boolean, callable, type Check, checkOptions, type Checks, rate, WAIT_CHECKS } from './check.js';
import type { IndexOptions, JobOptions } from './update-types.js';

const JOB_CHECKS: Checks = {
  recordsPerSecond: rate,
  background: boolean,
  signal: WAIT_CHECKS.signal!,
  onProgress: callable,
};

/** Checks the options that every job takes, and the `others` of its own kind. Call before the job is committed. */
export function checkJobOptions(subject: string, options: JobOptions, others?: Checks): void {
  checkOptions(subject, options, { ...others, ...JOB_CHECKS });
  const { background, signal, onProgress } = options;
  if (background && (signal ?? onProgress)) {
    throw invalidArgument('a background job takes no signal or onProgress: use its cancel() and progress()');
  }
  if (signal?.aborted) throw abortError(signal);
}

export function parseIndexOptions({ deriver }: BucketContext, { kind }: Field, options: IndexOptions): IndexRequest {
  const path: Check = (given) => checkPath(given, 'path');
  checkJobOptions('createIndex', options, { path, lookup: boolean, unique: boolean, resident: boolean });
  const { unique = false, lookup = unique, resident, recordsPerSecond, signal } = options;
  if (unique && !lookup) throw invalidArgument('a unique index is a lookup index, so lookup cannot be false');
  if (lookup && kind === 'geo') throw invalidArgument('a _geo index cannot be a lookup or unique index');
  return { path: options.path ?? null, lookup, unique, resident, deriver, recordsPerSecond, signal };
}

/** Resolves once the job is done, or at once with `background`. A signal, or an `onProgress` that throws, cancels it. */
export async function awaitJob(started: StartedJob, { background, signal, onProgress }: JobOptions): Promise<Job> {
  const { job, watch } = started;
  if (background) return job;
  let interruption: RingdexError | undefined;
  let leave: (error: RingdexError) => void;
  const left = new Promise<never>((_, reject) => {
    leave = reject;
  });
  const interrupt = (error: RingdexError): void => {
    interruption ??= error;
    if (started.isShared) return leave(error);
    // The call learns of the end from `done`.
    job.cancel().catch(() => {});
  };
  const onAbort = (): void => interrupt(abortError(signal));
  const report = (): void => tellProgress(onProgress, job.progress(), interrupt);
  const unwatch = watch(report);
  const listeners = signal && abortListeners(signal).add(onAbort);
  if (signal?.aborted) onAbort();
  try {
    await Promise.race([job.done, left]);
    report();
    return job;
  } catch (error) {
    if (!interruption || !(error instanceof RingdexError) || error.code !== 'ABORTED') throw error;
    throw Object.assign(interruption, error.outcome && { outcome: error.outcome });
  } finally {
    unwatch();
    listeners?.delete(onAbort);
  }
}
