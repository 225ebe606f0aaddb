import type { Bucket } from '../api/bucket-types.js';
import type { AnyQuery } from '../api/query-types.js';
import type { IndexOptions, JobOptions, Update } from '../api/update-types.js';
import { RingdexError } from '../util/errors.js';
import type { Job } from '../jobs/types.js';
import { canonicalFields } from './canonical.js';
import type { HistoryRecorder, Writable } from './history-recorder.js';
import type { RecordedDeclaration, RecordedJob, RecordedQueryShape } from './history.js';
import { type Updater, watchChange } from './recorded-changes.js';

type Lasting = Writable<RecordedJob> | Writable<RecordedDeclaration>;

/** Ends a call when its job does. A job outlives its process, so this is done again after each restart. */
export function followJob(chronicle: HistoryRecorder, job: Job, isResumed: boolean): void {
  const call = chronicle.jobs.get(job.id);
  if (!call) return;
  void job.done.then(
    ({ changed }) =>
      chronicle.end<RecordedJob>(call as RecordedJob, {
        outcome: 'acknowledged',
        // A process that ends takes the count of its last batch with it.
        ...((call as Lasting).kind === 'job' && !isResumed && { changed }),
      }),
    ({ code }: RingdexError) => code !== 'CLOSED' && chronicle.end<RecordedJob>(call as RecordedJob, { error: code }),
  );
}

/** The methods that put a bucket's background work into the history. */
export function recordJobs(bucket: Bucket, name: string, updater: Updater, chronicle: HistoryRecorder): object {
  const follow = async (call: Lasting, start: () => Promise<Job>, options: JobOptions | undefined): Promise<Job> => {
    const job = await start().catch((error: unknown) => {
      // After any other failure the job may exist all the same.
      if (!(error instanceof RingdexError)) throw error;
      const isRefusal =
        /^(INVALID|LIMIT|CONFLICT)/.test(error.code) && error.outcome !== 'unknown' && !error.failedKeys;
      if (isRefusal) chronicle.end<RecordedJob>(call as RecordedJob, { outcome: 'not-applied', error: error.code });
      else if (!options?.background && error.code !== 'CLOSED')
        chronicle.end<RecordedJob>(call as RecordedJob, { error: error.code });
      throw error;
    });
    if (call.kind === 'index') call.declaredAt = chronicle.mark();
    chronicle.jobs.set(job.id, call);
    followJob(chronicle, job, false);
    return job;
  };
  const beginJob = (query: AnyQuery, fields: Partial<RecordedJob>): Lasting =>
    chronicle.begin<RecordedJob>(
      { kind: 'job', bucket: name, query: canonicalFields(query) as RecordedQueryShape, outcome: 'unknown', ...fields },
      true,
    );
  const beginIndex = (index: unknown, fields: Partial<RecordedDeclaration>): Writable<RecordedDeclaration> =>
    chronicle.begin<RecordedDeclaration>(
      { kind: 'index', bucket: name, index: String(index).toLowerCase(), outcome: 'unknown', ...fields },
      true,
    );
  return {
    async updateWhere(query: AnyQuery, given: Update<unknown>, options?: JobOptions): Promise<Job> {
      const { recorded, update, stop } = watchChange(updater, given, options);
      const starting = follow(
        beginJob(query, { update: recorded }),
        () => bucket.updateWhere(query, update, options),
        options,
      );
      starting.then((job) => job.done).then(stop, stop);
      return starting;
    },
    deleteWhere: (query: AnyQuery, options?: JobOptions) =>
      follow(beginJob(query, { deletes: true }), () => bucket.deleteWhere(query, options), options),
    createIndex: (index: string, options?: IndexOptions) =>
      follow(
        beginIndex(index, { path: options?.path, unique: options?.unique }),
        () => bucket.createIndex(index, options),
        options,
      ),
    async dropIndex(index: string): Promise<void> {
      const call = beginIndex(index, { drops: true });
      await bucket.dropIndex(index);
      chronicle.end<RecordedDeclaration>(call, { outcome: 'acknowledged' });
    },
  };
}
