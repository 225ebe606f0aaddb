import assert from 'node:assert';
import type { Row } from '../index/term.js';
import { type ByteString, decodeShort, type Span } from '../util/bytes.js';
import { expiryIn, viewIn } from './keys.js';

/** Small enough that making room for a row is one short move. */
const BLOCK_BYTES = 4096;
/** Changes are buffered up to this share of the blocks' size, or this many bytes. The next read applies them. */
const WAITING_SHARE = 1 / 8;
const WAITING_BYTES_MAX = 16_384;

/** Returns false to stop. */
export type RowVisitor = (row: Row, partition: number, expiresAt: number, view: ByteString | undefined) => boolean;

/** Some of an index's rows, in memory. The rows lie outside the heap, so they cost the collector nothing. */
export class RowSet {
  readonly #blocks = [new PackedRows()];
  /** The boundaries between blocks: fence i is above every row of block i, and above no row of block i + 1. */
  readonly #fences = new PackedRows();
  /**
   * Buffered changes in order of arrival. A row without details is a removal. Finding a row's place is mostly a wait
   * for memory, so it costs far less when many are placed in one run.
   */
  readonly #waiting = new PackedRows();
  #blockBytes = this.#blocks[0]!.sizeBytes;

  get sizeBytes(): number {
    return this.#blockBytes + this.#fences.sizeBytes + this.#waiting.sizeBytes;
  }

  /** `details` are the partition as a short, then any expiry and view, as an entry's value has them. None removes the row. */
  set(row: Row, details: string): void {
    const waiting = this.#waiting;
    waiting.insert(waiting.count, row, details, WAITING_BYTES_MAX);
    if (waiting.usedBytes + row.length > Math.min(WAITING_BYTES_MAX, this.#blockBytes * WAITING_SHARE)) this.flush();
  }

  /** Adds a row that is above all the others. */
  append(row: Row, details: string): void {
    let block = this.#blocks.at(-1)!;
    if (block.count > 0 && block.usedBytes + row.length + details.length >= BLOCK_BYTES) {
      this.#blocks.push((block = new PackedRows()));
      this.#fences.insert(this.#fences.count, row, '', Infinity);
    } else this.#blockBytes -= block.sizeBytes;
    block.insert(block.count, row, details, BLOCK_BYTES);
    this.#blockBytes += block.sizeBytes;
  }

  /** Applies the buffered changes, which alters `sizeBytes`, and says whether there were any. Call it before a scan. */
  flush(): boolean {
    const waiting = this.#waiting;
    if (waiting.count === 0) return false;
    const text = waiting.bytes.toString('latin1', 0, waiting.usedBytes);
    let start = 0;
    for (const end of waiting.ends) {
      const [rowEnd, detailsEnd] = [waiting.rowEndAt(end), waiting.detailsEndAt(end)];
      this.#apply(text.slice(start, rowEnd), text.slice(rowEnd, detailsEnd));
      start = end;
    }
    waiting.ends.length = 0;
    if (waiting.bytes.length > this.#blockBytes) waiting.resize(0);
    return true;
  }

  /** Visits up to `countMax` rows of a span in order, less their first `skip` bytes. Returns whether more may remain. */
  scan({ gte, lt }: Span, reverse: boolean, countMax: number, visit: RowVisitor, skip = 0): boolean {
    assert(this.#waiting.count === 0, 'a row set is flushed before a scan');
    if (gte >= lt) return false;
    const [first, last] = [this.#blockAt(gte), this.#blockAt(lt)];
    const step = reverse ? -1 : 1;
    let left = countMax;
    for (let at = reverse ? last : first; at >= first && at <= last; at += step) {
      const block = this.#blocks[at]!;
      const from = at === first ? block.rank(gte) : 0;
      const to = at === last ? block.rank(lt) : block.count;
      if (from === to) continue;
      if (left === 0) return true;
      const [low, high] = reverse ? [Math.max(from, to - left), to] : [from, Math.min(to, from + left)];
      const origin = block.startOf(low);
      const text = block.bytes.toString('latin1', origin, block.ends[high - 1]);
      for (let index = reverse ? high - 1 : low; index >= low && index < high; index += step) {
        const end = block.ends[index]!;
        const rowEnd = block.rowEndAt(end) - origin;
        const row = text.slice(block.startOf(index) - origin + skip, rowEnd);
        const tail = text.slice(rowEnd + 2, block.detailsEndAt(end) - origin);
        if (!visit(row, decodeShort(text, rowEnd), tail ? expiryIn(tail) : 0, tail ? viewIn(tail) : undefined))
          return true;
      }
      if (high - low < to - from) return true;
      left -= high - low;
    }
    return false;
  }

  #apply(row: Row, details: string): void {
    const at = this.#blockAt(row);
    const block = this.#blocks[at]!;
    this.#blockBytes -= block.sizeBytes;
    const index = block.rank(row);
    if (block.isAt(index, row)) block.remove(index);
    if (details !== '') block.insert(index, row, details, BLOCK_BYTES);
    if (block.count === 0 && at > 0) {
      this.#blocks.splice(at, 1);
      return this.#fences.remove(at - 1);
    }
    if (block.usedBytes + row.length + details.length >= BLOCK_BYTES && block.count > 1) this.#split(at);
    this.#blockBytes += block.sizeBytes;
  }

  #blockAt(row: ByteString): number {
    return this.#fences.rank(row, true);
  }

  #split(at: number): void {
    const upper = this.#blocks[at]!.split();
    this.#blocks.splice(at + 1, 0, upper);
    this.#fences.insert(at, upper.firstRow, '', Infinity);
    this.#blockBytes += upper.sizeBytes;
  }
}

/** The heap bytes that one `PackedRows` costs, and that each row costs in its list of ends. */
const OVERHEAD = 480;
const ROW_OVERHEAD = 8;

/** As the last byte of a row, this says that the length of its details is in the two bytes before. */
const LONG = 255;

/** Rows end to end in one buffer, each followed by its details and their length. `rank` assumes order. */
class PackedRows {
  constructor(
    public bytes: Buffer = Buffer.allocUnsafeSlow(64),
    readonly ends: number[] = [],
  ) {}

  get count(): number {
    return this.ends.length;
  }

  get usedBytes(): number {
    return this.startOf(this.ends.length);
  }

  get sizeBytes(): number {
    return OVERHEAD + this.bytes.length + ROW_OVERHEAD * this.ends.length;
  }

  startOf(index: number): number {
    return index === 0 ? 0 : this.ends[index - 1]!;
  }

  get firstRow(): Row {
    return this.bytes.toString('latin1', 0, this.rowEndAt(this.ends[0]!));
  }

  /** How many rows sort before `row`. With `orEqual`, an equal row counts too. */
  rank(row: ByteString, orEqual: boolean = false): number {
    const bound = orEqual ? 1 : 0;
    let low = 0;
    for (let high = this.ends.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (this.#compare(middle, row) < bound) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  isAt(index: number, row: Row): boolean {
    return index < this.ends.length && this.#compare(index, row) === 0;
  }

  /** Inserts a row. A buffer that is too small doubles, but passes `bytesMax` only if the row needs that. */
  insert(index: number, row: Row, details: string, bytesMax: number): void {
    const size = row.length + details.length + (details.length < LONG ? 1 : 3);
    const start = this.startOf(index);
    const used = this.usedBytes;
    if (used + size > this.bytes.length) this.resize(Math.max(used + size, Math.min(bytesMax, 2 * this.bytes.length)));
    const { bytes, ends } = this;
    if (start < used) bytes.copyWithin(start + size, start, used);
    for (let at = 0; at < row.length; at++) bytes[start + at] = row.charCodeAt(at);
    for (let at = 0; at < details.length; at++) bytes[start + row.length + at] = details.charCodeAt(at);
    bytes[start + size - 1] = Math.min(LONG, details.length);
    if (details.length >= LONG) bytes.writeUInt16BE(details.length, start + size - 3);
    for (let later = ends.length; later > index; later--) ends[later] = ends[later - 1]! + size;
    ends[index] = start + size;
  }

  /** Removes a row, and shrinks the buffer if that leaves it mostly empty. */
  remove(index: number): void {
    const { bytes, ends } = this;
    const start = this.startOf(index);
    const size = ends[index]! - start;
    bytes.copyWithin(start, start + size, this.usedBytes);
    for (let later = index + 1; later < ends.length; later++) ends[later - 1] = ends[later]! - size;
    ends.pop();
    if (4 * this.usedBytes < bytes.length) this.resize(2 * this.usedBytes);
  }

  /** Moves the upper half of the rows out. */
  split(): PackedRows {
    const moved = this.ends.splice(this.ends.length >> 1);
    const start = this.usedBytes;
    const bytes = Buffer.allocUnsafeSlow(moved.at(-1)! - start);
    this.bytes.copy(bytes, 0, start);
    // Rows often arrive in order, and the lower half would then never fill its buffer.
    this.resize(start);
    const ends = moved.map((end) => end - start);
    return new PackedRows(bytes, ends);
  }

  resize(length: number): void {
    const bytes = Buffer.allocUnsafeSlow(length);
    this.bytes.copy(bytes, 0, 0, this.usedBytes);
    this.bytes = bytes;
  }

  /** For the row that reaches to `end`, where its details end, and where its own bytes do. */
  detailsEndAt(end: number): number {
    return end - (this.bytes[end - 1] === LONG ? 3 : 1);
  }

  rowEndAt(end: number): number {
    const length = this.bytes[end - 1]!;
    return length < LONG ? end - 1 - length : end - 3 - this.bytes.readUInt16BE(end - 3);
  }

  /** Negative if the row at `index` is below `row`. */
  #compare(index: number, row: ByteString): number {
    const { bytes } = this;
    const start = this.startOf(index);
    const length = this.rowEndAt(this.ends[index]!) - start;
    for (let at = 0, shared = Math.min(length, row.length); at < shared; at++) {
      const difference = bytes[start + at]! - row.charCodeAt(at);
      if (difference !== 0) return difference;
    }
    return length - row.length;
  }
}
