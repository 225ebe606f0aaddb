import { isDeepStrictEqual } from 'node:util';
import type { ByteString } from '../bytes.js';
import type { IndexState } from '../control/state.js';
import { EVERY_KEY } from '../index/condition.js';
import { fieldOfEntry } from '../index/entries.js';
import { startingWith } from '../index/span.js';
import { refuseErasure, withDeclared } from '../kv/declared.js';
import type { Intent } from '../kv/intent.js';
import { writeMapping } from '../kv/mappings.js';
import { writeObject } from '../kv/write.js';
import { reissue } from '../object/change.js';
import type { BucketId } from '../object/id.js';
import { mappingBucket } from '../object/lookup.js';
import { plainSelection } from '../vnode/spec.js';
import type { Visit, Walker } from './walk.js';

/** Brings every object in line with an index that is being built or dropped. Writes from now on already are. */
export async function reindex(walker: Walker, index: IndexState): Promise<void> {
  const { control, state } = walker;
  if (index.path === null && (!index.lookup || index.state === 'dropping')) return;
  const intent: Intent = {
    needsStored: true,
    claims: (entry) => fieldOfEntry(entry) === index.field,
    decide: (live) =>
      live &&
      ((stamp) => {
        const siblings = live.siblings.map((sibling) => withDeclared(sibling, [index], [sibling]));
        if (index.state === 'building') siblings.forEach((next, at) => refuseErasure(live.siblings[at]!, next, index));
        const isSame = siblings.every(({ entries }, at) => isDeepStrictEqual(entries, live.siblings[at]!.entries));
        return isSame ? undefined : reissue({ ...live, siblings }, stamp);
      }),
  };
  const visit: Visit = async (call, address) =>
    (await writeObject(call, address, intent, walker.durability)) ? 'changed' : 'matched';
  const revisit: Visit = async (call, address, isRetry) =>
    (await visit(call, address, isRetry)) === 'changed' ? 'changed' : 'passed';
  // A failed write can hide its object from the pass and later be undone, so each such key gets a visit of its own.
  const inDoubt = new Set<ByteString>();
  const watch = (bucket: BucketId, key: ByteString): void => {
    if (bucket === state.bucket) inDoubt.add(key);
  };
  control.failureWatchers.add(watch);
  try {
    await drainAll(walker);
    await awaitAgreement(walker);
    Object.assign(state, { cursor: null, matched: 0, failed: 0, failedKeys: [], firstFailure: null });
    await walker.walk(plainSelection(state.bucket, EVERY_KEY), visit, false);
    for (await drainAll(walker); inDoubt.size > 0; await drainAll(walker)) {
      const keys = [...inDoubt];
      inDoubt.clear();
      await awaitAgreement(walker);
      await walker.visitAll(state.bucket, keys, revisit);
    }
  } finally {
    control.failureWatchers.delete(watch);
  }
}

/** Waits until the replicas of each partition have, at some moment, agreed on all of its failed writes. */
async function awaitAgreement(walker: Walker): Promise<void> {
  const { control, state } = walker;
  for (const partition of control.placement.owners.keys()) {
    while (control.shard(state.bucket, partition).unsettledAt > 0) {
      await walker.call().awaitChange(control.network.attemptMs);
    }
  }
}

/** Removes all of an index's mappings, those left over from failed writes too. */
export async function dropMappings(walker: Walker, { field }: IndexState): Promise<void> {
  const { state } = walker;
  await drainAll(walker);
  state.cursor = null;
  const selection = plainSelection(mappingBucket(state.bucket), { ...EVERY_KEY, span: startingWith(`\0${field}\0`) });
  const visit: Visit = async (call, { key }) => {
    const entryEnd = key.indexOf('\0', field.length + 1);
    await writeMapping(
      call,
      { bucket: state.bucket, key: key.slice(entryEnd + 1) },
      key.slice(0, entryEnd),
      undefined,
      walker.durability,
    );
    return 'passed';
  };
  await walker.walk(selection, visit, false);
}

async function drainAll({ control: { epochs, placement } }: Walker): Promise<void> {
  await Promise.all(placement.owners.map((_, partition) => epochs.drain(partition)));
}
