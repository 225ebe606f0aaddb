import type { SeqNo } from '../object/record.js';
import type { FencingToken } from '../protocol/control-plane.js';
import { assert } from '../util/errors.js';

interface Drain {
  readonly below: SeqNo;
  resolve(): void;
}

/**
 * Hands out sequence numbers, and knows which writes and transfers are under way.
 *
 * A write's sequence number is also its fencing token. Nodes refuse a message whose token has ended, so after `drain`
 * no write below the returned sequence number can arrive anywhere. New writes are never held up.
 */
export class Sequencer {
  #next: SeqNo;
  readonly #open = new Set<FencingToken>();
  /** The open writes of each partition, ascending. */
  readonly #writes: SeqNo[][];
  readonly #drains = new Map<number, Drain[]>();
  readonly #awaited = new Map<SeqNo, (() => void)[]>();

  constructor(first: SeqNo, ringSize: number) {
    this.#next = first;
    this.#writes = Array.from({ length: ringSize }, () => []);
  }

  /** The sequence number that will be taken next. */
  get next(): SeqNo {
    return this.#next;
  }

  take(): SeqNo {
    return this.#next++;
  }

  isOpen(fencingToken: FencingToken): boolean {
    return this.#open.has(fencingToken);
  }

  /** Runs work whose messages must not take effect after it ends. */
  async during<Result>(work: (fencingToken: FencingToken) => Promise<Result>): Promise<Result> {
    const fencingToken = this.take();
    this.#open.add(fencingToken);
    try {
      return await work(fencingToken);
    } finally {
      this.#open.delete(fencingToken);
    }
  }

  openWrite(partition: number): SeqNo {
    const seqNo = this.take();
    this.#open.add(seqNo);
    this.#writes[partition]!.push(seqNo);
    return seqNo;
  }

  endWrite(partition: number, seqNo: SeqNo): void {
    assert(this.#open.delete(seqNo), 'a write ends once');
    const writes = this.#writes[partition]!;
    writes.splice(writes.indexOf(seqNo), 1);
    if (this.#awaited.size > 0) {
      for (const wake of this.#awaited.get(seqNo) ?? []) wake();
      this.#awaited.delete(seqNo);
    }
    const drains = this.#drains.get(partition);
    if (!drains) return;
    while (drains[0] && drains[0].below <= this.oldestWrite(partition)) drains.shift()!.resolve();
    if (drains.length === 0) this.#drains.delete(partition);
  }

  /** Resolves once a write that is open has been acknowledged, or has failed. */
  endOf(seqNo: SeqNo): Promise<void> {
    return new Promise((resolve) => {
      if (!this.#awaited.get(seqNo)?.push(resolve)) this.#awaited.set(seqNo, [resolve]);
    });
  }

  /** Every write to the partition below this has ended. */
  oldestWrite(partition: number): SeqNo {
    return this.#writes[partition]![0] ?? this.#next;
  }

  /** Waits until every write that is under way has been acknowledged, or has failed. */
  async drainAll(): Promise<void> {
    await Promise.all(this.#writes.map((_, partition) => this.drain(partition)));
  }

  /** Waits for the partition's open writes to end, and returns a sequence number above them and below all later ones. */
  async drain(partition: number): Promise<SeqNo> {
    const below = this.take();
    if (this.oldestWrite(partition) < below) {
      await new Promise<void>((resolve) => {
        this.#drains.set(partition, [...(this.#drains.get(partition) ?? []), { below, resolve }]);
      });
    }
    return below;
  }
}
