import type { Fault, MessageRule } from '../faults/types.js';
import { startChore } from './chores.js';
import type { Lab } from './lab.js';
import type { DrawnRule, Mischief } from './mischief.js';

const NODES_MIN = 3;
const NODES_MAX = 8;

/** Carries out mischief. It keeps within the promises, which cover the loss of one store at a time. */
export class Nemesis {
  readonly #lab: Lab;
  #newcomers = 0;
  #isShrinking = false;
  /** A store has been harmed in a way that the cluster may not have noticed yet. */
  #hasHiddenHarm = false;

  constructor(lab: Lab) {
    this.#lab = lab;
  }

  /** One of the nodes that there are now. */
  pick(choice: number): string {
    const names = this.#staying();
    return names[choice % names.length]!;
  }

  async perform(mischief: Mischief): Promise<unknown> {
    const { cluster } = this.#lab;
    const { faults } = cluster;
    const node = this.pick(mischief.node);
    const { length } = this.#staying();
    const last = (fault: Fault): Promise<void> => this.#sleep(mischief).then(() => fault.heal());
    switch (mischief.op) {
      case 'drop':
      case 'hold':
        return last(faults[mischief.op](this.#rule(mischief.rule)));
      case 'delay':
      case 'duplicate':
        return last(faults[mischief.op]({ ...this.#rule(mischief.rule), ms: mischief.ms }));
      case 'partition': {
        const few = [...new Set([node, this.pick(mischief.node + mischief.size - 1)])];
        const groups = [few, this.#staying().filter((other) => !few.includes(other))];
        if (mischief.node % 2 === 0) groups.reverse();
        return few.length < length && last(faults.partition(groups, { oneWay: mischief.oneWay }));
      }
      case 'pause':
        return last(faults.pause(node));
      case 'skew':
        return last(faults.skew(node, mischief.ms));
      case 'disk':
        return last(faults.disk(node, { error: mischief.error, probability: mischief.probability }));
      case 'stop':
        await cluster.stop(node);
        return this.#sleep(mischief).then(() => cluster.start(node));
      case 'crash':
        return this.#crash(node, mischief);
      case 'corrupt':
        if (!this.#claimHarm(node)) return;
        return faults.corrupt(this.#lab.bucket('plain'), mischief.key, { node, part: mischief.part });
      case 'restart':
        // Without syncs, nothing is promised for a power cut.
        return this.#lab.restart(mischief.how === 'power cut' && !this.#isSynced ? 'kill' : mischief.how);
      case 'nVal':
        return mischief.ofType
          ? cluster.updateBucketType('siblings', { nVal: mischief.nVal })
          : this.#lab.bucket('plain').setProps({ nVal: mischief.nVal });
      case 'join':
        return length < NODES_MAX && cluster.join(`new${++this.#newcomers}`);
      case 'leave':
        return length > NODES_MIN && this.#shrink(() => cluster.leave(node));
      case 'replace':
        return cluster.replace(node, `new${++this.#newcomers}`);
      case 'remove':
        if (length <= NODES_MIN || !this.#claimHarm(node)) return;
        return this.#shrink(() => cluster.remove(node)).finally(() => (this.#hasHiddenHarm = false));
      case 'chore':
        return startChore(mischief, (name) => this.#lab.bucket(name));
      case 'repair':
        return cluster.repair();
    }
  }

  get #isSynced(): boolean {
    return this.#lab.engine.control.settings.sync;
  }

  async #crash(node: string, mischief: Mischief & { op: 'crash' }): Promise<void> {
    const { cluster } = this.#lab;
    const isHarmful = mischief.lose === 'disk' || (mischief.lose === 'unsynced' && !this.#isSynced);
    const harms = isHarmful && this.#claimHarm(node);
    await cluster.faults.crash(node, { lose: isHarmful && !harms ? 'nothing' : mischief.lose });
    await this.#sleep(mischief);
    await cluster.start(node);
    if (harms) this.#hasHiddenHarm = false;
  }

  /** Whether the node's store may be harmed now. If so, no other may be until this harm is known. */
  #claimHarm(node: string): boolean {
    const { placement } = this.#lab.engine.control;
    const isSpread = [...placement.shards()].every(({ primaries }) =>
      primaries.some((copy) => copy.node !== primaries[0]!.node),
    );
    if (this.#hasHiddenHarm || this.#staying().length < NODES_MIN || !isSpread) return false;
    return (this.#hasHiddenHarm = placement.partitionsOnlyOn(node).length === 0);
  }

  /** Calls that overlap must not take the cluster below its least size between them. */
  async #shrink(change: () => Promise<unknown>): Promise<void> {
    if (this.#isShrinking) return;
    this.#isShrinking = true;
    await change().finally(() => (this.#isShrinking = false));
  }

  #staying(): string[] {
    return [...this.#lab.engine.control.members.values()].filter(({ leaving }) => !leaving).map(({ name }) => name);
  }

  #rule({ from, to, ...rest }: DrawnRule): MessageRule {
    return {
      ...rest,
      ...(from !== undefined && { from: this.pick(from) }),
      ...(to !== undefined && { to: this.pick(to) }),
    };
  }

  /** On the process's own timers, so that healing a fault cannot wake a process that has been killed. */
  #sleep({ forMs }: Mischief): Promise<void> {
    return new Promise((resolve) => this.#lab.engine.control.runtime.clock.after(forMs, resolve, true));
  }
}
