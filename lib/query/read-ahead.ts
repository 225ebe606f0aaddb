/** The streams of one cluster share this many full rounds of objects. A bare row takes less room. */
const ROUNDS_MAX = 2.5;
const WEIGHTS = { objects: 1, rows: 1 / 4 } as const;

/** One stream's claim on the read-ahead. */
export interface ReadAheadShare {
  /** Call before each round. Returns the part of a full round that the stream may read, from 0 to 1. */
  renew(): number;
  release(): void;
}

/** Shares one bounded read-ahead between a cluster's streams. A stream that is alone reads full rounds. */
export class ReadAhead {
  #streams = 0;
  #granted = 0;

  join(output: keyof typeof WEIGHTS): ReadAheadShare {
    const weight = WEIGHTS[output];
    let held = 0;
    const hold = (amount: number): void => {
      this.#granted += amount - held;
      held = amount;
    };
    this.#streams += 1;
    return {
      renew: (): number => {
        // Streams that began earlier may still hold more than a fair share.
        const free = Math.max(0, ROUNDS_MAX - this.#granted + held);
        hold(Math.min(weight, ROUNDS_MAX / this.#streams, free));
        return held / weight;
      },
      release: (): void => {
        hold(0);
        this.#streams -= 1;
      },
    };
  }
}
