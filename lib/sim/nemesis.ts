import type { Fault, MessageRule } from '../faults/types.js';
import { startBackgroundTask } from './background-tasks.js';
import { checkBackup } from './backup-check.js';
import { rethrowIfBug } from './errors.js';
import type { DrawnRule, FaultSpec, ProcessEnd } from './fault-specs.js';
import type { Harness } from './harness.js';
import { NO_FILES, type NodeFiles } from './media.js';

const NODES_MIN = 3;
const NODES_MAX = 8;

/** Injects a script's faults. It keeps within the store's guarantees, which cover the loss of one store at a time. */
export class Nemesis {
  #newcomers = 0;
  #isShrinking = false;
  /** A store has been harmed in a way that the cluster may not have noticed yet. */
  #hasHiddenHarm = false;
  #harms = 0;

  constructor(
    private readonly harness: Harness,
    private readonly mayHarm: boolean,
  ) {}

  /** Maps any number to one of the present nodes that are not leaving. */
  pick(choice: number): string {
    const names = this.#staying();
    return names[choice % names.length]!;
  }

  async perform(fault: FaultSpec): Promise<unknown> {
    const { cluster } = this.harness;
    const { faults } = cluster;
    const node = this.pick(fault.node);
    const { length } = this.#staying();
    const healLater = (injected: Fault): Promise<void> => this.#sleep(fault).then(() => injected.heal());
    switch (fault.op) {
      case 'drop':
      case 'hold':
        return healLater(faults[fault.op](this.#rule(fault.rule)));
      case 'delay':
      case 'duplicate':
        return healLater(faults[fault.op]({ ...this.#rule(fault.rule), ms: fault.ms }));
      case 'partition': {
        const few = [...new Set([node, this.pick(fault.node + fault.size - 1)])];
        const groups = [few, this.#staying().filter((other) => !few.includes(other))];
        if (fault.node % 2 === 0) groups.reverse();
        return few.length < length && healLater(faults.partition(groups, { oneWay: fault.oneWay }));
      }
      case 'failWrite':
        return healLater(faults.failWrite({ applied: fault.applied, times: 1 }));
      case 'pause':
        return healLater(faults.pause(node));
      case 'skew':
        return healLater(faults.skew(node, fault.ms));
      case 'disk':
        return healLater(faults.disk(node, { error: fault.error, probability: fault.probability }));
      case 'controlFile':
        return healLater(faults.controlFile({ error: fault.error, probability: fault.probability }));
      case 'jumpClock':
        return healLater(faults.jumpClock(fault.ms));
      case 'stall':
        return faults.stall(fault.ms);
      case 'harmStore':
        return this.#harmStore(node, fault);
      case 'harmControl':
        // The guarantees cover harm to one node's files or to the control file, but not to both at once.
        return this.#restart(fault.how, () => {
          if (!this.#hasHiddenHarm) harmControlFile(this.harness, fault.harm, fault.depth);
        });
      case 'corruptSilently':
        if (!this.#isExpendable(node)) return;
        await faults.corrupt(this.harness.bucket('plain'), fault.key, { node, part: fault.part, silent: true });
        // Slow messages can make a repair fail, and the final reads rely on one that has ended.
        return cluster.repair().catch((error: unknown) => {
          rethrowIfBug(error);
          return cluster.repair();
        });
      case 'abortQueries':
        return this.#abortQueries(fault);
      case 'compact':
        return cluster.compact();
      case 'backup': {
        const harms = this.#hasHiddenHarm ? undefined : this.#harms;
        return checkBackup(this.harness, 'plain', () => this.#harms === harms);
      }
      case 'stop':
        await cluster.stop(node);
        return this.#sleep(fault).then(() => cluster.start(node));
      case 'crash':
        return this.#crash(node, fault);
      case 'corrupt':
        if (!this.#reserveHarm(node)) return;
        return faults.corrupt(this.harness.bucket('plain'), fault.key, { node, part: fault.part });
      case 'restart':
        return this.#restart(fault.how);
      case 'nVal':
        // The one copy that would be left might be the harmed one.
        if (fault.nVal === 1 && this.#hasHiddenHarm) return;
        return this.#changeNVal(fault);
      case 'join':
        return length < NODES_MAX && cluster.join(`new${++this.#newcomers}`);
      case 'leave':
        return length > NODES_MIN && this.#shrink(() => cluster.leave(node));
      case 'replace':
        return cluster.replace(node, `new${++this.#newcomers}`);
      case 'remove':
        if (length <= NODES_MIN || !this.#reserveHarm(node)) return;
        return this.#shrink(() => cluster.remove(node)).finally(() => (this.#hasHiddenHarm = false));
      case 'chore':
        return startBackgroundTask(fault, this.harness);
      case 'repair':
        return cluster.repair();
    }
  }

  get #isSynced(): boolean {
    const { settings } = this.harness.modules;
    return settings.sync;
  }

  #restart(how: ProcessEnd, meanwhile?: () => void): Promise<void> {
    // Without syncs, nothing is promised for a power cut.
    return this.harness.restart(how === 'power cut' && !this.#isSynced ? 'kill' : how, meanwhile);
  }

  /** Copies a node's directory, lets the cluster go on for a while, and then harms the store while it is closed. */
  async #harmStore(node: string, fault: FaultSpec & { op: 'harmStore' }): Promise<void> {
    const harness = this.harness;
    const source = fault.harm === 'swappedStore' ? this.pick(fault.node + 1) : node;
    const substitute = harness.media.copyOf(source);
    if (fault.harm === 'rolledBack') await this.#sleep(fault);
    let isHarmed = false;
    const harm = (): void => {
      isHarmed = this.#staying().includes(node) && this.#reserveHarm(node);
      if (isHarmed) harmStore(harness, node, fault.harm, { depth: fault.depth, substitute });
    };
    if (fault.how) {
      await this.#restart(fault.how, harm);
    } else {
      const { gate, supervisor } = harness.modules;
      await gate.inTurn(() => supervisor.crash(node, async () => harm()));
      harness.recorder.event({ topic: 'down', label: `crash ${node}`, nodes: [node] }, true);
      await harness.cluster.start(node);
    }
    // The loss of a short tail may go unnoticed. The catch-up that follows a crash then restores it.
    if (isHarmed) await harness.cluster.settle().then(() => (this.#hasHiddenHarm = false));
  }

  async #crash(node: string, fault: FaultSpec & { op: 'crash' }): Promise<void> {
    const { cluster, media } = this.harness;
    const isHarmful = fault.lose === 'disk' || (fault.lose === 'unsynced' && !this.#isSynced);
    const harms = isHarmful && this.#reserveHarm(node);
    await cluster.faults.crash(node, { lose: isHarmful && !harms ? 'nothing' : fault.lose });
    if (harms && fault.lose === 'disk')
      this.harness.expect(!media.diskStates.has(node), `the crash of ${node} did not lose its disk`);
    await this.#sleep(fault);
    await cluster.start(node);
    if (harms) this.#hasHiddenHarm = false;
  }

  async #changeNVal(fault: FaultSpec & { op: 'nVal' }): Promise<void> {
    const harness = this.harness;
    const change = (nVal: number): Promise<void> =>
      fault.ofType
        ? harness.cluster.updateBucketType('siblings', { nVal })
        : harness.bucket('plain').setProps({ nVal });
    await change(fault.nVal);
    const { nVal: usual = 1 } = harness.options;
    if (!fault.isUndone || usual === 1) return;
    await this.#sleep(fault);
    await change(usual);
  }

  /** Holds up the scans, so that some queries are waiting, and aborts those. They must not wait any longer. */
  async #abortQueries(fault: FaultSpec): Promise<void> {
    const { cluster } = this.harness;
    const held = cluster.faults.hold({ kind: 'scan' });
    await this.#sleep({ forMs: Math.min(fault.forMs, 40) });
    const aborted = cluster.activeQueries();
    for (const query of aborted) query.abort();
    await this.#sleep({ forMs: 0 });
    const isGone = ({ id }: { id: number }): boolean => aborted.every((query) => query.id !== id);
    this.harness.expect(cluster.activeQueries().every(isGone), 'a query went on after it was aborted');
    held.heal();
  }

  /**
   * Returns whether the node's store may be harmed now. If so, no other may be until the cluster knows of this harm.
   */
  #reserveHarm(node: string): boolean {
    if (!this.mayHarm || this.#hasHiddenHarm || !this.#isExpendable(node)) return false;
    this.#harms += 1;
    return (this.#hasHiddenHarm = true);
  }

  /** Whether other nodes hold all that this one does. */
  #isExpendable(node: string): boolean {
    const { placement } = this.harness.modules;
    const isSpread = [...placement.shards()].every(({ primaries }) =>
      primaries.some((copy) => copy.node !== primaries[0]!.node),
    );
    return this.#staying().length >= NODES_MIN && isSpread && placement.partitionsOnlyOn(node).length === 0;
  }

  /** Runs one shrinking change at a time, since changes that overlap could take the cluster below `NODES_MIN`. */
  async #shrink(change: () => Promise<unknown>): Promise<void> {
    if (this.#isShrinking) return;
    this.#isShrinking = true;
    await change().finally(() => (this.#isShrinking = false));
  }

  #staying(): string[] {
    const { members } = this.harness.modules;
    return [...members.values()].filter(({ leaving }) => !leaving).map(({ name }) => name);
  }

  #rule({ from, to, ...rest }: DrawnRule): MessageRule {
    return {
      ...rest,
      ...(from !== undefined && { from: this.pick(from) }),
      ...(to !== undefined && { to: this.pick(to) }),
    };
  }

  /** Sleeps on the process's own timers, so that healing a fault cannot wake a process that has been killed. */
  #sleep({ forMs }: Pick<FaultSpec, 'forMs'>): Promise<void> {
    const { clock } = this.harness.modules;
    return new Promise((resolve) => clock.after(forMs, resolve, true));
  }
}

export type StoreHarm = 'lostTail' | 'lostUnrecordedTail' | 'rolledBack' | 'lostStore' | 'swappedStore';
export type ControlHarm = 'lostControl' | 'staleControl' | 'tornControl' | 'unwritableControl';

/** How much is harmed, and the files that are put in the store's place: its own earlier ones, or another node's. */
interface Extent {
  readonly depth: number;
  readonly substitute: NodeFiles;
}

/** Harms a node's files behind the cluster's back. The node's store must be closed. */
export function harmStore(harness: Harness, node: string, harm: StoreHarm, { depth, substitute }: Extent): void {
  const { media } = harness;
  if (harm === 'lostTail' || harm === 'lostUnrecordedTail') {
    const diskState = media.diskStates.get(node);
    // The hardest loss to notice is of just those batches that the control file has not counted.
    const lost = diskState?.loseTail(harm === 'lostTail' ? depth : diskState.sinceSave) ?? 0;
    return harness.noteHarm('lostTail', [node], lost);
  }
  media.putBack(node, harm === 'lostStore' ? NO_FILES : substitute);
  harness.noteHarm(harm, [node], 1);
}

/** Harms the control file. A stale file is `depth` versions old, or as old as any that is kept. */
export function harmControlFile(harness: Harness, harm: ControlHarm, depth: number): void {
  const { media } = harness;
  const { metadata, earlierControlFiles } = media;
  const bytes = metadata.get(undefined);
  if (!bytes) return;
  switch (harm) {
    case 'lostControl':
      metadata.delete(undefined);
      break;
    case 'staleControl':
      metadata.set(undefined, earlierControlFiles.at(-depth) ?? earlierControlFiles[0] ?? bytes);
      break;
    case 'tornControl':
      metadata.set(undefined, bytes.subarray(0, bytes.length - depth));
      break;
    case 'unwritableControl':
      media.isControlWritable = false;
  }
  harness.noteHarm(harm, [], 1);
}
