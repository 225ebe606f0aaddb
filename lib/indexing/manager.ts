import type { Catalog } from '../metadata/catalog.js';
import type { IndexState } from '../metadata/format.js';
import { invalidArgument, RingdexError } from '../util/errors.js';
import { checkPath } from '../filter/path.js';
import { parseField } from '../index/field.js';
import type { Job } from '../jobs/types.js';
import { checkLimit } from '../util/limits.js';
import type { BucketId } from '../object/address.js';
import { boolean, type Checks, checkOptions } from '../api/check.js';
import { type Fit, fitOf } from './function-fit.js';
import { checkJobOptions, finish, JOB_CHECKS } from '../api/jobs.js';
import type { Scope } from '../api/bucket-context.js';
import type { IndexDefinition, IndexOptions } from '../api/update-types.js';

const CHECKS: Checks = {
  path: (path) => checkPath(path, 'path'),
  lookup: boolean,
  unique: boolean,
  resident: boolean,
  ...JOB_CHECKS,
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
  const { control, jobManager } = scope.engine;
  const parsed = parseField(given);
  const { name, bytes: field, kind } = parsed;
  checkOptions('createIndex', options, CHECKS);
  checkJobOptions(options);
  const { path = null, unique = false, lookup = unique, resident, recordsPerSecond } = options;
  if (unique && !lookup) throw invalidArgument('a unique index is a lookup index, so lookup cannot be false');
  if (lookup && kind === 'geo') throw invalidArgument('a _geo index cannot be a lookup or unique index');
  const { bucket } = scope;
  const existing = indexesOf(scope).find((index) => index.field === field);
  const isReadable = !existing || existing.state === 'ready';
  const fit = path === null && scope.deriver && isReadable ? await fitOf(scope, parsed, options.signal) : undefined;
  const deriver = path === null && fit !== 'unrelated' ? scope.deriver : undefined;
  const wanted = { name, field, path, lookup, unique, derivedBy: deriver?.id };
  const build = jobManager.prepare({ kind: 'createIndex', bucket, recordsPerSecond, order: field });
  const state = await control.saver.commit((metadata) => {
    const before = metadata.catalog.settings(bucket).indexes.find((index) => index.field === field);
    const paused = before?.derivedBy === wanted.derivedBy ? before?.pausedBuild : undefined;
    const isLive = declare(metadata.catalog, bucket, wanted, resident, fit);
    const running = metadata.jobOn(bucket, field);
    if (running && !isLive) metadata.jobs.delete(running.id);
    const job = (isLive && running) || Object.assign(build, paused && { ...paused, id: build.id, recordsPerSecond });
    metadata.jobs.set(job.id, job);
    return job;
  });
  return finish(jobManager.run(state, { order: field, deriver }), options);
}

/** Declares an index, unless it is declared already and needs no new build. Returns whether that was so. */
function declare(
  catalog: Catalog,
  bucket: BucketId,
  wanted: Omit<IndexState, 'resident' | 'state'>,
  wantsResident: boolean | undefined,
  fit: Fit | undefined,
): boolean {
  const { name, field, path, lookup, unique } = wanted;
  const { indexes } = catalog.settings(bucket);
  const existing = indexes.find((index) => index.field === field);
  const resident = wantsResident ?? existing?.resident ?? false;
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
  if (!existing) checkLimit('indexesMax', indexes.length + 1, 'the number of declared indexes');
  const hadFunction = existing?.derivedBy !== undefined && !existing.isUndone;
  const isOutdated =
    wanted.derivedBy !== undefined && (wanted.derivedBy !== existing?.derivedBy || fit === 'different');
  if (!isLive || isOutdated || existing.pausedBuild) {
    if (hadFunction && wanted.derivedBy === undefined) {
      const advice = 'call createIndex through that handle, or drop the index first';
      throw new RingdexError('CONFLICT', `index ${name} is half built with a handle's indexes function: ${advice}`);
    }
    const isRebuild = (existing?.pausedBuild && !isOutdated ? existing.isRebuild : hadFunction) || undefined;
    const { ownsUnknown } = existing ?? {};
    catalog.setIndex(bucket, field, { ...wanted, resident, ownsUnknown, isRebuild, state: 'building' });
    return false;
  }
  if (existing.resident !== resident) catalog.setIndex(bucket, field, Object.assign(existing, { resident }));
  return true;
}

/** Resolves once the entries and mappings are gone. An index that is not declared is no error. */
export async function dropIndex(scope: Scope, given: string): Promise<void> {
  const { control, jobManager } = scope.engine;
  const { bytes: field } = parseField(given);
  const { bucket } = scope;
  const drop = jobManager.prepare({ kind: 'dropIndex', bucket, order: field });
  const state = await control.saver.commit((metadata) => {
    const existing = metadata.catalog.settings(bucket).indexes.find((index) => index.field === field);
    const job = metadata.jobOn(bucket, field);
    if (!existing || job?.kind === 'dropIndex') return job;
    if (job) metadata.jobs.delete(job.id);
    metadata.catalog.setIndex(bucket, field, { ...existing, pausedBuild: undefined, state: 'dropping' });
    metadata.jobs.set(drop.id, drop);
    return drop;
  });
  if (state) await jobManager.run(state, { order: field }).job.done;
}
