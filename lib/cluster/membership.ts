import { invalidArgument, RingdexError } from '../util/errors.js';
import {
  applyPlan,
  applyRemoval,
  checkRemoval,
  claimDirectories,
  planJoin,
  planLeave,
  planReplace,
  type RingPlan,
} from './ring-plan.js';
import type { NodeName } from '../ring/ring.js';
import { boolean, checkOptions } from '../api/check.js';
import type { ChangeOptions, RemoveOptions, RingChange, RingRemoval } from '../api/cluster-types.js';
import type { Engine } from './gate.js';
import { checkNodeName } from '../api/shape.js';
import { spacingWarnings } from './status.js';

/** The membership calls. */
export class RingControl {
  readonly #engine: Engine;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  join(node: NodeName, options: ChangeOptions): Promise<RingChange> {
    return this.#change('join', options, () => {
      this.#checkNewcomer(node);
      return planJoin(this.#engine.control, node);
    });
  }

  leave(node: NodeName, options: ChangeOptions): Promise<RingChange> {
    return this.#change('leave', options, () => {
      this.#checkStaying(node, 'leave');
      return planLeave(this.#engine.control, node);
    });
  }

  replace(old: NodeName, node: NodeName, options: ChangeOptions): Promise<RingChange> {
    return this.#change('replace', options, () => {
      this.#checkStaying(old, 'replace');
      this.#checkNewcomer(node);
      return planReplace(this.#engine.control, old, node);
    });
  }

  remove(node: NodeName, options: RemoveOptions): Promise<RingRemoval> {
    const { control, maintenance } = this.#engine;
    return this.#engine.inTurn(async () => {
      checkOptions('remove', options, { dryRun: boolean, acceptLoss: boolean });
      this.#engine.checkMember(node, 'remove');
      const { supervisor } = maintenance;
      const { dryRun, acceptLoss = false } = options;
      const { failedStores } = supervisor;
      let removal!: RingRemoval;
      let forfeited: (readonly [name: NodeName, cause: string, partitions: number[]])[] = [];
      await supervisor.expel(node, async () => {
        const plan = planLeave(control, node);
        const change = this.#describe(plan);
        const check = (): RingRemoval => ({
          ...change,
          partitionsLost: checkRemoval(control, failedStores, node, acceptLoss),
        });
        removal = check();
        if (dryRun) return undefined;
        const withheld = acceptLoss ? [...failedStores.withheld].filter(([name]) => name !== node) : [];
        forfeited = withheld.map(([name, cause]) => [name, cause, failedStores.lastHeldBy(name)]);
        await control.saver.commit((metadata) => {
          // A write may have reached this node alone while the change was being stored.
          removal = check();
          applyRemoval(metadata, plan, acceptLoss ? withheld.map(([name]) => name) : undefined);
        });
        for (const loss of forfeited) failedStores.noteLoss(...loss);
        return { keepStore: removal.partitionsLost.length > 0 };
      });
      for (const [name] of forfeited) removal.warnings.push(...(await this.#startOrWarn(name)));
      return removal;
    });
  }

  #change(subject: string, options: ChangeOptions, makePlan: () => RingPlan): Promise<RingChange> {
    const { control } = this.#engine;
    return this.#engine.inTurn(async () => {
      checkOptions(subject, options, { dryRun: boolean });
      const plan = makePlan();
      const { joins } = plan;
      const change = this.#describe(plan);
      if (joins !== undefined && !control.members.has(joins)) {
        await (options.dryRun ? control.runtime.disk.checkVacant?.(joins) : this.#claimDirectory(joins));
      }
      if (options.dryRun) return change;
      await control.saver.commit((metadata) => applyPlan(metadata, plan));
      if (joins !== undefined) change.warnings.push(...(await this.#startOrWarn(joins)));
      return change;
    });
  }

  async #claimDirectory(node: NodeName): Promise<void> {
    const { control } = this.#engine;
    // Metadata that cannot be saved must refuse the call before anything is created on the node's disk.
    if (control.runtime.disk.nodeDirs?.has(node)) await control.saver.save();
    await claimDirectories(control, [node]);
  }

  /** The change has been made by now, so a node that cannot start is no reason to reject the call. */
  async #startOrWarn(node: NodeName): Promise<string[]> {
    try {
      await this.#engine.maintenance.supervisor.start(node);
      return [];
    } catch (error) {
      if (!(error instanceof RingdexError)) throw error;
      return [`${node} could not start, so the moves to it wait until it does: ${error.message}`];
    }
  }

  #describe({ owners, joins }: RingPlan): RingChange {
    const { control } = this.#engine;
    const moves = control.placement.owners.flatMap((from, vnode) =>
      from === owners[vnode] ? [] : [{ vnode, from, to: owners[vnode]! }],
    );
    const stopped = new Set(moves.map(({ to }) => to).filter((to) => to !== joins && !control.detector.isRunning(to)));
    const waits = Array.from(stopped, (node) => `${node} is stopped, so the moves to it wait until it starts`);
    return { moves, warnings: [...spacingWarnings(control, owners), ...waits] };
  }

  #checkNewcomer(node: NodeName): void {
    const { members, departed } = this.#engine.control.metadata;
    const staying = [...members.values()].filter(({ name, leaving }) => !(leaving && name === node));
    // Where file names ignore case, clearing a departed node's store away would take the newcomer's.
    checkNodeName(node, [...staying.map(({ name }) => name), ...[...departed.keys()].filter((name) => name !== node)]);
  }

  #checkStaying(node: NodeName, subject: string): void {
    this.#engine.checkMember(node, subject);
    if (this.#engine.control.members.get(node)!.leaving) throw invalidArgument(`${node} is already leaving`);
  }
}
