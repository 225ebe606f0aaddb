import type { Control } from '../control/control.js';
import type { Member } from '../control/state.js';
import { RingdexError } from '../errors.js';
import type { Request } from '../node/messages.js';
import { Node } from '../node/node.js';
import { Volume } from '../node/volume.js';
import type { NodeName } from '../ring/ring.js';
import { type Store, StoreError } from '../runtime/store.js';
import { Casualties } from './casualties.js';

/** Starts and stops nodes, and replaces stores that turn out to be lost. Each node's changes happen in turn. */
export class Supervisor {
  readonly #control: Control;
  readonly #nodes = new Map<NodeName, Node>();
  readonly #turns = new Map<NodeName, Promise<unknown>>();
  #changing = 0;
  readonly casualties: Casualties;

  constructor(control: Control) {
    this.#control = control;
    this.casualties = new Casualties(control);
  }

  get nodes(): Node[] {
    return [...this.#nodes.values()];
  }

  get isIdle(): boolean {
    return this.#changing === 0;
  }

  /** Has a node read its resident indexes again, after its store was changed behind its back. */
  unmirror(name: NodeName): void {
    this.#nodes.get(name)?.volume.mirror?.evictAll();
  }

  /** The indexes, by prefix, that some running node has no room for. */
  get overBudget(): Set<string> {
    const residents = this.nodes.flatMap(({ volume }) => [...(volume.mirror?.residents ?? [])]);
    return new Set(residents.filter(([, { state }]) => state === 'over budget').map(([prefix]) => prefix));
  }

  /** Resolves once the changes under way have ended. */
  async idle(): Promise<void> {
    await Promise.allSettled(this.#turns.values());
  }

  /** Starts every node of a cluster that is being opened. If that fails, no store has been touched. */
  async startAll(): Promise<void> {
    const members = [...this.#control.members.values()];
    const settled = await Promise.allSettled(members.map((member) => this.#mount(member)));
    const found = settled.map((result) => (result.status === 'fulfilled' ? result.value : undefined));
    const losses = found.filter((outcome) => outcome instanceof StoreError);
    try {
      for (const result of settled) if (result.status === 'rejected') throw result.reason;
      if (losses.length === members.length) {
        throw new RingdexError('CORRUPT', `no node has a usable store; ${members[0]!.name}: ${losses[0]!.message}`);
      }
      await this.#control.saver.save();
    } catch (error) {
      await Promise.all(found.filter((outcome) => outcome instanceof Volume).map((volume) => volume.close()));
      throw error;
    }
    const causes = members.flatMap((member, at) =>
      found[at] instanceof StoreError ? [[member, found[at].message] as const] : [],
    );
    this.casualties.triage(new Map(causes));
    const starting = [...members.entries()].filter(([, { name }]) => !this.casualties.withheld.has(name));
    await Promise.all(starting.map(([at, member]) => this.#inTurn(member.name, () => this.#launch(member, found[at]))));
    for (const [, { name }] of starting) this.#control.health.setRunning(name, true);
  }

  start(name: NodeName): Promise<void> {
    return this.#inTurn(name, async () => {
      const member = this.#control.members.get(name);
      if (!member || this.#nodes.has(name)) return;
      const found = await this.#mount(member);
      if (found instanceof StoreError) this.casualties.giveUp(member, found.message);
      this.casualties.withheld.delete(name);
      await this.#launch(member, found);
      this.#control.health.setRunning(name, true);
    });
  }

  stop(name: NodeName): Promise<void> {
    return this.#inTurn(name, () => this.#stop(name));
  }

  /** Kills a node, and leaves the control plane to find out. `aftermath` has its closed store to itself. */
  crash(name: NodeName, aftermath: (hasUnsynced: boolean) => Promise<void>): Promise<void> {
    return this.#inTurn(name, async () => {
      const node = this.#nodes.get(name);
      this.#detach(name);
      await node?.kill();
      if (node) this.#noteBatches(name, node);
      const hasUnsynced = node !== undefined && !node.volume.isSynced;
      // Only the count of batches shows that such writes are gone, so it must outlive the process.
      if (hasUnsynced) await this.#control.saver.save();
      await aftermath(hasUnsynced);
    });
  }

  /** Replaces the damaged stores that can be spared by now. */
  reviewDamaged(): void {
    for (const [name, detail] of this.casualties.damaged) {
      const node = this.#nodes.get(name);
      if (node) this.#onDamage(node, name, detail);
    }
  }

  /** Drops a member and its store for good, if `decide` says so. Nothing changes between the decision and the drop. */
  expel(name: NodeName, decide: () => { readonly keepStore: boolean } | undefined): Promise<void> {
    const { epochs, health, members, placement, runtime, saver } = this.#control;
    return this.#inTurn(name, async () => {
      const decision = decide();
      if (!decision) return;
      const node = this.#nodes.get(name);
      this.#detach(name);
      health.setRunning(name, false);
      placement.dropNode(name);
      members.delete(name);
      this.casualties.forget(name);
      await node?.kill();
      await saver.save();
      // No write that was meant for this node may reach another of the same name.
      await Promise.all(placement.owners.map((_, partition) => epochs.drain(partition)));
      await runtime.disk
        .discardStore(name, decision.keepStore ? epochs.take().toString(36) : undefined)
        .catch((error: unknown) => {
          // The node is out either way. If the name joins again, what is left is set aside.
          if (!(error instanceof StoreError)) throw error;
        });
    });
  }

  async stopAll(): Promise<void> {
    await this.idle();
    await Promise.all([...this.#nodes.keys()].map((name) => this.stop(name)));
  }

  /** Reads a node's store directly, whether or not the node is running. Undefined if there is none to read. */
  peek<Result>(name: NodeName, read: (store: Store) => Promise<Result>): Promise<Result | undefined> {
    return this.#inTurn(name, async () => {
      const running = this.#nodes.get(name)?.volume;
      if (running) return read((await running.forReading()).store);
      const store = await this.#control.runtime.disk.openStore(name, false);
      return read(store).finally(() => store.close());
    }).catch((error: unknown) => {
      if (error instanceof StoreError) return undefined;
      throw error;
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

  /** The member's store, or why it is lost, or undefined if it has yet to be created. */
  async #mount({ name, storeId, batches }: Member): Promise<Volume | StoreError | undefined> {
    if (storeId === null) return;
    const volume = new Volume(this.#control.runtime.disk, this.#control, name, { storeId, batches });
    try {
      await volume.forWriting();
      return volume;
    } catch (error) {
      if (error instanceof StoreError && error.kind === 'damaged') return error;
      throw cannotOpen(name, error);
    }
  }

  async #launch(member: Member, found: Volume | StoreError | undefined): Promise<void> {
    const control = this.#control;
    const { name } = member;
    const volume = found instanceof Volume ? found : await this.#create(member, found !== undefined);
    const onDamage = (detail: string): void => this.#onDamage(node, name, detail);
    const node: Node = new Node({
      name,
      volume,
      authority: control,
      onRefusal: () => void (control.counters.refusedEpochs += 1),
      clock: control.runtime.clock,
      sync: control.settings.sync,
      onDamage,
    });
    this.#nodes.set(name, node);
    control.runtime.transport.listen(name, (request, respond) => node.handle(request as Request, respond));
    void node.loadResidents();
  }

  async #create(member: Member, replacesLost: boolean): Promise<Volume> {
    const { clusterId, epochs, placement, runtime, saver } = this.#control;
    const { name } = member;
    const serial = epochs.take().toString(36);
    const storeId = `${clusterId}-${serial}`;
    const volume = new Volume(runtime.disk, this.#control, name, { storeId, batches: 0 });
    try {
      if (replacesLost) await saver.save();
      // What is there is deleted only if it is known to be ours, and replicas have all that it held.
      const isExpendable =
        replacesLost && this.casualties.withheld.size === 0 && ![...placement.ailing].some((shard) => shard.isLost);
      await runtime.disk.discardStore(name, isExpendable ? undefined : serial);
      await volume.create();
      member.storeId = storeId;
      await saver.save();
      return volume;
    } catch (error) {
      await volume.close();
      throw cannotOpen(name, error);
    }
  }

  async #stop(name: NodeName): Promise<void> {
    const node = this.#nodes.get(name);
    if (this.#control.health.isRunning(name)) this.#control.health.setRunning(name, false);
    if (!node) return;
    this.#detach(name);
    await node.stop();
    this.#noteBatches(name, node);
  }

  #detach(name: NodeName): void {
    this.#nodes.delete(name);
    this.#control.runtime.transport.listen(name, undefined);
  }

  #noteBatches(name: NodeName, node: Node): void {
    const member = this.#control.members.get(name);
    if (member) member.batches = Math.max(member.batches, node.volume.batches);
    this.#control.saver.touch();
  }

  #onDamage(node: Node, name: NodeName, detail: string): void {
    const { members, health } = this.#control;
    const replace = async (): Promise<void> => {
      const member = members.get(name);
      if (!member || this.#nodes.get(name) !== node || this.#control.closing) return;
      if (!this.casualties.canSpare(name)) return void this.casualties.damaged.set(name, detail);
      this.#detach(name);
      health.setRunning(name, false);
      this.casualties.giveUp(member, detail);
      await node.kill();
      await this.#launch(member, new StoreError('damaged', detail));
      health.setRunning(name, true);
    };
    // If no new store can be made, the node stays stopped, and `start` says why.
    this.#inTurn(name, replace).catch((error: unknown) => {
      if (!(error instanceof RingdexError)) throw error;
    });
  }
}

function cannotOpen(name: NodeName, cause: unknown): unknown {
  if (!(cause instanceof StoreError)) return cause;
  const code = cause.kind === 'locked' ? 'LOCKED' : 'CORRUPT';
  return new RingdexError(code, `the store of node ${name} cannot be opened: ${cause.message}`, { cause });
}
