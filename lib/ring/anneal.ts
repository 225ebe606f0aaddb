import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import type { Layout } from './layout.js';

/** A parameter's value at the first stage and at the last. */
type Endpoints = readonly [first: number, last: number];

/** Prices are counted in moved vnodes. Flaws start cheap, so that the search can pass through them, and end dear. */
interface Schedule {
  readonly temperature: Endpoints;
  readonly crowdingPrice: Endpoints;
  readonly imbalancePrice: Endpoints;
}

/** Favours few moves, and on a large ring with four nodes can leave a few crowded spots. */
const GENTLE: Schedule = { temperature: [0.3, 0.12], crowdingPrice: [0.6, 6], imbalancePrice: [0.3, 0.9] };
/** Hot enough to rearrange a short stretch of the ring completely. */
const HOT: Schedule = { temperature: [0.9, 0.2], crowdingPrice: [1.5, 8], imbalancePrice: [0.5, 2] };

const STAGES = 40;
const STEPS_PER_VNODE = 8;
const STEPS_MIN = 400;
const STRETCH_VNODES = 16;
const STRETCHES_MAX = 64;

/**
 * Simulated annealing, for when no balanced and well-spaced layout is in direct reach. The seed is fixed, so the
 * result depends on the arguments alone.
 *
 * It changes `layout`, and returns the best layout that it passed through, or `rival` if none outranks that.
 */
export function anneal(layout: Layout, rival: Layout): Layout {
  const search = new Search(layout, rival);
  search.cool(GENTLE, 0, layout.size);
  const length = Math.min(STRETCH_VNODES, layout.size);
  for (let tries = 0; tries < STRETCHES_MAX && layout.crowding + layout.imbalance > 0; tries++) {
    const crowded = layout.owners.findIndex((node, vnode) => layout.crowdingAt(vnode, node) > 0);
    search.cool(HOT, crowded === -1 ? tries * length : crowded + layout.size + 2 - (length >> 1), length);
  }
  return search.best;
}

class Search {
  readonly #generator = xoroshiro128plus(1);
  #temperature = 0;
  #crowdingPrice = 0;
  #imbalancePrice = 0;

  constructor(
    private readonly layout: Layout,
    public best: Layout,
  ) {
    this.#generator.jump();
  }

  /** Works on `length` vnodes from `start`, round the ring. */
  cool(schedule: Schedule, start: number, length: number): void {
    const layout = this.layout;
    const steps = Math.max(STEPS_MIN, STEPS_PER_VNODE * length);
    for (let stage = 0; stage < STAGES; stage++) {
      const along = ([first, last]: Endpoints): number => first * (last / first) ** (stage / (STAGES - 1));
      this.#temperature = along(schedule.temperature);
      this.#crowdingPrice = along(schedule.crowdingPrice);
      this.#imbalancePrice = along(schedule.imbalancePrice);
      for (let step = 0; step < steps; step++) {
        const bits = this.#generator.next();
        const vnode = (start + ((bits & 0xffff) % length)) % layout.size;
        const node = (bits >>> 16) % (layout.nodeCount + 1);
        if (node < layout.nodeCount) this.#tryGiving(vnode, node);
        else this.#trySwapping(vnode, (vnode + 1) % layout.size);
        if (layout.outranks(this.best)) this.best = layout.copy();
      }
    }
  }

  #tryGiving(vnode: number, node: number): void {
    const layout = this.layout;
    if (node === layout.owners[vnode]) return;
    const price =
      layout.movesChange(vnode, node) +
      this.#crowdingPrice * layout.crowdingChange(vnode, node) +
      this.#imbalancePrice * layout.imbalanceChange(vnode, node);
    if (this.#accepts(price)) layout.give(vnode, node);
  }

  /** With few nodes, giving a vnode away nearly always crowds a neighbour, but swapping with the neighbour does not. */
  #trySwapping(vnode: number, neighbour: number): void {
    const layout = this.layout;
    if (layout.owners[vnode] === layout.owners[neighbour]) return;
    const { moves, crowding } = layout;
    layout.swap(vnode, neighbour);
    const price = layout.moves - moves + this.#crowdingPrice * (layout.crowding - crowding);
    if (!this.#accepts(price)) layout.swap(vnode, neighbour);
  }

  #accepts(price: number): boolean {
    return price <= 0 || (this.#generator.next() >>> 0) / 2 ** 32 < Math.exp(-price / this.#temperature);
  }
}
