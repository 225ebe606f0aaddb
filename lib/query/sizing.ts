/** What one round of a query may hold, over all of its vnodes. */
const ROUND_COUNT_MAX = 16_384;
const ROUND_BYTES_MAX = 4 << 20;
const CHUNK_COUNT_MIN = 32;

export interface ChunkSize {
  readonly countMax: number;
  readonly bytesMax: number;
}

export function largestChunk(vnodes: number): ChunkSize {
  return {
    countMax: Math.max(CHUNK_COUNT_MIN, Math.ceil(ROUND_COUNT_MAX / vnodes)),
    bytesMax: Math.ceil(ROUND_BYTES_MAX / vnodes),
  };
}

/**
 * How many entries a vnode that stores `share` of the keys should read for a page of `wanted` rows. Keys are
 * hashed, so its part of the page is about Poisson, and this is that part's mean and three deviations.
 */
export function firstCount(wanted: number, share: number): number {
  const mean = wanted * Math.min(1, share);
  return Math.ceil(mean + 3 * Math.sqrt(mean) + 1);
}
