import type { IndexState } from '../control/state.js';
import { invalidArgument, RingdexError } from '../errors.js';
import { checkPath } from '../filter/path.js';
import { parseField } from '../index/field.js';
import type { Job } from '../jobs/types.js';
import { checkLimit } from '../limits.js';
import { boolean, type Checks, checkOptions, rate } from './check.js';
import type { Scope } from './scope.js';
import type { IndexDefinition, IndexOptions } from './update-types.js';

const CHECKS: Checks = {
  path: (path) => checkPath(path, 'path'),
  lookup: boolean,
  unique: boolean,
  resident: boolean,
  recordsPerSecond: rate,
};

function indexesOf({ engine, bucket }: Scope): readonly IndexState[] {
  return engine.control.catalog.settings(bucket).indexes;
}

export function listIndexes(scope: Scope): IndexDefinition[] {
  return indexesOf(scope).map(({ name, path, lookup, unique, resident, state }) => ({
    name,
    path: path ?? undefined,
    lookup,
    unique,
    resident,
    state,
  }));
}

export async function createIndex(scope: Scope, given: string, options: IndexOptions): Promise<Job> {
  const { control, foreman } = scope.engine;
  const { name, bytes: field, kind } = parseField(given);
  checkOptions('createIndex', options, CHECKS);
  const { path = null, unique = false, lookup = unique, recordsPerSecond } = options;
  if (unique && !lookup) throw invalidArgument('a unique index is a lookup index, so lookup cannot be false');
  if (lookup && kind === 'geo') throw invalidArgument('a _geo index cannot be a lookup or unique index');
  const existing = indexesOf(scope).find((index) => index.field === field);
  const { resident = existing?.resident ?? false } = options;
  const wanted: IndexState = { name, field, path, lookup, unique, resident, state: 'building' };
  if (existing?.state === 'dropping') throw new RingdexError('CONFLICT', `index ${name} is being dropped`);
  const isLive = existing !== undefined && existing.state !== 'failed';
  // Even a failed build has left entries, which only its own path can tell from those that writers gave.
  if ((existing && existing.path !== path) || (isLive && (existing.lookup !== lookup || existing.unique !== unique))) {
    const declared = JSON.stringify({
      path: existing.path ?? undefined,
      lookup: existing.lookup,
      unique: existing.unique,
    });
    throw new RingdexError(
      'CONFLICT',
      `index ${name} exists with other options, ${declared}: repeat those, or to change them drop it first`,
    );
  }
  if (!existing) checkLimit('indexesMax', indexesOf(scope).length + 1, 'the number of declared indexes');
  if (!isLive) control.catalog.setIndex(scope.bucket, field, wanted);
  else if (existing.resident !== resident)
    control.catalog.setIndex(scope.bucket, field, Object.assign(existing, { resident }));
  const job =
    (isLive && foreman.jobOn(scope.bucket, field)) ||
    foreman.start({ kind: 'createIndex', bucket: scope.bucket, recordsPerSecond, order: field });
  await control.saver.save();
  return job;
}

/** Resolves once the entries and mappings are gone. An index that is not declared is no error. */
export async function dropIndex(scope: Scope, given: string): Promise<void> {
  const { control, foreman } = scope.engine;
  const { bytes: field } = parseField(given);
  for (;;) {
    const job = foreman.jobOn(scope.bucket, field);
    if (job?.kind === 'dropIndex') return job.done.then(() => {});
    if (!job) break;
    await job.cancel();
  }
  const existing = indexesOf(scope).find((index) => index.field === field);
  if (!existing) return;
  control.catalog.setIndex(scope.bucket, field, { ...existing, state: 'dropping' });
  await foreman.start({ kind: 'dropIndex', bucket: scope.bucket, order: field }).done;
}
