// Cuts a byte stream into Riak's frames: a big-endian length, a code byte, and a body.
import { RingdexError } from '../../util/errors.js';
import { checkLimit, limits } from '../../util/limits.js';

/** The length prefix, which counts the code and the body but not itself. */
export const HEADER_BYTES = 4;

export interface Frame {
  readonly code: number;
  /** A view of received bytes, which the reader never overwrites. */
  readonly body: Buffer;
}

/** What several readers may still allocate between them. */
export interface FrameBudget {
  bytesFree: number;
}

const NOTHING = Buffer.alloc(0);
/** Room up to this size is not charged, so that small requests get through while large ones have spent the budget. */
const UNCHARGED_BYTES_MAX = 128 << 10;

/**
 * Memory follows the bytes received, at most twice over, and never the length that a frame claims.
 * Frames that arrive whole are not copied, and reassembling the others takes linear time.
 */
export class FrameReader {
  /** Unread bytes lie between `start` and `end`. Anything past `end` is room that the reader allocated. */
  private bytes: Buffer = NOTHING;
  private start = 0;
  private end = 0;
  private charged = 0;
  private isRefused = false;

  constructor(readonly budget: FrameBudget = { bytesFree: Infinity }) {}

  /** The bytes received and not yet returned in a frame. */
  get buffered(): number {
    return this.end - this.start;
  }

  push(chunk: Buffer): void {
    if (this.isRefused) return;
    if (this.buffered === 0) return this.hold(chunk, chunk.length);
    if (this.end + chunk.length > this.bytes.length) this.grow(this.buffered + chunk.length);
    if (!this.isRefused) this.end += chunk.copy(this.bytes, this.end);
  }

  /**
   * The next whole frame, if any. A bad length throws as soon as its four bytes are in, and a frame that the budget had
   * no room for throws in its turn. The stream is then lost.
   */
  next(): Frame | undefined {
    const frame = this.cut();
    if (!frame && this.isRefused) throw new RingdexError('LIMIT_EXCEEDED', 'Too many large requests at once');
    return frame;
  }

  /** Drops what is unread, and gives its room back to the budget. */
  clear(): void {
    this.hold(NOTHING, 0);
  }

  private cut(): Frame | undefined {
    if (this.buffered < HEADER_BYTES) return undefined;
    const length = this.bytes.readUInt32BE(this.start);
    if (length === 0) throw new RingdexError('ENCODING', 'A frame has length 0, which leaves no room for its code');
    checkLimit('frameBytesMax', length, "The frame's length");
    if (this.buffered < HEADER_BYTES + length) return undefined;

    const codeAt = this.start + HEADER_BYTES;
    const frame = { code: this.bytes[codeAt]!, body: this.bytes.subarray(codeAt + 1, codeAt + length) };
    this.start = codeAt + length;
    if (this.buffered === 0) this.clear();
    return frame;
  }

  private grow(needed: number): void {
    const largestFrame = HEADER_BYTES + limits.frameBytesMax;
    const size = needed > largestFrame ? 2 * needed : Math.min(2 * needed, largestFrame);
    const charge = size > UNCHARGED_BYTES_MAX ? size : 0;
    this.isRefused = charge - this.charged > this.budget.bytesFree;
    if (this.isRefused) return;
    const room = Buffer.allocUnsafe(size);
    this.hold(room, this.bytes.copy(room, 0, this.start, this.end), charge);
  }

  private hold(bytes: Buffer, length: number, charge = 0): void {
    this.budget.bytesFree += this.charged - charge;
    this.charged = charge;
    this.bytes = bytes;
    this.start = 0;
    this.end = length;
  }
}
