// Where a vnode's data sits in its node's store. docs/internals/format.md describes each key.
import type { Row } from '../index/term.js';
import { type BucketId, bucketOf, type ObjectId } from '../object/address.js';
import type { Slot } from '../protocol/payloads.js';
import { type ByteString, decodeShort, encodeShort } from '../util/bytes.js';

export const ENTRIES = 'e';
export const CHANGE_LOG = 'l';
export const OBJECTS = 'o';
export const EXPIRIES = 'x';

/** The length of what comes before the object id, in an object's key and in a change log record's. */
export const SLOT_PREFIX_BYTES = 5;

export function slotPrefix(area: typeof OBJECTS | typeof CHANGE_LOG, { vnode, partition }: Slot): ByteString {
  return area + encodeShort(vnode) + encodeShort(partition);
}

export function slotOf(key: ByteString): Slot {
  return { vnode: decodeShort(key, 1), partition: decodeShort(key, 3) };
}

export function objectKey(slot: Slot, id: ObjectId): ByteString {
  return slotPrefix(OBJECTS, slot) + id;
}

/** What all of an index's entries start with. The vnode follows, so a node's share of one index lies together. */
export function indexPrefix(bucket: BucketId, field: ByteString): ByteString {
  return `${ENTRIES}${bucket}${field}\0`;
}

/** The length of the index prefix that an entry's key starts with. */
export function indexPrefixLength(key: ByteString): number {
  const nameAt = ENTRIES.length + 2 + decodeShort(key, ENTRIES.length);
  return key.indexOf('\0', nameAt + 2 + decodeShort(key, nameAt)) + 1;
}

export interface EntryKey {
  readonly bucket: BucketId;
  readonly field: ByteString;
  readonly vnode: number;
  readonly row: Row;
}

export function parseEntryKey(key: ByteString): EntryKey {
  const bucket = bucketOf(key.slice(ENTRIES.length));
  const fieldAt = ENTRIES.length + bucket.length;
  const fieldEnd = key.indexOf('\0', fieldAt);
  const vnode = decodeShort(key, fieldEnd + 1);
  return { bucket, field: key.slice(fieldAt, fieldEnd), vnode, row: key.slice(fieldEnd + 3) };
}

const TIME_DIGITS = 16;

/** What the keys of the objects that expire at a time start with. The vnode and the object's id follow. */
export function expiryPrefix(expiresAt: number): ByteString {
  return EXPIRIES + String(expiresAt).padStart(TIME_DIGITS, '0');
}

export function parseExpiryKey(key: ByteString): { vnode: number; id: ObjectId } {
  const vnodeAt = EXPIRIES.length + TIME_DIGITS;
  return { vnode: decodeShort(key, vnodeAt), id: key.slice(vnodeAt + 2) };
}
