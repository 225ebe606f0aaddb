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
