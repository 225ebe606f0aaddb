import { checkPath } from '../filter/path.js';
import { parseEntries } from '../index/entries.js';
import { type Field, parseField } from '../index/term.js';
import type { IndexRequest } from '../indexing/manager.js';
import type { StartedJob } from '../jobs/manager.js';
import type { Job } from '../jobs/types.js';
import { checkTtl } from '../metadata/props.js';
import { parseOperators } from '../object/operators.js';
import { type Update, updateIntent } from '../object/update.js';
import { encodeValue } from '../object/value.js';
import type { Selection } from '../protocol/scan.js';
import { abortError, abortListeners, tellProgress } from '../util/signal.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import type { BucketContext } from './bucket-context.js';
import type { IndexEdits, IndexOptions, JobOptions, UpdateOptions, UpdateWhereOptions } from './bucket-types.js';
import { checkOptions, type Checks, isRecord, WAIT_CHECKS } from './check.js';
import * as is from './is.js';
import type { Key } from './object-types.js';
import type { AnyQuery } from './query-types.js';
import { parseSelection, SELECTION_CHECKS } from './selection.js';
import { parseWriteSettings, type PreparedWrite, WRITE_CHECKS } from './writes.js';

const EDIT_CHECKS: Checks = { addIndexes: is.checkedLater, removeIndexes: is.checkedLater };
const OPERATOR_CHECKS: Checks = {
  $inc: is.checkedLater,
  $set: is.checkedLater,
  $unset: is.checkedLater,
  ...EDIT_CHECKS,
};
const UPDATE_CHECKS: Checks = {
  if: is.checkedLater,
  upsert: is.checkedLater,
  ttlMs: checkTtl,
  ...EDIT_CHECKS,
  ...WRITE_CHECKS,
};

type AnyOptions = UpdateOptions<unknown>;

function parseUpdate(bucket: BucketContext, given: unknown, options: AnyOptions): Update {
  const transform = typeof given === 'function' ? (given as Update['transform']) : undefined;
  if (!transform && !isRecord(given))
    throw invalidArgument(`an update is an object of operators or a function, not ${show(given)}`);
  const written = (transform ? {} : given) as IndexEdits;
  checkOptions('an update', written, OPERATOR_CHECKS);
  const operators = parseOperators(written as object);
  if (operators.length > 0 && bucket.encoding !== 'json')
    throw invalidArgument("$inc, $set and $unset need encoding 'json': pass a function");
  const removals = [written.removeIndexes, options.removeIndexes];
  return {
    ...parseWriteSettings(bucket, options),
    operators,
    add: [written.addIndexes, options.addIndexes].flatMap((indexes) => parseEntries(indexes)),
    remove: removals.flatMap((indexes) => (Array.isArray(indexes) ? [] : parseEntries(indexes))),
    clear: removals.flatMap((names) => (Array.isArray(names) ? names.map((name) => parseField(name).bytes) : [])),
    transform,
    deriver: bucket.deriver,
    upsert: options.upsert === undefined ? undefined : encodeValue(bucket.encoding, options.upsert),
  };
}

export function prepareUpdate(bucket: BucketContext, key: Key, given: unknown, options: AnyOptions): PreparedWrite {
  checkOptions('update', options, UPDATE_CHECKS);
  const address = bucket.address(key);
  return {
    operation: 'put',
    address,
    intent: updateIntent(address.key, parseUpdate(bucket, given, options)),
    bytes: 0,
  };
}

/** Checks the arguments of `updateWhere`, or without `given`, those of `deleteWhere`. */
export function parseWhere(
  bucket: BucketContext,
  query: AnyQuery,
  given: { update: unknown } | undefined,
  options: UpdateWhereOptions,
): { selection: Selection; update: Update | undefined } {
  const kind = given ? 'updateWhere' : 'deleteWhere';
  checkJobOptions(kind, options, given && { ttlMs: checkTtl, ...EDIT_CHECKS });
  checkOptions(`the query of ${kind}`, query, { ...SELECTION_CHECKS, distinct: is.boolean });
  const selection = parseSelection(bucket, query);
  refuseUndefined(query, kind);
  return { selection, update: given && parseUpdate(bucket, given.update, options) };
}

/** A query takes an undefined bound as no bound. In a job, that slip would change too much. */
function refuseUndefined(query: object, kind: string): void {
  for (const [name, value] of Object.entries(query)) {
    if (value === undefined)
      throw invalidArgument(
        `${name} is undefined, which would widen what ${kind} changes: give it a value, or leave it out`,
      );
    if (name === 'and' || name === 'or' || name === 'not')
      for (const part of [value].flat()) refuseUndefined(part as object, kind);
  }
}

const JOB_CHECKS: Checks = {
  recordsPerSecond: is.rate,
  background: is.boolean,
  signal: WAIT_CHECKS.signal!,
  onProgress: is.callable,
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
  const path: is.Check = (given) => checkPath(given, 'path');
  checkJobOptions('createIndex', options, { path, lookup: is.boolean, unique: is.boolean, resident: is.boolean });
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
