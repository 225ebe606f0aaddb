// Opens and creates nodes' stores, and decides what a store that does not open means for its node.
import type { Control } from '../metadata/store.js';
import type { Member } from '../metadata/format.js';
import { RingdexError } from '../util/errors.js';
import { NodeStore } from '../node/node-store.js';
import type { NodeName } from '../ring/ring.js';
import { StoreError } from '../runtime/store.js';
import { type Defect, defectOf, applyCheckpoints } from './cross-check.js';

/** What a node finds where its store should be. */
export type Found =
  | { readonly kind: 'store'; readonly nodeStore: NodeStore; readonly hasLostUnsynced?: boolean }
  /** It has yet to be given one. */
  | { readonly kind: 'none' }
  /** The store cannot be trusted again. With `isKept`, it may hold writes that no other has. */
  | { readonly kind: 'lost'; readonly cause: string; readonly isKept?: boolean }
  /** The store may be sound, but its disk is not there or does not work. */
  | { readonly kind: 'unavailable'; readonly cause: string };

const CAUSES: Readonly<Record<Defect, string>> = {
  ahead: 'it is ahead of the metadata, or comes from another copy of the cluster',
  behind: 'its latest writes are missing',
  unsynced: 'its latest writes are missing',
};

/** Opens every member's store. If it throws, none is left open. */
export async function mountAll(control: Control): Promise<Map<Member, Found>> {
  const members = [...control.members.values()];
  const settled = await Promise.allSettled(members.map((member) => open(control, member)));
  const found = new Map(
    settled.flatMap((result, at) => (result.status === 'fulfilled' ? [[members[at]!, result.value]] : [])),
  );
  try {
    for (const result of settled) if (result.status === 'rejected') throw result.reason;
    const nodeStores = storesIn(found);
    applyCheckpoints(
      members,
      new Map(nodeStores.map(([{ name }, nodeStore]) => [name, nodeStore.summary])),
      control.lineage.saved,
    );
    const sound = nodeStores.filter(([member, { summary }]) => !defectOf(member, summary, control.lineage.saved));
    const isSound = (node: NodeName): boolean => sound.some(([{ name }]) => name === node);
    for (const [member, nodeStore] of nodeStores) found.set(member, await judge(control, member, nodeStore, isSound));
    return found;
  } catch (error) {
    await closeAll(found);
    throw error;
  }
}

/** Opens one member's store while the cluster is running. */
export async function mountOne(control: Control, member: Member): Promise<Found> {
  const found = await open(control, member);
  return found.kind === 'store' ? judge(control, member, found.nodeStore, () => true) : found;
}

export function storesIn(found: ReadonlyMap<Member, Found>): [Member, NodeStore][] {
  return [...found].flatMap(([member, one]) =>
    one.kind === 'store' ? [[member, one.nodeStore] as [Member, NodeStore]] : [],
  );
}

export async function closeAll(found: ReadonlyMap<Member, Found>): Promise<void> {
  await Promise.all(storesIn(found).map(([, nodeStore]) => nodeStore.close()));
}

/** Gives a member a new store. What was in its place is deleted if `isExpendable`, and otherwise set aside. */
export async function createStore(control: Control, member: Member, isExpendable: boolean): Promise<NodeStore> {
  const { clusterId, sequencer, runtime, saver } = control;
  const { name } = member;
  const serial = sequencer.take().toString(36);
  const storeId = `${clusterId}-${serial}`;
  const nodeStore = new NodeStore(runtime.disk, control, name, storeId);
  try {
    // The metadata must have given up the old store before that goes.
    await saver.save(saver.revision);
    await runtime.disk.discardStore(name, isExpendable ? undefined : serial);
    await nodeStore.create();
    member.storeId = storeId;
    adopt(control, member, nodeStore);
    await saver.save();
    return nodeStore;
  } catch (error) {
    control.metadataHosts.delete(name);
    await nodeStore.close();
    throw cannotOpen(name, error);
  }
}

/** What a store's error means for its node. Undefined if it is a failure that the caller should hear of. */
export function fateOf(
  { runtime }: Control,
  member: Member,
  error: StoreError,
): (Found & { cause: string }) | undefined {
  const path = runtime.disk.nodeDirs?.get(member.name);
  const cause = error.message;
  if (error.kind === 'damaged') return { kind: 'lost', cause };
  if (error.kind === 'locked') return;
  if (path !== undefined) return { kind: 'unavailable', cause: `${cause} (${path})` };
  if (error.kind === 'failed') return;
  return member.hasOwnDir
    ? { kind: 'unavailable', cause: 'its store is elsewhere, and nodeDirs does not say where' }
    : { kind: 'lost', cause };
}

async function open(control: Control, member: Member): Promise<Found> {
  if (member.storeId === null) return { kind: 'none' };
  const nodeStore = new NodeStore(control.runtime.disk, control, member.name, member.storeId);
  try {
    await nodeStore.forWriting();
    return { kind: 'store', nodeStore };
  } catch (error) {
    const fate = error instanceof StoreError && fateOf(control, member, error);
    if (!fate) throw cannotOpen(member.name, error);
    return fate;
  }
}

/** A store that lacks only unsynced writes is rebuilt if stores that are sound can do that, and otherwise stays. */
async function judge(
  control: Control,
  member: Member,
  nodeStore: NodeStore,
  isSound: (node: NodeName) => boolean,
): Promise<Found> {
  const defect = defectOf(member, nodeStore.summary, control.lineage.saved);
  const isNeeded = defect === 'unsynced' && control.placement.partitionsOnlyOn(member.name, isSound).length > 0;
  if (defect && !isNeeded) {
    await nodeStore.close();
    return { kind: 'lost', cause: CAUSES[defect], isKept: defect === 'ahead' };
  }
  adopt(control, member, nodeStore);
  return { kind: 'store', nodeStore, hasLostUnsynced: isNeeded };
}

/** Opening has synced all that the store holds, and from now on the cluster relies on it. */
function adopt({ metadataHosts, runtime }: Control, member: Member, { summary }: NodeStore): void {
  member.batches = member.syncedBatches = summary.batches;
  member.hasOwnDir = runtime.disk.nodeDirs?.has(member.name) ?? false;
  metadataHosts.add(member.name);
}

function cannotOpen(name: NodeName, cause: unknown): unknown {
  if (!(cause instanceof StoreError)) return cause;
  const code = cause.kind === 'locked' ? 'LOCKED' : cause.kind === 'damaged' ? 'CORRUPT' : 'IO_ERROR';
  return new RingdexError(code, `the store of node ${name} cannot be opened: ${cause.message}`, { cause });
}
