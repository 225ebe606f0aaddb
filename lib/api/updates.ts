import { parseEntries } from '../index/entries.js';
import { parseField } from '../index/field.js';
import { checkTtl } from '../metadata/props.js';
import { parseOperators } from '../object/operators.js';
import { type Update, updateIntent } from '../object/update.js';
import { encodeValue } from '../object/value.js';
import type { Selection } from '../protocol/scan.js';
import { invalidArgument, show } from '../util/errors.js';
import type { BucketContext } from './bucket-context.js';
import { boolean, checkOptions, type Checks, isRecord, checkedLater } from './check.js';
import { checkJobOptions } from './jobs.js';
import type { Key } from './object-types.js';
import type { AnyQuery } from './query-types.js';
import { parseSelection, SELECTION_CHECKS } from './selection.js';
import type { IndexEdits, UpdateOptions, UpdateWhereOptions } from './update-types.js';
import { parseWriteSettings, type PreparedWrite, WRITE_CHECKS } from './writes.js';

const EDIT_CHECKS: Checks = { addIndexes: checkedLater, removeIndexes: checkedLater };
const OPERATOR_CHECKS: Checks = { $inc: checkedLater, $set: checkedLater, $unset: checkedLater, ...EDIT_CHECKS };
const UPDATE_CHECKS: Checks = {
  if: checkedLater,
  upsert: checkedLater,
  ttlMs: checkTtl,
  ...EDIT_CHECKS,
  ...WRITE_CHECKS,
};

function parseUpdate(bucket: BucketContext, given: unknown, options: UpdateOptions<unknown>): Update {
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

export function prepareUpdate(
  bucket: BucketContext,
  key: Key,
  given: unknown,
  options: UpdateOptions<unknown>,
): PreparedWrite {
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
  checkOptions(`the query of ${kind}`, query, { ...SELECTION_CHECKS, distinct: boolean });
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
