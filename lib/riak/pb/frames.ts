// Cuts a byte stream into Riak's frames: a big-endian length, a code byte, and a body.
import { RingdexError } from '../../errors.js';
import { checkLimit, limits } from '../../limits.js';

/** The length prefix, which counts the code and the body but not itself. */
export const HEADER_BYTES = 4;

export interface Frame {
  readonly code: number;
  /** A view of received bytes, which the reader never overwrites. */
  readonly body: Buffer;
}

const NOTHING = Buffer.alloc(0);

/**
 * Memory follows the bytes received, at most twice over, and never the length that a frame claims.
 * Frames that arrive whole are not copied, and reassembling the others takes linear time.
 */
export class FrameReader {
  /** Unread bytes lie between `start` and `end`. Anything past `end` is room that the reader allocated. */
  private bytes: Buffer = NOTHING;
  private start = 0;
  private end = 0;

  /** The bytes received and not yet returned in a frame. */
  get buffered(): number {
    return this.end - this.start;
  }

  push(chunk: Buffer): void {
    if (this.buffered === 0) return this.hold(chunk, chunk.length);
    if (this.end + chunk.length > this.bytes.length) this.grow(this.buffered + chunk.length);
    this.end += chunk.copy(this.bytes, this.end);
  }

  /** The next whole frame, if any. A bad length throws as soon as its four bytes are in, and the stream is then lost. */
  next(): Frame | undefined {
    if (this.buffered < HEADER_BYTES) return undefined;
    const length = this.bytes.readUInt32BE(this.start);
    if (length === 0) throw new RingdexError('ENCODING', 'A frame has length 0, which leaves no room for its code');
    checkLimit('frameBytesMax', length, "The frame's length");
    if (this.buffered < HEADER_BYTES + length) return undefined;

    const codeAt = this.start + HEADER_BYTES;
    const frame = { code: this.bytes[codeAt]!, body: this.bytes.subarray(codeAt + 1, codeAt + length) };
    this.start = codeAt + length;
    if (this.buffered === 0) this.hold(NOTHING, 0);
    return frame;
  }

  private grow(needed: number): void {
    const largestFrame = HEADER_BYTES + limits.frameBytesMax;
    const room = Buffer.allocUnsafe(needed > largestFrame ? 2 * needed : Math.min(2 * needed, largestFrame));
    this.hold(room, this.bytes.copy(room, 0, this.start, this.end));
  }

  private hold(bytes: Buffer, length: number): void {
    this.bytes = bytes;
    this.start = 0;
    this.end = length;
  }
}
