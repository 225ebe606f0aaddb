import { resolveQuorum } from '../metadata/props.js';
import type { Shard } from '../metadata/shard.js';
import type { BucketProps, Quorum } from '../metadata/types.js';
import { type NodeName, preferenceList, type Replica } from '../ring/ring.js';
import type { Usable } from '../rpc/request.js';

/** What a write must achieve before it is acknowledged. */
export interface Durability {
  /** How many distinct nodes must store it, and how many of them as primaries. */
  readonly w: number;
  readonly pw: number;
  /** Whether they must fsync it. */
  readonly sync: boolean;
}

/** The durability that a bucket's props and a write's own quorums ask for. With `sync`, it is fsynced whatever `dw` is. */
export function durabilityOf(
  props: BucketProps,
  sync: boolean,
  given: { readonly [Name in 'w' | 'dw' | 'pw']?: Quorum | undefined } = {},
): Durability {
  const { w = props.w, dw = props.dw, pw = props.pw } = given;
  const durable = resolveQuorum('dw', dw, props.nVal);
  return {
    w: Math.max(resolveQuorum('w', w, props.nVal), durable),
    pw: resolveQuorum('pw', pw, props.nVal),
    sync: sync || durable > 0,
  };
}

/** The durability of a write that the cluster makes to finish what a caller began. It asks for no more than a majority. */
export function finishingDurability({ w, nVal }: BucketProps, sync: boolean): Durability {
  return { w: Math.min(resolveQuorum('w', w, nVal), resolveQuorum('w', 'quorum', nVal)), pw: 0, sync };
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
export function shortfall(shard: Shard, replicas: readonly Replica[], { w, pw }: Durability): string | undefined {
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
