import type { Clock, Random } from '../runtime/runtime.js';
import { Rule } from './rule.js';
import type { Forward } from './transport.js';
import type { FaultBounds, HoldFault } from './types.js';

/** A rule that keeps the messages that it catches, in order, until they are stepped or the rule is healed. */
export class HoldRule extends Rule implements HoldFault {
  readonly #clock: Clock;
  readonly #held: Forward[] = [];
  #waiters: (() => void)[] = [];

  constructor(bounds: FaultBounds, random: Random, clock: Clock) {
    super(bounds, random);
    this.#clock = clock;
    this.onHeal(() => {
      for (const forward of this.#held.splice(0)) forward();
      this.#wake();
    });
  }

  keep(forward: Forward): void {
    this.#held.push(forward);
    this.#wake();
  }

  async reached(): Promise<void> {
    if (this.#held.length > 0 || this.isHealed) return;
    // The awaited message may come from background work, which does not keep the process alive, so this timer does.
    const keepAlive = this.#clock.after(2 ** 31 - 1, () => {}, true);
    await new Promise<void>((resolve) => this.#waiters.push(resolve));
    keepAlive.cancel();
  }

  async step(): Promise<void> {
    while (this.#held.length === 0 && !this.isHealed) await this.reached();
    const forward = this.#held.shift();
    if (forward) await new Promise<void>((resolve) => forward(resolve));
    await this.#clock.yield();
  }

  #wake(): void {
    const waiters = this.#waiters;
    this.#waiters = [];
    for (const waiter of waiters) waiter();
  }
}
