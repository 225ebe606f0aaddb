import type { Epoch } from '../node/authority.js';
import type { Stamp } from '../object/record.js';

interface Drain {
  readonly below: Stamp;
  resolve(): void;
}

/**
 * Hands out stamps, and knows which writes and syncs are under way.
 *
 * A write's stamp is also its epoch. Nodes refuse a message once its epoch has ended, so after `drain` no write
 * below the returned stamp can arrive anywhere. New writes are never held up.
 */
export class Epochs {
  #next: Stamp;
  readonly #open = new Set<Epoch>();
  /** The open writes of each partition, ascending. */
  readonly #writes: Stamp[][];
  readonly #drains = new Map<number, Drain[]>();
  readonly #awaited = new Map<Stamp, (() => void)[]>();

  constructor(first: Stamp, ringSize: number) {
    this.#next = first;
    this.#writes = Array.from({ length: ringSize }, () => []);
  }

  /** The stamp that will be taken next. */
  get now(): Stamp {
    return this.#next;
  }

  take(): Stamp {
    return this.#next++;
  }

  isOpen(epoch: Epoch): boolean {
    return this.#open.has(epoch);
  }

  /** Runs work whose messages must not take effect after it ends. */
  async during<Result>(work: (epoch: Epoch) => Promise<Result>): Promise<Result> {
    const epoch = this.take();
    this.#open.add(epoch);
    try {
      return await work(epoch);
    } finally {
      this.#open.delete(epoch);
    }
  }

  openWrite(partition: number): Stamp {
    const stamp = this.take();
    this.#open.add(stamp);
    this.#writes[partition]!.push(stamp);
    return stamp;
  }

  endWrite(partition: number, stamp: Stamp): void {
    this.#open.delete(stamp);
    const writes = this.#writes[partition]!;
    writes.splice(writes.indexOf(stamp), 1);
    if (this.#awaited.size > 0) {
      for (const wake of this.#awaited.get(stamp) ?? []) wake();
      this.#awaited.delete(stamp);
    }
    const drains = this.#drains.get(partition);
    if (!drains) return;
    while (drains[0] && drains[0].below <= this.oldestWrite(partition)) drains.shift()!.resolve();
    if (drains.length === 0) this.#drains.delete(partition);
  }

  /** Resolves once a write that is open has been acknowledged, or has failed. */
  endOf(stamp: Stamp): Promise<void> {
    return new Promise((resolve) => {
      if (!this.#awaited.get(stamp)?.push(resolve)) this.#awaited.set(stamp, [resolve]);
    });
  }

  /** Every write to the partition below this has ended. */
  oldestWrite(partition: number): Stamp {
    return this.#writes[partition]![0] ?? this.#next;
  }

  /** Waits for the partition's open writes to end, and returns a stamp above them and below all later ones. */
  async drain(partition: number): Promise<Stamp> {
    const below = this.take();
    if (this.oldestWrite(partition) < below) {
      await new Promise<void>((resolve) => {
        this.#drains.set(partition, [...(this.#drains.get(partition) ?? []), { below, resolve }]);
      });
    }
    return below;
  }
}
