import { RingdexError } from '../../util/errors.js';
import type { Deadline } from './deadline.js';

interface Waiter {
  /** Undefined once the waiter has left the line. */
  admit: (() => void) | undefined;
  next?: Waiter;
}

/** A bound on the requests under way, with a line for the rest. */
export class Slots {
  #free: number;
  #first: Waiter | undefined;
  #last: Waiter | undefined;
  #answeredAt = 0;

  constructor(count: number) {
    this.#free = count;
  }

  /** Under the default timeout, time in the line does not count for as long as those ahead get their answers. */
  async take(deadline: Deadline): Promise<void> {
    if (this.#free > 0) {
      this.#free -= 1;
      return;
    }
    const waiter: Waiter = { admit: undefined };
    const admitted = new Promise<void>((resolve) => (waiter.admit = resolve));
    if (this.#first) this.#last = this.#last!.next = waiter;
    else this.#first = this.#last = waiter;
    for (;;) {
      try {
        await deadline.race(admitted, 'a free connection');
        return deadline.noteProgress(this.#answeredAt);
      } catch (error) {
        deadline.noteProgress(this.#answeredAt);
        if (error instanceof RingdexError && error.code === 'TIMEOUT' && deadline.remainingMs > 0) continue;
        if (waiter.admit) waiter.admit = undefined;
        else this.give();
        throw error;
      }
    }
  }

  noteAnswer(): void {
    this.#answeredAt = performance.now();
  }

  give(): void {
    while (this.#first) {
      const waiter = this.#first;
      const { admit } = waiter;
      this.#first = waiter.next;
      waiter.admit = undefined;
      if (admit) return admit();
    }
    this.#free += 1;
  }
}
