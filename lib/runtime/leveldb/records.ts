// The framing of LevelDB's manifests and logs: 32 KiB blocks of fragments, each after a checksum, a length and a type.
import { damaged, maskedCrc } from './coding.js';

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
