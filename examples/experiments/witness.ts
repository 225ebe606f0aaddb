import { type Bucket, RingdexError } from 'ringdex';
import type { ScenarioTools } from 'ringdex/sim';
import type { Figures } from './compare.js';

const SLOW_MS = 250;

/** A client that writes new keys, and holds each query against the writes that it saw acknowledged before. */
export class Witness {
  readonly bucket: Bucket<number>;
  readonly #now: () => number;
  readonly #acknowledged: string[] = [];
  readonly #missedKeys: number[] = [];
  readonly #waitsMs: number[] = [];
  #written = 0;

  constructor({ cluster, now }: ScenarioTools) {
    this.bucket = cluster.bucket<number>('things');
    this.#now = now;
  }

  /** Writes keys all at once, and returns how many were acknowledged. */
  async write(count: number, via?: string): Promise<number> {
    const put = async (number: number): Promise<boolean> => {
      const key = `k${number}`;
      const written = await this.bucket.put(key, number, { indexes: { number_int: number }, via }).catch(tolerate);
      if (written) this.#acknowledged.push(key);
      return written !== undefined;
    };
    const outcomes = await Promise.all(Array.from({ length: count }, () => put(this.#written++)));
    return outcomes.filter(Boolean).length;
  }

  /** Asks for the whole index, and returns whether an answer came. */
  async query(via?: string): Promise<boolean> {
    const [expected, beganMs] = [[...this.#acknowledged], this.#now()];
    const page = await this.bucket.query({ index: 'number_int', via }).catch(tolerate);
    this.#waitsMs.push(this.#now() - beganMs);
    const found = new Set(page?.keys);
    if (page) this.#missedKeys.push(expected.filter((key) => !found.has(key)).length);
    return page !== undefined;
  }

  get figures(): Figures {
    const short = this.#missedKeys.filter((missed) => missed > 0).length;
    return {
      'queries exact': this.#missedKeys.length - short,
      'queries silently short': short,
      'queries failed': this.#waitsMs.length - this.#missedKeys.length,
      'most keys missed by one query': Math.max(0, ...this.#missedKeys),
      [`queries slower than ${SLOW_MS} ms`]: this.#waitsMs.filter((ms) => ms > SLOW_MS).length,
      'slowest query, ms': Math.round(Math.max(...this.#waitsMs)),
    };
  }
}

function tolerate(error: unknown): undefined {
  if (!(error instanceof RingdexError)) throw error;
}
