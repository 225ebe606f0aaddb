import { LRUCache } from 'lru-cache';
import { type ByteString, encodeShort, type Span } from '../util/bytes.js';
import type { CachePool } from './cache-pool.js';

/** A place in an index at which queries have missed often enough, and how many segments to load from there. */
export interface Wanted {
  readonly prefix: ByteString;
  readonly edge: ByteString;
  readonly reverse: boolean;
  readonly segments: number;
}

/** While memory is free, this many misses of an index earn it this many segments. */
const [ROOMY_MISSES, ROOMY_SEGMENTS] = [16, 16];
/**
 * Once memory is full, only one miss in so many loads a segment. A hot range is soon chosen, and queries that are spread
 * thin replace little. It is a prime, so that it does not keep falling on the same vnode of a plan.
 */
const FULL_MISSES = 61;

interface Misses {
  count: number;
  /** For each vnode, where its last read from the store stopped. */
  readonly stops: Map<number, ByteString>;
}

/** Decides, from the reads that went to one node's store, which ranges are worth holding in memory. */
export class Demand {
  readonly #byIndex = new LRUCache<ByteString, Misses>({ max: 256 });
  #wanted: Wanted | undefined;

  constructor(private readonly pool: Pick<CachePool, 'isRoomy'>) {}

  /** `rest` is what the read left of `span`. A read that goes on from the last does not count, so a scan counts once a vnode. */
  noteMiss(prefix: ByteString, vnode: number, span: Span, rest: Span | undefined, reverse: boolean): void {
    let misses = this.#byIndex.get(prefix);
    if (!misses) this.#byIndex.set(prefix, (misses = { count: 0, stops: new Map() }));
    const start = reverse ? span.lt : span.gte;
    const goesOn = misses.stops.get(vnode) === start;
    if (rest) misses.stops.set(vnode, reverse ? rest.lt : rest.gte);
    const { isRoomy } = this.pool;
    if (goesOn || ++misses.count < (isRoomy ? ROOMY_MISSES : FULL_MISSES)) return;
    misses.count = 0;
    this.#wanted = { prefix, edge: encodeShort(vnode) + start, reverse, segments: isRoomy ? ROOMY_SEGMENTS : 1 };
  }

  /** The latest place that has earned a load. */
  take(): Wanted | undefined {
    const wanted = this.#wanted;
    this.#wanted = undefined;
    return wanted;
  }
}
