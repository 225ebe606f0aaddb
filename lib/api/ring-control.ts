import { invalidArgument } from '../errors.js';
import {
  applyPlan,
  applyRemoval,
  checkRemoval,
  planJoin,
  planLeave,
  planReplace,
  type RingPlan,
} from '../heal/membership.js';
import type { NodeName } from '../ring/ring.js';
import { boolean, checkOptions } from './check.js';
import type { ChangeOptions, RemoveOptions, RingChange, RingRemoval } from './cluster-types.js';
import type { Engine } from './engine.js';
import { checkNodeName } from './shape.js';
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
    const { control, keeper } = this.#engine;
    return this.#engine.inTurn(async () => {
      checkOptions('remove', options, { dryRun: boolean, acceptLoss: boolean });
      this.#engine.checkMember(node, 'remove');
      const { supervisor } = keeper;
      const { dryRun, acceptLoss = false } = options;
      const withheld = acceptLoss && !dryRun ? [...supervisor.casualties.withheld.keys()] : [];
      if (!dryRun) await this.#engine.checkWritable();
      let removal!: RingRemoval;
      await supervisor.expel(node, () => {
        const plan = planLeave(control, node);
        removal = {
          ...this.#describe(plan),
          partitionsLost: checkRemoval(control, supervisor.casualties, node, acceptLoss),
        };
        if (dryRun) return undefined;
        applyRemoval(control, supervisor.casualties, plan, acceptLoss);
        return { keepStore: removal.partitionsLost.length > 0 };
      });
      for (const name of withheld) await supervisor.start(name);
      return removal;
    });
  }

  #change(subject: string, options: ChangeOptions, makePlan: () => RingPlan): Promise<RingChange> {
    const { control, keeper } = this.#engine;
    return this.#engine.inTurn(async () => {
      checkOptions(subject, options, { dryRun: boolean });
      const { joins } = makePlan();
      if (joins !== undefined && !control.members.has(joins)) await control.runtime.disk.checkVacant?.(joins);
      if (!options.dryRun) await this.#engine.checkWritable();
      // A node that was leaving may have gone meanwhile.
      const plan = makePlan();
      const change = this.#describe(plan);
      if (!options.dryRun) await applyPlan(control, keeper.supervisor, plan);
      return change;
    });
  }

  #describe({ owners, joins }: RingPlan): RingChange {
    const { control } = this.#engine;
    const moves = control.placement.owners.flatMap((from, vnode) =>
      from === owners[vnode] ? [] : [{ vnode, from, to: owners[vnode]! }],
    );
    const stopped = new Set(moves.map(({ to }) => to).filter((to) => to !== joins && !control.health.isRunning(to)));
    const waits = Array.from(stopped, (node) => `${node} is stopped, so the moves to it wait until it starts`);
    return { moves, warnings: [...spacingWarnings(control, owners), ...waits] };
  }

  #checkNewcomer(node: NodeName): void {
    const members = [...this.#engine.control.members.values()];
    checkNodeName(
      node,
      members.filter(({ name, leaving }) => !(leaving && name === node)).map(({ name }) => name),
    );
  }

  #checkStaying(node: NodeName, subject: string): void {
    this.#engine.checkMember(node, subject);
    if (this.#engine.control.members.get(node)!.leaving) throw invalidArgument(`${node} is already leaving`);
  }
}
