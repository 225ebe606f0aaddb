import type { Control } from '../control/control.js';
import type { Member } from '../control/state.js';
import type { NodeName } from '../ring/ring.js';

/** The stores that have gone wrong, each with its cause, and the rule for giving one up. */
export class Casualties {
  readonly #control: Control;
  readonly #lost = new Map<NodeName, string>();
  /** Damaged but kept in use, because some partition has no other copy at hand. */
  readonly damaged = new Map<NodeName, string>();
  /** Unusable when the cluster opened, and the last holders of something. They stay stopped, so they can be put back. */
  readonly withheld = new Map<NodeName, string>();

  constructor(control: Control) {
    this.#control = control;
  }

  /** Lost, and not yet rebuilt. */
  get rebuilding(): ReadonlyMap<NodeName, string> {
    const copies = this.#lost.size > 0 ? [...this.#control.placement.ailing].flatMap((shard) => shard.primaries) : [];
    for (const name of this.#lost.keys()) {
      if (!copies.some((copy) => copy.node === name && !copy.complete)) this.#lost.delete(name);
    }
    return this.#lost;
  }

  /** The partitions with acknowledged writes that no other usable store has. */
  lastHeldBy(name: NodeName): number[] {
    return this.#control.placement.partitionsOnlyOn(name, (other) => !this.withheld.has(other));
  }

  /** Sorts the stores that a cluster could not open: those that replicas can rebuild are given up. */
  triage(unusable: ReadonlyMap<Member, string>): void {
    for (const [{ name }, cause] of unusable) this.withheld.set(name, cause);
    for (const [member, cause] of unusable) {
      const partitionsLost = this.lastHeldBy(member.name);
      if (partitionsLost.length === 0) this.giveUp(member, cause);
      else this.#control.events.emit('storeLost', { node: member.name, cause, partitionsLost });
    }
  }

  /** One bad record is no reason to throw away the only copy at hand of all the others. */
  canSpare(name: NodeName): boolean {
    const { placement, health } = this.#control;
    return (
      placement.partitionsOnlyOn(name, (other) => health.reaches(name, other) && !this.damaged.has(other)).length === 0
    );
  }

  /** Takes a store out of every holder set, for good. */
  giveUp(member: Member, cause: string): void {
    const { placement, events } = this.#control;
    const partitionsLost = this.lastHeldBy(member.name);
    placement.loseStore(member.name);
    member.storeId = null;
    member.batches = 0;
    this.forget(member.name);
    this.#lost.set(member.name, cause);
    this.#control.counters.storesLost += 1;
    events.emit('storeLost', { node: member.name, cause, partitionsLost });
  }

  forget(name: NodeName): void {
    this.damaged.delete(name);
    this.withheld.delete(name);
  }
}
