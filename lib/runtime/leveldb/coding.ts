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
  readonly #bytes: Buffer;
  readonly #file: string;
  #at = 0;

  constructor(bytes: Buffer, file: string) {
    this.#bytes = bytes;
    this.#file = file;
  }

  get isDone(): boolean {
    return this.#at === this.#bytes.length;
  }

  varint(): number {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.#bytes[this.#advance(1)]!;
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
  }

  skip(length: number): void {
    this.#advance(length);
  }

  /** The next bytes, as one character each. */
  string(length: number = this.varint()): string {
    return this.#bytes.toString('latin1', this.#advance(length), this.#at);
  }

  #advance(length: number): number {
    if (!(this.#at + length <= this.#bytes.length)) throw damaged(this.#file, 'holds a record that ends too soon');
    this.#at += length;
    return this.#at - length;
  }
}
