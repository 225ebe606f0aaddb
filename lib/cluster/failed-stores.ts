import type { Member } from '../metadata/format.js';
import type { Metadata } from '../metadata/metadata.js';
import type { Placement } from '../metadata/placement.js';
import type { MetadataStore } from '../metadata/store.js';
import type { NodeName } from '../ring/ring.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { Counters, Events } from '../runtime/telemetry.js';
import type { Found } from './store-opener.js';

/** The stores that have gone wrong, each with its cause, and the rule for giving one up. */
export class FailedStores {
  readonly #lost = new Map<NodeName, string>();
  /** Damaged but kept in use, because some partition has no other copy at hand. */
  readonly damaged = new Map<NodeName, string>();
  /** Unusable, and the last holders of something. Their nodes stay stopped, so that the stores can be put back. */
  readonly withheld = new Map<NodeName, string>();
  /** On a disk that is missing or does not work. Their nodes are stopped, and the stores may be sound. */
  readonly unavailable = new Map<NodeName, string>();
  /** In use although they have lost unsynced writes, because no sound replica could rebuild them. */
  readonly shortened = new Set<NodeName>();

  constructor(
    private readonly metadata: Pick<Metadata, 'forfeitStore'>,
    private readonly placement: Placement,
    private readonly metadataStore: Pick<MetadataStore, 'touch'>,
    private readonly detector: FailureDetector,
    private readonly events: Events,
    private readonly counters: Pick<Counters, 'storesLost'>,
  ) {}

  /** Lost, and not yet rebuilt. */
  get rebuilding(): ReadonlyMap<NodeName, string> {
    const copies = this.#lost.size > 0 ? [...this.placement.degraded].flatMap((shard) => shard.primaries) : [];
    for (const name of this.#lost.keys()) {
      if (!copies.some((copy) => copy.node === name && !copy.complete)) this.#lost.delete(name);
    }
    return this.#lost;
  }

  /** Whether the stores at hand have every acknowledged write, so that one that has been given up may be deleted. */
  get isNothingMissing(): boolean {
    const isAtHand = ({ node }: { node: NodeName }): boolean => !this.isOut(node);
    const shards = [...this.placement.shards()];
    return this.withheld.size === 0 && shards.every(({ sets }) => sets.every((set) => set.some(isAtHand)));
  }

  /** The partitions with acknowledged writes that no usable store has. */
  get lostPartitions(): number[] {
    const withheld = [...this.withheld.keys()].flatMap((node) => this.lastHeldBy(node));
    return [...new Set([...this.placement.lostPartitions, ...withheld])].sort((a, b) => a - b);
  }

  /** What `status` says of each store. */
  get warnings(): string[] {
    const each = (stores: ReadonlyMap<NodeName, string>, words: (cause: string) => string): string[] =>
      Array.from(stores, ([node, cause]) => `${node} ${words(cause)}`);
    const putBack = 'put the store back and start it, or remove it with acceptLoss';
    const remount = 'check nodeDirs, and start it once its disk is back, or with newDisk on a new one';
    const shortened =
      'opened without its latest writes, which were not synced: run repair() to have the replicas agree';
    return [
      ...each(this.rebuilding, (cause) => `lost its store and is being rebuilt: ${cause}`),
      ...each(this.damaged, (cause) => `is damaged, but holds data that no other running node has: ${cause}`),
      ...each(
        this.withheld,
        (cause) =>
          `stays stopped, because its store is unusable (${cause}) and replicas cannot rebuild all of it: ${putBack}`,
      ),
      ...each(this.unavailable, (cause) => `is down, because ${cause}: ${remount}`),
      ...Array.from(this.shortened, (node) => `${node} ${shortened}`),
    ];
  }

  /** Whether a node is stopped because its store cannot be used. */
  isOut(name: NodeName): boolean {
    return this.withheld.has(name) || this.unavailable.has(name);
  }

  /** The partitions with acknowledged writes that no other usable store has. */
  lastHeldBy(name: NodeName): number[] {
    return this.placement.partitionsOnlyOn(name, (other) => !this.withheld.has(other));
  }

  /** Sorts the stores that a cluster could not open. Those that replicas can rebuild are given up. */
  triage(found: ReadonlyMap<Member, Found>): void {
    for (const [{ name }, one] of found) {
      if (one.kind === 'lost') this.withheld.set(name, one.cause);
      if (one.kind === 'unavailable') this.unavailable.set(name, one.cause);
    }
    for (const [name, cause] of this.withheld) {
      if (this.lastHeldBy(name).length === 0) this.giveUp(name, cause);
      else this.withhold(name, cause);
    }
  }

  /** One bad record is no reason to throw away the only copy at hand of all the others. */
  canSpare(name: NodeName): boolean {
    return (
      this.placement.partitionsOnlyOn(name, (other) => this.detector.reaches(name, other) && !this.damaged.has(other))
        .length === 0
    );
  }

  withhold(name: NodeName, cause: string): void {
    this.damaged.delete(name);
    this.withheld.set(name, cause);
    this.events.emit('storeLost', { node: name, cause, partitionsLost: this.lastHeldBy(name) });
  }

  /** Takes a store out of every in-sync set, for good. */
  giveUp(name: NodeName, cause: string): void {
    const partitionsLost = this.lastHeldBy(name);
    this.metadata.forfeitStore(name);
    this.metadataStore.touch();
    this.noteLoss(name, cause, partitionsLost);
  }

  /** Call once the metadata has forfeited the store. */
  noteLoss(name: NodeName, cause: string, partitionsLost: readonly number[]): void {
    this.forget(name);
    this.#lost.set(name, cause);
    this.counters.storesLost += 1;
    this.events.emit('storeLost', { node: name, cause, partitionsLost });
  }

  /** Notes why a node's store cannot be reached, or with `'damaged'`, why it is unsound although it stays in use. */
  note(state: 'unavailable' | 'damaged', name: NodeName, cause: string): void {
    this[state].set(name, cause);
  }

  /** Call once a repair has found nothing left to do on these nodes. */
  noteRepaired(names: readonly NodeName[]): void {
    for (const name of names) this.damaged.delete(name);
  }

  noteLaunch(name: NodeName, found: Found): void {
    this.withheld.delete(name);
    this.unavailable.delete(name);
    if (found.kind === 'store' && found.hasLostUnsynced) this.shortened.add(name);
  }

  forget(name: NodeName): void {
    for (const list of [this.damaged, this.withheld, this.unavailable, this.shortened]) list.delete(name);
  }
}
