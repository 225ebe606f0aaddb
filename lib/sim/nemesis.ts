import type { Fault, MessageRule } from '../faults/types.js';
import { checkBackup } from './backup.js';
import { startChore } from './chores.js';
import { harmControlFile, harmStore } from './harm.js';
import type { Lab } from './lab.js';
import type { DrawnRule, Ending, Mischief } from './mischief.js';

const NODES_MIN = 3;
const NODES_MAX = 8;

/** Carries out mischief. It keeps within the promises, which cover the loss of one store at a time. */
export class Nemesis {
  readonly #lab: Lab;
  readonly #mayHarm: boolean;
  #newcomers = 0;
  #isShrinking = false;
  /** A store has been harmed in a way that the cluster may not have noticed yet. */
  #hasHiddenHarm = false;
  #harms = 0;

  constructor(lab: Lab, mayHarm: boolean) {
    this.#mayHarm = mayHarm;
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
      case 'controlFile':
        return last(faults.controlFile({ error: mischief.error, probability: mischief.probability }));
      case 'jumpClock':
        return last(faults.jumpClock(mischief.ms));
      case 'stall':
        return faults.stall(mischief.ms);
      case 'harmStore':
        return this.#harmStore(node, mischief);
      case 'harmControl':
        // The promises cover harm to one node's files or to the control file, and not to both at once.
        return this.#restart(mischief.how, () => {
          if (!this.#hasHiddenHarm) harmControlFile(this.#lab, mischief.harm, mischief.depth);
        });
      case 'corruptSilently':
        if (!this.#isExpendable(node)) return;
        await faults.corrupt(this.#lab.bucket('plain'), mischief.key, { node, part: mischief.part, silent: true });
        return cluster.repair();
      case 'abortQueries':
        return this.#abortQueries(mischief);
      case 'compact':
        return cluster.compact();
      case 'backup': {
        const harms = this.#hasHiddenHarm ? undefined : this.#harms;
        return checkBackup(this.#lab, 'plain', () => this.#harms === harms);
      }
      case 'stop':
        await cluster.stop(node);
        return this.#sleep(mischief).then(() => cluster.start(node));
      case 'crash':
        return this.#crash(node, mischief);
      case 'corrupt':
        if (!this.#claimHarm(node)) return;
        return faults.corrupt(this.#lab.bucket('plain'), mischief.key, { node, part: mischief.part });
      case 'restart':
        return this.#restart(mischief.how);
      case 'nVal':
        // The one copy that would be left might be the harmed one.
        if (mischief.nVal === 1 && this.#hasHiddenHarm) return;
        return this.#changeNVal(mischief);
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
        return startChore(mischief, this.#lab);
      case 'repair':
        return cluster.repair();
    }
  }

  get #isSynced(): boolean {
    return this.#lab.engine.control.settings.sync;
  }

  #restart(how: Ending, meanwhile?: () => void): Promise<void> {
    // Without syncs, nothing is promised for a power cut.
    return this.#lab.restart(how === 'power cut' && !this.#isSynced ? 'kill' : how, meanwhile);
  }

  /** Copies a node's directory, lets the cluster go on for a while, and then harms the store while it is closed. */
  async #harmStore(node: string, mischief: Mischief & { op: 'harmStore' }): Promise<void> {
    const lab = this.#lab;
    const source = mischief.harm === 'swappedStore' ? this.pick(mischief.node + 1) : node;
    const substitute = lab.world.media.copyOf(source);
    if (mischief.harm === 'rolledBack') await this.#sleep(mischief);
    let isHarmed = false;
    const harm = (): void => {
      isHarmed = this.#staying().includes(node) && this.#claimHarm(node);
      if (isHarmed) harmStore(lab, node, mischief.harm, { depth: mischief.depth, substitute });
    };
    if (mischief.how) {
      await this.#restart(mischief.how, harm);
    } else {
      await lab.engine.inTurn(() => lab.engine.keeper.supervisor.crash(node, async () => harm()));
      lab.chronicle.event({ topic: 'down', label: `crash ${node}`, nodes: [node] }, true);
      await lab.cluster.start(node);
    }
    // A short tail may go unnoticed, and is then restored by the sync that follows a crash.
    if (isHarmed) await lab.cluster.settle().then(() => (this.#hasHiddenHarm = false));
  }

  async #crash(node: string, mischief: Mischief & { op: 'crash' }): Promise<void> {
    const { cluster } = this.#lab;
    const isHarmful = mischief.lose === 'disk' || (mischief.lose === 'unsynced' && !this.#isSynced);
    const harms = isHarmful && this.#claimHarm(node);
    await cluster.faults.crash(node, { lose: isHarmful && !harms ? 'nothing' : mischief.lose });
    if (harms && mischief.lose === 'disk')
      this.#lab.expect(!this.#lab.world.media.platters.has(node), `the crash of ${node} did not lose its disk`);
    await this.#sleep(mischief);
    await cluster.start(node);
    if (harms) this.#hasHiddenHarm = false;
  }

  async #changeNVal(mischief: Mischief & { op: 'nVal' }): Promise<void> {
    const lab = this.#lab;
    const change = (nVal: number): Promise<void> =>
      mischief.ofType ? lab.cluster.updateBucketType('siblings', { nVal }) : lab.bucket('plain').setProps({ nVal });
    await change(mischief.nVal);
    const { nVal: usual = 1 } = lab.options;
    if (!mischief.isUndone || usual === 1) return;
    await this.#sleep(mischief);
    await change(usual);
  }

  /** Holds up the scans, so that some queries are waiting, and aborts those. They must not wait any longer. */
  async #abortQueries(mischief: Mischief): Promise<void> {
    const { cluster } = this.#lab;
    const held = cluster.faults.hold({ kind: 'scan' });
    await this.#sleep({ forMs: Math.min(mischief.forMs, 40) });
    const aborted = cluster.activeQueries();
    for (const query of aborted) query.abort();
    await this.#sleep({ forMs: 0 });
    const isGone = ({ id }: { id: number }): boolean => aborted.every((query) => query.id !== id);
    this.#lab.expect(cluster.activeQueries().every(isGone), 'a query went on after it was aborted');
    held.heal();
  }

  /** Whether the node's store may be harmed now. If so, no other may be until this harm is known. */
  #claimHarm(node: string): boolean {
    if (!this.#mayHarm || this.#hasHiddenHarm || !this.#isExpendable(node)) return false;
    this.#harms += 1;
    return (this.#hasHiddenHarm = true);
  }

  /** Whether other nodes hold all that this one does. */
  #isExpendable(node: string): boolean {
    const { placement } = this.#lab.engine.control;
    const isSpread = [...placement.shards()].every(({ primaries }) =>
      primaries.some((copy) => copy.node !== primaries[0]!.node),
    );
    return this.#staying().length >= NODES_MIN && isSpread && placement.partitionsOnlyOn(node).length === 0;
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
  #sleep({ forMs }: Pick<Mischief, 'forMs'>): Promise<void> {
    return new Promise((resolve) => this.#lab.engine.control.runtime.clock.after(forMs, resolve, true));
  }
}
