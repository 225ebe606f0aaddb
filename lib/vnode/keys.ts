// Where a vnode's data sits in its node's store. docs/internals/format.md describes each key.
import { crc32 } from 'node:zlib';
import { type Entry, fieldOfEntry } from '../index/entries.js';
import { KEY_FIELD, type Row } from '../index/term.js';
import { type BucketId, bucketOf, type ObjectId } from '../object/address.js';
import { feedEntries, reapableAt } from '../object/feed-mark.js';
import { entriesIn, latestExpiry, type StoredObject } from '../object/record.js';
import { isViewEntry, VIEW_MARK } from '../object/view.js';
import type { Slot, StoredEntry } from '../protocol/messages.js';
import { StoreError } from '../runtime/store.js';
import { type ByteString, decodeShort, encodeShort } from '../util/bytes.js';
import { hashOf } from './bloom-filter.js';

export const ENTRIES = 'e';
export const CHANGE_LOG = 'l';
export const OBJECTS = 'o';
export const EXPIRIES = 'x';

/** The length of what comes before the object id, in an object's key and in a change log record's. */
export const SLOT_PREFIX_BYTES = 5;

/** The length of the vnode in an entry's key. */
export const VNODE_BYTES = 2;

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

// The index entries that an object has in a store, and the encoding of their values.

export function entryKey({ prefix, row }: StoredEntry, vnode: number): ByteString {
  return prefix + encodeShort(vnode) + row;
}

const KEY_ENTRY = `${KEY_FIELD.bytes}\0`;
const ENTRIES_HASH = hashOf(ENTRIES);

/** An object's entries: those of all its siblings, and of `$key`, its feed and its expiry. An unmarked tombstone has none. */
export function entriesOf(id: ObjectId, partition: number, object: StoredObject): StoredEntry[] {
  const { siblings, mark } = object;
  if (siblings.length === 0 && !mark) return [];
  const bucket = bucketOf(id);
  const head = ENTRIES + bucket;
  const headHash = hashOf(bucket, ENTRIES_HASH);
  const tail = `\0${id.slice(bucket.length)}`;
  const toStored = (entry: Entry, expiresAt: number, view = ''): StoredEntry => {
    const termAt = entry.indexOf('\0') + 1;
    const row = entry.slice(termAt) + tail;
    const value = entryValue(row, partition, expiresAt, view);
    return { prefix: head + entry.slice(0, termAt), row, value, hash: hashOf(entry, headHash) };
  };
  const expiresAt = latestExpiry(siblings);
  const stored = siblings.length > 0 ? [toStored(KEY_ENTRY, expiresAt)] : [];
  // No query asks for one term of a feed, so its terms are kept out of the Bloom filter.
  if (mark) for (const entry of feedEntries(object)) stored.push({ ...toStored(entry, 0), hash: headHash });
  const isUniform = siblings.every((sibling) => sibling.expiresAt === expiresAt);
  let [viewField, view] = ['', ''];
  for (const entry of entriesIn(object)) {
    // A region's outline is used only by the exact test, so it stays in the record and gets no entry.
    if (entry.startsWith('_geo\0g', entry.indexOf('\0') - 4)) continue;
    if (isViewEntry(entry)) {
      // One sibling's view cannot speak for the object, so an object that has several must be read.
      if (siblings.length === 1) [viewField, view] = [`${fieldOfEntry(entry)}\0`, entry.slice(entry.indexOf('\0') + 1)];
      continue;
    }
    const holders = isUniform ? siblings : siblings.filter(({ entries }) => entries.includes(entry));
    stored.push(toStored(entry, latestExpiry(holders), view && entry.startsWith(viewField) ? view : ''));
  }
  const reapAt = reapableAt(object);
  if (reapAt > 0)
    stored.push({ prefix: expiryPrefix(reapAt), row: id, value: encodeShort(partition), hash: undefined });
  return stored;
}

// A value is the partition, 28 bits of checksum as two shorts, the expiry in decimal if there is one, and then
// `VIEW_MARK` and the view if there is one.
const EXPIRY_AT = 6;

function checksum(row: Row, partition: number, expiresAt: number, view: ByteString): number {
  return crc32(row + view, (partition + expiresAt) >>> 0) >>> 4;
}

function entryValue(row: Row, partition: number, expiresAt: number, view: ByteString): string {
  const sum = checksum(row, partition, expiresAt, view);
  const shorts = String.fromCharCode(
    partition >> 7,
    partition & 0x7f,
    sum >> 21,
    (sum >> 14) & 0x7f,
    (sum >> 7) & 0x7f,
    sum & 0x7f,
  );
  return (expiresAt > 0 ? shorts + expiresAt : shorts) + view;
}

export function entryPartition(value: string): number {
  return decodeShort(value, 0);
}

/** The value without its checksum. */
export function entryDetails(value: string): string {
  return value.slice(0, 2) + value.slice(EXPIRY_AT);
}

export function entryExpiry(value: string): number {
  return value.length > EXPIRY_AT ? expiryIn(value.slice(EXPIRY_AT)) : 0;
}

export function entryView(value: string): ByteString | undefined {
  return value.length > EXPIRY_AT ? viewIn(value.slice(EXPIRY_AT)) : undefined;
}

/** These two read what follows the checksum. */
export function expiryIn(tail: string): number {
  return tail[0] === VIEW_MARK ? 0 : Number(tail.split(VIEW_MARK, 1)[0]);
}

export function viewIn(tail: string): ByteString | undefined {
  const at = tail.indexOf(VIEW_MARK);
  return at < 0 ? undefined : tail.slice(at + 1);
}

export function isEntryIntact(row: Row, value: string): boolean {
  const sum = (decodeShort(value, 2) << 14) | decodeShort(value, 4);
  const view = entryView(value);
  return sum === checksum(row, entryPartition(value), entryExpiry(value), view === undefined ? '' : VIEW_MARK + view);
}

export function checkEntry(row: Row, value: string): void {
  if (!isEntryIntact(row, value)) throw new StoreError('damaged', 'an index entry fails its checksum');
}
