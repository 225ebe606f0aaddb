import { LRUCache } from 'lru-cache';
import { type ByteString, EVERYTHING, encodeShort, type Span, startingWith } from '../util/bytes.js';
import type { CachePool } from './cache-pool.js';

/** A place in an index at which queries have missed often enough, and how many segments to load from there. */
export interface Wanted {
  readonly prefix: ByteString;
  readonly edge: ByteString;
  /** The part of the index that the load keeps to. */
  readonly within: Span;
  readonly reverse: boolean;
  readonly segments: number;
  readonly rowsEach: number;
}

/** The most rows that one load reads. */
export const SEGMENT_ROWS_MAX = 1024;

/** While memory is free, a few misses earn an index many segments. */
const EAGER = { misses: 16, segments: 16, rowsEach: SEGMENT_ROWS_MAX };
/**
 * Otherwise one miss in many loads a small segment. A hot range is soon chosen, and queries that are spread thin pay
 * little for loads. The count is a prime, so that it does not keep falling on the same vnode of a plan.
 */
const FRUGAL = { misses: 251, segments: 1, rowsEach: SEGMENT_ROWS_MAX / 4 };
/**
 * One miss on each node takes about as long as loading this many bytes. An index of a large store takes seconds to load,
 * which a short run of queries would never earn back, so it waits until its misses have cost as much as filling the memory.
 */
const BYTES_PER_MISS = 4096;

interface Misses {
  total: number;
  sinceLoad: number;
  /** For each vnode, where its last read from the store stopped. */
  readonly stops: Map<number, ByteString>;
}

/** Decides, from the reads that went to one node's store, which ranges are worth holding in memory. */
export class Demand {
  readonly #byIndex = new LRUCache<ByteString, Misses>({ max: 256 });
  #wanted: Wanted | undefined;
  /** Whether the store is several times its share of the memory. */
  isStoreLarge = false;

  constructor(private readonly pool: Pick<CachePool, 'isRoomy' | 'limitBytes'>) {}

  /** `rest` is what the read left of `span`. A read that goes on from the last does not count, so a scan counts once a vnode. */
  noteMiss(prefix: ByteString, vnode: number, span: Span, rest: Span | undefined, reverse: boolean): void {
    let misses = this.#byIndex.get(prefix);
    if (!misses) this.#byIndex.set(prefix, (misses = { total: 0, sinceLoad: 0, stops: new Map() }));
    const start = reverse ? span.lt : span.gte;
    const goesOn = misses.stops.get(vnode) === start;
    if (rest) misses.stops.set(vnode, reverse ? rest.lt : rest.gte);
    if (goesOn) return;
    misses.total += 1;
    if (this.isStoreLarge && misses.total * BYTES_PER_MISS < this.pool.limitBytes) return;
    const policy = this.pool.isRoomy ? EAGER : FRUGAL;
    if (++misses.sinceLoad < policy.misses) return;
    misses.sinceLoad = 0;
    this.#wanted = {
      prefix,
      edge: encodeShort(vnode) + start,
      // Queries of large stores keep to one plan, and would never read the node's other vnodes.
      within: this.isStoreLarge ? startingWith(encodeShort(vnode)) : EVERYTHING,
      reverse,
      segments: policy.segments,
      rowsEach: policy.rowsEach,
    };
  }

  /** The latest place that has earned a load. */
  take(): Wanted | undefined {
    const wanted = this.#wanted;
    this.#wanted = undefined;
    return wanted;
  }
}
