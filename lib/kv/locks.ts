import { type Address, isMappingBucket } from '../object/address.js';
import type { RequestContext } from '../rpc/request.js';
import { KeyLocks, Semaphore } from '../util/semaphore.js';

/** More gets and writes than this wait their turn, so that a burst cannot make healthy nodes look silent. */
const REQUESTS_MAX = 512;

/** A lock for each key, and a bound on the gets and writes that are under way. */
export class Locks {
  readonly #keys = new KeyLocks();
  readonly #requests = new Semaphore(REQUESTS_MAX);

  /** Whether requests are waiting for their turn. */
  get isOverloaded(): boolean {
    return this.#requests.hasQueue;
  }

  /** Runs `work` once the cluster has room for another request. */
  async withPermit<Result>(request: RequestContext, work: () => Promise<Result>): Promise<Result> {
    const entering = this.#requests.enter(request);
    if (entering) await entering;
    try {
      return await work();
    } finally {
      this.#requests.leave(request.progressAt);
    }
  }

  /** Runs `work` with the key's lock and a permit. */
  async withKey<Result>(request: RequestContext, address: Address, work: () => Promise<Result>): Promise<Result> {
    const { bucket, id } = address;
    request.checkAborted();
    const locking = this.#keys.enter(id, request);
    if (locking) await locking;
    try {
      // A write that holds a permit waits for the locks of its mappings, so the holder of one must not wait for a permit.
      return await (isMappingBucket(bucket) ? work() : this.withPermit(request, work));
    } finally {
      this.#keys.leave(id, request.progressAt);
    }
  }

  /** Runs `work` at once, with the key's lock if that is free. It is for callers that could deadlock by waiting. */
  async tryWithKey(request: RequestContext, { id }: Address, work: (isHeld: boolean) => Promise<void>): Promise<void> {
    const isLocked = this.#keys.tryEnter(id);
    try {
      await work(isLocked);
    } finally {
      if (isLocked) this.#keys.leave(id, request.progressAt);
    }
  }
}
