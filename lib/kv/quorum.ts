import type { Usable } from '../rpc/request.js';
import type { Shard } from '../metadata/shard.js';
import { type NodeName, preferenceList, type Replica } from '../ring/ring.js';

/** How many distinct nodes must store a write, and how many of them as primaries. */
export interface WriteQuorum {
  readonly w: number;
  readonly pw: number;
}

function countNodes(replicas: readonly Replica[]): number {
  let count = 0;
  for (let at = 0; at < replicas.length; at++) {
    let first = 0;
    while (replicas[first]!.node !== replicas[at]!.node) first += 1;
    if (first === at) count += 1;
  }
  return count;
}

/** What these replicas lack of the quorum, or undefined if they meet it. No quorum is more than the primaries' nodes. */
export function shortfall(shard: Shard, replicas: readonly Replica[], { w, pw }: WriteQuorum): string | undefined {
  const nodes = countNodes(replicas);
  if (nodes >= w && pw === 0) return;
  const most = countNodes(shard.primaries);
  if (nodes < Math.min(w, most)) return `w needs ${Math.min(w, most)} nodes, and has ${nodes}`;
  const primaries = countNodes(shard.primaries.filter((copy) => replicas.some((other) => isSame(copy, other))));
  return primaries < Math.min(pw, most) ? `pw needs ${Math.min(pw, most)} primaries, and has ${primaries}` : undefined;
}

export function isSame(one: Replica, other: Replica): boolean {
  return one.vnode === other.vnode && one.node === other.node;
}

/** Where a write goes: the primaries, fallbacks for those that are out, and old owners that are still relied on. */
export function targetsOf(shard: Shard, owners: readonly NodeName[], usable: Usable, wary: boolean): Replica[] {
  const isFit = (replica: Replica): boolean => usable(replica) && !(wary && shard.find(replica)?.lagging);
  const { primaries, partition } = shard;
  if (shard.isHealthy && primaries.every(isFit)) return primaries;
  const isUp = (node: NodeName): boolean => primaries.every(({ vnode }) => isFit({ vnode, node }));
  const fallbacks = preferenceList(owners, partition, primaries.length, isUp).filter(({ primary }) => !primary);
  const kept = shard.copies.filter((copy) => (copy.complete || primaries.includes(copy)) && isFit(copy));
  return [
    ...kept,
    ...fallbacks.filter((fallback) => !kept.some((copy) => copy.vnode === fallback.vnode || isSame(copy, fallback))),
  ];
}
