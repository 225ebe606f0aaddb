import type { JobState } from '../metadata/format.js';
import type { Metadata } from '../metadata/metadata.js';
import type { Sequencer } from '../metadata/sequencer.js';
import { splitBucketId } from '../object/address.js';
import type { SharedQuota } from '../rpc/quota.js';
import { toText } from '../util/bytes.js';
import { ignoreFailure, messageOf, RingdexError, show } from '../util/errors.js';
import type { Job, JobProgress, JobResult } from './types.js';
import { Walker, type WalkerDeps } from './walker.js';

/** What a job is to do, before it has begun. */
export type JobSpec = Pick<JobState, 'kind' | 'bucket' | 'order'> & { readonly recordsPerSecond?: number | undefined };

/** The work of one kind of job. The manager does the rest: listing, cancelling, and recording the end. */
export interface JobTask {
  /** Undefined for a job that a restart interrupted, and that cannot go on because its function is gone. */
  readonly run: ((walker: Walker) => Promise<void>) | undefined;
  /** Changes the metadata along with the record of the job's end. It is not called for a job that was replaced. */
  readonly onEnd?: (failure: string | undefined) => void;
  /** The quota of the handle that began the job. */
  readonly quota?: SharedQuota | undefined;
}

export interface StartedJob {
  readonly job: Job;
  /** Another call, or a restart, wants the same job, so no one caller may cancel it by leaving. */
  readonly isShared: boolean;
  /** Has `watcher` called after each batch, until the returned function is. Whoever watches hears of a failure. */
  readonly watch: (watcher: () => void) => () => void;
}

export interface JobManagerDeps extends WalkerDeps {
  readonly metadata: Pick<Metadata, 'endJob' | 'forgetJob' | 'isJobLive'>;
  readonly sequencer: Pick<Sequencer, 'take'>;
}

const WARNINGS_KEPT = 16;

/** Starts, lists and stops a cluster's jobs. */
export class JobManager {
  readonly #jobs = new Map<JobState, Job>();
  readonly #started = new WeakMap<JobState, StartedJob>();
  /** The latest failures of `updateWhere` and `deleteWhere` that no call was waiting to hear of. */
  readonly warnings: string[] = [];

  constructor(private readonly deps: JobManagerDeps) {}

  /** The jobs that are running, and those that the last close or crash interrupted for good. */
  list(where: (state: JobState) => boolean = () => true): Job[] {
    return [...this.#jobs].filter(([state]) => where(state)).map(([, job]) => job);
  }

  /** Draws up a job. Nothing happens until a commit has put it in the metadata's `jobs`, and `start` is called. */
  prepare({ kind, bucket, recordsPerSecond, order }: JobSpec): JobState {
    const counts = { cursor: null, matched: 0, changed: 0, failed: 0, failedKeys: [], firstFailure: null };
    return { id: this.deps.sequencer.take(), kind, bucket, recordsPerSecond, order, ...counts };
  }

  /** Starts a job that has been committed, unless it has started already. */
  start(state: JobState, task: JobTask): StartedJob {
    const started = this.#started.get(state);
    return started ? Object.assign(started, { isShared: true }) : this.#launch(state, task);
  }

  /** Call once the cluster has begun to close. */
  async idle(): Promise<void> {
    await Promise.allSettled(this.list().map((job) => job.done));
  }

  #launch(state: JobState, task: JobTask): StartedJob {
    const { metadata, shutdown } = this.deps;
    const { type, name } = splitBucketId(state.bucket);
    const stopper = new AbortController();
    const walker = new Walker(this.deps, state, stopper.signal, task.quota);
    let phase: JobProgress['state'] = task.run ? 'running' : 'interrupted';
    const onSuccess = (result: JobResult): JobResult => {
      phase = 'done';
      return result;
    };
    const onFailure = (error: unknown): never => {
      if (phase === 'running')
        phase = stopper.signal.aborted ? 'cancelled' : shutdown.hasBegun ? 'interrupted' : 'failed';
      // The job of an index or a feed changes no value, and its failure shows where that is next used.
      if (!isWhereJob(state) || !(error instanceof RingdexError)) throw error;
      const isUnheard = (phase === 'failed' || !task.run) && !walker.isWatched;
      if (isUnheard) this.#warn(`${state.kind} on bucket ${toText(name)} did not finish: ${error.message}`);
      // Only a job that is sure to have written nothing may say so.
      const isUntouched = state.changed === 0 && !walker.hasUnknownWrite && phase !== 'interrupted';
      throw Object.assign(error, { outcome: isUntouched ? 'not-applied' : 'unknown' });
    };
    const done = this.#run(walker, task, stopper.signal).then(onSuccess, onFailure);
    // Nobody need be waiting for a job, but a bug must still show.
    const ended = done.catch(ignoreFailure);
    const job: Job = {
      id: state.id,
      kind: state.kind,
      type: toText(type),
      bucket: toText(name),
      done,
      progress: () => ({ state: phase, matched: state.matched, changed: state.changed, failed: state.failed }),
      cancel: async () => {
        stopper.abort();
        await ended;
        // Until its end is on disk, a crash would bring the job back.
        if (metadata.isJobLive(state.id)) await this.#saveEnd(state);
        this.#jobs.delete(state);
      },
    };
    this.#jobs.set(state, job);
    const started = { job, watch: walker.watch.bind(walker), isShared: false };
    this.#started.set(state, started);
    return started;
  }

  #warn(message: string): void {
    if (this.warnings.push(message) > WARNINGS_KEPT) this.warnings.shift();
  }

  async #run(walker: Walker, task: JobTask, cancellation: AbortSignal): Promise<JobResult> {
    const { state } = walker;
    let failure: string | undefined;
    try {
      const lost = `the job was interrupted after ${state.changed} changes, and its function is gone`;
      if (!task.run) throw new RingdexError('ABORTED', lost);
      await task.run(walker);
      if (state.firstFailure) throw failureOf(state);
      return { matched: state.matched, changed: state.changed };
    } catch (error) {
      failure = messageOf(error);
      throw error;
    } finally {
      // A job that the close cut short stays in the metadata, and resumes at the next opening.
      if (failure === undefined || cancellation.aborted || !this.deps.shutdown.hasBegun)
        await this.#end(state, task, failure);
    }
  }

  async #end(state: JobState, { run, onEnd }: JobTask, failure: string | undefined): Promise<void> {
    const isReplaced = !this.deps.metadata.endJob(state.id);
    // A job that was interrupted for good stays in the list until it is cancelled, so that somebody can learn of it.
    if (run) this.#jobs.delete(state);
    if (!isReplaced) onEnd?.(failure);
    // If this fails, a later save records the end. A finished job that a crash brings back has nothing left to do.
    await this.#saveEnd(state).catch(ignoreFailure);
  }

  async #saveEnd({ id }: JobState): Promise<void> {
    const { metadata, metadataStore } = this.deps;
    await metadataStore.save();
    metadata.forgetJob(id);
  }
}

export function isWhereJob({ kind }: JobState): boolean {
  return kind === 'updateWhere' || kind === 'deleteWhere';
}

export function isIndexJob({ kind }: JobState): boolean {
  return kind === 'createIndex' || kind === 'dropIndex';
}

function failureOf({ kind, failed, failedKeys, firstFailure }: JobState): RingdexError {
  const keys = failedKeys.slice(0, 10).map(show).join(', ') + (failedKeys.length > 10 ? ' and more' : '');
  const message = `${kind} failed on ${failed} of the objects (see keys ${keys}); the first: ${firstFailure!.message}`;
  return Object.assign(new RingdexError(firstFailure!.code, message), { failedKeys });
}
