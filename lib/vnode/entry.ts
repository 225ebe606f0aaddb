// The index entries that an object has in a store, and the encoding of their values.
import { crc32 } from 'node:zlib';
import type { Entry } from '../index/entries.js';
import { KEY_FIELD } from '../index/field.js';
import type { Row } from '../index/term.js';
import { bucketOf, type ObjectId } from '../object/address.js';
import { latestExpiry } from '../object/expiry.js';
import { entriesIn, type StoredObject } from '../object/record.js';
import type { StoredEntry } from '../protocol/payloads.js';
import { StoreError } from '../runtime/store.js';
import { type ByteString, decodeShort, encodeShort } from '../util/bytes.js';
import { hashOf } from './bloom-filter.js';
import { ENTRIES, expiryPrefix } from './keys.js';

export function entryKey({ prefix, row }: StoredEntry, vnode: number): ByteString {
  return prefix + encodeShort(vnode) + row;
}

const KEY_ENTRY = `${KEY_FIELD.bytes}\0`;
const ENTRIES_HASH = hashOf(ENTRIES);

/** An object's entries: those of all its siblings, one for `$key`, and one for its expiry. A tombstone has none. */
export function entriesOf(id: ObjectId, partition: number, object: StoredObject): StoredEntry[] {
  const { siblings } = object;
  if (siblings.length === 0) return [];
  const bucket = bucketOf(id);
  const head = ENTRIES + bucket;
  const headHash = hashOf(bucket, ENTRIES_HASH);
  const tail = `\0${id.slice(bucket.length)}`;
  const toStored = (entry: Entry, expiresAt: number): StoredEntry => {
    const termAt = entry.indexOf('\0') + 1;
    const row = entry.slice(termAt) + tail;
    const value = entryValue(row, partition, expiresAt);
    return { prefix: head + entry.slice(0, termAt), row, value, hash: hashOf(entry, headHash) };
  };
  const expiresAt = latestExpiry(siblings);
  const stored = [toStored(KEY_ENTRY, expiresAt)];
  const isUniform = siblings.every((sibling) => sibling.expiresAt === expiresAt);
  for (const entry of entriesIn(object)) {
    // A region's outline is used only by the exact test, so it stays in the record and gets no entry.
    if (entry.startsWith('_geo\0g', entry.indexOf('\0') - 4)) continue;
    const holders = isUniform ? siblings : siblings.filter(({ entries }) => entries.includes(entry));
    stored.push(toStored(entry, latestExpiry(holders)));
  }
  if (expiresAt > 0)
    stored.push({ prefix: expiryPrefix(expiresAt), row: id, value: encodeShort(partition), hash: undefined });
  return stored;
}

// A value is the partition, 28 bits of checksum as two shorts, then the expiry in decimal if there is one.
const EXPIRY_AT = 6;

function checksum(row: Row, partition: number, expiresAt: number): number {
  return crc32(row, (partition + expiresAt) >>> 0) >>> 4;
}

function entryValue(row: Row, partition: number, expiresAt: number): string {
  const sum = checksum(row, partition, expiresAt);
  const shorts = String.fromCharCode(
    partition >> 7,
    partition & 0x7f,
    sum >> 21,
    (sum >> 14) & 0x7f,
    (sum >> 7) & 0x7f,
    sum & 0x7f,
  );
  return expiresAt > 0 ? shorts + expiresAt : shorts;
}

export function entryPartition(value: string): number {
  return decodeShort(value, 0);
}

/** The value without its checksum. */
export function entryDetails(value: string): string {
  return value.slice(0, 2) + value.slice(EXPIRY_AT);
}

export function entryExpiry(value: string): number {
  return value.length > EXPIRY_AT ? Number(value.slice(EXPIRY_AT)) : 0;
}

export function isEntryIntact(row: Row, value: string): boolean {
  const sum = (decodeShort(value, 2) << 14) | decodeShort(value, 4);
  return sum === checksum(row, entryPartition(value), entryExpiry(value));
}

export function checkEntry(row: Row, value: string): void {
  if (!isEntryIntact(row, value)) throw new StoreError('damaged', 'an index entry fails its checksum');
}
