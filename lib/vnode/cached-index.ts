import type { Chunk } from '../runtime/store.js';
import { AFTER, type ByteString, contains, encodeShort, prefixed, type Span } from '../util/bytes.js';
import { assert } from '../util/errors.js';
import type { CachePool, Evictable } from './cache-pool.js';
import { checkEntry, entryDetails, VNODE_BYTES } from './keys.js';
import { RowSet, type RowVisitor } from './row-set.js';

/** A stretch of an index, all of whose entries are in memory. */
interface Segment extends Evictable {
  readonly span: Span;
  readonly rows: RowSet;
  /** What the pool has been charged for it. */
  sizeBytes: number;
  /** It is dropped when this reaches zero, since keeping it exact has then cost more than loading it again would. */
  writesLeft: number;
  /** It is dropped too if it outgrows this, so that its hot parts are loaded again without the rest. */
  readonly sizeBytesMax: number;
}

/** An entry's position and value, or undefined for one that is removed. */
type Change = readonly [position: ByteString, value: string | undefined];

/** How many writes an unpinned segment takes between two reads. */
const UNREAD_WRITES_MAX = 1024;
const GROWN_BYTES_MAX = 256 << 10;

/**
 * The ranges of one index that one node holds in memory. A position is what follows the index prefix in an entry's key:
 * the vnode, and then the row. It must be told of every write to the index.
 */
export class CachedIndex {
  sizeBytes = 0;
  /** In order, and never overlapping. */
  readonly #segments: Segment[] = [];
  /** The writes since the load that is under way began its read, which may or may not see them. */
  #lateChanges: Change[] | undefined;

  /** `onEmpty` is called when it holds nothing and is loading nothing. */
  constructor(
    private readonly pool: CachePool,
    readonly isPinned: boolean,
    private readonly onEmpty: () => void,
  ) {}

  /**
   * Visits up to `countMax` of a vnode's rows in order, and returns whether more may remain. It returns undefined on
   * reaching rows that it lacks, and those that it has visited must then be discarded.
   */
  scan(vnode: number, rows: Span, reverse: boolean, countMax: number, visit: RowVisitor): boolean | undefined {
    const span = prefixed(encodeShort(vnode), rows);
    let [edge, left] = [reverse ? span.lt : span.gte, countMax];
    const count: RowVisitor = (row, partition, expiresAt, view) => {
      left -= 1;
      return visit(row, partition, expiresAt, view);
    };
    for (let at = this.#firstEndingAfter(edge, reverse); ; at += reverse ? -1 : 1) {
      const segment = this.#segments[at];
      if (!segment || !(reverse ? segment.span.gte < edge && edge <= segment.span.lt : contains(segment.span, edge)))
        return left === 0 ? true : undefined;
      segment.wasRead = true;
      segment.writesLeft = UNREAD_WRITES_MAX;
      if (segment.rows.flush()) this.#charge(segment);
      if (segment.rows.scan(span, reverse, left, count, VNODE_BYTES)) return true;
      edge = reverse ? segment.span.gte : segment.span.lt;
      if (reverse ? edge <= span.gte : edge >= span.lt) return false;
    }
  }

  write(position: ByteString, value: string | undefined): void {
    this.#lateChanges?.push([position, value]);
    const segment = this.#segments[this.#firstEndingAfter(position, false)];
    if (!segment || position < segment.span.gte) return;
    if (!this.isPinned && --segment.writesLeft === 0) return segment.evict();
    segment.rows.set(position, value === undefined ? '' : entryDetails(value));
    this.#charge(segment);
    if (!this.isPinned && segment.sizeBytes > segment.sizeBytesMax) segment.evict();
  }

  /** The first stretch that it lacks, reading on from `edge` in the given direction. */
  gapFrom(edge: ByteString, reverse: boolean): Span | undefined {
    for (let [at, from] = [this.#firstEndingAfter(edge, reverse), edge]; ; ) {
      const segment = this.#segments[at];
      if (reverse) {
        // The segment at `at` may lie wholly above the edge.
        const below = segment && segment.span.gte < from ? segment : this.#segments[--at];
        if (from > (below?.span.lt ?? '')) return { gte: below?.span.lt ?? '', lt: from };
        if (!below) return undefined;
        from = below.span.gte;
      } else {
        if (from < (segment?.span.gte ?? AFTER)) return { gte: from, lt: segment?.span.gte ?? AFTER };
        if (!segment) return undefined;
        [at, from] = [at + 1, segment.span.lt];
      }
    }
  }

  /** Reads one segment into a gap, from its start or in reverse from its end. Only one load may run at a time. */
  async load(gap: Span, reverse: boolean, read: () => Promise<Chunk<string>>, prefixLength: number): Promise<void> {
    assert(!this.#lateChanges, 'an index loads one segment at a time');
    const changes: Change[] = (this.#lateChanges = []);
    try {
      const { pairs, more } = await read();
      // `clear` has been called meanwhile.
      if (this.#lateChanges !== changes) return;
      const rows = new RowSet();
      for (const [key, value] of reverse ? pairs.toReversed() : pairs) {
        checkEntry(key.slice(prefixLength + VNODE_BYTES), value);
        rows.append(key.slice(prefixLength), entryDetails(value));
      }
      const last = more ? pairs.at(-1)![0].slice(prefixLength) : undefined;
      const span = last === undefined ? gap : reverse ? { gte: last, lt: gap.lt } : { gte: gap.gte, lt: `${last}\0` };
      for (const [position, value] of changes)
        if (contains(span, position)) rows.set(position, value === undefined ? '' : entryDetails(value));
      this.#add(span, rows);
    } finally {
      this.#lateChanges = undefined;
      if (this.#segments.length === 0) this.onEmpty();
    }
  }

  /** Drops every row, and the result of a load that is under way. */
  clear(): void {
    this.#lateChanges = undefined;
    for (const segment of this.#segments.toReversed()) segment.evict();
  }

  #add(span: Span, rows: RowSet): void {
    const evict = (): void => this.#remove(segment);
    const sizeBytesMax = Math.max(2 * rows.sizeBytes, Math.min(GROWN_BYTES_MAX, this.pool.limitBytes / 8));
    const segment: Segment = {
      span,
      rows,
      sizeBytesMax,
      sizeBytes: 0,
      writesLeft: UNREAD_WRITES_MAX,
      wasRead: true,
      evict,
    };
    const at = this.#firstEndingAfter(span.gte, false);
    assert(span.lt <= (this.#segments[at]?.span.gte ?? AFTER), 'segments do not overlap');
    this.#segments.splice(at, 0, segment);
    if (!this.isPinned) this.pool.evictable.add(segment);
    this.#charge(segment);
  }

  #remove(segment: Segment): void {
    this.#segments.splice(this.#firstEndingAfter(segment.span.gte, false), 1);
    this.pool.evictable.delete(segment);
    this.#charge(segment, 0);
    if (this.#segments.length === 0 && !this.#lateChanges) this.onEmpty();
  }

  #charge(segment: Segment, sizeBytes = segment.rows.sizeBytes): void {
    const grownBytes = sizeBytes - segment.sizeBytes;
    segment.sizeBytes = sizeBytes;
    this.sizeBytes += grownBytes;
    this.pool.usedBytes += grownBytes;
    if (this.isPinned) this.pool.pinnedBytes += grownBytes;
  }

  /** The place of the first segment that ends after `position`, or with `orAt`, at it. */
  #firstEndingAfter(position: ByteString, orAt: boolean): number {
    let low = 0;
    for (let high = this.#segments.length; low < high; ) {
      const middle = (low + high) >> 1;
      const end = this.#segments[middle]!.span.lt;
      if (orAt ? end < position : end <= position) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
