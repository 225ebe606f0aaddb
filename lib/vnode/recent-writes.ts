import type { ObjectId } from '../object/address.js';

/** That a vnode is storing a version of an object. */
export type Changed = readonly [vnode: number, partition: number, seqNo: number, deleted: boolean, id: ObjectId];

/** Tells a reader which objects were written while it read, since separate reads of a store share no snapshot. */
export class RecentWrites {
  readonly #watchers = new Set<(readonly Changed[])[]>();
  #latest: readonly Changed[] = [];

  /** Call before each batch is written. */
  announce(changes: readonly Changed[]): void {
    this.#latest = changes;
    for (const seen of this.#watchers) seen.push(changes);
  }

  /** Call once that batch is written, and the mirror has it. */
  noteLanded(): void {
    this.#latest = [];
  }

  async during<Result>(read: () => Promise<Result>): Promise<[Result, Changed[]]> {
    // The latest batch may not have landed yet.
    const seen = [this.#latest];
    this.#watchers.add(seen);
    try {
      return [await read(), seen.flat()];
    } finally {
      this.#watchers.delete(seen);
    }
  }
}
