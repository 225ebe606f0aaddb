import type { Control } from '../metadata/store.js';
import type { Metadata } from '../metadata/metadata.js';
import { partitionsOf } from '../metadata/placement.js';
import { listed } from '../rpc/router.js';
import type { Shard } from '../metadata/shard.js';
import { newMember } from '../metadata/format.js';
import { invalidArgument, RingdexError } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import { claim } from '../ring/claim.js';
import type { NodeName } from '../ring/ring.js';
import type { FailedStores } from './failed-stores.js';
import { isRetired } from '../replication/retire.js';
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
  failedStores: FailedStores,
  name: NodeName,
  acceptLoss: boolean,
): number[] {
  const partitions = failedStores.lastHeldBy(name);
  if (acceptLoss) {
    const lost = partitionsOf([...placement.degraded].filter((shard) => shard.isLost));
    const withheld = [...failedStores.withheld.keys()].flatMap((other) => failedStores.lastHeldBy(other));
    return [...new Set([...lost, ...withheld, ...partitions])].sort((a, b) => a - b);
  }
  if (partitions.length === 0) return [];
  const cause = `${name} holds the last current copy of partitions ${listed(partitions)}`;
  throw new RingdexError('COVERAGE_INCOMPLETE', `${cause}: start it and use leave, or pass acceptLoss: true`, {
    partitions,
  });
}

/** Throws if something stands where these new nodes' stores would go. Otherwise it readies their own directories. */
export async function claimDirectories({ runtime: { disk } }: Control, names: readonly NodeName[]): Promise<void> {
  for (const name of names) await disk.checkVacant?.(name);
  for (const name of names) await disk.claimDirectory?.(name);
}

/** Records the new owners. The healer then moves the data. */
export function applyPlan({ members, departed, placement }: Metadata, { owners, joins, leaves }: RingPlan): void {
  if (joins !== undefined && !members.has(joins)) members.set(joins, newMember(joins));
  if (joins !== undefined) departed.delete(joins);
  if (joins !== undefined) members.get(joins)!.leaving = false;
  if (leaves !== undefined) members.get(leaves)!.leaving = true;
  placement.setOwners(owners);
}

/** Drops a node at once. With `forfeited`, the loss is accepted, and those other stores are given up too. */
export function applyRemoval(metadata: Metadata, plan: RingPlan, forfeited: readonly NodeName[] | undefined): void {
  const { placement } = metadata;
  placement.setOwners(plan.owners);
  placement.loseStore(plan.leaves!);
  for (const name of forfeited ?? []) metadata.forfeitStore(name);
  if (forfeited) placement.acceptLosses();
  metadata.dropMember(plan.leaves!, false);
}

function isSpent({ members, placement }: Metadata, name: NodeName): boolean {
  const isRetiredFrom = (shard: Shard): boolean =>
    shard.copies.every((copy) => copy.node !== name || isRetired(shard, copy));
  return Boolean(members.get(name)?.leaving) && [...placement.degraded].every(isRetiredFrom);
}

/** The node has joined again, or is relied on after all. */
class StillNeeded extends Error {}

/** Drops the nodes that are leaving and that nothing relies on any more, and clears away what a crash has left of others. */
export async function dismissLeavers(control: Control, supervisor: Supervisor): Promise<void> {
  for (const name of control.metadata.departed.keys()) await supervisor.clearDeparted(name);
  for (const name of [...control.members.keys()].filter((member) => isSpent(control.metadata, member))) {
    const drop = (metadata: Metadata): { keepStore: boolean } => {
      if (!isSpent(metadata, name)) throw new StillNeeded();
      metadata.dropMember(name, true);
      return { keepStore: false };
    };
    await supervisor
      .expel(name, () => control.saver.commit(drop))
      .catch((error: unknown) => {
        if (!(error instanceof StillNeeded)) throw error;
      });
  }
}
