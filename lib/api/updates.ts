import { checkTtl } from '../control/props.js';
import { invalidArgument, show } from '../errors.js';
import { parseOperators } from '../filter/operators.js';
import { parseEntries } from '../index/entries.js';
import { conditionsOf } from '../index/expression.js';
import { parseField } from '../index/field.js';
import type { Job } from '../jobs/types.js';
import { type Update, updateIntent } from '../kv/update.js';
import { writeObject } from '../kv/write.js';
import { encodeValue } from '../object/value.js';
import { boolean, type Checks, checkOptions, isRecord, later, rate } from './check.js';
import type { BucketObject, Key } from './object-types.js';
import { presentObject } from './present.js';
import type { AnyQuery } from './query-types.js';
import type { Scope } from './scope.js';
import { parseSelection, SELECTION_CHECKS } from './selection.js';
import type { IndexEdits, UpdateOptions, UpdateWhereOptions } from './update-types.js';
import { derive, durabilityOf, termsOf, WRITE_CHECKS } from './writes.js';

const EDIT_CHECKS: Checks = { addIndexes: later, removeIndexes: later };
const OPERATOR_CHECKS: Checks = { $inc: later, $set: later, $unset: later, ...EDIT_CHECKS };
const UPDATE_CHECKS: Checks = { if: later, upsert: later, ttlMs: checkTtl, ...EDIT_CHECKS, ...WRITE_CHECKS };

function parseUpdate(scope: Scope, given: unknown, options: UpdateOptions<unknown>): Update {
  const transform = typeof given === 'function' ? (given as Update['transform']) : undefined;
  if (!transform && !isRecord(given))
    throw invalidArgument(`an update is an object of operators or a function, not ${show(given)}`);
  const written = (transform ? {} : given) as IndexEdits;
  checkOptions('an update', written, OPERATOR_CHECKS);
  const operators = parseOperators(written as object);
  if (operators.length > 0 && scope.encoding !== 'json')
    throw invalidArgument("$inc, $set and $unset need encoding 'json': pass a function");
  const removals = [written.removeIndexes, options.removeIndexes];
  return {
    ...termsOf(scope, options),
    operators,
    add: [written.addIndexes, options.addIndexes].flatMap((indexes) => parseEntries(indexes)),
    remove: removals.flatMap((indexes) => (Array.isArray(indexes) ? [] : parseEntries(indexes))),
    clear: removals.flatMap((names) => (Array.isArray(names) ? names.map((name) => parseField(name).bytes) : [])),
    transform,
    derive: scope.derive && ((value): unknown => derive(scope, value)),
    upsert: options.upsert === undefined ? undefined : encodeValue(scope.encoding, options.upsert),
  };
}

export async function updateKey(
  scope: Scope,
  key: Key,
  given: unknown,
  options: UpdateOptions<unknown>,
): Promise<BucketObject<unknown, Key>> {
  checkOptions('update', options, UPDATE_CHECKS);
  const address = scope.address(key);
  const update = parseUpdate(scope, given, options);
  const durability = durabilityOf(scope, options);
  const object = await scope.request('put', options, (call) =>
    writeObject(call, address, updateIntent(call, address, update), durability),
  );
  return presentObject(scope, address, object!);
}

/** Without `given`, it deletes. */
export async function startWhere(
  scope: Scope,
  query: AnyQuery,
  given: { update: unknown } | undefined,
  options: UpdateWhereOptions,
): Promise<Job> {
  const kind = given ? 'updateWhere' : 'deleteWhere';
  const { engine, bucket, quota } = scope;
  checkOptions(kind, options, { recordsPerSecond: rate, ...(given && { ttlMs: checkTtl, ...EDIT_CHECKS }) });
  checkOptions(`the query of ${kind}`, query, { ...SELECTION_CHECKS, distinct: boolean });
  const selection = { ...parseSelection(scope, query), byKey: true, distinct: false };
  refuseUndefined(query, kind);
  durabilityOf(scope, {});
  const fields = conditionsOf(selection.where).map(({ field }) => field.bytes);
  const declared = engine.control.catalog
    .settings(bucket)
    .indexes.filter(({ field, path }) => path !== null && fields.includes(field))
    .map(({ name, path }) => ({ name, path }));
  const order = { selection, declared, update: given && parseUpdate(scope, given.update, options) };
  const { recordsPerSecond } = options;
  const state = engine.foreman.prepare({ kind, bucket, recordsPerSecond, order });
  await engine.control.saver.commit(({ jobs }) => void jobs.set(state.id, state));
  return engine.foreman.run(state, { order, pace: quota && ((count, call) => quota.spend('writes', count, call)) });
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
