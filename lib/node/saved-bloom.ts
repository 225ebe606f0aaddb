// A term filter as a stopped node leaves it beside its store, to spare the next start a read of the whole store.
// The store's last batch holds a receipt for it, so no file can pass for the filter of another history.
import { crc32 } from 'node:zlib';
import { startingWith } from '../util/span.js';
import type { Operation, Store } from '../runtime/store.js';
import { BloomFilter } from '../vnode/bloom-filter.js';

const RECEIPT = 'f';
/** It goes up with any change to the hashes or the filter. Words are in the machine's byte order, which this also shows. */
const VERSION = 1;
const HEADER_BYTES = 12;

/** The parts of the file, which share the filter's memory, and what to add to the batch that will have this number. */
export function encodeBloom(bloom: BloomFilter, batch: number): { file: Uint8Array[]; receipt: Operation } {
  const header = new Uint8Array(Uint32Array.of(VERSION, bloom.size, bloom.builtSize).buffer);
  const bits = new Uint8Array(bloom.words.buffer);
  return { file: [header, bits], receipt: { key: RECEIPT, value: `${batch} ${crc32(bits, crc32(header))}` } };
}

/** Undefined unless it is whole, was saved with the store's last batch, and is as large as a new one would be. */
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
