// Turns the puts of one batch into store operations. No two of them are of the same object on the same vnode.
import type { ObjectId } from '../object/address.js';
import { decodeRecord } from '../object/record.js';
import { isIntact } from '../object/sealed.js';
import type { FencingToken } from '../protocol/control-plane.js';
import type { EntryChanges, NodeRequest, Version } from '../protocol/messages.js';
import { type Operation, type Store, StoreError } from '../runtime/store.js';
import { entryChanges, replaceObject } from '../vnode/apply.js';
import type { ObjectChange } from '../vnode/intersect.js';
import { objectKey } from '../vnode/keys.js';
import { findEntries } from '../vnode/search.js';
import type { OpenedStore } from './node-store.js';

type Put = NodeRequest<'put'>;

/**
 * What the vnodes hold of the objects being put: one item for each version of each put, in their order. A record that equals
 * the one that its version replaces is that very object, which spares a second comparison.
 */
type HeldRecords = readonly (Uint8Array | undefined)[];

/** Reads the stored records. A damaged one counts as absent, and the removal of its entries is added to `batch`. */
export async function readHeld(
  { store, cache }: OpenedStore,
  batch: Operation[],
  puts: readonly Put[],
): Promise<HeldRecords> {
  const held: (Uint8Array | undefined)[] = [];
  const possible: { readonly at: number; readonly put: Put; readonly version: Version }[] = [];
  for (const put of puts) {
    for (const version of put.versions) {
      if (cache.mayHave(version.hash, put.vnode)) possible.push({ at: held.length, put, version });
      held.push(undefined);
    }
  }
  // Even an empty read may wait a turn of a busy event loop.
  if (possible.length === 0) return held;
  const keys = possible.map(({ put: { vnode }, version: { id, partition } }) => objectKey({ vnode, partition }, id));
  for (const [index, record] of (await store.getMany(keys)).entries()) {
    if (!record) continue;
    const { at, put, version } = possible[index]!;
    const expected = version.replaces?.record;
    if (expected && Buffer.compare(record, expected) === 0) held[at] = expected;
    else if (isIntact(version.id, record)) held[at] = record;
    else await discardDamaged(store, batch, put, version.id);
  }
  return held;
}

/** Searches out a damaged record's entries. A transferred version may be older, so it must not replace one. */
async function discardDamaged(store: Store, batch: Operation[], { groupId, vnode }: Put, id: ObjectId): Promise<void> {
  if (groupId !== undefined) throw new StoreError('damaged', 'a record fails its checksum');
  for (const [entry] of await findEntries(store, vnode, id)) batch.push({ key: entry });
}

/** Appends the puts to `batch`, and counts the versions that each one stored. */
export function planPuts(
  batch: Operation[],
  puts: readonly Put[],
  records: HeldRecords,
): { changes: ObjectChange[]; kept: number[] } {
  const changes: ObjectChange[] = [];
  let at = 0;
  const kept = puts.map(({ fencingToken, vnode, versions }) => {
    const before = changes.length;
    for (const version of versions) {
      const differences = changesFrom(records[at++], version, fencingToken);
      if (!differences) continue;
      replaceObject(batch, vnode, version, differences);
      changes.push([vnode, version.partition, version.seqNo, version.entries.length === 0, version.id]);
    }
    return changes.length - before;
  });
  return { changes, kept };
}

/** How a version's entries differ from a record's. It is undefined if the record stays: the higher sequence number wins. */
function changesFrom(
  record: Uint8Array | undefined,
  version: Version,
  fencingToken: FencingToken,
): EntryChanges | undefined {
  if (record && record === version.replaces?.record) return version.replaces;
  const held = record && decodeRecord(record);
  // A new write has the highest sequence number yet. A store with a higher one would confirm it and keep nothing.
  if (held && held.seqNo > version.seqNo && version.seqNo === fencingToken) {
    throw new StoreError('damaged', 'it holds a write that is ahead of the metadata');
  }
  return held && held.seqNo >= version.seqNo ? undefined : entryChanges(held, version);
}
