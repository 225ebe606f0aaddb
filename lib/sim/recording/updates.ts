// Records updates and jobs by what the caller asked for, so that the checker need not trust what the store returns.
import type {
  Bucket,
  Encoding,
  IndexEdits,
  IndexOptions,
  JobOptions,
  Operators,
  Update,
  UpdateOptions,
} from '../../api/bucket-types.js';
import { isRecord } from '../../api/check.js';
import type { AnyQuery } from '../../api/query-types.js';
import type { Job } from '../../jobs/types.js';
import { RingdexError } from '../../util/errors.js';
import type {
  RecordedChange,
  RecordedDeclaration,
  RecordedIndexes,
  RecordedJob,
  RecordedQueryShape,
} from '../history.js';
import { canonicalFields, canonicalIndexes, canonicalValue } from './canonical.js';
import type { HistoryRecorder, Writable } from './recorder.js';

type Derivation = readonly [value: unknown, indexes: RecordedIndexes];

/** The parts of a bucket handle that its updates depend on. */
export interface Updater {
  readonly encoding: Encoding | undefined;
  /** If the handle has an `indexes` function, the lists that collect its answers: one for each update under way. */
  readonly derivations: Set<Derivation[]> | undefined;
}

export interface WatchedChange {
  /** The change for the history, which grows as the store calls the caller's functions. */
  readonly recorded: RecordedChange;
  /** What to give the store in place of the caller's update. */
  readonly update: Update<unknown>;
  /** Call this once the store has finished with the update. */
  readonly stop: () => void;
}

export function watchChange(
  { encoding, derivations }: Updater,
  given: Update<unknown>,
  options: UpdateOptions<unknown> = {},
): WatchedChange {
  const copy = (value: unknown): unknown => canonicalValue(value, encoding);
  const transformed: [unknown, unknown][] = [];
  const derived: Derivation[] = [];
  const transform = (value: unknown): unknown => {
    const before = copy(value);
    const after = (given as (value: unknown) => unknown)(value);
    transformed.push([before, copy(after)]);
    return after;
  };
  const isFunction = typeof given === 'function';
  derivations?.add(derived);
  const stop = (): void => void derivations?.delete(derived);
  try {
    const recorded = {
      ...(isFunction ? { transformed } : operatorsOf(given, encoding)),
      ...editsOf([isFunction ? {} : given, options]),
      ...(derivations && { derived }),
      upsert: options.upsert === undefined ? undefined : copy(options.upsert),
      ttlMs: options.ttlMs && Math.ceil(options.ttlMs),
    };
    return { recorded, update: isFunction ? transform : given, stop };
  } catch {
    // The update is malformed. The store will refuse it too, and say why.
    return { recorded: {}, update: given, stop };
  }
}

function operatorsOf(given: Operators, encoding: Encoding | undefined): RecordedChange {
  const { $unset, $pull, addIndexes: _, removeIndexes: __, ...others } = given;
  const unset = Array.isArray($unset) ? $unset : Object.keys($unset ?? {});
  const copied = canonicalValue(
    { ...others, $unset: unset.length > 0 ? unset : undefined },
    encoding === 'msgpack' ? encoding : 'json',
  );
  return { ...(copied as RecordedChange), ...($pull && { $pull: canonicalFields($pull) }) };
}

function editsOf(edits: readonly IndexEdits[]): RecordedChange {
  const merged = (maps: readonly (object | undefined)[]): RecordedIndexes => {
    const [first = {}, second = {}] = maps.map(canonicalIndexes);
    const names = Object.keys({ ...first, ...second });
    return Object.fromEntries(names.map((name) => [name, [...(first[name] ?? []), ...(second[name] ?? [])]]));
  };
  const removals = edits.map(({ removeIndexes }) => removeIndexes);
  return {
    addIndexes: merged(edits.map(({ addIndexes }) => addIndexes)),
    removeIndexes: merged(removals.filter((removal) => !Array.isArray(removal))),
    clearIndexes: removals
      .flatMap((removal) => (Array.isArray(removal) ? (removal as string[]) : []))
      .map((name) => name.toLowerCase()),
  };
}

type JobCall = Writable<RecordedJob> | Writable<RecordedDeclaration>;

/** Ends a call when its job does. A job outlives its process, so this is done again after each restart. */
export function followJob(recorder: HistoryRecorder, job: Job, isResumed: boolean): void {
  const call = recorder.jobs.get(job.id);
  if (!call) return;
  void job.done.then(
    ({ changed }) =>
      recorder.end<RecordedJob>(call as RecordedJob, {
        outcome: 'acknowledged',
        // A process that ends takes the count of its last batch with it.
        ...((call as JobCall).kind === 'job' && !isResumed && { changed }),
      }),
    ({ code }: RingdexError) => code !== 'CLOSED' && recorder.end<RecordedJob>(call as RecordedJob, { error: code }),
  );
}

/** The methods that put a bucket's background work into the history. */
export function recordJobs(bucket: Bucket, name: string, updater: Updater, recorder: HistoryRecorder): object {
  const follow = async (call: JobCall, start: () => Promise<Job>, options: JobOptions | undefined): Promise<Job> => {
    const job = await start().catch((error: unknown) => {
      // After any other failure the job may exist all the same.
      if (!(error instanceof RingdexError)) throw error;
      const isRefusal =
        /^(INVALID|LIMIT|CONFLICT)/.test(error.code) && error.outcome !== 'unknown' && !error.failedKeys;
      if (isRefusal) recorder.end<RecordedJob>(call as RecordedJob, { outcome: 'not-applied', error: error.code });
      else if (!options?.background && error.code !== 'CLOSED')
        recorder.end<RecordedJob>(call as RecordedJob, { error: error.code });
      throw error;
    });
    if (call.kind === 'index') call.declaredAt = recorder.mark();
    recorder.jobs.set(job.id, call);
    followJob(recorder, job, false);
    return job;
  };
  const beginJob = (query: AnyQuery, fields: Partial<RecordedJob>): JobCall =>
    recorder.begin<RecordedJob>(
      { kind: 'job', bucket: name, query: canonicalFields(query) as RecordedQueryShape, outcome: 'unknown', ...fields },
      true,
    );
  const beginIndex = (index: unknown, fields: Partial<RecordedDeclaration>): Writable<RecordedDeclaration> =>
    recorder.begin<RecordedDeclaration>(
      { kind: 'index', bucket: name, index: nameOf(index), outcome: 'unknown', ...fields },
      true,
    );
  return {
    async updateWhere(query: AnyQuery, given: Update<unknown>, options?: JobOptions): Promise<Job> {
      const { recorded, update, stop } = watchChange(updater, given, options);
      const call = beginJob(query, { update: recorded });
      const starting = follow(call, () => bucket.updateWhere(query, update, options), options);
      starting.then((job) => job.done).then(stop, stop);
      return starting;
    },
    deleteWhere: (query: AnyQuery, options?: JobOptions) =>
      follow(beginJob(query, { deletes: true }), () => bucket.deleteWhere(query, options), options),
    createIndex(index: string | object, options?: IndexOptions & { name?: string }): Promise<Job> {
      const keys = typeof index === 'object' ? { keys: Object.keys(index ?? {}) } : {};
      const call = beginIndex(options?.name ?? index, { path: options?.path, unique: options?.unique, ...keys });
      return follow(call, () => bucket.createIndex(index as string, options), options);
    },
    async dropIndex(index: string): Promise<void> {
      const call = beginIndex(index, { drops: true });
      await bucket.dropIndex(index);
      recorder.end<RecordedDeclaration>(call, { outcome: 'acknowledged' });
    },
  };
}

function nameOf(index: unknown): string {
  return (isRecord(index) ? Object.entries(index).flat().join('_') : String(index)).toLowerCase();
}
