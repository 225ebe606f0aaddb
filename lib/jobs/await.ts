import { RingdexError } from '../util/errors.js';
import { abortError, abortListeners, tellProgress } from '../util/signal.js';
import type { StartedJob } from './manager.js';
import type { Job, JobProgress } from './types.js';

interface AwaitOptions {
  readonly background?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: JobProgress) => void) | undefined;
}

/** Resolves once the job is done, or at once with `background`. A signal, or an `onProgress` that throws, cancels it. */
export async function awaitJob(started: StartedJob, { background, signal, onProgress }: AwaitOptions): Promise<Job> {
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
