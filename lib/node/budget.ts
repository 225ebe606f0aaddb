import type { NodeName } from '../ring/ring.js';
import { CachePool } from '../vnode/cache-pool.js';

/** The shares of `memoryBytes` for LevelDB's caches and write buffers, for Bloom filters, and at most for resident indexes. */
const [STORES_SHARE, BLOOM_SHARE, RESIDENT_SHARE] = [0.4, 0.08, 0.52];
const STORE_BYTES_MAX = 2 ** 31;

/** Shares a cluster's memory between its nodes. */
export class MemoryBudget {
  /** It has all that the open stores have not reserved. */
  readonly pool: CachePool;
  /** A store's buffers are sized when it opens, so after a join the stores have more than their share until they reopen. */
  readonly #reserved = new Map<NodeName, number>();

  constructor(
    private readonly memoryBytes: number,
    private readonly countNodes: () => number,
  ) {
    this.pool = new CachePool(memoryBytes, memoryBytes * RESIDENT_SHARE);
  }

  /** Call when a node's store opens. */
  reserve(node: NodeName): void {
    this.#reserved.set(node, this.storeBytes() + this.bloomBytes());
    this.#lendTheRest();
  }

  release(node: NodeName): void {
    this.#reserved.delete(node);
    this.#lendTheRest();
  }

  #lendTheRest(): void {
    this.pool.limitBytes = Math.max(
      1,
      [...this.#reserved.values()].reduce((rest, bytes) => rest - bytes, this.memoryBytes),
    );
    this.pool.trim();
  }

  storeBytes(): number {
    return Math.min(STORE_BYTES_MAX, (this.memoryBytes * STORES_SHARE) / this.countNodes());
  }

  bloomBytes(): number {
    return (this.storeBytes() * BLOOM_SHARE) / STORES_SHARE;
  }
}
