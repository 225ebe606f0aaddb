import type { Row } from '../index/term.js';
import type { Operation } from '../runtime/store.js';
import { type ByteString, decodeShort } from '../util/bytes.js';
import { type BloomFilter, hashOf, onVnode } from './bloom-filter.js';
import { KeyRanges } from './key-ranges.js';
import { ENTRIES, entryDetails, EXPIRIES, indexPrefixLength, OBJECTS, SLOT_PREFIX_BYTES, slotOf } from './keys.js';
import { RowSet } from './row-set.js';

/** The memory that all of a cluster's resident indexes share. */
export interface ResidentBudget {
  freeBytes: number;
}

/** A resident index, as one node holds it in memory. */
export interface Resident {
  /** An index that is `'over budget'` holds no rows. */
  state: 'loading' | 'ready' | 'over budget';
  readonly vnodes: Map<number, RowSet>;
  sizeBytes: number;
  /** While the index is over budget, roughly the least memory that it would need now. */
  wantedBytes: number;
}

/** An operation that may carry its key's `bloomHash`, to save working it out again. */
export interface HashedOperation extends Operation {
  readonly hash?: number | undefined;
}

const NO_ROWS = new RowSet();
/** About what a row takes beyond its text. */
const ROW_BYTES = 16;
const RETRY_BYTES_MIN = 1 << 16;

/**
 * What a node knows of its store without reading it: a Bloom filter of each vnode's terms and keys, the rows of the
 * resident indexes, and the keys of the ranges that queries have read. The cache sees every batch and is discarded when
 * the store closes, so it cannot fall behind the disk.
 */
export class IndexCache {
  /** A Bloom filter that is being built. It is given the new writes too. */
  nextBloom: BloomFilter | undefined;
  /** How many reads went to the store because there was no Bloom filter. */
  readsWithoutBloom = 0;
  /** The resident indexes, by index prefix. */
  readonly residents = new Map<ByteString, Resident>();
  readonly ranges: KeyRanges;
  /** The reaper has looked at every expiry key before this one. */
  unreapedFrom: ByteString = EXPIRIES;

  constructor(
    private readonly budget: ResidentBudget,
    /** Undefined until a Bloom filter has been given every key in the store. */
    public bloom: BloomFilter | undefined,
    rangeBytesMax: number,
  ) {
    this.ranges = new KeyRanges(rangeBytesMax);
  }

  /** The prefixes of the resident indexes that were dropped for lack of memory. */
  get overBudget(): ByteString[] {
    return [...this.residents].filter(([, { state }]) => state === 'over budget').map(([prefix]) => prefix);
  }

  /** False means certainly absent. `hash` is the `hashOf` an object's id, or of an index prefix and a term. */
  mayHave(hash: number, vnode: number): boolean {
    if (this.bloom) return this.bloom.mayHave(onVnode(hash, vnode));
    this.readsWithoutBloom += 1;
    return true;
  }

  rowsOf(prefix: ByteString, vnode: number): RowSet | undefined {
    const resident = this.residents.size > 0 ? this.residents.get(prefix) : undefined;
    if (resident?.state !== 'ready') return;
    const rows = resident.vnodes.get(vnode) ?? NO_ROWS;
    const before = rows.sizeBytes;
    rows.flush();
    this.#charge(resident, rows.sizeBytes - before);
    return rows;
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
    if (this.residents.size === 0) return;
    for (const { key, value } of batch) {
      if (key[0] !== ENTRIES) continue;
      const length = indexPrefixLength(key);
      const resident = this.residents.get(key.slice(0, length));
      if (resident) this.place(resident, decodeShort(key, length), key.slice(length + 2), value as string | undefined);
    }
  }

  /** Sets a row to an entry's value, or removes it if there is none. An index that outgrows the budget is dropped. */
  place(resident: Resident, vnode: number, row: Row, value: string | undefined): void {
    if (resident.state === 'over budget') {
      resident.wantedBytes += (value === undefined ? -1 : 1) * (row.length + ROW_BYTES);
      return;
    }
    let rows = resident.vnodes.get(vnode);
    const before = rows?.sizeBytes ?? 0;
    if (!rows) resident.vnodes.set(vnode, (rows = new RowSet()));
    if (value === undefined) rows.delete(row);
    else rows.set(row, entryDetails(value));
    const grownBytes = rows.sizeBytes - before;
    this.#charge(resident, grownBytes);
    if (this.budget.freeBytes < 0 && grownBytes > 0 && value !== undefined) this.#empty(resident);
  }

  /** Whether a dropped index is worth loading again. The margin keeps one that barely fits from going in and out. */
  mayFitNow({ state, wantedBytes }: Resident): boolean {
    return state === 'over budget' && this.budget.freeBytes > 2 * Math.max(wantedBytes, RETRY_BYTES_MIN);
  }

  evict(prefix: ByteString): void {
    this.#empty(this.residents.get(prefix)!);
    this.residents.delete(prefix);
  }

  evictAll(): void {
    this.ranges.clear();
    for (const prefix of this.residents.keys()) this.evict(prefix);
  }

  #charge(resident: Resident, bytes: number): void {
    resident.sizeBytes += bytes;
    this.budget.freeBytes -= bytes;
  }

  #empty(resident: Resident): void {
    this.budget.freeBytes += resident.sizeBytes;
    resident.wantedBytes = resident.sizeBytes;
    resident.sizeBytes = 0;
    resident.vnodes.clear();
    resident.state = 'over budget';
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
