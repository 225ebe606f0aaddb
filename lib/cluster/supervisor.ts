import type { Control } from '../metadata/store.js';
import { listed } from '../rpc/router.js';
import type { Member } from '../metadata/format.js';
import { RingdexError } from '../util/errors.js';
import type { NodeRequest } from '../protocol/messages.js';
import { Node } from '../node/node.js';
import type { NodeName } from '../ring/ring.js';
import { allEnded } from '../util/mutex.js';
import { type Store, StoreError } from '../runtime/store.js';
import { FailedStores } from './failed-stores.js';
import { closeAll, createStore, type Found, fateOf, mountAll, mountOne } from './store-opener.js';

/** Starts and stops nodes, and replaces stores that turn out to be lost. Each node's changes happen in turn. */
export class Supervisor {
  readonly #control: Control;
  readonly #nodes = new Map<NodeName, Node>();
  readonly #turns = new Map<NodeName, Promise<unknown>>();
  #changing = 0;
  readonly failedStores: FailedStores;

  constructor(control: Control) {
    this.#control = control;
    this.failedStores = new FailedStores(control);
  }

  get nodes(): Node[] {
    return [...this.#nodes.values()];
  }

  get isIdle(): boolean {
    return this.#changing === 0;
  }

  /** Has a node read its resident indexes again, after its store was changed behind its back. */
  dropCache(name: NodeName): void {
    this.#nodes.get(name)?.nodeStore.cache?.evictAll();
  }

  /** The indexes, by prefix, that some running node has no room for. */
  get overBudget(): Set<string> {
    const residents = this.nodes.flatMap(({ nodeStore }) => [...(nodeStore.cache?.residents ?? [])]);
    return new Set(residents.filter(([, { state }]) => state === 'over budget').map(([prefix]) => prefix));
  }

  /** Resolves once the changes under way have ended. */
  async idle(): Promise<void> {
    await Promise.allSettled(this.#turns.values());
  }

  /** Starts every node of a cluster that is being opened. If that fails, no store is left open. */
  async startAll(): Promise<void> {
    const { detector, saver } = this.#control;
    const found = await mountAll(this.#control);
    try {
      checkAnyUsable(found);
      await saver.save();
      this.failedStores.triage(found);
      const starting = [...found].filter(([{ name }]) => !this.failedStores.isOut(name));
      const launches = starting.map(([member, one]) =>
        this.#inTurn(member.name, () => this.#launchAtOpen(member, one)),
      );
      await allEnded(launches);
    } catch (error) {
      await Promise.all([...this.#nodes.keys()].map((name) => this.#kill(name)));
      await closeAll(found);
      throw error;
    }
    for (const { name } of found.keys()) if (this.#nodes.has(name)) detector.setRunning(name, true);
  }

  /** With `isNewDisk`, a directory of the node's own that holds no store gets a new one. */
  start(name: NodeName, isNewDisk = false): Promise<void> {
    return this.#inTurn(name, async () => {
      const member = this.#control.members.get(name);
      if (!member || this.#nodes.has(name)) return;
      let found = await mountOne(this.#control, member);
      if (isNewDisk && (found.kind === 'unavailable' || found.kind === 'none'))
        found = await this.#takeNewDisk(name, found);
      if (found.kind === 'unavailable') {
        this.failedStores.unavailable.set(name, found.cause);
        const advice = 'mount its disk, or pass newDisk: true to have it rebuilt there';
        throw new RingdexError('IO_ERROR', `node ${name} cannot start, because ${found.cause}: ${advice}`);
      }
      // It was withheld so that it could be put back, and a first try that fails must not end that chance.
      if (
        found.kind === 'lost' &&
        this.failedStores.withheld.has(name) &&
        this.failedStores.lastHeldBy(name).length > 0
      ) {
        const problem = `the store of ${name} is still unusable (${found.cause}), and replicas cannot rebuild all of it`;
        throw new RingdexError('CORRUPT', `${problem}: put it back, or remove the node with acceptLoss`, {
          partitions: this.failedStores.lastHeldBy(name),
        });
      }
      if (found.kind === 'lost') this.failedStores.giveUp(name, found.cause);
      await this.#run(member, found);
    });
  }

  stop(name: NodeName): Promise<void> {
    return this.#inTurn(name, async () => {
      const node = this.#nodes.get(name);
      if (this.#control.detector.isRunning(name)) this.#control.detector.setRunning(name, false);
      if (!node) return;
      this.#detach(name);
      await node.stop();
      this.#control.saver.touch();
    });
  }

  /** Kills a node, and leaves the control plane to find out. `aftermath` has its closed store to itself. */
  crash(name: NodeName, aftermath: (hasUnsynced: boolean) => Promise<void>): Promise<void> {
    const { members, saver } = this.#control;
    return this.#inTurn(name, async () => {
      const node = await this.#kill(name);
      const member = members.get(name);
      // The process lives on, so a store that comes back without its unsynced writes is known to have lost them.
      if (member) member.syncedBatches = member.batches;
      const revision = saver.touch();
      const hasUnsynced = node !== undefined && !node.nodeStore.isSynced;
      // Only the count of batches shows that such writes are gone, so it must outlive the process.
      if (hasUnsynced) await saver.save(revision);
      await aftermath(hasUnsynced);
    });
  }

  /** Replaces the damaged stores that can be spared by now. */
  reviewDamaged(): void {
    for (const [name, detail] of this.failedStores.damaged) {
      const node = this.#nodes.get(name);
      if (node) this.#onDamage(node, name, new StoreError('damaged', detail), true);
    }
  }

  /** Removes a node and its store for good, if `drop` takes it out of the metadata. The node changes in no other way meanwhile. */
  expel(name: NodeName, drop: () => Promise<{ readonly keepStore: boolean } | undefined>): Promise<void> {
    const { sequencer, detector, placement } = this.#control;
    return this.#inTurn(name, async () => {
      const decision = await drop();
      if (!decision) return;
      const killing = this.#kill(name);
      detector.setRunning(name, false);
      this.failedStores.forget(name);
      await killing;
      // No write that was meant for this node may reach another of the same name.
      await Promise.all(placement.owners.map((_, partition) => sequencer.drain(partition)));
      await this.#discard(name, decision.keepStore);
    });
  }

  /** Clears away the store of a node that was expelled, if a crash or a failing disk has kept that from being done. */
  clearDeparted(name: NodeName): Promise<void> {
    return this.#inTurn(name, async () => {
      const { metadata, runtime } = this.#control;
      // What `nodeDirs` names now is not the store that was left, and may be in use by another copy of the cluster.
      if (runtime.disk.nodeDirs?.has(name)) metadata.departed.delete(name);
      const departed = metadata.departed.get(name);
      if (departed) await this.#discard(name, !departed.isSpent);
    });
  }

  async stopAll(): Promise<void> {
    await this.idle();
    await Promise.all([...this.#nodes.keys()].map((name) => this.stop(name)));
  }

  /** Reads a node's store directly, whether or not the node is running. Undefined if there is none to read. */
  peek<Result>(name: NodeName, read: (store: Store) => Promise<Result>): Promise<Result | undefined> {
    return this.#inTurn(name, async () => {
      const running = this.#nodes.get(name)?.nodeStore;
      if (running) return read((await running.forReading()).store);
      const store = await this.#control.runtime.disk.openStore(name, false);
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
      return holdingAll(
        running.map((node) => (hold) => node.betweenWrites(hold)),
        work,
      );
    });
  }

  #inTurn<Result>(name: NodeName, change: () => Promise<Result>): Promise<Result> {
    this.#changing += 1;
    const done = (this.#turns.get(name) ?? Promise.resolve()).then(change).finally(() => (this.#changing -= 1));
    this.#turns.set(
      name,
      done.catch(() => {}),
    );
    return done;
  }

  /** A new cluster needs all its stores. Any other can do without a node that cannot be given a new one. */
  async #launchAtOpen(member: Member, found: Found): Promise<void> {
    await this.#launch(member, found).catch((error: unknown) => {
      if (this.#control.isNew || !(error instanceof RingdexError) || error.code !== 'IO_ERROR') throw error;
    });
  }

  async #run(member: Member, found: Found): Promise<void> {
    await this.#launch(member, found);
    this.#control.placement.noteStart(member.name);
    this.#control.detector.setRunning(member.name, true);
  }

  async #launch(member: Member, found: Found): Promise<void> {
    const control = this.#control;
    const { name } = member;
    this.failedStores.noteLaunch(name, found);
    const isExpendable = found.kind === 'lost' && !found.isKept && this.failedStores.isNothingMissing;
    const nodeStore =
      found.kind === 'store'
        ? found.nodeStore
        : await createStore(control, member, isExpendable).catch((error: unknown) => {
            if (error instanceof RingdexError) this.failedStores.unavailable.set(name, error.message);
            throw error;
          });
    const node: Node = new Node({
      name,
      nodeStore,
      controlPlane: control,
      onRefusal: () => void (control.counters.refusedEpochs += 1),
      clock: control.runtime.clock,
      sync: control.settings.sync,
      onDamage: (error, isReadable) => this.#onDamage(node, name, error, isReadable),
    });
    this.#nodes.set(name, node);
    control.runtime.transport.listen(name, (request, respond) => node.handle(request as NodeRequest, respond));
    control.saver.touch();
    void node.loadResidents();
  }

  /** Gives up the store that is missing from a node's own directory, unless that would lose writes. */
  async #takeNewDisk(name: NodeName, found: Found): Promise<Found> {
    const { runtime, saver } = this.#control;
    const partitions = this.failedStores.lastHeldBy(name);
    if (partitions.length > 0) {
      const cause = `the missing store of ${name} holds the last current copy of partitions ${listed(partitions)}`;
      throw new RingdexError('COVERAGE_INCOMPLETE', `${cause}: put it back, or remove the node with acceptLoss`, {
        partitions,
      });
    }
    await runtime.disk.checkVacant?.(name);
    // Metadata that cannot be saved must refuse the call before the directory is claimed and the store given up.
    await saver.save();
    await runtime.disk.claimDirectory?.(name);
    return found.kind === 'unavailable' ? { kind: 'lost', cause: found.cause, isKept: true } : found;
  }

  async #discard(name: NodeName, isKept: boolean): Promise<void> {
    const { sequencer, metadata, runtime, saver } = this.#control;
    try {
      await runtime.disk.discardStore(name, isKept ? sequencer.take().toString(36) : undefined);
      if (metadata.departed.delete(name)) saver.touch();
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
    this.#control.metadataHosts.delete(name);
    this.#control.runtime.transport.listen(name, undefined);
  }

  /** A damaged store that cannot be spared stays in use, as long as reading it cannot abort the process. */
  #onDamage(node: Node, name: NodeName, error: StoreError, isReadable: boolean): void {
    const { failedStores } = this;
    const replace = async (): Promise<void> => {
      const member = this.#control.members.get(name);
      if (!member || this.#nodes.get(name) !== node || this.#control.closing) return;
      const found = fateOf(this.#control, member, error)!;
      const canSpare = found.kind === 'lost' && failedStores.canSpare(name);
      if (found.kind === 'lost' && !canSpare && isReadable) return void failedStores.damaged.set(name, found.cause);
      const killing = this.#kill(name);
      this.#control.detector.setRunning(name, false);
      if (canSpare) failedStores.giveUp(name, found.cause);
      else if (found.kind === 'lost') failedStores.withhold(name, found.cause);
      else failedStores.unavailable.set(name, found.cause);
      await killing;
      if (canSpare) await this.#run(member, found);
    };
    // If no new store can be made, the node stays stopped, and `status` says why.
    this.#inTurn(name, replace).catch((failure: unknown) => {
      if (!(failure instanceof RingdexError)) throw failure;
    });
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
