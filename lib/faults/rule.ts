import type { Random } from '../runtime/runtime.js';
import type { Fault, FaultBounds } from './types.js';

const CHANCES = 2 ** 30;

/** The bookkeeping of one fault: whether it fires, and how often it has. */
export class Rule implements Fault {
  readonly #bounds: FaultBounds;
  readonly #random: Random;
  #onHeal: (() => void)[] | undefined = [];
  #matched = 0;
  hits = 0;

  constructor(bounds: FaultBounds, random: Random) {
    this.#bounds = { ...bounds };
    this.#random = random;
  }

  get isHealed(): boolean {
    return this.#onHeal === undefined;
  }

  /** Call once for each thing that the rule matches. */
  fires(): boolean {
    const { after = 0, times = Infinity, probability = 1 } = this.#bounds;
    if (this.isHealed || ++this.#matched <= after || this.hits >= times) return false;
    if (probability < 1 && this.#random.below(CHANCES) >= probability * CHANCES) return false;
    this.hits += 1;
    return true;
  }

  onHeal(undo: () => void): void {
    this.#onHeal?.push(undo);
  }

  heal(): void {
    const undos = this.#onHeal ?? [];
    this.#onHeal = undefined;
    for (const undo of undos) undo();
  }

  [Symbol.dispose](): void {
    this.heal();
  }
}

/** A list whose items each last until their rule is healed. The array is replaced, never changed. */
export class ActiveList<Item> {
  items: readonly Item[] = [];

  add(rule: Rule, item: Item): void {
    this.items = [...this.items, item];
    rule.onHeal(() => {
      this.items = this.items.filter((other) => other !== item);
    });
  }
}
