// Turns a version of an object into the store operations that write it or remove it.
import type { ObjectId } from '../object/address.js';
import { decodeRecord, encodeRecord, type MaybeObject, type SeqNo, type StoredObject } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import type { Slot, Version } from '../protocol/messages.js';
import { type Operation, StoreError } from '../runtime/store.js';
import { show } from '../util/errors.js';
import { hashOf, onVnode } from './bloom-filter.js';
import type { HashedOperation } from './index-cache.js';
import { entriesOf, entryKey, objectKey } from './keys.js';

export function versionOf(id: ObjectId, partition: number, object: StoredObject, record?: Uint8Array): Version {
  const entries = entriesOf(id, partition, object);
  return { id, hash: hashOf(id), partition, seqNo: object.seqNo, record: record ?? encodeRecord(id, object), entries };
}

/** Returns the record, or throws if it fails its checksum. */
export function checked(id: ObjectId, record: Uint8Array): Uint8Array {
  if (!isIntact(id, record))
    throw new StoreError('damaged', `the record of ${show(id.replaceAll(/[^ -~]+/g, ' ').trim())} fails its checksum`);
  return record;
}

/** Appends what replaces `held` by `version` on a vnode: the record, and the entries that differ. */
export function replaceObject(batch: HashedOperation[], vnode: number, held: MaybeObject, version: Version): void {
  const { id, partition } = version;
  batch.push({ key: objectKey({ vnode, partition }, id), value: version.record, hash: onVnode(version.hash, vnode) });
  const old = held && new Map(entriesOf(id, partition, held).map((entry) => [entryKey(entry, vnode), entry.value]));
  for (const entry of version.entries) {
    const key = entryKey(entry, vnode);
    const { value, hash } = entry;
    if (old?.get(key) !== value) batch.push({ key, value, hash: hash === undefined ? hash : onVnode(hash, vnode) });
    old?.delete(key);
  }
  for (const key of old?.keys() ?? []) batch.push({ key });
}

/** Appends what removes every trace of an object from a vnode, if it is older than `below`. */
export function removeObject(batch: Operation[], slot: Slot, id: ObjectId, record: Uint8Array, below: SeqNo): void {
  const held = decodeRecord(checked(id, record));
  if (held.seqNo >= below) return;
  batch.push({ key: objectKey(slot, id) });
  for (const entry of entriesOf(id, slot.partition, held)) batch.push({ key: entryKey(entry, slot.vnode) });
}
