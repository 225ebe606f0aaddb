// Turns the puts that a node commits together into one batch.
import { decodeRecord } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import type { NodeRequest } from '../protocol/messages.js';
import type { Version } from '../protocol/payloads.js';
import { type Operation, type Store, StoreError } from '../runtime/store.js';
import type { ByteString } from '../util/bytes.js';
import { replaceObject } from '../vnode/apply.js';
import { objectKey, SLOT_PREFIX_BYTES, slotOf } from '../vnode/keys.js';
import { findEntries } from '../vnode/survey.js';
import type { Note } from './journal.js';
import type { Mounted } from './node-store.js';

type Puts = readonly NodeRequest<'put'>[];

/** The records that the store holds of a group's objects, by key. */
type Held = Map<ByteString, Uint8Array | undefined>;

function keyOf(vnode: number, { partition, id }: Version): ByteString {
  return objectKey({ vnode, partition }, id);
}

/** A damaged record counts as absent, and what removes its entries is appended to `batch`. */
export async function readHeld({ store, cache }: Mounted, batch: Operation[], puts: Puts): Promise<Held> {
  const keys: ByteString[] = [];
  for (const { vnode, versions } of puts) {
    for (const version of versions) if (cache.mayHave(version.hash, vnode)) keys.push(keyOf(vnode, version));
  }
  const found = await store.getMany(keys);
  const records = new Map(keys.map((key, at) => [key, found[at]]));
  for (const [key, record] of records) {
    if (!record || isIntact(key.slice(SLOT_PREFIX_BYTES), record)) continue;
    await discardDamaged(store, batch, puts, key);
    records.set(key, undefined);
  }
  return records;
}

/** A damaged record cannot say which entries are its own, so they are searched for. A sync may not replace one. */
async function discardDamaged(store: Store, batch: Operation[], puts: Puts, key: ByteString): Promise<void> {
  const isSynced = ({ groupId, vnode, versions }: NodeRequest<'put'>): boolean =>
    groupId !== undefined && versions.some((version) => keyOf(vnode, version) === key);
  if (puts.some(isSynced)) throw new StoreError('damaged', 'a record fails its checksum');
  for (const [entry] of await findEntries(store, slotOf(key).vnode, key.slice(SLOT_PREFIX_BYTES)))
    batch.push({ key: entry });
}

/** Appends a group's changes to `batch`, and counts the versions kept of each request. The higher stamp wins. */
export function planGroup(batch: Operation[], puts: Puts, records: Held): { notes: Note[]; kept: number[] } {
  const notes: Note[] = [];
  const kept = puts.map(({ fencingToken, vnode, versions }) => {
    const before = notes.length;
    for (const version of versions) {
      const key = keyOf(vnode, version);
      const record = records.get(key);
      const held = record && decodeRecord(record);
      // A new write has the highest stamp yet. A store with a higher one would confirm the write and keep nothing.
      if (held && held.seqNo > version.seqNo && version.seqNo === fencingToken) {
        throw new StoreError('damaged', 'it holds a write that is ahead of the metadata');
      }
      if (held && held.seqNo >= version.seqNo) continue;
      replaceObject(batch, vnode, held, version);
      records.set(key, version.record);
      notes.push([vnode, version.partition, version.seqNo, version.entries.length === 0, version.id]);
    }
    return notes.length - before;
  });
  return { notes, kept };
}
