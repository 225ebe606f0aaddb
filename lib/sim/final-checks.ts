// What follows the faults: healing the cluster, reading everything back, and looking for leftovers on its disks.
import type { Bucket } from '../api/bucket-types.js';
import { JOURNAL } from '../node/journal.js';
import { bucketOf } from '../object/address.js';
import { reapableAt } from '../object/feed-mark.js';
import { decodeRecord, liveAt } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import { isRecordKey } from '../transactions/commit-record.js';
import { type ByteString, startingWith } from '../util/bytes.js';
import { messageOf, show } from '../util/errors.js';
import * as layout from '../vnode/keys.js';
import { getOrAdd } from './checker/search.js';
import { rethrowIfBug } from './errors.js';
import type { Harness } from './harness.js';
import type { RecordedInspection, RecordedKey } from './history.js';
import type { DiskState } from './media.js';
import { canonicalContent, canonicalFields } from './recording/canonical.js';

/** The time allowed for healing, however short the cluster's own timeout is. */
export const HEALING_MS = 120_000;

/** Heals every fault and starts every node. */
export async function undoFaults({ cluster }: Harness): Promise<void> {
  cluster.faults.healAll();
  // A node that was leaving may be gone by the time that its turn comes.
  for (const { name } of cluster.status().nodes) await cluster.start(name).catch(rethrowIfBug);
}

/** Undoes the faults. Returns whether the cluster then settles, and reports it if not. */
export async function heal(harness: Harness): Promise<boolean> {
  try {
    if (harness.modules.shutdown.hasBegun) await harness.restart('close');
    const { cluster, inventory } = harness;
    await undoFaults(harness);
    if (!(await awaitQuiet(harness))) {
      harness.report('unavailable', 'a job or a request did not end after healing');
      return false;
    }
    await cluster.settle({ timeoutMs: HEALING_MS });
    // Only corruption earns a repair. In any other run a repair would hide replicas that had failed to converge.
    if (inventory.faults.some(({ name, fault }) => name === 'corrupt' && fault.hits > 0)) {
      await cluster.repair();
      await cluster.settle({ timeoutMs: HEALING_MS });
    }
    return true;
  } catch (error) {
    rethrowIfBug(error);
    harness.report('unavailable', `the cluster did not settle after healing: ${messageOf(error)}`);
    return false;
  }
}

/** Waits for jobs and requests to end, and gives up once no job has advanced for longer than its throttle explains. */
async function awaitQuiet(harness: Harness): Promise<boolean> {
  const { modules, clock } = harness;
  let [seen, advancedAt] = ['', clock.elapsed()];
  while (harness.isBusy) {
    const jobs = [...modules.jobs.values()];
    const progress = jobs.map(({ id, matched, changed, failed }) => [id, matched, changed, failed]).join();
    if (progress !== seen) [seen, advancedAt] = [progress, clock.elapsed()];
    const throttleMs = Math.max(0, ...jobs.map(({ recordsPerSecond = Infinity }) => 1000 / recordsPerSecond));
    if (clock.elapsed() - advancedAt >= HEALING_MS + throttleMs) return false;
    await clock.sleep(50);
  }
  return true;
}

interface Used {
  readonly keys: Map<string, RecordedKey>;
  readonly indexes: Set<string>;
}

/**
 * Reads every key that was written, in all buckets or in one, and records what each copy holds. Then it queries every index
 * that was used. By then no write is in doubt, so the checker can judge those answers exactly.
 */
export async function readEverything(harness: Harness, only?: string): Promise<void> {
  for (const [name, { keys, indexes }] of usedIn(harness)) {
    if (only !== undefined && name !== only) continue;
    const bucket = harness.bucket(name, { binary: true, encoding: 'buffer' });
    await bucket.getMany(keys.values());
    for (const key of keys.values()) await inspect(harness, bucket, name, key);
    for (const { name: index, state, keys: sort, where, caseless } of await bucket.listIndexes()) {
      if (sort) await harness.bucket(name, { binary: true, encoding: 'msgpack' }).query({ sort, where, caseless });
      else if (state === 'ready') indexes.add(index);
      else indexes.delete(index);
    }
    for (const index of indexes) await bucket.query({ index });
  }
}

function usedIn({ recorder }: Harness): Map<string, Used> {
  const buckets = new Map<string, Used>();
  for (const entry of recorder.entries) {
    if ((entry.kind !== 'put' && entry.kind !== 'delete') || entry.outcome === 'not-applied') continue;
    const { keys, indexes } = getOrAdd(buckets, entry.bucket, () => ({ keys: new Map(), indexes: new Set(['$key']) }));
    keys.set(Buffer.from(entry.key).toString('latin1'), entry.key);
    if (entry.kind === 'put') for (const index of Object.keys(entry.indexes)) indexes.add(index);
  }
  return buckets;
}

async function inspect({ recorder, clock }: Harness, bucket: Bucket, name: string, key: RecordedKey): Promise<void> {
  const inspected = await bucket.inspect(key);
  // Each replica reaps an expired object in its own time, so their copies may rightly differ.
  const hasExpired = ({ expiresAt = Infinity }): boolean => expiresAt <= clock.now();
  if (inspected.some(({ siblings }) => siblings.some(hasExpired))) return;
  const copies = inspected.map((copy) => ({
    ...copy,
    siblings: copy.siblings.map((sibling) => canonicalContent(sibling, 'buffer')),
    entries: copy.entries
      .filter(({ index }) => !index.endsWith('_geo'))
      .map(canonicalFields) as RecordedInspection['copies'][number]['entries'],
  }));
  recorder.end(recorder.begin<RecordedInspection>({ kind: 'inspect', bucket: name, key, copies }), {});
}

/** No seeded run has resident indexes of nearly this size, so none may be over a budget this large. */
const AMPLE_BYTES = 2 ** 26;

/**
 * Looks behind the API at a cluster that has settled. A stray copy or an unreaped record gives no wrong answer yet, but
 * it wastes space, and may bring a deleted key back after a later change of the ring.
 */
export async function reportLeftovers(harness: Harness): Promise<void> {
  const { departed, detector, members, placement, settings, supervisor, time } = harness.modules;
  const now = time.now();
  try {
    await harness.cluster.settle({ timeoutMs: HEALING_MS });
  } catch (error) {
    rethrowIfBug(error);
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
  for (const [node, diskState] of harness.media.diskStates) {
    const [first] = members.has(node) ? leftoversOn(harness, node, diskState, now) : ['a store, but is no member'];
    if (first) harness.report('leftover', `${node} has ${first}`);
  }
}

/** Describes whatever a store holds beyond its primaries' live objects and their entries, and any entry that it lacks. */
function* leftoversOn(harness: Harness, node: NodeName, diskState: DiskState, now: number): Generator<string> {
  const { catalog } = harness.modules;
  const pairsIn = (area: ByteString): ReturnType<DiskState['read']>['pairs'] =>
    diskState.read(startingWith(area), { countMax: Infinity, bytesMax: Infinity }).pairs;
  const entries = new Set([...pairsIn(layout.ENTRIES), ...pairsIn(layout.EXPIRIES)].map(([key]) => key));
  for (const [key, record] of pairsIn(layout.OBJECTS)) {
    const [{ vnode, partition }, id] = [layout.slotOf(key), key.slice(layout.SLOT_PREFIX_BYTES)];
    const { primaries } = catalog.shard(bucketOf(id), partition);
    const object = decodeRecord(record as Uint8Array);
    const place = `${readable(id)} on vnode ${vnode}`;
    if (!primaries.some((copy) => copy.vnode === vnode && copy.node === node)) yield `a stray copy of ${place}`;
    const isRetained = object.mark !== undefined && reapableAt(object) > now;
    if (!liveAt(object, now) && !isRetained) yield `not reaped ${place}, which is deleted or has expired`;
    // A commit record that was on an absent node during a recovery is void, and may stay.
    const isOfThisProcess = object.siblings.some(({ seqNo }) => seqNo >= harness.firstSeqNo);
    if (isRecordKey(id.slice(bucketOf(id).length)) && isOfThisProcess) yield `not erased the commit record ${place}`;
    for (const entry of layout.entriesOf(id, partition, object)) {
      if (!entries.delete(layout.entryKey(entry, vnode))) yield `lost an entry of ${place}`;
    }
  }
  // A damaged record no longer says when it was to be reaped, so that entry stays until its time comes.
  const wasDamaged = harness.inventory.faults.some(({ name }) => name === 'corrupt');
  for (const key of entries)
    if (!(wasDamaged && key >= layout.expiryPrefix(now + 1)))
      yield `an entry that belongs to no object, ${readable(key)}`;
  if (pairsIn(JOURNAL).length > 0) yield 'not emptied its journal';
  for (const [key] of pairsIn(layout.CHANGE_LOG))
    yield `not trimmed its log of ${readable(key.slice(layout.SLOT_PREFIX_BYTES))}`;
}

function readable(key: ByteString): string {
  return show(key.replaceAll(/[^ -~]+/g, ' ').trim());
}
