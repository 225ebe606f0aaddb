import { RingdexError } from './errors.js';

/** Wakes those who wait for something to change. */
export class Signal {
  #waiters = new Set<() => void>();

  /** Calls `waiter` at the next change, unless the returned function is called first. */
  once(waiter: () => void): () => void {
    const waiters = this.#waiters;
    waiters.add(waiter);
    return () => void waiters.delete(waiter);
  }

  notify(): void {
    const waiters = this.#waiters;
    if (waiters.size === 0) return;
    this.#waiters = new Set();
    for (const waiter of waiters) waiter();
  }
}

/** Tells a cluster's modules that it has begun to close. It notifies its waiters once, at that moment. */
export class Shutdown extends Signal {
  #hasBegun = false;

  get hasBegun(): boolean {
    return this.#hasBegun;
  }

  begin(): void {
    this.#hasBegun = true;
    this.notify();
  }

  /** Throws `CLOSED` once the cluster has begun to close. */
  check(message = 'the cluster is closed'): void {
    if (this.#hasBegun) throw new RingdexError('CLOSED', message);
  }
}
