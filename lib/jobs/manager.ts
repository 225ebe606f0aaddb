import { toText } from '../util/bytes.js';
import type { Control } from '../metadata/store.js';
import type { JobState } from '../metadata/format.js';
import { messageOf, RingdexError, show } from '../util/errors.js';
import type { Deriver } from '../index/deriver.js';
import type { Supervisor } from '../cluster/supervisor.js';
import { type BucketId, splitBucketId } from '../object/address.js';
import type { Planner } from '../query/planner.js';
import { endIndexJob, pauseForFunction, runIndexJob } from '../indexing/index-job.js';
import type { Job, JobProgress, JobResult } from './types.js';
import { Walker } from './walker.js';
import { runWhere, type WhereOrder } from './where.js';

export interface Commission {
  readonly kind: Job['kind'];
  readonly bucket: BucketId;
  readonly recordsPerSecond?: number | undefined;
  /** An index's field, or a `WhereOrder`. */
  readonly order: string | WhereOrder;
}

/** What a job needs that the metadata cannot hold. */
interface Means {
  readonly order: Commission['order'] | null;
  readonly pace?: Walker['pace'];
  /** The function that a build takes its terms from. */
  readonly deriver?: Deriver | undefined;
}

export interface Started {
  readonly job: Job;
  /** Another call, or a restart, wants the same job, so no one caller may cancel it by leaving. */
  readonly isShared: boolean;
  /** Has `watcher` called after each batch, until the returned function is. Whoever watches hears of a failure. */
  readonly watch: (watcher: () => void) => () => void;
}

const FAILURES_KEPT = 16;

/** Starts, lists and stops a cluster's jobs, and takes them up again after a restart. */
export class JobManager {
  readonly #control: Control;
  readonly #planner: Planner;
  readonly #supervisor: Supervisor;
  readonly #jobs = new Map<JobState, Job>();
  readonly #launched = new WeakMap<JobState, Started>();
  /** The latest failures of `updateWhere` and `deleteWhere` that no call was waiting to hear of. */
  readonly unheardFailures: string[] = [];

  constructor(control: Control, planner: Planner, supervisor: Supervisor) {
    this.#supervisor = supervisor;
    this.#control = control;
    this.#planner = planner;
  }

  /** Those that are running, and those that the last close or crash interrupted for good. */
  get jobs(): Job[] {
    return [...this.#jobs.values()];
  }

  resume(): void {
    for (const state of this.#control.jobs.values()) {
      const order = state.order as Means['order'];
      if (typeof order !== 'string' || !pauseForFunction(this.#control, state)) this.#launch(state, { order });
    }
  }

  /** Draws up a job. It changes nothing until a commit has put it in the metadata's `jobs`, and `run` is called. */
  prepare({ kind, bucket, recordsPerSecond, order }: Commission): JobState {
    const isPlain = typeof order === 'string' || !(order.update?.transform ?? order.update?.deriver);
    const counts = { cursor: null, matched: 0, changed: 0, failed: 0, failedKeys: [], firstFailure: null };
    return {
      id: this.#control.sequencer.take(),
      kind,
      bucket,
      recordsPerSecond,
      order: isPlain ? order : null,
      ...counts,
    };
  }

  /** Starts a job that has been committed, unless it has started already. */
  run(state: JobState, means: Means): Started {
    const started = this.#launched.get(state);
    return started ? Object.assign(started, { isShared: true }) : this.#launch(state, means);
  }

  /** Call with `closing` set. */
  async idle(): Promise<void> {
    await Promise.allSettled(this.jobs.map((job) => job.done));
  }

  #launch(state: JobState, means: Means): Started {
    const { order, pace } = means;
    const { type, name } = splitBucketId(state.bucket);
    const stopper = new AbortController();
    const walker = Object.assign(new Walker(this.#control, this.#planner, state, stopper.signal), { pace });
    let phase: JobProgress['state'] = order === null ? 'interrupted' : 'running';
    const done = this.#conduct(walker, means).then(
      (result) => {
        phase = 'done';
        return result;
      },
      (error: unknown) => {
        if (phase === 'running')
          phase = stopper.signal.aborted ? 'cancelled' : this.#control.closing ? 'interrupted' : 'failed';
        if (typeof order === 'string' || !(error instanceof RingdexError)) throw error;
        const isUnheard = (phase === 'failed' || order === null) && walker.watchers.size === 0;
        if (isUnheard) this.#noteFailure(`${state.kind} on bucket ${toText(name)} did not finish: ${error.message}`);
        // Only a job that is sure to have written nothing may say so.
        const isUntouched = state.changed === 0 && !walker.hasUnknownWrite && phase !== 'interrupted';
        throw Object.assign(error, { outcome: isUntouched ? 'not-applied' : 'unknown' });
      },
    );
    // Nobody need be waiting for a job, but a bug must still show.
    const ended = done.then(
      () => {},
      (error: unknown) => {
        if (!(error instanceof RingdexError)) throw error;
      },
    );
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
        if (this.#control.endingJobs.has(state.id)) await this.#saveEnd(state);
        this.#jobs.delete(state);
      },
    };
    this.#jobs.set(state, job);
    const watch = (watcher: () => void): (() => void) => {
      walker.watchers.add(watcher);
      return () => void walker.watchers.delete(watcher);
    };
    const started = { job, watch, isShared: false };
    this.#launched.set(state, started);
    return started;
  }

  #noteFailure(message: string): void {
    if (this.unheardFailures.push(message) > FAILURES_KEPT) this.unheardFailures.shift();
  }

  async #conduct(walker: Walker, { order, deriver }: Means): Promise<JobResult> {
    const { state, control } = walker;
    let failure: string | undefined;
    try {
      if (order === null) {
        throw new RingdexError(
          'ABORTED',
          `the job was interrupted after ${state.changed} changes, and its function is gone`,
        );
      }
      await this.#stopReplaced(state);
      if (typeof order === 'string') await this.#index(walker, deriver);
      else await runWhere(walker, order);
      if (state.firstFailure) throw failureOf(state);
      return { matched: state.matched, changed: state.changed };
    } catch (error) {
      failure = messageOf(error);
      throw error;
    } finally {
      // A job that the close cut short stays on the books.
      if (failure === undefined || walker.isCancelled || !control.closing) await this.#strikeOff(state, failure);
    }
  }

  /** A drop or a new build takes the place of its index's build, and begins once that has stopped. */
  async #stopReplaced({ id, bucket, order }: JobState): Promise<void> {
    const isBuild = (other: JobState): boolean =>
      other.id < id && other.kind === 'createIndex' && other.bucket === bucket && other.order === order;
    const builds = [...this.#jobs].filter(([other]) => isBuild(other));
    await Promise.allSettled(builds.map(([, job]) => job.cancel()));
  }

  async #index(walker: Walker, deriver: Deriver | undefined): Promise<void> {
    await Promise.all(this.#supervisor.nodes.map((node) => node.loadResidents()));
    await runIndexJob(walker, deriver);
  }

  async #strikeOff(state: JobState, failure: string | undefined): Promise<void> {
    const { endingJobs, jobs } = this.#control;
    const { order } = state;
    const isReplaced = !jobs.delete(state.id);
    endingJobs.add(state.id);
    if (order !== null || this.#jobs.get(state)?.progress().state === 'running') this.#jobs.delete(state);
    if (typeof order === 'string' && !isReplaced) endIndexJob(this.#control, state, failure);
    // If this fails, a later save records the end. A finished job that a crash brings back has nothing left to do.
    await this.#saveEnd(state).catch(() => {});
  }

  async #saveEnd({ id }: JobState): Promise<void> {
    await this.#control.saver.save();
    this.#control.endingJobs.delete(id);
  }
}

function failureOf({ kind, failed, failedKeys, firstFailure }: JobState): RingdexError {
  const keys = failedKeys.slice(0, 10).map(show).join(', ') + (failedKeys.length > 10 ? ' and more' : '');
  const message = `${kind} failed on ${failed} of the objects (keys ${keys}); the first: ${firstFailure!.message}`;
  return Object.assign(new RingdexError(firstFailure!.code, message), { failedKeys });
}
