// Decides, without I/O, what to copy and what to delete next so that a shard becomes healthy.
import { type Copy, isSubset, type Shard } from '../metadata/shard.js';
import type { NodeName } from '../ring/ring.js';

/** One step copies all that one replica has of a shard to another. */
export interface Step {
  readonly from: Copy;
  readonly to: Copy;
}

export interface Round {
  readonly steps: readonly Step[];
  /** Set if the round is to resolve writes in doubt. It lists the copies that agree once all of its steps are done. */
  readonly resolvesAmong?: readonly Copy[];
}

/** Whether two running nodes can reach each other. A node is linked to itself if it is running. */
export type Linked = (one: NodeName, other: NodeName) => boolean;

/** The next transfers that a shard needs. Writes are gathered into one copy, the hub, and are spread from there. */
export function planRound(shard: Shard, linked: Linked): Round {
  const hub = pickHub(shard, linked);
  if (!hub) return { steps: [] };
  const among = shard.copies.filter((copy) => linked(hub.node, copy.node));
  const peers = among.filter((copy) => copy !== hub);
  const { agreed, lastDoubtAt, primaries } = shard;
  const haveAgreed = lastDoubtAt === 0 || (agreed && agreed.below > lastDoubtAt && isSubset(among, agreed.among));
  if (haveAgreed) return { steps: nextCatchUp(shard, hub, peers, linked) };
  // Any copy may hold a failed write that the others lack, so every one is gathered from.
  const spread = peers.filter((peer) => peer.complete || primaries.includes(peer));
  const steps = [...peers.map((from) => ({ from, to: hub })), ...spread.map((to) => ({ from: hub, to }))];
  return { steps, resolvesAmong: among };
}

/** The usual case, as in a handoff: one transfer, into the hub if that lacks something, or else to a primary. */
function nextCatchUp({ current, primaries, sets }: Shard, hub: Copy, peers: readonly Copy[], linked: Linked): Step[] {
  const hasMore = (one: Copy, other: Copy): boolean => sets.some((set) => set.includes(one) && !set.includes(other));
  const source = peers.find((peer) => hasMore(peer, hub));
  if (source) return [{ from: source, to: hub }];
  const behind = peers.filter((peer) => primaries.includes(peer) && (!peer.complete || hasMore(hub, peer)));
  // A copy that needs only the change log goes first, since it is the quickest to become another current one.
  const to = behind.find((peer) => peer.complete) ?? behind[0];
  if (!to) return [];
  const oldOwner = current.find((copy) => copy.vnode === to.vnode && linked(copy.node, to.node));
  return [{ from: oldOwner ?? hub, to }];
}

/** The copy to gather into: the one that reaches most others, and then one that is current, and then a primary. */
function pickHub(shard: Shard, linked: Linked): Copy | undefined {
  const rank = (copy: Copy): number => {
    const links = shard.copies.filter((other) => linked(copy.node, other.node)).length;
    return links * 4 + (shard.current.includes(copy) ? 2 : 0) + (shard.primaries.includes(copy) ? 1 : 0);
  };
  const candidates = shard.copies.filter((copy) => copy.complete && linked(copy.node, copy.node));
  return candidates.toSorted((a, b) => rank(b) - rank(a))[0];
}

/** The copies that are not primaries, and whose going would leave the shard no worse off. */
export function surplusOf(shard: Shard, isRunning: (node: NodeName) => boolean): Copy[] {
  const { primaries } = shard;
  // A stopped node may be dead.
  const current = shard.current.filter(({ node }) => isRunning(node));
  const nodesWanted = Math.min(2, new Set(primaries.map(({ node }) => node)).size);
  return shard.copies.filter((copy) => {
    if (primaries.includes(copy) || shard.isLost) return false;
    if (!copy.complete && !shard.sets.some((set) => set.includes(copy))) return true;
    const heirs = primaries.filter(({ vnode }) => vnode === copy.vnode);
    const others = new Set(current.filter((other) => other !== copy).map(({ node }) => node));
    return isSubset(heirs.length > 0 ? heirs : primaries, current) && others.size >= nodesWanted;
  });
}

/** Whether nothing relies on a copy any more, so that what it holds may be deleted. */
export function isRetired(shard: Shard, copy: Copy): boolean {
  return !copy.complete && !shard.primaries.includes(copy) && !shard.sets.some((set) => set.includes(copy));
}

/** The next surplus copy that there is something to do about. `isClearable` says whether one can be emptied now. */
export function nextSurplus(
  shard: Shard,
  isRunning: (node: NodeName) => boolean,
  isClearable: (copy: Copy) => boolean,
): Copy | undefined {
  return surplusOf(shard, isRunning).find((copy) => {
    // A fallback whose primary is still out is about to be written to again.
    const isStandingIn = shard.primaries.some((one) => one.vnode === copy.vnode && !shard.current.includes(one));
    return !isRetired(shard, copy) || (isClearable(copy) && !isStandingIn);
  });
}
