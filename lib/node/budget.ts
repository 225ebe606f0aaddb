import type { ResidentBudget } from '../vnode/index-cache.js';

/** How `memoryBytes` is split: LevelDB's caches and write buffers, the Bloom filters, and resident indexes. */
const [STORES_SHARE, BLOOM_SHARE, RESIDENT_SHARE] = [0.4, 0.08, 0.52];
const STORE_BYTES_MAX = 2 ** 31;

/** Shares a cluster's memory between its nodes. */
export class MemoryBudget {
  /** The one budget that the resident indexes of all nodes share. */
  readonly residents: ResidentBudget;

  constructor(
    private readonly memoryBytes: number,
    private readonly countNodes: () => number,
  ) {
    this.residents = { freeBytes: memoryBytes * RESIDENT_SHARE };
  }

  storeBytes(): number {
    return Math.min(STORE_BYTES_MAX, (this.memoryBytes * STORES_SHARE) / this.countNodes());
  }

  bloomBytes(): number {
    return (this.storeBytes() * BLOOM_SHARE) / STORES_SHARE;
  }
}
