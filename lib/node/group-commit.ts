import { decodeRecord } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import type { NodeRequest } from '../protocol/messages.js';
import type { Version } from '../protocol/payloads.js';
import { type Operation, type Store, StoreError } from '../runtime/store.js';
import type { ByteString } from '../util/bytes.js';
import { replaceObject } from '../vnode/apply.js';
import { objectKey, SLOT_PREFIX_BYTES, slotOf } from '../vnode/keys.js';
import type { ObjectChange } from '../vnode/recent-writes.js';
import { findEntries } from '../vnode/survey.js';
import type { OpenedStore } from './node-store.js';

type Puts = readonly NodeRequest<'put'>[];

/** The records that the store already holds for the objects being put, by key. */
type HeldRecords = Map<ByteString, Uint8Array | undefined>;

function keyOf(vnode: number, { partition, id }: Version): ByteString {
  return objectKey({ vnode, partition }, id);
}

/** Reads the stored records. A damaged one counts as absent, and the removal of its entries is added to `batch`. */
export async function readHeld({ store, cache }: OpenedStore, batch: Operation[], puts: Puts): Promise<HeldRecords> {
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

/** Removes a damaged record's entries, which takes a search. A copy may be stale, so it must not replace one. */
async function discardDamaged(store: Store, batch: Operation[], puts: Puts, key: ByteString): Promise<void> {
  const isCopyOfKey = ({ groupId, vnode, versions }: NodeRequest<'put'>): boolean =>
    groupId !== undefined && versions.some((version) => keyOf(vnode, version) === key);
  if (puts.some(isCopyOfKey)) throw new StoreError('damaged', 'a record fails its checksum');
  for (const [entry] of await findEntries(store, slotOf(key).vnode, key.slice(SLOT_PREFIX_BYTES)))
    batch.push({ key: entry });
}

/** Appends the puts to `batch`, and counts the versions that each one stored. The higher sequence number wins. */
export function planPuts(
  batch: Operation[],
  puts: Puts,
  records: HeldRecords,
): { changes: ObjectChange[]; kept: number[] } {
  const changes: ObjectChange[] = [];
  const kept = puts.map(({ fencingToken, vnode, versions }) => {
    const before = changes.length;
    for (const version of versions) {
      const key = keyOf(vnode, version);
      const record = records.get(key);
      const held = record && decodeRecord(record);
      // A new write has the highest sequence number yet. A store with a higher one would confirm it and keep nothing.
      if (held && held.seqNo > version.seqNo && version.seqNo === fencingToken) {
        throw new StoreError('damaged', 'it holds a write that is ahead of the metadata');
      }
      if (held && held.seqNo >= version.seqNo) continue;
      replaceObject(batch, vnode, held, version);
      records.set(key, version.record);
      changes.push([vnode, version.partition, version.seqNo, version.entries.length === 0, version.id]);
    }
    return changes.length - before;
  });
  return { changes, kept };
}
