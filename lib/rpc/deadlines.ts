import type { Clock, Timer } from '../runtime/runtime.js';

/** Something that waits in `Deadlines`, which alone writes its fields. */
export abstract class Waiter {
  dueAt = 0;
  earlier: Waiter | undefined;
  later: Waiter | undefined;

  abstract expire(): void;
}

/** Many short waits on one timer. Nearly all end in time, and then cost a few links instead of a timer each. */
export class Deadlines {
  #first: Waiter | undefined;
  #last: Waiter | undefined;
  #timer: Timer | undefined;
  #ringsAt = Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly keepAlive: boolean,
  ) {}

  add(waiter: Waiter, now: number, ms: number): void {
    waiter.dueAt = now + ms;
    // Most waits are equally long, so this seldom takes a step.
    let earlier = this.#last;
    while (earlier && earlier.dueAt > waiter.dueAt) earlier = earlier.earlier;
    this.#link(waiter, earlier ? earlier.later : this.#first);
    this.#link(earlier, waiter);
    if (waiter.dueAt < this.#ringsAt) this.#set(now);
  }

  /** Does nothing if it is not waiting. */
  remove(waiter: Waiter): void {
    if (!waiter.earlier && waiter !== this.#first) return;
    this.#link(waiter.earlier, waiter.later);
    waiter.earlier = waiter.later = undefined;
    if (!this.#first) this.#set(0);
  }

  #link(earlier: Waiter | undefined, later: Waiter | undefined): void {
    if (earlier) earlier.later = later;
    else this.#first = later;
    if (later) later.earlier = earlier;
    else this.#last = earlier;
  }

  #set(now: number): void {
    this.#timer?.cancel();
    this.#ringsAt = this.#first?.dueAt ?? Infinity;
    this.#timer = this.#first && this.clock.after(Math.max(0, this.#ringsAt - now), () => this.#ring(), this.keepAlive);
  }

  #ring(): void {
    // A timer may fire a moment before the clock shows its time.
    const now = Math.max(this.clock.elapsed(), this.#ringsAt);
    for (let due = this.#first; due && due.dueAt <= now; due = this.#first) {
      this.remove(due);
      due.expire();
    }
    this.#set(now);
  }
}
