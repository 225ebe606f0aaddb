import { type ByteString, decodeShort } from '../bytes.js';
import type { Row, Span } from '../index/span.js';

/** Rows in order, packed end to end. After each come its details, and then a byte that says how long those are. */
interface Block {
  bytes: Buffer;
  readonly ends: number[];
  /** No row of this block is below it, and every row of the block before is. */
  readonly floor: Row;
}

/** Small enough that making room for a row is one short move. */
const BLOCK_BYTES = 2048;
/** What a block costs on the heap, and each row in its list of ends. */
const BLOCK_OVERHEAD = 256;
const ROW_OVERHEAD = 8;

/** Returns false to stop. */
export type RowVisitor = (row: Row, partition: number, expiresAt: number) => boolean;

/** One vnode's share of one index, in memory. The rows lie outside the heap, so they cost the collector nothing. */
export class RowSet {
  readonly #blocks: Block[] = [{ bytes: Buffer.allocUnsafeSlow(64), ends: [], floor: '' }];
  sizeBytes = BLOCK_OVERHEAD + 64;

  /** `details` are the partition as a short, then any expiry in decimal. */
  set(row: Row, details: string): void {
    const at = this.#blockAt(row);
    const block = this.#blocks[at]!;
    const index = rank(block, row);
    if (index < block.ends.length && compare(block, index, row) === 0) this.#remove(block, index);
    const size = row.length + details.length + 1;
    const [start, used] = [startOf(block, index), block.ends.at(-1) ?? 0];
    if (used + size > block.bytes.length)
      this.#resize(block, Math.max(used + size, Math.min(BLOCK_BYTES, 2 * block.bytes.length)));
    const { bytes, ends } = block;
    bytes.copyWithin(start + size, start, used);
    for (let offset = 0; offset < row.length; offset++) bytes[start + offset] = row.charCodeAt(offset);
    for (let offset = 0; offset < details.length; offset++)
      bytes[start + row.length + offset] = details.charCodeAt(offset);
    bytes[start + size - 1] = details.length;
    for (let later = ends.length; later > index; later--) ends[later] = ends[later - 1]! + size;
    ends[index] = start + size;
    this.sizeBytes += ROW_OVERHEAD;
    if (used + 2 * size > BLOCK_BYTES && ends.length > 1) this.#split(at);
  }

  delete(row: Row): void {
    const at = this.#blockAt(row);
    const block = this.#blocks[at]!;
    const index = rank(block, row);
    if (index === block.ends.length || compare(block, index, row) !== 0) return;
    this.#remove(block, index);
    const used = block.ends.at(-1) ?? 0;
    if (used === 0 && at > 0) {
      this.#blocks.splice(at, 1);
      this.sizeBytes -= BLOCK_OVERHEAD + block.bytes.length;
    } else if (4 * used < block.bytes.length) {
      this.#resize(block, 2 * used);
    }
  }

  /** Visits the rows of a span in order. Returns whether the visitor stopped before the last. */
  scan({ gte, lt }: Span, reverse: boolean, countMax: number, visit: RowVisitor): boolean {
    if (gte >= lt) return false;
    const [first, last] = [this.#blockAt(gte), this.#blockAt(lt)];
    const step = reverse ? -1 : 1;
    let left = countMax;
    for (let at = reverse ? last : first; at >= first && at <= last; at += step) {
      const block = this.#blocks[at]!;
      const from = at === first ? rank(block, gte) : 0;
      const to = at === last ? rank(block, lt) : block.ends.length;
      if (from === to) continue;
      if (left === 0) return true;
      const [low, high] = reverse ? [Math.max(from, to - left), to] : [from, Math.min(to, from + left)];
      const origin = startOf(block, low);
      const text = block.bytes.toString('latin1', origin, block.ends[high - 1]);
      for (let index = reverse ? high - 1 : low; index >= low && index < high; index += step) {
        const end = block.ends[index]! - origin - 1;
        const rowEnd = end - text.charCodeAt(end);
        const expiresAt = end - rowEnd > 2 ? Number(text.slice(rowEnd + 2, end)) : 0;
        if (!visit(text.slice(startOf(block, index) - origin, rowEnd), decodeShort(text, rowEnd), expiresAt))
          return true;
      }
      if (high - low < to - from) return true;
      left -= high - low;
    }
    return false;
  }

  #blockAt(row: ByteString): number {
    let [low, high] = [0, this.#blocks.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.#blocks[middle]!.floor <= row) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  #remove({ bytes, ends }: Block, index: number): void {
    const start = index === 0 ? 0 : ends[index - 1]!;
    const size = ends[index]! - start;
    bytes.copyWithin(start, start + size, ends.at(-1));
    for (let later = index + 1; later < ends.length; later++) ends[later - 1] = ends[later]! - size;
    ends.pop();
    this.sizeBytes -= ROW_OVERHEAD;
  }

  #resize(block: Block, length: number): void {
    const bytes = Buffer.allocUnsafeSlow(length);
    block.bytes.copy(bytes, 0, 0, block.ends.at(-1) ?? 0);
    this.sizeBytes += length - block.bytes.length;
    block.bytes = bytes;
  }

  #split(at: number): void {
    const block = this.#blocks[at]!;
    const moved = block.ends.splice(block.ends.length >> 1);
    const start = block.ends.at(-1)!;
    const bytes = Buffer.allocUnsafeSlow(moved.at(-1)! - start);
    block.bytes.copy(bytes, 0, start);
    const ends = moved.map((end) => end - start);
    this.#blocks.splice(at + 1, 0, { bytes, ends, floor: bytes.toString('latin1', 0, rowEndOf(bytes, ends[0]!)) });
    this.sizeBytes += BLOCK_OVERHEAD + bytes.length;
    // Rows often arrive in order, and then this half would stay half empty.
    this.#resize(block, start);
  }
}

function startOf({ ends }: Block, index: number): number {
  return index === 0 ? 0 : ends[index - 1]!;
}

function rowEndOf(bytes: Buffer, end: number): number {
  return end - 1 - bytes[end - 1]!;
}

/** Negative if the block's row is below `row`. */
function compare(block: Block, index: number, row: ByteString): number {
  const { bytes } = block;
  const start = startOf(block, index);
  const length = rowEndOf(bytes, block.ends[index]!) - start;
  for (let at = 0, shared = Math.min(length, row.length); at < shared; at++) {
    const difference = bytes[start + at]! - row.charCodeAt(at);
    if (difference !== 0) return difference;
  }
  return length - row.length;
}

/** How many of the block's rows are below `row`. */
function rank(block: Block, row: ByteString): number {
  let [low, high] = [0, block.ends.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (compare(block, middle, row) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
