// Turns the puts that a node commits together into one batch.
import type { ByteString } from '../bytes.js';
import { decodeRecord } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import { type Operation, type Store, StoreError } from '../runtime/store.js';
import { replaceObject, type Version } from '../vnode/apply.js';
import { objectKey, SLOT_PREFIX_BYTES, slotOf } from '../vnode/keys.js';
import { findEntries } from '../vnode/survey.js';
import type { Note } from './journal.js';
import type { Request } from './messages.js';
import type { Mounted } from './volume.js';

type Group = readonly Request<'put'>[];

/** The records that the store holds of a group's objects, by key. */
type Held = Map<ByteString, Uint8Array | undefined>;

function keyOf(vnode: number, { partition, id }: Version): ByteString {
  return objectKey({ vnode, partition }, id);
}

/** A damaged record counts as absent, and what removes its entries is appended to `batch`. */
export async function readHeld({ store, mirror }: Mounted, batch: Operation[], group: Group): Promise<Held> {
  const keys: ByteString[] = [];
  for (const { vnode, versions } of group) {
    for (const version of versions) if (mirror.mayHave(version.hash, vnode)) keys.push(keyOf(vnode, version));
  }
  const found = await store.getMany(keys);
  const records = new Map(keys.map((key, at) => [key, found[at]]));
  for (const [key, record] of records) {
    if (!record || isIntact(key.slice(SLOT_PREFIX_BYTES), record)) continue;
    await discardDamaged(store, batch, group, key);
    records.set(key, undefined);
  }
  return records;
}

/** A damaged record cannot say which entries are its own, so they are searched for. A sync may not replace one. */
async function discardDamaged(store: Store, batch: Operation[], group: Group, key: ByteString): Promise<void> {
  const isSynced = ({ lane, vnode, versions }: Request<'put'>): boolean =>
    lane !== undefined && versions.some((version) => keyOf(vnode, version) === key);
  if (group.some(isSynced)) throw new StoreError('damaged', 'a record fails its checksum');
  for (const [entry] of await findEntries(store, slotOf(key).vnode, key.slice(SLOT_PREFIX_BYTES)))
    batch.push({ key: entry });
}

/** Appends a group's changes to `batch`, and counts the versions kept of each request. The higher stamp wins. */
export function planGroup(batch: Operation[], group: Group, records: Held): { notes: Note[]; kept: number[] } {
  const notes: Note[] = [];
  const kept = group.map(({ epoch, vnode, versions }) => {
    const before = notes.length;
    for (const version of versions) {
      const key = keyOf(vnode, version);
      const record = records.get(key);
      const held = record && decodeRecord(record);
      // A new write has the highest stamp yet. A store with a higher one would confirm the write and keep nothing.
      if (held && held.stamp > version.stamp && version.stamp === epoch) {
        throw new StoreError('damaged', 'it holds a write that is ahead of the metadata');
      }
      if (held && held.stamp >= version.stamp) continue;
      replaceObject(batch, vnode, held, version);
      records.set(key, version.record);
      notes.push([vnode, version.partition, version.stamp, version.entries.length === 0, version.id]);
    }
    return notes.length - before;
  });
  return { notes, kept };
}
