/** Cached rows that the pool may take back. */
export interface Evictable {
  /** Set by a read, and cleared when the pool passes it over. */
  wasRead: boolean;
  evict(): void;
}

/** Ranges are loaded eagerly only up to this share of the limit, which leaves room for the writes that follow. */
const ROOMY_SHARE = 0.9;

/** The memory for index rows, which all of a cluster's nodes share. The rows that have gone unread longest go first. */
export class CachePool {
  usedBytes = 0;
  /** The part of `usedBytes` that resident indexes hold, which is never taken back. */
  pinnedBytes = 0;
  /** How many reads of a vnode's entries were answered from memory, and how many went to a store. */
  hits = 0;
  misses = 0;
  /** In the order in which they would go. */
  readonly evictable = new Set<Evictable>();

  constructor(
    public limitBytes: number,
    readonly pinnedBytesMax: number,
  ) {}

  get isRoomy(): boolean {
    return this.usedBytes < ROOMY_SHARE * this.limitBytes;
  }

  /** Evicts until the limit is kept. Rows that have been read get another turn. */
  trim(): void {
    if (this.usedBytes <= this.limitBytes) return;
    for (const next of this.evictable) {
      this.evictable.delete(next);
      if (next.wasRead) this.evictable.add(next);
      else next.evict();
      next.wasRead = false;
      if (this.usedBytes <= this.limitBytes) return;
    }
  }
}
