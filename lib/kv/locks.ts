import { type Address, isMappingBucket } from '../object/address.js';
import type { RequestContext } from '../rpc/request.js';
import { KeyLocks, Semaphore } from '../util/semaphore.js';
import type { Reservations } from './reservations.js';

/** More gets and writes than this wait their turn, so that a burst cannot make healthy nodes look silent. */
const REQUESTS_MAX = 512;

/** In place of an address, for work that needs only a permit. */
export const NO_LOCK = undefined;

/** A lock for each key, and a bound on the gets and writes that are under way. */
export class Locks {
  /** Only a transaction takes these directly. It takes several in order of id, and then at most one permit. */
  readonly keys = new KeyLocks();
  readonly #requests = new Semaphore(REQUESTS_MAX);

  constructor(private readonly reservations: Reservations) {}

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
    const locking = address && this.keys.enter(address.id, request);
    if (locking) await locking;
    let hasPermit = false;
    try {
      const committing = address && this.reservations.wait(request, address, 'write');
      if (committing) await committing;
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
      if (address) this.keys.leave(address.id, progressAt);
    }
  }

  /** Runs `work` without waiting for the key's lock, and with it if it is free. It is for callers that could deadlock. */
  async tryWithKey(request: RequestContext, address: Address, work: (isHeld: boolean) => Promise<void>): Promise<void> {
    const isLocked = this.keys.tryEnter(address.id);
    try {
      await this.reservations.wait(request, address, 'write');
      await work(isLocked);
    } finally {
      if (isLocked) this.keys.leave(address.id, request.progressAt);
    }
  }
}
