import { KEY_FIELD } from '../index/term.js';
import type { ObjectId } from '../object/address.js';
import type { Slot } from '../protocol/messages.js';
import type { Operation, Store } from '../runtime/store.js';
import { objectKey, parseEntryKey } from '../vnode/keys.js';
import { findEntries } from '../vnode/search.js';
import type { CorruptOptions } from './types.js';

/** Damages an object or its entries in a store, bypassing the node. Returns how many records it changed. */
export async function corruptCopy(store: Store, slot: Slot, id: ObjectId, options: CorruptOptions): Promise<number> {
  const { part, silent } = options;
  const batch: Operation[] = [];
  if (part === 'object') {
    const key = objectKey(slot, id);
    const [record] = await store.getMany([key]);
    if (record) batch.push({ key, value: silent ? undefined : Buffer.concat([record, Uint8Array.of(0)]) });
  } else {
    for (const [key, value] of await findEntries(store, slot.vnode, id)) {
      if (parseEntryKey(key).field !== KEY_FIELD.bytes) batch.push({ key, value: silent ? undefined : `${value}1` });
    }
  }
  if (batch.length > 0) await store.write(batch, true);
  return batch.length;
}
