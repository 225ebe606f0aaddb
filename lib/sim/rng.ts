import { type Random } from '../runtime/runtime.js';
import { seededRandom } from '../runtime/system.js';

const GRAIN = 2 ** 30;

/** A seeded source of random choices. */
export class Rng implements Random {
  readonly #random: Random;

  constructor(seed: number) {
    this.#random = seededRandom(seed);
  }

  below(count: number): number {
    return this.#random.below(count);
  }

  /** Returns an independent generator, so that what one part of a run draws does not shift the others. */
  split(): Rng {
    return new Rng(this.below(2 ** 32));
  }

  fraction(): number {
    return this.below(GRAIN) / GRAIN;
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  /** Draws an integer from `least` to `most`, both included. */
  between(least: number, most: number): number {
    return least + this.below(most - least + 1);
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)]!;
  }

  weighted<Name extends string>(weights: Readonly<Record<Name, number>>): Name {
    const pairs = Object.entries<number>(weights);
    let left = this.fraction() * pairs.reduce((sum, [, weight]) => sum + weight, 0);
    return pairs.find(([, weight]) => (left -= weight) < 0)![0] as Name;
  }
}
