import type { Clock } from './runtime.js';

/** Timers fire late, so this much of the time that went unused may be made up. */
const SLACK_MS = 20;

/** Spaces work evenly at a rate, in the order of arrival. Idle time earns no burst. */
export class Throttle {
  #freeAt = -Infinity;

  constructor(
    private readonly clock: Clock,
    readonly perSecond: number,
  ) {}

  /** How long work that arrived now would wait to begin. */
  get backlogMs(): number {
    return Math.max(0, this.#freeAt - this.clock.elapsed());
  }

  /** Gives back units that were booked and will not be used. */
  refund(count: number): void {
    this.#freeAt -= (count * 1000) / this.perSecond;
  }

  /** Books `count` units, and returns how long to wait before using the last of them. */
  book(count: number): number {
    const now = this.clock.elapsed();
    const unitMs = 1000 / this.perSecond;
    const startAt = this.#freeAt < now - SLACK_MS ? now : this.#freeAt;
    this.#freeAt = startAt + count * unitMs;
    return Math.max(0, this.#freeAt - unitMs - now);
  }
}
