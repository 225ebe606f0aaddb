import type { Member } from '../metadata/format.js';
import type { Placement } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { MetadataStore } from '../metadata/store.js';
import type { MemoryBudget } from '../node/budget.js';
import { NodeStore } from '../node/node-store.js';
import type { ControlPlane } from '../protocol/control-plane.js';
import type { NodeName } from '../ring/ring.js';
import type { Disk } from '../runtime/runtime.js';
import { StoreError } from '../runtime/store.js';
import { RingdexError } from '../util/errors.js';
import { applyCheckpoints, type Defect, defectOf } from './cross-check.js';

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

/** Opens and creates nodes' stores, and decides what a store that does not open means for its node. */
export class StoreOpener {
  constructor(
    private readonly clusterId: string,
    private readonly disk: Disk,
    private readonly members: ReadonlyMap<NodeName, Member>,
    private readonly placement: Pick<Placement, 'partitionsOnlyOn'>,
    private readonly sequencer: Pick<Sequencer, 'take'>,
    private readonly metadataStore: MetadataStore,
    private readonly controlPlane: ControlPlane,
    private readonly budget: MemoryBudget,
  ) {}

  /** Opens every member's store, and checks them against one another. If it throws, none is left open. */
  async openAll(): Promise<Map<Member, Found>> {
    const members = [...this.members.values()];
    const settled = await Promise.allSettled(members.map((member) => this.#open(member)));
    const found = new Map(
      settled.flatMap((result, at) => (result.status === 'fulfilled' ? [[members[at]!, result.value]] : [])),
    );
    try {
      for (const result of settled) if (result.status === 'rejected') throw result.reason;
      const stores = storesIn(found);
      const { savedVersion } = this.metadataStore;
      applyCheckpoints(members, new Map(stores.map(([{ name }, { summary }]) => [name, summary])), savedVersion);
      const sound = stores.filter(([member, { summary }]) => !defectOf(member, summary, savedVersion));
      const isSound = (node: NodeName): boolean => sound.some(([{ name }]) => name === node);
      for (const [member, nodeStore] of stores) found.set(member, await this.#vet(member, nodeStore, isSound));
      return found;
    } catch (error) {
      await closeAll(found);
      throw error;
    }
  }

  /** Opens one member's store while the cluster is running. */
  async openOne(member: Member): Promise<Found> {
    const found = await this.#open(member);
    return found.kind === 'store' ? this.#vet(member, found.nodeStore, () => true) : found;
  }

  /** Gives a member a new store. What was in its place is deleted if `isExpendable`, and otherwise set aside. */
  async create(member: Member, isExpendable: boolean): Promise<NodeStore> {
    const { name } = member;
    const serial = this.sequencer.take().toString(36);
    const storeId = `${this.clusterId}-${serial}`;
    const nodeStore = new NodeStore(this.disk, this.controlPlane, this.budget, name, storeId);
    try {
      // The metadata must have given up the old store before that goes.
      await this.metadataStore.save(this.metadataStore.revision);
      await this.disk.discardStore(name, isExpendable ? undefined : serial);
      await nodeStore.create();
      member.storeId = storeId;
      this.#adopt(member, nodeStore);
      await this.metadataStore.save();
      return nodeStore;
    } catch (error) {
      this.metadataStore.setHost(name, false);
      await nodeStore.close();
      throw cannotOpen(name, error);
    }
  }

  /** What a store's error means for its node. Undefined if it is a failure that the caller should hear of. */
  classify(member: Member, error: StoreError): (Found & { cause: string }) | undefined {
    const { nodeDirs } = this.disk;
    const path = nodeDirs?.get(member.name);
    const cause = error.message;
    if (error.kind === 'damaged') return { kind: 'lost', cause };
    if (error.kind === 'locked') return;
    if (path !== undefined) return { kind: 'unavailable', cause: `${cause} (${path})` };
    if (error.kind === 'failed') return;
    if (!member.hasOwnDir) return { kind: 'lost', cause };
    return { kind: 'unavailable', cause: 'its store is elsewhere, and nodeDirs does not say where' };
  }

  async #open(member: Member): Promise<Found> {
    if (member.storeId === null) return { kind: 'none' };
    const nodeStore = new NodeStore(this.disk, this.controlPlane, this.budget, member.name, member.storeId);
    try {
      await nodeStore.forWriting();
      return { kind: 'store', nodeStore };
    } catch (error) {
      const found = error instanceof StoreError && this.classify(member, error);
      if (!found) throw cannotOpen(member.name, error);
      return found;
    }
  }

  /** A store that lacks only unsynced writes is rebuilt if stores that are sound can do that, and otherwise stays. */
  async #vet(member: Member, nodeStore: NodeStore, isSound: (node: NodeName) => boolean): Promise<Found> {
    const defect = defectOf(member, nodeStore.summary, this.metadataStore.savedVersion);
    const isNeeded = defect === 'unsynced' && this.placement.partitionsOnlyOn(member.name, isSound).length > 0;
    if (defect && !isNeeded) {
      await nodeStore.close();
      return { kind: 'lost', cause: CAUSES[defect], isKept: defect === 'ahead' };
    }
    this.#adopt(member, nodeStore);
    return { kind: 'store', nodeStore, hasLostUnsynced: isNeeded };
  }

  /** Opening has synced all that the store holds, and from now on the cluster relies on it. */
  #adopt(member: Member, { summary }: NodeStore): void {
    member.batches = member.syncedBatches = summary.batches;
    member.hasOwnDir = this.disk.nodeDirs?.has(member.name) ?? false;
    this.metadataStore.setHost(member.name, true);
  }
}

function storesIn(found: ReadonlyMap<Member, Found>): [Member, NodeStore][] {
  return [...found].flatMap(([member, one]) =>
    one.kind === 'store' ? [[member, one.nodeStore] as [Member, NodeStore]] : [],
  );
}

export async function closeAll(found: ReadonlyMap<Member, Found>): Promise<void> {
  await Promise.all(storesIn(found).map(([, nodeStore]) => nodeStore.close()));
}

function cannotOpen(name: NodeName, cause: unknown): unknown {
  if (!(cause instanceof StoreError)) return cause;
  const code = cause.kind === 'locked' ? 'LOCKED' : cause.kind === 'damaged' ? 'CORRUPT' : 'IO_ERROR';
  return new RingdexError(code, `the store of node ${name} cannot be opened: ${cause.message}`, { cause });
}
