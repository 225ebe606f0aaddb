// A term filter as a stopped node leaves it beside its store, to spare the next start a read of the whole store.
import { crc32 } from 'node:zlib';
import { TermFilter } from '../vnode/term-filter.js';
import type { StoreIdentity } from './journal.js';

/** It goes up with any change to the hashes or the filter. Words are in the machine's byte order, which this also shows. */
const VERSION = 1;
const HEADER_BYTES = 16;

/** A filter is right only for the store that it saw, and only until the next batch. */
function checksum({ storeId, batches }: StoreIdentity, saved: Uint8Array): number {
  return crc32(saved.subarray(4), crc32(`${storeId} ${batches}`));
}

export function encodeFilter(filter: TermFilter, store: StoreIdentity): Uint8Array {
  const saved = new Uint32Array(HEADER_BYTES / 4 + filter.words.length);
  saved.set([0, VERSION, filter.size, filter.builtSize]);
  saved.set(filter.words, HEADER_BYTES / 4);
  const bytes = new Uint8Array(saved.buffer);
  saved[0] = checksum(store, bytes);
  return bytes;
}

/** Undefined unless it is whole, up to date, and as large as a new one of `filterBytes` would be. */
export function decodeFilter(saved: Uint8Array, store: StoreIdentity, filterBytes: number): TermFilter | undefined {
  const filter = new TermFilter(filterBytes);
  if (saved.length !== HEADER_BYTES + filter.words.byteLength) return;
  const [sum, version, size, builtSize] = new Uint32Array(Uint8Array.from(saved.subarray(0, HEADER_BYTES)).buffer);
  if (version !== VERSION || sum !== checksum(store, saved)) return;
  new Uint8Array(filter.words.buffer).set(saved.subarray(HEADER_BYTES));
  return Object.assign(filter, { size, builtSize });
}
