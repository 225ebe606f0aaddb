import type { Row } from '../index/term.js';
import type { ByteString } from '../util/bytes.js';

/** The heap bytes that one `PackedRows` costs, and that each row costs in its list of ends. */
const OVERHEAD = 480;
const ROW_OVERHEAD = 8;

/** Rows end to end in one buffer, each followed by its details and their length in a byte. `rank` assumes order. */
export class PackedRows {
  bytes: Buffer;
  readonly ends: number[];

  constructor(bytes: Buffer = Buffer.allocUnsafeSlow(64), ends: number[] = []) {
    this.bytes = bytes;
    this.ends = ends;
  }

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
    return this.bytes.toString('latin1', 0, this.#rowEnd(0));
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
    const size = row.length + details.length + 1;
    const start = this.startOf(index);
    const used = this.usedBytes;
    if (used + size > this.bytes.length) this.resize(Math.max(used + size, Math.min(bytesMax, 2 * this.bytes.length)));
    const { bytes, ends } = this;
    if (start < used) bytes.copyWithin(start + size, start, used);
    for (let at = 0; at < row.length; at++) bytes[start + at] = row.charCodeAt(at);
    for (let at = 0; at < details.length; at++) bytes[start + row.length + at] = details.charCodeAt(at);
    bytes[start + size - 1] = details.length;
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
    return new PackedRows(
      bytes,
      moved.map((end) => end - start),
    );
  }

  resize(length: number): void {
    const bytes = Buffer.allocUnsafeSlow(length);
    this.bytes.copy(bytes, 0, 0, this.usedBytes);
    this.bytes = bytes;
  }

  #rowEnd(index: number): number {
    const last = this.ends[index]! - 1;
    return last - this.bytes[last]!;
  }

  /** Negative if the row at `index` is below `row`. */
  #compare(index: number, row: ByteString): number {
    const { bytes } = this;
    const start = this.startOf(index);
    const length = this.#rowEnd(index) - start;
    for (let at = 0, shared = Math.min(length, row.length); at < shared; at++) {
      const difference = bytes[start + at]! - row.charCodeAt(at);
      if (difference !== 0) return difference;
    }
    return length - row.length;
  }
}
