// Turns index definitions and unfinished jobs into their lines in a dump, and back.
import { checkFieldPath, parseKeys } from '../document/keys.js';
import { checkPath, pathOf } from '../filter/path.js';
import { hiddenField, parseField } from '../index/term.js';
import type { IndexState, JobState } from '../metadata/format.js';
import { type BucketId, locate } from '../object/address.js';
import type { Selection } from '../protocol/scan.js';
import { show } from '../util/errors.js';
import {
  damaged,
  describeBucket,
  dumpBucket,
  dumpBytes,
  type IndexLine,
  type JobLine,
  restoreBucket,
  restoreBytes,
  type SettingLine,
} from './format.js';

export function dumpIndex(bucket: BucketId, index: IndexState): IndexLine {
  const { name, path, fields, lookup, unique, resident, state, failure, derivedBy } = index;
  const { hasMarks, isRebuild, isUndone, ownsUnknown } = index;
  const own = fields && {
    keys: fields.keys.map(({ steps, direction }) => [pathOf(steps), direction] as const),
    include: fields.include.map(pathOf),
    where: fields.where,
    caseless: fields.caseless,
  };
  const history = { state, failure, derivedBy, hasMarks, isRebuild, isUndone, ownsUnknown };
  return {
    kind: 'index',
    ...dumpBucket(bucket),
    name,
    path: path ?? undefined,
    ...own,
    lookup,
    unique,
    resident,
    ...history,
  };
}

export function restoreIndex(line: IndexLine): IndexState {
  const { kind: _, type: __, bucket: ___, path = null, keys, include = [], where, caseless = false, ...rest } = line;
  if (path !== null) checkPath(path, 'path');
  if (rest.unique && !rest.lookup) throw damaged('a unique index must be a lookup index');
  if (!keys) return { ...rest, field: parseField(line.name).bytes, path };
  const included = include.map((one) => checkFieldPath(one, 'include'));
  const fields = { keys: parseKeys(keys, 'keys'), include: included, where, caseless };
  return { ...rest, field: hiddenField(line.name).bytes, path, fields };
}

/** For an `updateWhere` or a `deleteWhere`. A dump numbers its jobs from 1, and gives this one `id`. */
export function dumpJob(job: JobState, id: number): JobLine {
  const { recordsPerSecond, cursor, matched, changed, failed, failedKeys, firstFailure } = job;
  return {
    kind: 'job',
    ...dumpBucket(job.bucket),
    id,
    job: job.kind as JobLine['job'],
    task: job.order as JobLine['task'],
    recordsPerSecond,
    cursor: cursor === null ? null : dumpBytes(cursor),
    matched,
    changed,
    failed,
    failedKeys,
    firstFailure,
  };
}

type Task = { readonly selection: Selection } | null;

/** The keys that a job lists are placed again, since the ring may have another size. */
export function restoreJob(line: JobLine, id: number, ringSize: number): JobState {
  const { job: kind, recordsPerSecond, matched, changed, failed } = line;
  const [bucket, task] = [restoreBucket(line), line.task as Task];
  const keys = task?.selection.keys?.map(([key]) => [key, locate(bucket, key, ringSize)] as const);
  const partitions = keys ? [...new Set(keys.map(([, at]) => at))].sort((a, b) => a - b) : task?.selection.partitions;
  return {
    id,
    kind,
    bucket,
    recordsPerSecond,
    order: task && { ...task, selection: { ...task.selection, bucket, keys, partitions } },
    cursor: line.cursor === null ? null : restoreBytes(line.cursor),
    matched,
    changed,
    failed,
    failedKeys: [...line.failedKeys],
    firstFailure: line.firstFailure as JobState['firstFailure'],
  };
}

/** Whether the line is of a job that is limited to some partitions, which mean nothing on a ring of another size. */
export function isTiedToRing(line: SettingLine): line is JobLine {
  const selection = line.kind === 'job' ? (line.task as Task)?.selection : undefined;
  return selection?.partitions !== undefined && selection.keys === undefined;
}

/** What a user must be told about a line, if it holds work that is unfinished or has failed. */
export function warningFor(line: SettingLine): string | undefined {
  const later = 'when the restored cluster is opened';
  if (line.kind === 'job') {
    const fate = line.task ? `it goes on ${later}` : 'it cannot go on, so run it again';
    return `${line.job} on ${describeBucket(line)} is unfinished after ${line.changed} changes: ${fate}`;
  }
  if (line.kind !== 'index' || line.state === 'ready') return undefined;
  const subject = `index ${show(line.name)} of ${describeBucket(line)}`;
  if (line.state === 'failed')
    return `${subject} has failed, and stays so until it is created again: ${line.failure ?? 'the cause is unknown'}`;
  if (line.state === 'dropping') return `${subject} is being dropped: that goes on ${later}`;
  const fate =
    line.derivedBy === undefined
      ? `its build starts again ${later}`
      : 'after a restore, call createIndex through the handle that has its function';
  return `${subject} is still building: ${fate}`;
}
