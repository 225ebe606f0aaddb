import murmurhash from 'murmurhash';
import type { ByteString } from '../util/bytes.js';

const SCRATCH_BYTES = 512;
const scratch = new Uint8Array(SCRATCH_BYTES);
/** The hash takes a whole array, so one view of the scratch space is kept for each length. */
const scratchViews = Array.from<Uint8Array | undefined>({ length: SCRATCH_BYTES + 1 });

/**
 * The top bits of MurmurHash3 x86_32 (seed 0) over type, bucket and key, each after its length as a big-endian u32.
 * This is part of the disk format. `ringSize` is a power of two.
 */
export function partitionOf(type: ByteString, bucket: ByteString, key: ByteString, ringSize: number): number {
  const length = 12 + type.length + bucket.length + key.length;
  const bytes =
    length <= SCRATCH_BYTES ? (scratchViews[length] ??= scratch.subarray(0, length)) : new Uint8Array(length);
  writePart(bytes, writePart(bytes, writePart(bytes, 0, type), bucket), key);
  return Math.floor((murmurhash.v3(bytes, 0) * ringSize) / 2 ** 32);
}

/** Returns the offset after the part. */
function writePart(bytes: Uint8Array, at: number, part: ByteString): number {
  const { length } = part;
  bytes[at] = length >>> 24;
  bytes[at + 1] = length >>> 16;
  bytes[at + 2] = length >>> 8;
  bytes[at + 3] = length;
  for (let index = 0; index < length; index++) bytes[at + 4 + index] = part.charCodeAt(index);
  return at + 4 + length;
}
