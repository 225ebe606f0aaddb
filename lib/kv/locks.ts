import { type Address, isMappingBucket } from '../object/address.js';
import type { RequestContext } from '../rpc/request.js';
import { KeyLocks, Semaphore } from '../util/semaphore.js';

/** More gets and writes than this wait their turn, so that a burst cannot make healthy nodes look silent. */
const REQUESTS_MAX = 512;

/** In place of an address, for work that needs only a permit. */
export const NO_LOCK = undefined;

/** A lock for each key, and a bound on the gets and writes that are under way. */
export class Locks {
  readonly #keys = new KeyLocks();
  readonly #requests = new Semaphore(REQUESTS_MAX);

  /** Whether requests are waiting for their turn. */
  get isOverloaded(): boolean {
    return this.#requests.hasQueue;
  }

  /** Runs `work` with a permit, once the cluster has room for another request. With `address`, it has that key's lock too. */
  async run<Result>(
    request: RequestContext,
    address: Address | undefined,
    work: () => Promise<Result>,
  ): Promise<Result> {
    request.checkAborted();
    const locking = address && this.#keys.enter(address.id, request);
    if (locking) await locking;
    let hasPermit = false;
    try {
      // A write that holds a permit waits for the locks of its mappings, so the holder of one must not wait for a permit.
      if (!address || !isMappingBucket(address.bucket)) {
        const entering = this.#requests.enter(request);
        if (entering) await entering;
        hasPermit = true;
      }
      return await work();
    } finally {
      const { progressAt } = request;
      if (hasPermit) this.#requests.leave(progressAt);
      if (address) this.#keys.leave(address.id, progressAt);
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
