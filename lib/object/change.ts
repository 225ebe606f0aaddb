import type { IndexDeclaration } from '../index/declaration.js';
import { RingdexError } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import { type Context, contextOfRead, knows } from './context.js';
import type { Content, MaybeObject, SeqNo, Sibling, StoredObject } from './record.js';

/** A put, or without `content` a delete. */
export interface Change {
  readonly content?: Content | undefined;
  /** Epoch milliseconds, or 0 for never. */
  readonly expiresAt?: number | undefined;
  /** The siblings that this context covers are replaced. */
  readonly context?: Context | undefined;
  readonly ifAbsent?: boolean | undefined;
  readonly ifUnchanged?: Context | undefined;
  /** The job that makes the change. Its id is stored in the record, so that it never makes the change twice. */
  readonly job?: number | undefined;
}

/** What a write needs to know of its bucket and of the cluster, as of the moment when it is decided. */
export interface WriteContext {
  /** The cluster's time, by which objects expire, and how far that is ahead of the wall clock. */
  readonly now: number;
  readonly timeOffset: number;
  /** The time by the coordinator's clock. */
  readonly lastModified: number;
  readonly allowMult: boolean;
  /** The bucket's default time to live. */
  readonly ttlMs: number | null | undefined;
  readonly indexes: readonly IndexDeclaration[];
  /** Whether a job is running, or could be resumed after a crash, so that its id must stay in the record. */
  isJobLive(job: number): boolean;
}

export function isConditional(change: Change): boolean {
  return Boolean(change.ifAbsent || change.ifUnchanged);
}

/** Returns the complete next version of an object. The caller has checked the change's conditions. */
export function applyChange(live: MaybeObject, change: Change, context: WriteContext, seqNo: SeqNo): StoredObject {
  const { lastModified } = context;
  const siblings = context.allowMult && live ? survivors(live, change) : [];
  if (change.content) siblings.push({ seqNo, lastModified, expiresAt: change.expiresAt ?? 0, ...change.content });
  if (change.content && siblings.length > 1) {
    checkLimit('siblingsMax', siblings.length, 'the number of siblings');
    checkLimit('objectBytesMax', sizeOf(siblings), 'the size of the siblings together');
    const entryBytes = [...new Set(siblings.flatMap(({ entries }) => entries))].reduce(
      (sum, { length }) => sum + length,
      0,
    );
    checkLimit('entryBytesMax', entryBytes, "the size of the siblings' index entries together");
  }
  const jobs = live?.jobs.filter((job) => context.isJobLive(job)) ?? [];
  if (change.job !== undefined) jobs.push(change.job);
  return { seqNo, generation: (live?.generation ?? 0) + 1, siblings, jobs };
}

/** The same object under a later sequence number, so that it prevails over any write that failed halfway. */
export function reissue(live: MaybeObject, seqNo: SeqNo): StoredObject {
  return { generation: 0, siblings: [], jobs: [], ...live, seqNo };
}

export function checkConditions(live: MaybeObject, change: Change): void {
  if (change.ifAbsent && live) throw new RingdexError('CONDITION_FAILED', 'ifAbsent failed: the key exists');
  if (change.ifUnchanged && (!live || contextOfRead(live).written !== change.ifUnchanged.written)) {
    const what = live ? 'has changed since it was read' : 'no longer exists';
    throw new RingdexError('CONDITION_FAILED', `ifUnchanged failed: the object ${what}`);
  }
}

/** The siblings that a change leaves: those its writer has not seen. A delete without a context leaves none. */
export function survivors(live: StoredObject, change: Change): Sibling[] {
  const context = change.ifUnchanged ?? change.context;
  if (!context) return change.content ? [...live.siblings] : [];
  return live.siblings.filter((sibling) => !knows(context, sibling.seqNo));
}

/** The bytes of the siblings' values, entries and meta. */
export function sizeOf(siblings: readonly Sibling[]): number {
  let bytes = 0;
  for (const { value, entries, meta } of siblings) {
    bytes += value.length;
    for (const text of [...entries, ...meta.flat()]) bytes += text.length;
  }
  return bytes;
}
