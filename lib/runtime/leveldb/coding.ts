// The encodings that LevelDB's manifests, logs and tables share.
import crc32c from 'crc-32/crc32c.js';
import { StoreError } from '../store.js';

const MASK_DELTA = 0xa282ead8;

/** The CRC-32C of some bytes as LevelDB stores it: rotated and offset. */
export function maskedCrc(bytes: Uint8Array): number {
  const crc = crc32c.buf(bytes);
  return (((crc >>> 15) | (crc << 17)) + MASK_DELTA) >>> 0;
}

export function damaged(file: string, problem: string): StoreError {
  return new StoreError('damaged', `${file} ${problem}`);
}

/** Reads varints and strings in turn. Reading past the end means that the file is damaged. */
export class Decoder {
  #at = 0;

  constructor(
    private readonly bytes: Buffer,
    private readonly file: string,
  ) {}

  get isDone(): boolean {
    return this.#at === this.bytes.length;
  }

  varint(): number {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.#advance(1)]!;
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
  }

  skip(length: number): void {
    this.#advance(length);
  }

  /** The next bytes, as one character each. */
  string(length: number = this.varint()): string {
    return this.bytes.toString('latin1', this.#advance(length), this.#at);
  }

  #advance(length: number): number {
    if (!(this.#at + length <= this.bytes.length)) throw damaged(this.file, 'holds a record that ends too soon');
    this.#at += length;
    return this.#at - length;
  }
}

// The framing of LevelDB's manifests and logs: 32 KiB blocks of fragments, each after a checksum, a length and a type.

export const BLOCK_BYTES = 32_768;
const HEADER_BYTES = 7;
const [PADDING, WHOLE, FIRST, LAST] = [0, 1, 2, 4];

export interface Framed {
  readonly payload: Buffer;
  /** The offset in the file just past the record. */
  readonly end: number;
}

/** The complete records in `bytes`, which begin at `offset` in the file. A last one that is cut short is left out. */
export function* recordsIn(bytes: Buffer, offset: number, file: string): Generator<Framed> {
  let fragments: Buffer[] = [];
  let hasGap = false;
  for (let at = 0; at + HEADER_BYTES <= bytes.length; ) {
    const room = BLOCK_BYTES - ((offset + at) % BLOCK_BYTES);
    const [length, type] = [bytes.readUInt16LE(at + 4), bytes[at + 6]];
    if (room < HEADER_BYTES || (type === PADDING && length === 0)) {
      // LevelDB pads only what is too small for a header. Other zeros are harmless at the end of the file alone.
      hasGap ||= room >= HEADER_BYTES;
      at += room;
      continue;
    }
    if (hasGap) throw damaged(file, 'has a gap among its records');
    const end = at + HEADER_BYTES + length;
    if (end > bytes.length) return;
    if (!isIntact(bytes.subarray(at, end))) throw damaged(file, 'holds a record that fails its checksum');
    if (type === WHOLE || type === FIRST) fragments = [];
    fragments.push(bytes.subarray(at + HEADER_BYTES, end));
    if (type === WHOLE || type === LAST) yield { payload: Buffer.concat(fragments), end: offset + end };
    at = end;
  }
}

/** LevelDB's sequence number at the start of a log, from its first block. Undefined without an intact first batch. */
export function firstSequence(block: Buffer): number | undefined {
  if (block.length < HEADER_BYTES) return;
  const fragment = block.subarray(0, HEADER_BYTES + block.readUInt16LE(4));
  if (fragment.length < HEADER_BYTES + 8 || !isIntact(fragment)) return;
  return Number(fragment.readBigUInt64LE(HEADER_BYTES));
}

/** The checksum covers the type and the payload. */
function isIntact(fragment: Buffer): boolean {
  return fragment.readUInt32LE(0) === maskedCrc(fragment.subarray(HEADER_BYTES - 1));
}
