// How the jobs that build and drop an index move it from one state to the next.
import type { Control } from '../metadata/store.js';
import type { IndexState, JobState } from '../metadata/format.js';
import { RingdexError } from '../util/errors.js';
import type { Deriver } from '../index/deriver.js';
import { backfill, unindex } from './backfill.js';
import type { Walker } from '../jobs/walker.js';

function indexOfJob({ catalog }: Control, { bucket, order }: JobState): IndexState {
  return catalog.settings(bucket).indexes.find(({ field }) => field === order)!;
}

function change(control: Control, job: JobState, changes: Partial<IndexState>): void {
  const index = indexOfJob(control, job);
  control.catalog.setIndex(job.bucket, index.field, { ...index, ...changes });
}

/** A function cannot be stored, so after a restart its build waits for `createIndex`. Returns whether this is such a build. */
export function pauseForFunction(control: Control, job: JobState): boolean {
  const { state, derivedBy } = indexOfJob(control, job);
  if (state !== 'building' || derivedBy === undefined) return false;
  control.jobs.delete(job.id);
  change(control, job, { pausedBuild: job });
  return true;
}

export async function runIndexJob(walker: Walker, deriver: Deriver | undefined): Promise<void> {
  const { control, state: job } = walker;
  if (!control.jobs.has(job.id))
    throw new RingdexError('ABORTED', 'the index was dropped or declared anew during its build');
  const index = indexOfJob(control, job);
  if (index.state === 'ready') return;
  if (job.kind === 'dropIndex') return unindex(walker, index);
  if (index.state === 'building') await backfill(walker, index, deriver);
  if (job.firstFailure && job.foundTerms) await undo(walker);
}

/** A failed build gives a field that had terms of its own back as it was, so that queries of it work again. */
async function undo(walker: Walker): Promise<void> {
  const { control, state: job } = walker;
  if (!control.jobs.has(job.id)) return;
  const { path, isRebuild } = indexOfJob(control, job);
  // The terms that a function has added are right and stay, so the field is neither whole nor as it was.
  if (path === null && (job.changed > 0 || isRebuild)) return;
  change(control, job, { state: 'dropping' });
  await unindex(walker, indexOfJob(control, job));
  if (control.jobs.has(job.id)) change(control, job, { isUndone: true });
}

export function endIndexJob(control: Control, job: JobState, failure: string | undefined): void {
  const { state, field } = indexOfJob(control, job);
  if (state === 'ready') return;
  if (failure === undefined && job.kind === 'dropIndex') control.catalog.setIndex(job.bucket, field, undefined);
  else change(control, job, { state: failure === undefined ? 'ready' : 'failed', failure, isRebuild: undefined });
  control.changes.notify();
}
