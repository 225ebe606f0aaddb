// A range's entries are in term order, but joined conditions and geo queries return rows in key order. So that each
// page need not read the whole range again, a node caches the keys that it found there.
import { createHash } from 'node:crypto';
import type { Condition } from '../index/condition.js';
import { keyOf, type Row } from '../index/term.js';
import type { Operation } from '../runtime/store.js';
import { type ByteString, contains, type Span } from '../util/bytes.js';
import { ENTRIES, entryPartition, indexPrefixLength } from './keys.js';

/** About what a range and a key take beyond their text. */
const [RANGE_BYTES, KEY_BYTES] = [1024, 64];
/** Each write to an index is compared with this many ranges at most. */
const RANGES_PER_INDEX_MAX = 16;
/** A range is too large to cache once it has more than this many keys and more than this share of the memory. */
const [KEYS_MIN, SHARE_MAX] = [4096, 1 / 32];
/** A range is evicted after this many changes for each entry read, which bounds the stale keys that it can hold. */
const CHANGES_PER_ENTRY = 1 / 4;

/** The keys that have an entry in one condition's range on one vnode. It may also hold some that have since left. */
export class KeyRange {
  /** What is still to be read of each span. */
  readonly unread: (Span | undefined)[];
  /** Each key, as a row with an empty term, and its partition. */
  readonly partitions = new Map<Row, number>();
  #sorted: Row[] | undefined;
  isTooLarge = false;
  sizeBytes = RANGE_BYTES;
  changesLeft = 0;

  constructor(
    /** The index's prefix, with the vnode. */
    readonly prefix: ByteString,
    readonly spans: readonly Span[],
  ) {
    this.unread = [...spans];
  }

  get isComplete(): boolean {
    return !this.isTooLarge && this.unread.every((span) => !span);
  }

  add(entry: Row, partition: number): void {
    const row = `\0${keyOf(entry)}`;
    if (this.isTooLarge || this.partitions.has(row)) return;
    this.partitions.set(row, partition);
    this.#sorted?.splice(this.#rank(row), 0, row);
    this.sizeBytes += KEY_BYTES + row.length;
  }

  giveUp(): void {
    this.isTooLarge = true;
    this.partitions.clear();
    this.#sorted = undefined;
    this.sizeBytes = RANGE_BYTES;
  }

  /** The first keys of a span, in the query's order. */
  first(span: Span, reverse: boolean, countMax: number): { rows: Row[]; more: boolean } {
    const sorted = (this.#sorted ??= [...this.partitions.keys()].sort());
    const [start, end] = [this.#rank(span.gte), this.#rank(span.lt)];
    const count = Math.max(0, Math.min(countMax, end - start));
    const rows = reverse ? sorted.slice(end - count, end).reverse() : sorted.slice(start, start + count);
    return { rows, more: count < end - start };
  }

  /** How many keys sort before a row. */
  #rank(row: Row): number {
    const sorted = this.#sorted!;
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (sorted[middle]! < row) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** An LRU cache of the ranges that one store's queries have read. An evicted range only has to be read again. */
export class KeyRanges {
  #sizeBytes = 0;
  /** Each range, with its size when last counted. Here and in `#byPrefix`, the least recently used come first. */
  readonly #all = new Map<KeyRange, { readonly name: string; bytes: number }>();
  readonly #byPrefix = new Map<ByteString, Map<string, KeyRange>>();

  constructor(private readonly bytesMax: number) {}

  /** Finds or creates a range. Until it is evicted, every entry that is written within it is added to it. */
  open(prefix: ByteString, condition: Condition): KeyRange {
    const name = nameOf(condition);
    const range =
      this.#byPrefix.get(prefix)?.get(name) ?? new KeyRange(prefix, condition.place?.spans ?? [condition.span]);
    this.#forget(range);
    const siblings = this.#byPrefix.get(prefix) ?? new Map<string, KeyRange>();
    this.#byPrefix.set(prefix, siblings.set(name, range));
    this.#all.set(range, { name, bytes: 0 });
    if (siblings.size > RANGES_PER_INDEX_MAX) this.#forget(siblings.values().next().value!);
    this.#weigh(range);
    return range;
  }

  /** Call after reading entries into a range. */
  noteRead(range: KeyRange, entries: number): void {
    range.changesLeft += entries * CHANGES_PER_ENTRY;
    const isLarge = range.partitions.size > KEYS_MIN && range.sizeBytes > this.bytesMax * SHARE_MAX;
    if ((isLarge || range.sizeBytes > this.bytesMax) && !range.isComplete) range.giveUp();
    this.#weigh(range);
  }

  /** Call once a batch is written. */
  apply(batch: readonly Operation[]): void {
    if (this.#all.size === 0) return;
    for (const { key, value } of batch) {
      if (key[0] !== ENTRIES) continue;
      const rowAt = indexPrefixLength(key) + 2;
      const ranges = this.#byPrefix.get(key.slice(0, rowAt));
      if (!ranges) continue;
      const row = key.slice(rowAt);
      for (const range of ranges.values()) {
        if (!range.spans.some((span) => contains(span, row))) continue;
        if (value !== undefined) range.add(row, entryPartition(value as string));
        if (--range.changesLeft < 0) this.#forget(range);
        else this.#weigh(range);
      }
    }
  }

  clear(): void {
    for (const range of this.#all.keys()) this.#forget(range);
  }

  #weigh(range: KeyRange): void {
    const counted = this.#all.get(range);
    if (!counted) return;
    this.#sizeBytes += range.sizeBytes - counted.bytes;
    counted.bytes = range.sizeBytes;
    while (this.#sizeBytes > this.bytesMax) this.#forget(this.#all.keys().next().value!);
  }

  #forget(range: KeyRange): void {
    const counted = this.#all.get(range);
    if (!counted) return;
    this.#sizeBytes -= counted.bytes;
    this.#all.delete(range);
    const siblings = this.#byPrefix.get(range.prefix)!;
    siblings.delete(counted.name);
    if (siblings.size === 0) this.#byPrefix.delete(range.prefix);
  }
}

const names = new WeakMap<Condition, string>();

/** Names a condition by a hash, because a polygon can be megabytes long. */
function nameOf(condition: Condition): string {
  let name = names.get(condition);
  if (!name) names.set(condition, (name = createHash('sha256').update(JSON.stringify(condition)).digest('base64')));
  return name;
}
