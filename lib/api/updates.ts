import type { PreparedWrite } from '../cluster/object-service.js';
import { parseEntries } from '../index/entries.js';
import { parseField } from '../index/term.js';
import { checkTtl } from '../metadata/props.js';
import { OPERATOR_NAMES, parseOperators } from '../object/operators.js';
import { type Update, updateIntent } from '../object/update.js';
import { encodeValue, isStructured } from '../object/value.js';
import type { Selection } from '../protocol/scan.js';
import { invalidArgument, show } from '../util/errors.js';
import { abortError } from '../util/signal.js';
import type { BucketContext } from './bucket-context.js';
import type { IndexEdits, JobOptions, UpdateOptions, UpdateWhereOptions } from './bucket-types.js';
import { checkOptions, type Checks, checksLater, isRecord, WAIT_CHECKS } from './check.js';
import type { Key } from './object-types.js';
import type { AnyQuery } from './query-types.js';
import { parseSelection, SELECTION_CHECKS } from './selection.js';
import { parseWriteSettings } from './writes.js';
import * as is from './is.js';

const EDIT_CHECKS = checksLater(['addIndexes', 'removeIndexes']);
const OPERATOR_CHECKS: Checks = { ...checksLater(OPERATOR_NAMES), ...EDIT_CHECKS };
export const UPDATE_CHECKS: Checks = { ...checksLater(['if', 'upsert']), ttlMs: checkTtl, ...EDIT_CHECKS };

type AnyOptions = UpdateOptions<unknown>;

function parseUpdate(bucket: BucketContext, given: unknown, options: AnyOptions): Update {
  const transform = typeof given === 'function' ? (given as Update['transform']) : undefined;
  if (!transform && !isRecord(given))
    throw invalidArgument(`an update is an object of operators or a function, not ${show(given)}`);
  const written = (transform ? {} : given) as IndexEdits;
  checkOptions('an update', written, OPERATOR_CHECKS);
  const operators = parseOperators(written as object, bucket.encoding === 'msgpack' ? 'msgpack' : 'json');
  if (operators.length > 0 && !isStructured(bucket.encoding))
    throw invalidArgument("$inc, $set and the other operators need encoding 'json' or 'msgpack': pass a function");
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
  const address = bucket.address(key);
  const intent = updateIntent(address.key, parseUpdate(bucket, given, options));
  return { operation: 'put', address, intent, bytes: 0 };
}

/** Checks the arguments of `updateWhere`, or without `given`, those of `deleteWhere`. */
export function parseWhereJob(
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
