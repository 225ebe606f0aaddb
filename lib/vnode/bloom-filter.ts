import { crc32 } from 'node:zlib';
import type { Operation, Store } from '../runtime/store.js';
import { type ByteString, startingWith } from '../util/bytes.js';

const WORDS_PER_BLOCK = 8;
/** At this many bits an item, about one query in a hundred reads a vnode for nothing. */
const BITS_PER_ITEM = 10;

/** Hashes `text` with FNV-1a, continuing from `hash`. */
export function hashOf(text: ByteString, hash: number = 0x811c9dc5 | 0): number {
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash;
}

/** The Bloom filter's hash of a term or key on one vnode. The vnode comes last, so replicas share the other work. */
export function onVnode(hash: number, vnode: number): number {
  return (scramble(hash) + vnode) | 0;
}

function scramble(hash: number): number {
  const mixed = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  const more = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return more ^ (more >>> 16);
}

/** A Bloom filter of hashes, each of which sets five bits in one cache line. Items cannot be removed from it. */
export class BloomFilter {
  readonly words: Int32Array;
  readonly #blocks: number;
  /** Roughly how many distinct items it holds. */
  size = 0;
  /** How many of them were there when it was built. */
  builtSize = 0;

  constructor(bytes: number) {
    this.#blocks = Math.max(1, bytes / (4 * WORDS_PER_BLOCK)) | 0;
    this.words = new Int32Array(this.#blocks * WORDS_PER_BLOCK);
  }

  get capacity(): number {
    return (this.words.length * 32) / BITS_PER_ITEM;
  }

  /** Whether it is over capacity and has doubled since it was built, so that a rebuilt one may be much emptier. */
  get isSaturated(): boolean {
    return this.size > Math.max(this.capacity, 2 * this.builtSize);
  }

  add(hash: number): void {
    if (!this.#visit(hash, true)) this.size += 1;
  }

  mayHave(hash: number): boolean {
    return this.#visit(hash, false);
  }

  #visit(hash: number, sets: boolean): boolean {
    const words = this.words;
    const spread = scramble(hash);
    const block = ((spread >>> 1) % this.#blocks) * WORDS_PER_BLOCK;
    let bits = scramble(spread + 1);
    const first = bits >>> 29;
    let wasThere = true;
    for (let probe = 0; probe < 5; probe++, bits >>>= 5) {
      const word = block + ((first + probe) & (WORDS_PER_BLOCK - 1));
      const mask = 1 << (bits & 31);
      if ((words[word]! & mask) !== 0) continue;
      if (!sets) return false;
      wasThere = false;
      words[word]! |= mask;
    }
    return wasThere;
  }
}

// A node that stops saves its Bloom filter in a sidecar file, to spare the next start a read of the whole store. The
// last batch holds the file's checksum, as a receipt, so that a file from another history is never accepted.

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
