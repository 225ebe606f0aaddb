import type { ObjectId } from '../object/address.js';
import type { RequestContext } from '../rpc/request.js';
import type { KeyLocks } from '../util/semaphore.js';

/**
 * The key locks of one run of a transaction. A first run holds a lock only while it reads the key. A later run holds
 * the locks of all the keys that it is expected to need, so that it cannot lose again. It waits for a lock while holding
 * others only in order of id, so there is no deadlock.
 */
export class KeyHolds {
  /** Undefined while no lock outlasts its read. */
  #held: Set<ObjectId> | undefined;

  constructor(
    private readonly locks: KeyLocks,
    private readonly request: RequestContext,
  ) {}

  /** Holds these keys until `release`. If any are held already, these are among them. */
  async hold(ids: Iterable<ObjectId>): Promise<void> {
    if (this.#held) return;
    const held = (this.#held = new Set());
    for (const id of [...ids].sort()) {
      const entering = this.locks.enter(id, this.request);
      if (entering) await entering;
      held.add(id);
    }
    // Waiting in line starts the default timeout, which must not then run for the rest of the transaction.
    if (this.request.leftMs > 0) this.request.noteProgress();
  }

  /** Runs `read` with the key's lock. If that means waiting out of order, the other locks are given up first. */
  async during<Result>(request: RequestContext, id: ObjectId, read: () => Promise<Result>): Promise<Result> {
    // The lock leaves the set meanwhile, so that `release` cannot take it from under the read.
    const held = this.#held;
    if (!held?.delete(id) && !this.locks.tryEnter(id)) {
      this.release();
      await this.locks.enter(id, request);
    }
    try {
      return await read();
    } finally {
      if (held && held === this.#held) held.add(id);
      else this.locks.leave(id, request.progressAt);
    }
  }

  release(): void {
    for (const id of this.#held ?? []) this.locks.leave(id, this.request.progressAt);
    this.#held = undefined;
  }
}
