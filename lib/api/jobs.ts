import { abortError, abortListeners, tellProgress } from '../util/abort.js';
import { invalidArgument, RingdexError } from '../util/errors.js';
import type { Started } from '../jobs/manager.js';
import type { Job } from '../jobs/types.js';
import { boolean, type Checks, callable, rate, WAIT_CHECKS } from './check.js';
import type { JobOptions } from './update-types.js';

export const JOB_CHECKS: Checks = {
  recordsPerSecond: rate,
  background: boolean,
  signal: WAIT_CHECKS.signal!,
  onProgress: callable,
};

/** Call before the job is committed. */
export function checkJobOptions({ background, signal, onProgress }: JobOptions): void {
  if (background && (signal ?? onProgress)) {
    throw invalidArgument('a background job takes no signal or onProgress: use its cancel() and progress()');
  }
  if (signal?.aborted) throw abortError(signal);
}

/** Resolves once the job is done, or at once with `background`. A signal, or an `onProgress` that throws, cancels it. */
export async function finish(started: Started, { background, signal, onProgress }: JobOptions): Promise<Job> {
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
