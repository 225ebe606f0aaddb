// A change feed is two hidden indexes over the marks in a bucket's records: one by sequence number, and one by expiry.
import type { Entry } from '../index/entries.js';
import type { Field, Row } from '../index/term.js';
import type { ByteString } from '../util/bytes.js';
import { type FeedMark, latestExpiry, liveAt, type MaybeObject, type SeqNo, type StoredObject } from './record.js';

/** The change feed of a bucket that has one. */
export interface FeedSettings {
  /** The sequence number at which it was last turned on. Earlier marks and cursors mean nothing. */
  readonly since: SeqNo;
  readonly keepMs: number;
  /** Deletes from before this time may be gone, whatever `keepMs` is now. */
  readonly floorMs: number;
}

/** What a write replaces. It is `'unknown'` if the write could read no current replica. */
export type Predecessor = MaybeObject | 'unknown';

/** Has a row for each marked record, tombstones too. Its term is the mark's sequence number and time, a letter, and any expiry. */
export const CHANGES_FIELD: Field = { name: '$changes', bytes: '$changes', kind: 'bin' };
/** Has a row for each marked object that expires. Its term is the expiry. */
export const EXPIRIES_FIELD: Field = { name: '$expiries', bytes: '$expiries', kind: 'bin' };

const DIGITS = 11;
const [DELETED, EXPIRING, LIVE] = ['d', 'e', 'l'];

export function isFeedField(field: ByteString): boolean {
  return field === CHANGES_FIELD.bytes || field === EXPIRIES_FIELD.bytes;
}

/** A sequence number or a time, as text that sorts as the numbers do. A time before 1970 counts as 0. */
export function numberTerm(number: number): ByteString {
  return Math.max(0, number).toString(36).padStart(DIGITS, '0');
}

/** The number that a row of either index starts with. */
export function leadingNumber(row: Row): number {
  return Number.parseInt(row.slice(0, DIGITS), 36);
}

export function changeTerm({ seqNo, at }: FeedMark, { siblings }: StoredObject): ByteString {
  const expiresAt = latestExpiry(siblings);
  const state = siblings.length === 0 ? DELETED : expiresAt > 0 ? EXPIRING + numberTerm(expiresAt) : LIVE;
  return numberTerm(seqNo) + numberTerm(at) + state;
}

export function parseChangeRow(row: Row): { seqNo: SeqNo; at: number; isDeleted: boolean } {
  return { seqNo: leadingNumber(row), at: leadingNumber(row.slice(DIGITS)), isDeleted: row[2 * DIGITS] === DELETED };
}

/** Whether a change's row is that of an object which has expired by `now`. */
export function isExpiredRow(row: Row, now: number): boolean {
  return row[2 * DIGITS] === EXPIRING && leadingNumber(row.slice(2 * DIGITS + 1)) <= now;
}

export function feedEntries(object: StoredObject): Entry[] {
  if (!object.mark) return [];
  const expiresAt = latestExpiry(object.siblings);
  const change = `${CHANGES_FIELD.bytes}\0${changeTerm(object.mark, object)}`;
  return expiresAt > 0 ? [change, `${EXPIRIES_FIELD.bytes}\0${numberTerm(expiresAt)}`] : [change];
}

/**
 * When a record's object was deleted or will have expired, or 0 if it lasts for ever. It is 0 for an unmarked tombstone.
 * A version that had expired before it was written ends at that write, since no reader could hear of it sooner.
 */
export function endOfLife({ siblings, mark }: StoredObject): number {
  const expiresAt = latestExpiry(siblings);
  return mark && (siblings.length === 0 || expiresAt > 0) ? Math.max(1, expiresAt, mark.at) : expiresAt;
}

/** When a node may reap the record, or 0 if it need never look at it. */
export function reapableAt(object: StoredObject): number {
  const end = endOfLife(object);
  return end && end + (object.mark?.keepMs ?? 0);
}

/**
 * Whether every replica must still hold the record: its object is live, or a feed has yet to forget its delete or expiry.
 * `keepMs` is the bucket's retention now, which may have been raised since the record was written.
 */
export function isRetained(object: MaybeObject, now: number, keepMs: number): boolean {
  if (liveAt(object, now)) return true;
  return object?.mark !== undefined && endOfLife(object) + Math.max(object.mark.keepMs, keepMs) > now;
}

export function hasValidMark(object: MaybeObject, { since }: FeedSettings): boolean {
  return object?.mark !== undefined && object.mark.seqNo >= since;
}

/** The mark for an object's next version. Deleting a missing key and storing the same siblings again are no changes. */
export function nextMark(
  feed: FeedSettings,
  previous: Predecessor,
  next: StoredObject,
  now: number,
): FeedMark | undefined {
  if (previous !== 'unknown' && hasSameSiblings(previous, next)) {
    if (hasValidMark(previous, feed)) return previous!.mark;
    if (next.siblings.length === 0) return undefined;
  }
  return { seqNo: next.seqNo, at: now, keepMs: feed.keepMs };
}

function hasSameSiblings(one: MaybeObject, { siblings }: StoredObject): boolean {
  const others = one?.siblings ?? [];
  return others.length === siblings.length && others.every(({ seqNo }, at) => seqNo === siblings[at]!.seqNo);
}
