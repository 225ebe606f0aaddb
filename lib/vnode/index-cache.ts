import type { Operation } from '../runtime/store.js';
import { type ByteString, decodeShort } from '../util/bytes.js';
import { type BloomFilter, hashOf, onVnode } from './bloom-filter.js';
import type { CachePool } from './cache-pool.js';
import { CachedIndex } from './cached-index.js';
import { Demand } from './demand.js';
import { KeyRanges } from './key-ranges.js';
import { ENTRIES, EXPIRIES, indexPrefixLength, OBJECTS, SLOT_PREFIX_BYTES, slotOf } from './keys.js';

/** An operation that may carry its key's `bloomHash`, to save working it out again. */
export interface HashedOperation extends Operation {
  readonly hash?: number | undefined;
}

/** About what a row takes beyond its text. */
const ROW_BYTES = 16;
const RETRY_BYTES_MIN = 1 << 16;

/**
 * What a node knows of its store without reading it: a Bloom filter of each vnode's terms and keys, the rows of resident
 * and much-read indexes, and the keys of the ranges that joins have read. The cache sees every batch and is discarded when
 * the store closes, so it cannot fall behind the disk.
 */
export class IndexCache {
  /** A Bloom filter that is being built. It is given the new writes too. */
  nextBloom: BloomFilter | undefined;
  /** How many reads went to the store because there was no Bloom filter. */
  readsWithoutBloom = 0;
  /** By index prefix. */
  readonly #indexes = new Map<ByteString, CachedIndex>();
  /** The resident indexes that were dropped for lack of memory, each with roughly the least that it would need now. */
  readonly #overBudget = new Map<ByteString, number>();
  /** False once a write has failed, since it may or may not have been stored. */
  #isTrusted = true;
  readonly demand: Demand;
  readonly ranges: KeyRanges;
  /** The reaper has looked at every expiry key before this one. */
  unreapedFrom: ByteString = EXPIRIES;

  constructor(
    readonly pool: CachePool,
    /** Undefined until a Bloom filter has been given every key in the store. */
    public bloom: BloomFilter | undefined,
    rangeBytesMax: number,
  ) {
    this.ranges = new KeyRanges(rangeBytesMax);
    this.demand = new Demand(pool);
  }

  /** The prefixes of the resident indexes that were dropped for lack of memory. */
  get overBudget(): ByteString[] {
    return [...this.#overBudget.keys()];
  }

  /** False means certainly absent. `hash` is the `hashOf` an object's id, or of an index prefix and a term. */
  mayHave(hash: number, vnode: number): boolean {
    if (this.bloom) return this.bloom.mayHave(onVnode(hash, vnode));
    this.readsWithoutBloom += 1;
    return true;
  }

  indexAt(prefix: ByteString): CachedIndex | undefined {
    return this.#indexes.get(prefix);
  }

  /** Where to load an index's rows, unless none may be loaded. Pinning one drops what was cached of it. */
  toLoad(prefix: ByteString, isPinned: boolean): CachedIndex | undefined {
    const held = this.#indexes.get(prefix);
    const hasRoom = isPinned ? !this.#overBudget.has(prefix) : this.pool.pinnedBytes < this.pool.limitBytes;
    if (!this.#isTrusted || !hasRoom) return undefined;
    if (held && (held.isPinned || !isPinned)) return held;
    this.#drop(prefix);
    const index = new CachedIndex(this.pool, isPinned, () => {
      if (this.#indexes.get(prefix) === index) this.#indexes.delete(prefix);
    });
    this.#indexes.set(prefix, index);
    return index;
  }

  /** Call before the batch is written, because a write that reports failure may still have been stored. */
  addToBloom(batch: readonly HashedOperation[]): void {
    const { bloom, nextBloom } = this;
    if (!bloom && !nextBloom) return;
    for (const { key, value, hash: known } of batch) {
      const hash = value === undefined ? undefined : (known ?? bloomHash(key));
      if (hash === undefined) continue;
      bloom?.add(hash);
      nextBloom?.add(hash);
    }
  }

  /** Call once the batch is written. */
  apply(batch: readonly Operation[]): void {
    this.ranges.apply(batch);
    for (const { key, value } of batch) {
      if (key[0] === EXPIRIES && value !== undefined && key < this.unreapedFrom) this.unreapedFrom = key;
    }
    if (this.#indexes.size + this.#overBudget.size === 0) return;
    for (const { key, value } of batch) {
      if (key[0] === ENTRIES) this.#applyEntry(key, value as string | undefined);
    }
    this.pool.trim();
  }

  /** Call when an index has grown. A resident one that has passed the budget is from then on cached like any other. */
  checkPinned(prefix: ByteString, index: CachedIndex): void {
    if (!index.isPinned || this.pool.pinnedBytes <= this.pool.pinnedBytesMax) return;
    if (this.#indexes.get(prefix) !== index) return;
    this.#overBudget.set(prefix, index.sizeBytes);
    this.#drop(prefix);
  }

  /** Lets go of the pinned indexes that are no longer resident, and gives those that were dropped another try if they may fit. */
  review(residents: readonly ByteString[]): void {
    for (const [prefix, { isPinned }] of this.#indexes) if (isPinned && !residents.includes(prefix)) this.#drop(prefix);
    const freeBytes = this.pool.pinnedBytesMax - this.pool.pinnedBytes;
    for (const [prefix, wantedBytes] of this.#overBudget) {
      // The margin keeps an index that barely fits from going in and out.
      if (!residents.includes(prefix) || freeBytes > 2 * Math.max(wantedBytes, RETRY_BYTES_MIN))
        this.#overBudget.delete(prefix);
    }
  }

  evictAll(): void {
    this.ranges.clear();
    this.#overBudget.clear();
    for (const prefix of this.#indexes.keys()) this.#drop(prefix);
  }

  /** Drops all the rows for good. Call it when the store closes, or a write to it fails. */
  abandon(): void {
    this.#isTrusted = false;
    this.evictAll();
  }

  #applyEntry(key: ByteString, value: string | undefined): void {
    const length = indexPrefixLength(key);
    const prefix = key.slice(0, length);
    const wantedBytes = this.#overBudget.size > 0 ? this.#overBudget.get(prefix) : undefined;
    if (wantedBytes !== undefined)
      this.#overBudget.set(prefix, wantedBytes + (value === undefined ? -1 : 1) * (key.length - length + ROW_BYTES));
    const index = this.#indexes.get(prefix);
    if (!index) return;
    const before = index.sizeBytes;
    index.write(key.slice(length), value);
    if (value !== undefined && index.sizeBytes > before) this.checkPinned(prefix, index);
  }

  #drop(prefix: ByteString): void {
    this.#indexes.get(prefix)?.clear();
    this.#indexes.delete(prefix);
  }
}

/** The hash under which a store key goes into the Bloom filter. Only objects and entries have one. */
export function bloomHash(key: ByteString): number | undefined {
  if (key[0] === OBJECTS) return onVnode(hashOf(key.slice(SLOT_PREFIX_BYTES)), slotOf(key).vnode);
  if (key[0] !== ENTRIES) return;
  const length = indexPrefixLength(key);
  const term = key.slice(length + 2, key.indexOf('\0', length + 2));
  return onVnode(hashOf(term, hashOf(key.slice(0, length))), decodeShort(key, length));
}
