// Decides which node owns each vnode.
import { invalidArgument } from '../util/errors.js';
import { anneal } from './anneal.js';
import { countVnodes, Layout, NOBODY } from './layout.js';
import type { NodeName } from './ring.js';

/** Enough for an n_val of 4, and for the first fallback of an n_val of 3 to be the very next vnode. */
const SPACING_WANTED = 4;

/**
 * The owners of a new ring: round-robin, balanced within one vnode. If the last round is so short that a node would
 * come too soon after itself across the wrap, the tail is rearranged to keep its vnodes 4 apart, or as far as can be.
 */
export function initialOwners(ringSize: number, nodes: readonly NodeName[]): NodeName[] {
  checkNodes(nodes);
  return Array.from(roundRobin(ringSize, nodes.length), (node) => nodes[node]!);
}

/**
 * The owners for a new list of members. In order of rank:
 *
 * 1. Any three neighbouring vnodes are on three nodes. With two members they span both, and with three members
 *    all but two partitions do, which is the best that a ring whose size is a power of two allows.
 * 2. The nodes' shares differ by at most one vnode.
 * 3. Few vnodes move. The first two always hold; this one is a search, and may miss the true minimum.
 *
 * The same arguments always give the same result, and owners that meet the first two are returned as they are.
 */
export function claim(owners: readonly NodeName[], nodes: readonly NodeName[]): NodeName[] {
  checkNodes(nodes);
  const numbers = new Map(nodes.map((node, number) => [node, number]));
  const before = Int32Array.from(owners, (node) => numbers.get(node) ?? NOBODY);
  return Array.from(rearrange(before, nodes.length).owners, (node) => nodes[node]!);
}

function checkNodes(nodes: readonly NodeName[]): void {
  if (nodes.length === 0) throw invalidArgument('a ring needs at least one node');
  if (new Set(nodes).size < nodes.length) throw invalidArgument('the nodes of a ring must have distinct names');
}

function roundRobin(ringSize: number, nodeCount: number): Int32Array {
  const owners = new Int32Array(ringSize).map((_, vnode) => vnode % nodeCount);
  const extra = ringSize % nodeCount;
  const spacing = Math.min(SPACING_WANTED, Math.floor(ringSize / Math.ceil(ringSize / nodeCount)));
  if (extra === 0 || extra >= spacing) return owners;

  // Spread the short round's shortfall over just enough full rounds. Each round still opens with the nodes that own an
  // extra vnode, and the other nodes fill the rest in turn.
  const rounds = 1 + Math.ceil((spacing - extra) / (nodeCount - spacing));
  const tailLength = (rounds - 1) * nodeCount + extra;
  let vnode = ringSize - tailLength;
  let turn = 0;
  for (let round = 0; round < rounds; round++) {
    const length = Math.floor((tailLength + rounds - 1 - round) / rounds);
    for (let place = 0; place < length; place++) {
      owners[vnode++] = place < extra ? place : extra + (turn++ % (nodeCount - extra));
    }
  }
  return owners;
}

function rearrange(before: Int32Array, nodeCount: number): Layout {
  // A new ring's layout is as well spaced and balanced as any, so only one with fewer moves can outrank it.
  const fresh = new Layout(before, roundRobin(before.length, nodeCount), nodeCount);
  const direct = rebalance(before, nodeCount);
  const movesMin = direct.moves;
  if (fresh.moves === movesMin) return fresh;
  if (nodeCount === 3) return better(closestRotation(fresh), direct);
  spreadOut(direct);
  if (direct.crowding === 0 && direct.moves === movesMin) return direct;
  return anneal(direct, better(fresh, direct.copy()));
}

function better(first: Layout, second: Layout): Layout {
  return second.outranks(first) ? second : first;
}

/** How many vnodes each node must gain, or lose if negative. Those that own most keep the larger shares. */
function needsOf(before: Int32Array, nodeCount: number): Int32Array {
  const counts = countVnodes(before, nodeCount);
  const needs = new Int32Array(nodeCount);
  for (const [rank, node] of [...counts.keys()].toSorted((a, b) => counts[b]! - counts[a]!).entries()) {
    needs[node] = Math.floor((before.length + nodeCount - 1 - rank) / nodeCount) - counts[node]!;
  }
  return needs;
}

/** Balances with the fewest moves possible, avoiding crowding where a greedy choice can. */
function rebalance(before: Int32Array, nodeCount: number): Layout {
  const needs = needsOf(before, nodeCount);
  const takers = [...needs.keys()].filter((node) => needs[node]! > 0);
  const neediest = (fits: (node: number) => boolean): number =>
    takers.reduce((best, node) => (needs[node]! > (needs[best] ?? 0) && fits(node) ? node : best), NOBODY);

  const owners = before.slice();
  for (const vnode of owners.keys()) {
    if (owners[vnode] !== NOBODY) continue;
    const neighbours = [-2, -1, 1, 2].map((distance) => owners.at((vnode + distance) % owners.length));
    const apart = neediest((node) => !neighbours.includes(node));
    owners[vnode] = apart === NOBODY ? neediest(() => true) : apart;
    needs[owners[vnode]]!--;
  }

  // First the moves that ease crowding, then the harmless ones, then any.
  const layout = new Layout(before, owners, nodeCount);
  for (const crowdingChangeMax of [-1, 0, Number.POSITIVE_INFINITY]) {
    for (const [vnode, giver] of owners.entries()) {
      if (needs[giver]! >= 0) continue;
      const taker = neediest((node) => layout.crowdingChange(vnode, node) <= crowdingChangeMax);
      if (taker === NOBODY) continue;
      layout.give(vnode, taker);
      needs[giver]!++;
      needs[taker]!--;
    }
  }
  return layout;
}

/** Swaps each crowded vnode with the partner that eases crowding at the cost of fewest moves. Shares stay as they are. */
function spreadOut(layout: Layout): void {
  const { owners } = layout;
  for (const [vnode, node] of owners.entries()) {
    if (layout.crowdingAt(vnode, node) === 0) continue;
    let partner: number | undefined;
    let movesLeast = Number.POSITIVE_INFINITY;
    for (let other = 0; other < layout.size; other++) {
      const otherNode = owners[other]!;
      const moves = layout.movesChange(vnode, otherNode) + layout.movesChange(other, node);
      if (otherNode === node || moves >= movesLeast) continue;
      if (layout.crowdingChange(vnode, otherNode) + layout.crowdingChange(other, node) >= 0) continue;
      partner = other;
      movesLeast = moves;
    }
    if (partner !== undefined) layout.swap(vnode, partner);
  }
}

const RENAMINGS_OF_THREE = [
  [0, 1, 2],
  [0, 2, 1],
  [1, 0, 2],
  [1, 2, 0],
  [2, 0, 1],
  [2, 1, 0],
] as const;

/** Three nodes must alternate strictly. This picks the order and the starting point that move the fewest vnodes. */
function closestRotation({ before, owners, size }: Layout): Layout {
  let best = { kept: -1, shift: 0, renaming: RENAMINGS_OF_THREE[0] as readonly number[] };
  for (let shift = 0; shift < size; shift++) {
    const overlap = new Int32Array(9);
    for (let vnode = 0; vnode < size; vnode++) {
      if (before[vnode] !== NOBODY) overlap[3 * owners[(vnode + shift) % size]! + before[vnode]!]!++;
    }
    for (const renaming of RENAMINGS_OF_THREE) {
      const kept = overlap[renaming[0]]! + overlap[3 + renaming[1]]! + overlap[6 + renaming[2]]!;
      if (kept > best.kept) best = { kept, shift, renaming };
    }
  }
  const turned = owners.map((_, vnode) => best.renaming[owners[(vnode + best.shift) % size]!]!);
  return new Layout(before, turned, 3);
}
