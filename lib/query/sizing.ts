import type { Expression } from '../index/expression.js';

/** What one round of a query may hold, over all of its vnodes. */
const ROUND_COUNT_MAX = 16_384;
const ROUND_BYTES_MAX = 4 << 20;
const CHUNK_COUNT_MIN = 32;
/** What a stream gets however many others there are. */
const SHARED_COUNT_MIN = 8;
const ROUND_BYTES_MIN = 64 << 10;
const STREAM_FIRST_ROWS = 256;

export interface ChunkSize {
  readonly countMax: number;
  readonly bytesMax: number;
}

/** `share` is the part of a full round that the query may take. */
export function largestChunk(vnodes: number, share = 1): ChunkSize {
  return {
    countMax: Math.max(share < 1 ? SHARED_COUNT_MIN : CHUNK_COUNT_MIN, Math.ceil((ROUND_COUNT_MAX * share) / vnodes)),
    bytesMax: Math.ceil(Math.max(ROUND_BYTES_MIN, ROUND_BYTES_MAX * share) / vnodes),
  };
}

/**
 * How many entries a vnode that stores `share` of the keys should read for a page of `wanted` rows. Keys are
 * hashed, so its part of the page is about Poisson, and this is that part's mean and three deviations.
 */
export function firstCount(wanted: number, share: number): number {
  const mean = wanted * Math.min(1, share);
  return Math.ceil(mean + 3 * Math.sqrt(mean) + 1);
}

/** How many rows a stream's first round is for. Among many streams it is for fewer, since they wait for each other's. */
export function streamFirstRows(share: number): number {
  return Math.max(1, STREAM_FIRST_ROWS * share);
}

const PROBE_MAX = 4096;

/** The parts of an `and` race on a small budget that grows, so the large ones cost little more than the smallest. */
export function firstProbe(where: Expression): number {
  return 'and' in where ? 16 : 256;
}

/** Ranges that are too large for a node to remember are not tried again. */
export function nextProbe(probeMax: number, hasProbed: boolean): number {
  return probeMax === PROBE_MAX && !hasProbed ? 0 : Math.min(PROBE_MAX, probeMax * 4);
}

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
    let [held, isReleased] = [0, false];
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
        if (!isReleased) this.#streams -= 1;
        isReleased = true;
        hold(0);
      },
    };
  }
}

/** The share of `memoryBytes` that costly scans may hold between them, and what one gets however many others there are. */
const SORT_SHARE = 1 / 2;
const SORT_BYTES_MIN = 256 << 10;

/** Lends memory to the rounds of costly scans. Each gets half of what is free, so that none has to wait. */
export class SortMemory {
  #freeBytes: number;

  constructor(memoryBytes: number) {
    this.#freeBytes = memoryBytes * SORT_SHARE;
  }

  async lend<Result>(round: (bytes: number) => Promise<Result>): Promise<Result> {
    const bytes = Math.max(SORT_BYTES_MIN, Math.floor(this.#freeBytes / 2));
    this.#freeBytes -= bytes;
    try {
      return await round(bytes);
    } finally {
      this.#freeBytes += bytes;
    }
  }
}

/**
 * The chunk of a costly scan, where `holders` vnodes hold one at a time. A tally's rows go once they are counted. Any
 * others wait at the coordinator after the loan has ended, so they get only a quarter of it.
 */
export function costlyChunk(lentBytes: number, holders: number, isTally: boolean, share: number): ChunkSize {
  const bytes = Math.max(ROUND_BYTES_MIN, (isTally ? lentBytes : lentBytes / 4) * share);
  return { countMax: 2 ** 30, bytesMax: Math.ceil(bytes / holders) };
}
