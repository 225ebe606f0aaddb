import { checkTtl } from '../metadata/props.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import { parseOperators } from '../object/operators.js';
import { type Condition, EVERY_KEY } from '../index/condition.js';
import { parseEntries } from '../index/entries.js';
import { conditionsOf, type Expression, isCondition } from '../index/expression.js';
import { parseField } from '../index/field.js';
import { startingWith } from '../util/span.js';
import type { Job } from '../jobs/types.js';
import { type Update, updateIntent } from '../object/update.js';
import { writeObject } from '../kv/write.js';
import { encodeValue } from '../object/value.js';
import { firstRows, openSource } from '../query/executor.js';
import { plainSelection } from '../protocol/scan.js';
import { boolean, type Checks, checkOptions, isRecord, later } from './check.js';
import { checkJobOptions, finish, JOB_CHECKS } from './jobs.js';
import type { BucketObject, Key } from './object-types.js';
import { presentObject } from './present.js';
import type { AnyQuery } from './query-types.js';
import { inquiryOf } from '../query/cursor.js';
import type { Scope } from './bucket-context.js';
import { parseSelection, SELECTION_CHECKS } from './selection.js';
import type { IndexEdits, UpdateOptions, UpdateWhereOptions } from './update-types.js';
import { durabilityOf, termsOf, WRITE_CHECKS } from './writes.js';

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
    deriver: scope.deriver,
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
  checkOptions(kind, options, { ...JOB_CHECKS, ...(given && { ttlMs: checkTtl, ...EDIT_CHECKS }) });
  checkJobOptions(options);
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
  await refuseUnknownNegated(scope, selection.where, kind, options.signal);
  const state = engine.jobManager.prepare({ kind, bucket, recordsPerSecond, order });
  await engine.control.saver.commit(({ jobs }) => void jobs.set(state.id, state));
  const started = engine.jobManager.run(state, {
    order,
    pace: quota && ((count, call) => quota.spend('writes', count, call)),
  });
  return finish(started, options);
}

function negatedIn(where: Expression): Condition[] {
  if (isCondition(where)) return [];
  return 'not' in where ? conditionsOf(where.not) : ('and' in where ? where.and : where.or).flatMap(negatedIn);
}

/** No object is in an index whose name is misspelt, so its negation would match them all. */
async function refuseUnknownNegated(
  scope: Scope,
  where: Expression,
  kind: string,
  signal: AbortSignal | undefined,
): Promise<void> {
  const { indexes } = scope.engine.control.catalog.settings(scope.bucket);
  const hasRows = async ({ index, field }: Condition): Promise<boolean> => {
    const inquiry = inquiryOf(scope, { index: '$key', consistency: 'current', signal });
    const selection = plainSelection(scope.bucket, {
      index,
      field,
      span: startingWith(''),
      regex: undefined,
      onlyTerm: undefined,
    });
    return (await firstRows(inquiry, openSource(inquiry, { selection, isUnordered: false }, 'rows'), 1)).length > 0;
  };
  for (const condition of new Map(negatedIn(where).map((one) => [one.field.bytes, one])).values()) {
    const isKnown = indexes.some(({ field }) => field === condition.field.bytes) || (await hasRows(condition));
    if (isKnown || !(await hasRows(EVERY_KEY))) continue;
    const advice = 'check its spelling, or declare it with createIndex';
    throw new RingdexError(
      'INVALID_INDEX',
      `${kind} negates ${condition.field.name}, which has no declaration and no entry, so every object would match: ${advice}`,
    );
  }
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
