// Works out changes of membership, and applies them to the metadata. Nothing here does I/O.
import { newMember } from '../metadata/format.js';
import type { Metadata } from '../metadata/metadata.js';
import type { Shard } from '../metadata/shard.js';
import { isRetired } from '../replication/plan.js';
import { claim } from '../ring/claim.js';
import { crowdedPartitions, type NodeName } from '../ring/ring.js';
import { invalidArgument } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';

/** A change of members, worked out against the ring as it is now. Nothing may change before it is applied. */
export interface RingPlan {
  readonly owners: readonly NodeName[];
  readonly joins?: NodeName;
  readonly leaves?: NodeName;
}

type Ring = Pick<Metadata, 'members' | 'placement'>;

function staying(members: Ring['members']): NodeName[] {
  return [...members.values()].filter((member) => !member.leaving).map((member) => member.name);
}

/** A node that is still leaving may join again, and keeps what it has not yet given up. */
export function planJoin({ members, placement }: Ring, name: NodeName): RingPlan {
  checkLimit('nodesMax', new Set(members.keys()).add(name).size, 'the number of nodes');
  return { owners: claim(placement.owners, [...staying(members), name]), joins: name };
}

export function planLeave({ members, placement }: Ring, name: NodeName): RingPlan {
  const others = staying(members).filter((other) => other !== name);
  if (others.length === 0) throw invalidArgument(`${name} is the last node, and a cluster needs one`);
  const { owners } = placement;
  return { owners: owners.includes(name) ? claim(owners, others) : owners, leaves: name };
}

export function planReplace({ placement }: Ring, old: NodeName, name: NodeName): RingPlan {
  return { owners: placement.owners.map((owner) => (owner === old ? name : owner)), joins: name, leaves: old };
}

/** Records the new owners. That degrades their shards, and so wakes the replicator to move the data. */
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
  if (forfeited && placement.acceptLosses()) metadata.lossesAccepted += 1;
  metadata.dropMember(plan.leaves!, false);
}

/** Whether a node is leaving, and nothing relies on it any more. */
export function isSpent({ members, placement }: Ring, name: NodeName): boolean {
  const isRetiredFrom = (shard: Shard): boolean =>
    shard.copies.every((copy) => copy.node !== name || isRetired(shard, copy));
  return Boolean(members.get(name)?.leaving) && [...placement.degraded].every(isRetiredFrom);
}

export function spacingWarnings(nVals: readonly number[], owners: readonly NodeName[]): string[] {
  return nVals.flatMap((nVal) => {
    const { length } = crowdedPartitions(owners, nVal);
    return length > 0
      ? `at nVal ${nVal}, ${length} of ${owners.length} partitions do not have their replicas on distinct nodes`
      : [];
  });
}
