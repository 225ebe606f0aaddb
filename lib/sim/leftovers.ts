// Looks behind the API at a cluster that has settled. A stray copy or an unreaped record gives no wrong answer today,
// but it wastes space, and may bring a deleted key back after some later change of the ring.
import type { Catalog } from '../metadata/catalog.js';
import { JOURNAL } from '../node/journal.js';
import { bucketOf } from '../object/address.js';
import { liveAt } from '../object/expiry.js';
import { decodeRecord } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import type { ByteString } from '../util/bytes.js';
import { messageOf, show } from '../util/errors.js';
import { startingWith } from '../util/span.js';
import { entriesOf, entryKey } from '../vnode/entry.js';
import { CHANGE_LOG, ENTRIES, EXPIRIES, OBJECTS, SLOT_PREFIX_BYTES, slotOf } from '../vnode/keys.js';
import type { DiskState } from './disk-state.js';
import { tolerate } from './failures.js';
import type { Harness } from './harness.js';
import { HEALING_MS } from './healing.js';

/** No seeded run has resident indexes of nearly this size. */
const AMPLE_BYTES = 2 ** 26;

export async function reportLeftovers(harness: Harness): Promise<void> {
  const { catalog, departed, detector, members, placement, settings, supervisor, time } = harness.modules;
  const now = time.now();
  try {
    await harness.cluster.settle({ timeoutMs: HEALING_MS });
  } catch (error) {
    tolerate(error);
    return harness.report('unavailable', `the cluster did not settle after the final reads: ${messageOf(error)}`);
  }
  if (settings.memoryBytes >= AMPLE_BYTES && supervisor.overBudget.size > 0)
    harness.report('leftover', 'a resident index is held to be over budget, although there is ample memory');
  const isSuspecting = !detector.suspicions().next().done;
  for (const { name, state } of harness.cluster.status().nodes)
    if (state !== 'up' && !isSuspecting) harness.report('leftover', `${name} is still shown as ${state}`);
  for (const name of departed.keys()) harness.report('leftover', `the metadata still lists ${name}`);
  if (placement.nVals.length < placement.groups.size)
    harness.report('leftover', 'two replication groups with the same nVal have not been merged');
  for (const [node, diskState] of harness.world.media.diskStates) {
    const [first] = members.has(node) ? leftoversOn(catalog, node, diskState, now) : ['a store, but is no member'];
    if (first) harness.report('leftover', `${node} has ${first}`);
  }
}

/** Describes whatever a store holds beyond its primaries' live objects and their entries, and any entry that it lacks. */
function* leftoversOn(catalog: Catalog, node: NodeName, diskState: DiskState, now: number): Generator<string> {
  const pairsIn = (area: ByteString): ReturnType<DiskState['read']>['pairs'] =>
    diskState.read(startingWith(area), { countMax: Infinity, bytesMax: Infinity }).pairs;
  const entries = new Set([...pairsIn(ENTRIES), ...pairsIn(EXPIRIES)].map(([key]) => key));
  for (const [key, record] of pairsIn(OBJECTS)) {
    const [{ vnode, partition }, id] = [slotOf(key), key.slice(SLOT_PREFIX_BYTES)];
    const { primaries } = catalog.shard(bucketOf(id), partition);
    const object = decodeRecord(record as Uint8Array);
    const place = `${readable(id)} on vnode ${vnode}`;
    if (!primaries.some((copy) => copy.vnode === vnode && copy.node === node)) yield `a stray copy of ${place}`;
    if (!liveAt(object, now)) yield `not reaped ${place}, which is deleted or has expired`;
    for (const entry of entriesOf(id, partition, object)) {
      if (!entries.delete(entryKey(entry, vnode))) yield `lost an entry of ${place}`;
    }
  }
  for (const key of entries) yield `an entry that belongs to no object, ${readable(key)}`;
  if (pairsIn(JOURNAL).length > 0) yield 'not emptied its journal';
  for (const [key] of pairsIn(CHANGE_LOG)) yield `not trimmed its log of ${readable(key.slice(SLOT_PREFIX_BYTES))}`;
}

function readable(key: ByteString): string {
  return show(key.replaceAll(/[^ -~]+/g, ' ').trim());
}
