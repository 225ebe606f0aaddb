import type { ObjectId } from '../object/address.js';

/** The keys that one run of a transaction has read. */
export class ReadSet {
  readonly ids: ObjectId[] = [];
  /** Whether a write to one of them has begun since. */
  isStale = false;
}

/** Tells running transactions when a key that they have read is written. */
export class ReadSets {
  readonly #readers = new Map<ObjectId, Set<ReadSet>>();

  /** The caller holds the key's lock, so every later write of the key calls `invalidate`. */
  add(readSet: ReadSet, id: ObjectId): void {
    readSet.ids.push(id);
    if (!this.#readers.get(id)?.add(readSet)) this.#readers.set(id, new Set([readSet]));
  }

  release(readSet: ReadSet): void {
    for (const id of readSet.ids.splice(0)) {
      const readers = this.#readers.get(id);
      if (readers?.delete(readSet) && readers.size === 0) this.#readers.delete(id);
    }
  }

  /** Call before a new version of the key is sent anywhere. */
  invalidate(id: ObjectId): void {
    if (this.#readers.size > 0) for (const readSet of this.#readers.get(id) ?? []) readSet.isStale = true;
  }
}
