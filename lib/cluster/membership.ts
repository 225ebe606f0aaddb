import type { Metadata } from '../metadata/metadata.js';
import type { Placement } from '../metadata/placement.js';
import type { MetadataStore } from '../metadata/store.js';
import { checkMember, checkNodeName } from '../ring/node-name.js';
import type { NodeName } from '../ring/ring.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { Disk } from '../runtime/runtime.js';
import { invalidArgument, listed, RingdexError } from '../util/errors.js';
import type { FailedStores } from './failed-stores.js';
import type { Supervisor } from './supervisor.js';
import type { ChangeOptions, RemoveOptions, RingChange, RingRemoval } from './types.js';
import * as ringPlan from './ring-plan.js';

export interface MembershipDeps {
  readonly disk: Disk;
  readonly members: Metadata['members'];
  readonly departed: Metadata['departed'];
  readonly placement: Placement;
  readonly metadataStore: Pick<MetadataStore, 'commit' | 'save'>;
  readonly detector: FailureDetector;
  readonly supervisor: Supervisor;
  readonly failedStores: FailedStores;
}

/** A node that was about to be dismissed has joined again, or is relied on after all. */
class StillNeeded extends Error {}

/**
 * Changes which nodes a cluster has. A change only records the vnodes' new owners. Each new primary is then an empty
 * replica that is behind, which the replicator fills. The caller makes one change at a time.
 */
export class Membership {
  constructor(private readonly deps: MembershipDeps) {}

  join(node: NodeName, options: ChangeOptions): Promise<RingChange> {
    this.#checkNewcomer(node);
    return this.#change(ringPlan.planJoin(this.deps, node), options);
  }

  leave(node: NodeName, options: ChangeOptions): Promise<RingChange> {
    this.#checkStaying(node, 'leave');
    return this.#change(ringPlan.planLeave(this.deps, node), options);
  }

  replace(old: NodeName, node: NodeName, options: ChangeOptions): Promise<RingChange> {
    this.#checkStaying(old, 'replace');
    this.#checkNewcomer(node);
    return this.#change(ringPlan.planReplace(this.deps, old, node), options);
  }

  /** Drops a node at once, without waiting for it to hand anything over. */
  async remove(node: NodeName, { dryRun, acceptLoss = false }: RemoveOptions): Promise<RingRemoval> {
    const { failedStores, members, metadataStore, supervisor } = this.deps;
    checkMember(members, node, 'remove');
    let removal!: RingRemoval;
    let forfeited: (readonly [name: NodeName, cause: string, partitions: number[]])[] = [];
    await supervisor.expel(node, async () => {
      const plan = ringPlan.planLeave(this.deps, node);
      const change = this.#describe(plan);
      const check = (): RingRemoval => ({ ...change, partitionsLost: this.#lossOf(node, acceptLoss) });
      removal = check();
      if (dryRun) return undefined;
      const withheld = acceptLoss ? [...failedStores.withheld].filter(([name]) => name !== node) : [];
      forfeited = withheld.map(([name, cause]) => [name, cause, failedStores.lastHeldBy(name)]);
      await metadataStore.commit((metadata) => {
        // A write may have reached this node alone while the change was being stored.
        removal = check();
        ringPlan.applyRemoval(metadata, plan, acceptLoss ? withheld.map(([name]) => name) : undefined);
      });
      for (const loss of forfeited) failedStores.noteLoss(...loss);
      return { keepStore: removal.partitionsLost.length > 0 };
    });
    for (const [name] of forfeited) removal.warnings.push(...(await this.#startOrWarn(name)));
    return removal;
  }

  /** Drops the nodes that are leaving and that nothing relies on any more, and clears away what a crash has left of others. */
  async dismissLeavers(): Promise<void> {
    const { departed, members, metadataStore, supervisor } = this.deps;
    for (const name of departed.keys()) await supervisor.clearDeparted(name);
    for (const name of [...members.keys()].filter((member) => ringPlan.isSpent(this.deps, member))) {
      const drop = (metadata: Metadata): { keepStore: boolean } => {
        if (!ringPlan.isSpent(metadata, name)) throw new StillNeeded();
        metadata.dropMember(name, true);
        return { keepStore: false };
      };
      try {
        await supervisor.expel(name, () => metadataStore.commit(drop));
      } catch (error) {
        if (!(error instanceof StillNeeded)) throw error;
      }
    }
  }

  /** Throws if something stands where these new nodes' stores would go. Otherwise it readies their own directories. */
  async markDirectories(names: readonly NodeName[]): Promise<void> {
    const { disk } = this.deps;
    for (const name of names) await disk.checkVacant?.(name);
    for (const name of names) await disk.markDirectory?.(name);
  }

  #checkNewcomer(node: NodeName): void {
    const { members, departed } = this.deps;
    const staying = [...members.values()].filter(({ name, leaving }) => !(leaving && name === node));
    // Where file names ignore case, clearing a departed node's store away would take the newcomer's.
    checkNodeName(node, [...staying.map(({ name }) => name), ...[...departed.keys()].filter((name) => name !== node)]);
  }

  #checkStaying(node: NodeName, subject: string): void {
    checkMember(this.deps.members, node, subject);
    if (this.deps.members.get(node)!.leaving) throw invalidArgument(`${node} is already leaving`);
  }

  async #change(plan: ringPlan.RingPlan, { dryRun }: ChangeOptions): Promise<RingChange> {
    const { disk, members, metadataStore } = this.deps;
    const { joins } = plan;
    const change = this.#describe(plan);
    if (joins !== undefined && !members.has(joins)) {
      // Metadata that cannot be saved must refuse the call before anything is created on the node's disk.
      if (!dryRun && disk.nodeDirs?.has(joins)) await metadataStore.save();
      await (dryRun ? disk.checkVacant?.(joins) : this.markDirectories([joins]));
    }
    if (dryRun) return change;
    await metadataStore.commit((metadata) => ringPlan.applyPlan(metadata, plan));
    if (joins !== undefined) change.warnings.push(...(await this.#startOrWarn(joins)));
    return change;
  }

  /** The partitions that would be short of acknowledged writes after a removal. Throws if that loses any, unaccepted. */
  #lossOf(name: NodeName, acceptLoss: boolean): number[] {
    const { failedStores } = this.deps;
    const partitions = failedStores.lastHeldBy(name);
    if (acceptLoss) return [...new Set([...failedStores.lostPartitions, ...partitions])].sort((a, b) => a - b);
    if (partitions.length === 0) return [];
    const cause = `${name} holds the last current copy of partitions ${listed(partitions)}`;
    const advice = 'start it and use leave, or pass acceptLoss: true';
    throw new RingdexError('COVERAGE_INCOMPLETE', `${cause}: ${advice}`, { partitions });
  }

  /** The change has been made by now, so a node that cannot start is no reason to reject the call. */
  async #startOrWarn(node: NodeName): Promise<string[]> {
    try {
      await this.deps.supervisor.start(node);
      return [];
    } catch (error) {
      if (!(error instanceof RingdexError)) throw error;
      return [`${node} could not start, so the moves to it wait until it does: ${error.message}`];
    }
  }

  #describe({ owners, joins }: ringPlan.RingPlan): RingChange {
    const { detector, placement } = this.deps;
    const moves = placement.owners.flatMap((from, vnode) =>
      from === owners[vnode] ? [] : [{ vnode, from, to: owners[vnode]! }],
    );
    const stopped = new Set(moves.map(({ to }) => to).filter((to) => to !== joins && !detector.isRunning(to)));
    const waits = Array.from(stopped, (node) => `${node} is stopped, so the moves to it wait until it starts`);
    return { moves, warnings: [...ringPlan.spacingWarnings(placement.nVals, owners), ...waits] };
  }
}
