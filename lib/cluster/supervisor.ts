import type { Departed, Member } from '../metadata/format.js';
import type { Placement } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { MetadataStore } from '../metadata/store.js';
import { Node } from '../node/node.js';
import type { ControlPlane } from '../protocol/control-plane.js';
import type { NodeRequest } from '../protocol/messages.js';
import type { NodeName } from '../ring/ring.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { Clock, Disk, Transport } from '../runtime/runtime.js';
import { type Store, StoreError } from '../runtime/store.js';
import type { Counters } from '../runtime/telemetry.js';
import { ignoreFailure, listed, RingdexError } from '../util/errors.js';
import { allEnded, Mutex } from '../util/mutex.js';
import type { Shutdown } from '../util/signal.js';
import type { FailedStores } from './failed-stores.js';
import { closeAll, type Found, type StoreOpener } from './store-opener.js';

export interface SupervisorDeps {
  readonly clock: Clock;
  readonly disk: Disk;
  readonly transport: Pick<Transport, 'listen'>;
  readonly shutdown: Shutdown;
  readonly members: ReadonlyMap<NodeName, Member>;
  readonly departed: Map<NodeName, Departed>;
  readonly placement: Pick<Placement, 'noteStart'>;
  readonly sequencer: Sequencer;
  readonly metadataStore: MetadataStore;
  readonly detector: FailureDetector;
  readonly controlPlane: ControlPlane;
  readonly opener: StoreOpener;
  readonly failedStores: FailedStores;
  readonly counters: Pick<Counters, 'refusedEpochs'>;
  readonly sync: boolean;
}

/** Starts and stops nodes, and replaces stores that turn out to be lost. Each node's changes happen in turn. */
export class Supervisor {
  readonly #nodes = new Map<NodeName, Node>();
  readonly #turns = new Map<NodeName, Mutex>();

  constructor(private readonly deps: SupervisorDeps) {}

  /** The nodes that are running. */
  get nodes(): Node[] {
    return [...this.#nodes.values()];
  }

  get isIdle(): boolean {
    return [...this.#turns.values()].every((turns) => turns.isIdle);
  }

  /** The resident indexes, by key prefix, that some running node has no room for. */
  get overBudget(): Set<string> {
    return new Set(this.nodes.flatMap((node) => node.overBudget));
  }

  /** Has every running node load the indexes that are declared resident, and let the others go. */
  async loadResidents(): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.loadResidents()));
  }

  /** Has a node read its resident indexes again, after its store was changed behind its back. */
  dropCache(name: NodeName): void {
    this.#nodes.get(name)?.dropCache();
  }

  /** Resolves once the changes under way have ended. */
  async idle(): Promise<void> {
    await Promise.all(Array.from(this.#turns.values(), (turns) => turns.idle()));
  }

  /** Starts every node of a cluster that is being opened. If that fails, no store is left open. */
  async startAll(isNewCluster: boolean): Promise<void> {
    const { detector, failedStores, metadataStore, opener } = this.deps;
    const found = await opener.openAll();
    // A new cluster needs all its stores. Any other can do without a node that cannot be given a new one.
    const tolerate = (error: unknown): void => {
      if (isNewCluster || !(error instanceof RingdexError) || error.code !== 'IO_ERROR') throw error;
    };
    try {
      checkAnyUsable(found);
      await metadataStore.save();
      failedStores.triage(found);
      const starting = [...found].filter(([{ name }]) => !failedStores.isOut(name));
      await allEnded(
        starting.map(([member, one]) => this.#inTurn(member.name, () => this.#launch(member, one).catch(tolerate))),
      );
    } catch (error) {
      await Promise.all([...this.#nodes.keys()].map((name) => this.#kill(name)));
      await closeAll(found);
      throw error;
    }
    for (const { name } of found.keys()) if (this.#nodes.has(name)) detector.setRunning(name, true);
  }

  /** With `isNewDisk`, a directory of the node's own that holds no store gets a new one. */
  start(name: NodeName, isNewDisk = false): Promise<void> {
    const { failedStores, members, opener } = this.deps;
    return this.#inTurn(name, async () => {
      const member = members.get(name);
      if (!member || this.#nodes.has(name)) return;
      let found = await opener.openOne(member);
      if (isNewDisk && (found.kind === 'unavailable' || found.kind === 'none'))
        found = await this.#takeNewDisk(name, found);
      if (found.kind === 'unavailable') {
        failedStores.note('unavailable', name, found.cause);
        const advice = 'mount its disk, or pass newDisk: true to have it rebuilt there';
        throw new RingdexError('IO_ERROR', `node ${name} cannot start, because ${found.cause}: ${advice}`);
      }
      // It was withheld so that it could be put back, and a first try that fails must not end that chance.
      if (found.kind === 'lost' && failedStores.withheld.has(name) && failedStores.lastHeldBy(name).length > 0) {
        const problem = `the store of ${name} is still unusable (${found.cause}), and replicas cannot rebuild all of it`;
        throw new RingdexError('CORRUPT', `${problem}: put it back, or remove the node with acceptLoss`, {
          partitions: failedStores.lastHeldBy(name),
        });
      }
      if (found.kind === 'lost') failedStores.giveUp(name, found.cause);
      await this.#run(member, found);
    });
  }

  stop(name: NodeName): Promise<void> {
    const { detector, metadataStore } = this.deps;
    return this.#inTurn(name, async () => {
      const node = this.#nodes.get(name);
      if (detector.isRunning(name)) detector.setRunning(name, false);
      if (!node) return;
      this.#detach(name);
      await node.stop();
      metadataStore.touch();
    });
  }

  /** Kills a node, and leaves the control plane to find out. `aftermath` has its closed store to itself. */
  crash(name: NodeName, aftermath: (hasUnsynced: boolean) => Promise<void>): Promise<void> {
    const { members, metadataStore } = this.deps;
    return this.#inTurn(name, async () => {
      const node = await this.#kill(name);
      const member = members.get(name);
      // The process lives on, so a store that comes back without its unsynced writes is known to have lost them.
      if (member) member.syncedBatches = member.batches;
      const revision = metadataStore.touch();
      const hasUnsynced = node !== undefined && !node.isSynced;
      // Only the count of batches shows that such writes are gone, so it must outlive the process.
      if (hasUnsynced) await metadataStore.save(revision);
      await aftermath(hasUnsynced);
    });
  }

  /** Replaces the damaged stores that can be spared by now. */
  reviewDamaged(): void {
    for (const [name, detail] of this.deps.failedStores.damaged) {
      const node = this.#nodes.get(name);
      if (node) this.#onDamage(node, name, new StoreError('damaged', detail), true);
    }
  }

  /** Removes a node and its store for good, if `drop` takes it out of the metadata. The node changes in no other way meanwhile. */
  expel(name: NodeName, drop: () => Promise<{ readonly keepStore: boolean } | undefined>): Promise<void> {
    const { detector, failedStores, sequencer } = this.deps;
    return this.#inTurn(name, async () => {
      const decision = await drop();
      if (!decision) return;
      const killing = this.#kill(name);
      detector.setRunning(name, false);
      failedStores.forget(name);
      await killing;
      // No write that was meant for this node may reach another of the same name.
      await sequencer.drainAll();
      await this.#discard(name, decision.keepStore);
    });
  }

  /** Clears away the store of a node that was expelled, if a crash or a failing disk has kept that from being done. */
  clearDeparted(name: NodeName): Promise<void> {
    return this.#inTurn(name, async () => {
      const { departed, disk } = this.deps;
      // What `nodeDirs` names now is not the store that was left, and may be in use by another copy of the cluster.
      if (disk.nodeDirs?.has(name)) departed.delete(name);
      if (departed.has(name)) await this.#discard(name, !departed.get(name)!.isSpent);
    });
  }

  async stopAll(): Promise<void> {
    await this.idle();
    await Promise.all([...this.#nodes.keys()].map((name) => this.stop(name)));
  }

  /** Reads a node's store directly, whether or not the node is running. Undefined if there is none to read. */
  peek<Result>(name: NodeName, read: (store: Store) => Promise<Result>): Promise<Result | undefined> {
    return this.#inTurn(name, async () => {
      const running = this.#nodes.get(name);
      if (running) return running.read(read);
      const store = await this.deps.disk.openStore(name, false);
      return read(store).finally(() => store.close());
    }).catch((error: unknown) => {
      if (error instanceof StoreError) return undefined;
      throw error;
    });
  }

  /** Runs `work` while none of these nodes starts, stops or writes to its store. */
  freeze<Result>(names: readonly NodeName[], work: () => Promise<Result>): Promise<Result> {
    const turns = names.map((name) => (hold: () => Promise<void>) => this.#inTurn(name, hold));
    return holdingAll(turns, () => {
      const running = names.flatMap((name) => this.#nodes.get(name) ?? []);
      const pauses = running.map((node) => (hold: () => Promise<void>) => node.betweenWrites(hold));
      return holdingAll(pauses, work);
    });
  }

  #inTurn<Result>(name: NodeName, change: () => Promise<Result>): Promise<Result> {
    if (!this.#turns.has(name)) this.#turns.set(name, new Mutex());
    return this.#turns.get(name)!.run(change);
  }

  async #run(member: Member, found: Found): Promise<void> {
    const { detector, placement } = this.deps;
    await this.#launch(member, found);
    placement.noteStart(member.name);
    detector.setRunning(member.name, true);
  }

  async #launch(member: Member, found: Found): Promise<void> {
    const { clock, controlPlane, counters, failedStores, metadataStore, opener, sync, transport } = this.deps;
    const { name } = member;
    failedStores.noteLaunch(name, found);
    const isExpendable = found.kind === 'lost' && !found.isKept && failedStores.isNothingMissing;
    const nodeStore =
      found.kind === 'store'
        ? found.nodeStore
        : await opener.create(member, isExpendable).catch((error: unknown) => {
            if (error instanceof RingdexError) failedStores.note('unavailable', name, error.message);
            throw error;
          });
    const node: Node = new Node({
      name,
      nodeStore,
      controlPlane,
      onRefusal: () => void (counters.refusedEpochs += 1),
      clock,
      sync,
      onDamage: (error, isReadable) => this.#onDamage(node, name, error, isReadable),
    });
    this.#nodes.set(name, node);
    transport.listen(name, (request, respond) => node.handle(request as NodeRequest, respond));
    metadataStore.touch();
    void node.loadResidents();
  }

  /** Gives up the store that is missing from a node's own directory, unless that would lose writes. */
  async #takeNewDisk(name: NodeName, found: Found): Promise<Found> {
    const { disk, failedStores, metadataStore } = this.deps;
    const partitions = failedStores.lastHeldBy(name);
    if (partitions.length > 0) {
      const cause = `the missing store of ${name} holds the last current copy of partitions ${listed(partitions)}`;
      throw new RingdexError('COVERAGE_INCOMPLETE', `${cause}: put it back, or remove the node with acceptLoss`, {
        partitions,
      });
    }
    await disk.checkVacant?.(name);
    // Metadata that cannot be saved must refuse the call before the directory is claimed and the store given up.
    await metadataStore.save();
    await disk.markDirectory?.(name);
    return found.kind === 'unavailable' ? { kind: 'lost', cause: found.cause, isKept: true } : found;
  }

  async #discard(name: NodeName, isKept: boolean): Promise<void> {
    const { departed, disk, metadataStore, sequencer } = this.deps;
    try {
      await disk.discardStore(name, isKept ? sequencer.take().toString(36) : undefined);
      if (departed.delete(name)) metadataStore.touch();
    } catch (error) {
      // The node is out either way. If the name joins again before another try works, what is left is set aside.
      if (!(error instanceof StoreError)) throw error;
    }
  }

  async #kill(name: NodeName): Promise<Node | undefined> {
    const node = this.#nodes.get(name);
    this.#detach(name);
    await node?.kill();
    return node;
  }

  #detach(name: NodeName): void {
    this.#nodes.delete(name);
    const { metadataStore, transport } = this.deps;
    metadataStore.setHost(name, false);
    transport.listen(name, undefined);
  }

  /** A damaged store that cannot be spared stays in use, as long as reading it cannot abort the process. */
  #onDamage(node: Node, name: NodeName, error: StoreError, isReadable: boolean): void {
    const { detector, failedStores, members, opener, shutdown } = this.deps;
    const replace = async (): Promise<void> => {
      const member = members.get(name);
      if (!member || this.#nodes.get(name) !== node || shutdown.hasBegun) return;
      const found = opener.classify(member, error)!;
      const canSpare = found.kind === 'lost' && failedStores.canSpare(name);
      if (found.kind === 'lost' && !canSpare && isReadable) return failedStores.note('damaged', name, found.cause);
      const killing = this.#kill(name);
      detector.setRunning(name, false);
      if (canSpare) failedStores.giveUp(name, found.cause);
      else if (found.kind === 'lost') failedStores.withhold(name, found.cause);
      else failedStores.note('unavailable', name, found.cause);
      await killing;
      if (canSpare) await this.#run(member, found);
    };
    // If no new store can be made, the node stays stopped, and `status` says why.
    this.#inTurn(name, replace).catch(ignoreFailure);
  }
}

function checkAnyUsable(found: ReadonlyMap<Member, Found>): void {
  const failures = [...found].flatMap(([{ name }, one]) => ('cause' in one ? [{ name, ...one }] : []));
  if (failures.length < found.size) return;
  const { name, kind, cause } = failures.find((one) => one.kind === 'unavailable') ?? failures[0]!;
  throw new RingdexError(kind === 'lost' ? 'CORRUPT' : 'IO_ERROR', `no node has a usable store; ${name}: ${cause}`);
}

/** Runs `work` once it holds every one of some mutexes. Each is a function that runs its argument under the mutex. */
async function holdingAll<Result>(
  mutexes: readonly ((hold: () => Promise<void>) => Promise<void>)[],
  work: () => Promise<Result>,
): Promise<Result> {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  const take = (mutex: (typeof mutexes)[number]): Promise<void> =>
    new Promise((taken) => void mutex(() => (taken(), released)));
  try {
    await Promise.all(mutexes.map(take));
    return await work();
  } finally {
    release();
  }
}
