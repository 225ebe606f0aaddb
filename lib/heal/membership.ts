import type { Control } from '../control/control.js';
import { partitionsOf } from '../control/placement.js';
import { listed } from '../control/reach.js';
import { invalidArgument, RingdexError } from '../errors.js';
import { checkLimit } from '../limits.js';
import { claim } from '../ring/claim.js';
import type { NodeName } from '../ring/ring.js';
import type { Casualties } from './casualties.js';
import { isRetired } from './retire.js';
import type { Supervisor } from './supervisor.js';

/** A change of members, worked out against the ring as it is now. Nothing may change before it is applied. */
export interface RingPlan {
  readonly owners: readonly NodeName[];
  readonly joins?: NodeName;
  readonly leaves?: NodeName;
}

function staying({ members }: Control): NodeName[] {
  return [...members.values()].filter((member) => !member.leaving).map((member) => member.name);
}

/** A node that is still leaving may join again, and keeps what it has not yet given up. */
export function planJoin(control: Control, name: NodeName): RingPlan {
  checkLimit('nodesMax', new Set(control.members.keys()).add(name).size, 'the number of nodes');
  return { owners: claim(control.placement.owners, [...staying(control), name]), joins: name };
}

export function planLeave(control: Control, name: NodeName): RingPlan {
  const others = staying(control).filter((other) => other !== name);
  if (others.length === 0) throw invalidArgument(`${name} is the last node, and a cluster needs one`);
  const { owners } = control.placement;
  return { owners: owners.includes(name) ? claim(owners, others) : owners, leaves: name };
}

export function planReplace(control: Control, old: NodeName, name: NodeName): RingPlan {
  return { owners: control.placement.owners.map((owner) => (owner === old ? name : owner)), joins: name, leaves: old };
}

/** The partitions that would be short of acknowledged writes after a removal. Throws if that loses any, unaccepted. */
export function checkRemoval(
  { placement }: Control,
  casualties: Casualties,
  name: NodeName,
  acceptLoss: boolean,
): number[] {
  const partitions = casualties.lastHeldBy(name);
  if (acceptLoss) {
    const lost = partitionsOf([...placement.ailing].filter((shard) => shard.isLost));
    const withheld = [...casualties.withheld.keys()].flatMap((other) => casualties.lastHeldBy(other));
    return [...new Set([...lost, ...withheld, ...partitions])].sort((a, b) => a - b);
  }
  if (partitions.length === 0) return [];
  const cause = `${name} holds the last current copy of partitions ${listed(partitions)}`;
  throw new RingdexError('COVERAGE_INCOMPLETE', `${cause}: start it and use leave, or pass acceptLoss: true`, {
    partitions,
  });
}

/** Resolves once the change is on disk, and a node that joins is running. The healer then moves the data. */
export async function applyPlan(
  control: Control,
  supervisor: Supervisor,
  { owners, joins, leaves }: RingPlan,
): Promise<void> {
  const { members, placement, saver } = control;
  const isNew = joins !== undefined && !members.has(joins);
  if (isNew) members.set(joins, { name: joins, storeId: null, batches: 0, leaving: false });
  if (joins !== undefined) members.get(joins)!.leaving = false;
  if (leaves !== undefined) members.get(leaves)!.leaving = true;
  placement.setOwners(owners);
  await Promise.all([saver.save(), joins !== undefined && supervisor.start(joins)]);
}

/** The part of a removal that comes just before the node is expelled. */
export function applyRemoval(
  control: Control,
  casualties: Casualties,
  { owners, leaves }: RingPlan,
  acceptLoss: boolean,
): void {
  const { members, placement } = control;
  placement.setOwners(owners);
  placement.loseStore(leaves!);
  if (!acceptLoss) return;
  for (const [name, cause] of casualties.withheld) if (name !== leaves) casualties.giveUp(members.get(name)!, cause);
  placement.acceptLosses();
}

/** Drops the nodes that are leaving and that nothing relies on any more. */
export async function dismissLeavers(control: Control, supervisor: Supervisor): Promise<void> {
  const { members, placement } = control;
  for (const { name } of [...members.values()].filter((member) => member.leaving)) {
    const isSpent = (): boolean =>
      [...placement.ailing].every((shard) =>
        shard.copies.every((copy) => copy.node !== name || isRetired(shard, copy)),
      );
    await supervisor.expel(name, () => (members.get(name)?.leaving && isSpent() ? { keepStore: false } : undefined));
  }
}
