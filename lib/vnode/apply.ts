// Turns a version of an object into the store operations that write it or remove it.
import type { ObjectId } from '../object/address.js';
import { decodeRecord, encodeRecord, type MaybeObject, type SeqNo, type StoredObject } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import type { EntryChanges, Slot, StoredEntry, Version } from '../protocol/messages.js';
import { type Operation, StoreError } from '../runtime/store.js';
import type { ByteString } from '../util/bytes.js';
import { show } from '../util/errors.js';
import { hashOf, onVnode } from './bloom-filter.js';
import type { HashedOperation } from './index-cache.js';
import { entriesOf, entryKey, objectKey } from './keys.js';

export function versionOf(id: ObjectId, partition: number, object: StoredObject, record?: Uint8Array): Version {
  const entries = entriesOf(id, partition, object);
  return {
    id,
    hash: hashOf(id),
    partition,
    seqNo: object.seqNo,
    record: record ?? encodeRecord(id, object),
    entries,
    replaces: undefined,
  };
}

/** The same version, with its changes from an earlier record worked out once for all replicas. */
export function replacing(version: Version, earlier: StoredObject, record: Uint8Array): Version {
  if (earlier.seqNo >= version.seqNo) return version;
  const { added, removed } = entryChanges(earlier, version);
  return { ...version, replaces: { added, removed, record } };
}

export function entryChanges(held: MaybeObject, { id, partition, entries }: Version): EntryChanges {
  if (!held) return { added: entries, removed: [] };
  const old = new Map<ByteString, StoredEntry>();
  for (const entry of entriesOf(id, partition, held)) old.set(entry.prefix + entry.row, entry);
  const added: StoredEntry[] = [];
  for (const entry of entries) {
    const key = entry.prefix + entry.row;
    if (old.get(key)?.value !== entry.value) added.push(entry);
    old.delete(key);
  }
  return { added, removed: [...old.values()] };
}

/** Returns the record, or throws if it fails its checksum. */
export function checked(id: ObjectId, record: Uint8Array): Uint8Array {
  if (!isIntact(id, record))
    throw new StoreError('damaged', `the record of ${show(id.replaceAll(/[^ -~]+/g, ' ').trim())} fails its checksum`);
  return record;
}

/** Appends what stores a version on a vnode: its record, and the entries that differ from those held. */
export function replaceObject(batch: HashedOperation[], vnode: number, version: Version, changes: EntryChanges): void {
  const { id, partition } = version;
  batch.push({ key: objectKey({ vnode, partition }, id), value: version.record, hash: onVnode(version.hash, vnode) });
  for (const entry of changes.added) {
    const { value, hash } = entry;
    batch.push({ key: entryKey(entry, vnode), value, hash: hash === undefined ? hash : onVnode(hash, vnode) });
  }
  for (const entry of changes.removed) batch.push({ key: entryKey(entry, vnode) });
}

/** Appends what removes every trace of an object from a vnode, if it is older than `below`. */
export function removeObject(batch: Operation[], slot: Slot, id: ObjectId, record: Uint8Array, below: SeqNo): void {
  const held = decodeRecord(checked(id, record));
  if (held.seqNo >= below) return;
  batch.push({ key: objectKey(slot, id) });
  for (const entry of entriesOf(id, slot.partition, held)) batch.push({ key: entryKey(entry, slot.vnode) });
}
