/** Stands for the owner of a vnode when that node is no longer a member. */
export const NOBODY = -1;

/**
 * Owners being rearranged, with nodes numbered from 0. It keeps count of the three things that a claim ranks,
 * so a search can price a change in constant time.
 */
export class Layout {
  readonly size: number;
  /** Vnodes owned, by node. */
  readonly counts: Int32Array;
  /** How many distinct nodes each run of three vnodes is short of, summed round the ring. */
  crowding = 0;
  /** How far the nodes' counts lie outside a fair share, summed. */
  imbalance = 0;
  /** Vnodes that are not with their earlier owner. */
  moves = 0;
  readonly #shareMin: number;
  readonly #shareMax: number;
  readonly #spanWanted: number;

  /** Every vnode in `owners` must have a node. The layout keeps the array and changes it. */
  constructor(
    /** The owners before the claim. */
    readonly before: Int32Array,
    readonly owners: Int32Array,
    readonly nodeCount: number,
  ) {
    this.size = owners.length;
    this.counts = countVnodes(owners, nodeCount);
    this.#shareMin = Math.floor(this.size / nodeCount);
    this.#shareMax = Math.ceil(this.size / nodeCount);
    this.#spanWanted = Math.min(3, nodeCount);
    for (const [vnode, node] of owners.entries()) {
      this.crowding += this.#lack(node, this.#near(vnode, 1), this.#near(vnode, 2));
      if (node !== before[vnode]) this.moves++;
    }
    for (const count of this.counts) this.imbalance += this.#excess(count);
  }

  /** The crowding of the three neighbourhoods that hold `vnode`, if `node` owned it. */
  crowdingAt(vnode: number, node: number): number {
    const left = this.#near(vnode, -1);
    const right = this.#near(vnode, 1);
    return (
      this.#lack(this.#near(vnode, -2), left, node) +
      this.#lack(left, node, right) +
      this.#lack(node, right, this.#near(vnode, 2))
    );
  }

  /** What giving `vnode` to `node`, which does not own it, would add to `crowding`. The next two are alike. */
  crowdingChange(vnode: number, node: number): number {
    return this.crowdingAt(vnode, node) - this.crowdingAt(vnode, this.owners[vnode]!);
  }

  imbalanceChange(vnode: number, node: number): number {
    const giver = this.counts[this.owners[vnode]!]!;
    const taker = this.counts[node]!;
    return this.#excess(giver - 1) - this.#excess(giver) + this.#excess(taker + 1) - this.#excess(taker);
  }

  movesChange(vnode: number, node: number): number {
    const home = this.before[vnode];
    return Number(this.owners[vnode] === home) - Number(node === home);
  }

  /** Gives `vnode` to `node`, which must not own it already. */
  give(vnode: number, node: number): void {
    this.crowding += this.crowdingChange(vnode, node);
    this.imbalance += this.imbalanceChange(vnode, node);
    this.moves += this.movesChange(vnode, node);
    this.counts[this.owners[vnode]!]!--;
    this.counts[node]!++;
    this.owners[vnode] = node;
  }

  /** Swaps the owners of two vnodes, which must differ. Swapping again undoes it. */
  swap(first: number, second: number): void {
    const node = this.owners[first]!;
    this.give(first, this.owners[second]!);
    this.give(second, node);
  }

  outranks(other: Layout): boolean {
    return (this.crowding - other.crowding || this.imbalance - other.imbalance || this.moves - other.moves) < 0;
  }

  copy(): Layout {
    return new Layout(this.before, this.owners.slice(), this.nodeCount);
  }

  #near(vnode: number, distance: number): number {
    const at = vnode + distance;
    return this.owners[at < 0 ? at + this.size : at >= this.size ? at - this.size : at]!;
  }

  #lack(first: number, second: number, third: number): number {
    const span = 1 + Number(second !== first) + Number(third !== first && third !== second);
    return this.#spanWanted - span;
  }

  #excess(count: number): number {
    return Math.max(0, count - this.#shareMax, this.#shareMin - count);
  }
}

export function countVnodes(owners: Int32Array, nodeCount: number): Int32Array {
  const counts = new Int32Array(nodeCount);
  for (const node of owners) if (node !== NOBODY) counts[node]!++;
  return counts;
}
