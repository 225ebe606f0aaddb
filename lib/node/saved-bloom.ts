// A node that stops saves its Bloom filter in a sidecar file, to spare the next start a read of the whole store. The
// last batch holds the file's checksum, as a receipt, so that a file from another history is never accepted.
import { crc32 } from 'node:zlib';
import { startingWith } from '../util/span.js';
import type { Operation, Store } from '../runtime/store.js';
import { BloomFilter } from '../vnode/bloom-filter.js';

const RECEIPT = 'f';
/** Raise this with any change to the hashes or the bits. It is in the machine's byte order, so it checks that too. */
const VERSION = 1;
const HEADER_BYTES = 12;

/** Returns the file's parts, which share the Bloom filter's memory, and the receipt to write in batch `batch`. */
export function encodeBloom(bloom: BloomFilter, batch: number): { file: Uint8Array[]; receipt: Operation } {
  const header = new Uint8Array(Uint32Array.of(VERSION, bloom.size, bloom.builtSize).buffer);
  const bits = new Uint8Array(bloom.words.buffer);
  return { file: [header, bits], receipt: { key: RECEIPT, value: `${batch} ${crc32(bits, crc32(header))}` } };
}

/** Returns undefined unless the file is intact, was saved with the last batch, and has the size now wanted. */
export async function loadBloom(store: Store, lastBatch: number, bloomBytes: number): Promise<BloomFilter | undefined> {
  if (!store.sidecar) return;
  const { pairs } = await store.readText(startingWith(RECEIPT), { countMax: 1, bytesMax: 1024 });
  const [batch, sum] = pairs[0]?.[1].split(' ').map(Number) ?? [];
  const file = batch === lastBatch && (await store.sidecar.read());
  if (!file || crc32(file) !== sum) return;
  const bloom = new BloomFilter(bloomBytes);
  const [version, size, builtSize] = new Uint32Array(Uint8Array.from(file.subarray(0, HEADER_BYTES)).buffer);
  if (version !== VERSION || file.length !== HEADER_BYTES + bloom.words.byteLength) return;
  new Uint8Array(bloom.words.buffer).set(file.subarray(HEADER_BYTES));
  return Object.assign(bloom, { size, builtSize });
}
