import { toText } from '../bytes.js';
import type { Control } from '../control/control.js';
import type { Metadata } from '../control/metadata.js';
import type { IndexState, JobState } from '../control/state.js';
import { RingdexError, show } from '../errors.js';
import type { Supervisor } from '../heal/supervisor.js';
import { type BucketId, splitBucketId } from '../object/id.js';
import type { Planner } from '../query/planner.js';
import { dropMappings, reindex } from './indexing.js';
import type { Job, JobProgress, JobResult } from './types.js';
import { Walker } from './walk.js';
import { runWhere, type WhereOrder } from './where.js';

export interface Commission {
  readonly kind: Job['kind'];
  readonly bucket: BucketId;
  readonly recordsPerSecond?: number | undefined;
  /** An index's field, or a `WhereOrder`. */
  readonly order: string | WhereOrder;
  readonly pace?: Walker['pace'];
}

/** Starts, lists and stops a cluster's jobs, and takes them up again after a restart. */
export class Foreman {
  readonly #control: Control;
  readonly #planner: Planner;
  readonly #supervisor: Supervisor;
  readonly #jobs = new Map<JobState, Job>();
  readonly #launched = new WeakMap<JobState, Job>();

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
    for (const state of this.#control.jobs.values())
      this.#launch(state, state.order as Commission['order'] | null, undefined);
  }

  /** Draws up a job. It changes nothing until a commit has put it in the metadata's `jobs`, and `run` is called. */
  prepare({ kind, bucket, recordsPerSecond, order }: Commission): JobState {
    const isPlain = typeof order === 'string' || !(order.update?.transform ?? order.update?.derive);
    const counts = { cursor: null, matched: 0, changed: 0, failed: 0, failedKeys: [], firstFailure: null };
    return {
      id: this.#control.epochs.take(),
      kind,
      bucket,
      recordsPerSecond,
      order: isPlain ? order : null,
      ...counts,
    };
  }

  /** Starts a job that has been committed, unless it has started already. */
  run(state: JobState, { order, pace }: Pick<Commission, 'order' | 'pace'>): Job {
    return this.#launched.get(state) ?? this.#launch(state, order, pace);
  }

  /** Call with `closing` set. */
  async idle(): Promise<void> {
    await Promise.allSettled(this.jobs.map((job) => job.done));
  }

  #launch(state: JobState, order: Commission['order'] | null, pace: Walker['pace']): Job {
    const stopper = new AbortController();
    const walker = Object.assign(new Walker(this.#control, this.#planner, state, stopper.signal), { pace });
    let phase: JobProgress['state'] = order === null ? 'interrupted' : 'running';
    const done = this.#conduct(walker, order).then(
      (result) => {
        phase = 'done';
        return result;
      },
      (error: unknown) => {
        if (phase === 'running')
          phase = stopper.signal.aborted ? 'cancelled' : this.#control.closing ? 'interrupted' : 'failed';
        throw error;
      },
    );
    // Nobody need be waiting for a job, but a bug must still show.
    const ended = done.then(
      () => {},
      (error: unknown) => {
        if (!(error instanceof RingdexError)) throw error;
      },
    );
    const { type, name } = splitBucketId(state.bucket);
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
    this.#launched.set(state, job);
    return job;
  }

  async #conduct(walker: Walker, order: Commission['order'] | null): Promise<JobResult> {
    const { state, control } = walker;
    let isWhole = false;
    try {
      if (order === null) {
        throw new RingdexError(
          'ABORTED',
          `the job was interrupted after ${state.changed} changes, and its function is gone`,
        );
      }
      await this.#stopReplaced(state);
      if (typeof order === 'string') await this.#index(walker, order);
      else await runWhere(walker, order);
      if (state.firstFailure) throw failureOf(state);
      isWhole = true;
      return { matched: state.matched, changed: state.changed };
    } finally {
      // A job that the close cut short stays on the books.
      if (isWhole || walker.isCancelled || !control.closing) await this.#strikeOff(state, isWhole);
    }
  }

  /** A drop takes the place of its index's build, and begins once that has stopped. */
  async #stopReplaced({ kind, bucket, order }: JobState): Promise<void> {
    const isBuild = (other: JobState): boolean =>
      other.kind === 'createIndex' && other.bucket === bucket && other.order === order;
    const builds = kind === 'dropIndex' ? [...this.#jobs].filter(([other]) => isBuild(other)) : [];
    await Promise.allSettled(builds.map(([, job]) => job.cancel()));
  }

  async #index(walker: Walker, field: string): Promise<void> {
    const index = this.#indexOf(walker.state.bucket, field);
    await Promise.all(this.#supervisor.nodes.map((node) => node.loadResidents()));
    if (!walker.control.jobs.has(walker.state.id))
      throw new RingdexError('ABORTED', 'the index was dropped during its build');
    if (index.state === 'ready') return;
    await reindex(walker, index);
    if (index.state === 'dropping') await dropMappings(walker, index);
  }

  async #strikeOff(state: JobState, isWhole: boolean): Promise<void> {
    const { catalog, changes, endingJobs, jobs } = this.#control;
    const { bucket, order, kind } = state;
    const isReplaced = !jobs.delete(state.id);
    endingJobs.add(state.id);
    if (order !== null || this.#jobs.get(state)?.progress().state === 'running') this.#jobs.delete(state);
    if (typeof order === 'string' && !isReplaced && this.#indexOf(bucket, order).state !== 'ready') {
      const next =
        isWhole && kind === 'dropIndex'
          ? undefined
          : ({ ...this.#indexOf(bucket, order), state: isWhole ? 'ready' : 'failed' } as const);
      catalog.setIndex(bucket, order, next);
      changes.notify();
    }
    // If this fails, a later save records the end. A finished job that a crash brings back has nothing left to do.
    await this.#saveEnd(state).catch(() => {});
  }

  async #saveEnd({ id }: JobState): Promise<void> {
    await this.#control.saver.save();
    this.#control.endingJobs.delete(id);
  }

  #indexOf(bucket: BucketId, field: string): IndexState {
    return this.#control.catalog.settings(bucket).indexes.find((index) => index.field === field)!;
  }
}

/** The unfinished job that builds or drops an index. */
export function jobOn({ jobs }: Metadata, bucket: BucketId, field: string): JobState | undefined {
  return [...jobs.values()].find((state) => state.bucket === bucket && state.order === field);
}

function failureOf({ kind, failed, failedKeys, firstFailure }: JobState): RingdexError {
  const keys = failedKeys.slice(0, 10).map(show).join(', ') + (failedKeys.length > 10 ? ' and more' : '');
  const message = `${kind} failed on ${failed} of the objects (keys ${keys}); the first: ${firstFailure!.message}`;
  return Object.assign(new RingdexError(firstFailure!.code, message), { failedKeys });
}
