import type { ObjectId } from '../object/address.js';

/** Says that a vnode is storing a version of an object. The journal stores these tuples as they are. */
export type ObjectChange = readonly [vnode: number, partition: number, seqNo: number, deleted: boolean, id: ObjectId];

/** Tells a reader which objects were written while it read, since separate reads of a store share no snapshot. */
export class RecentWrites {
  readonly #watchers = new Set<(readonly ObjectChange[])[]>();
  #latest: readonly ObjectChange[] = [];

  /** Call before each batch is written. */
  announce(changes: readonly ObjectChange[]): void {
    this.#latest = changes;
    for (const seen of this.#watchers) seen.push(changes);
  }

  /** Call once that batch is written and applied to the cache. */
  noteWritten(): void {
    this.#latest = [];
  }

  /** Runs `read`, and also returns the changes that were being written meanwhile. */
  async during<Result>(read: () => Promise<Result>): Promise<[Result, ObjectChange[]]> {
    // The latest batch may still be on its way to the store.
    const seen = [this.#latest];
    this.#watchers.add(seen);
    try {
      return [await read(), seen.flat()];
    } finally {
      this.#watchers.delete(seen);
    }
  }
}
