import type { ByteString } from '../util/bytes.js';
import { type BucketId, splitBucketId } from '../object/address.js';
import type { BucketProps } from './types.js';
import type { BucketState } from './format.js';

/** Buckets that were added at about the same time. What is worked out from them is kept until one changes. */
interface Block {
  readonly buckets: Map<BucketId, BucketState>;
  encoded?: Uint8Array;
  withResidents?: BucketState[];
}

/** How some of a type's buckets are replicated. There are few of these, however many buckets there are. */
export interface Profile {
  readonly lane: number | null;
  readonly props: Partial<BucketProps>;
  readonly count: number;
}

const BLOCK_SIZE = 128;
const PROFILED_PROPS = ['nVal', 'r', 'pr', 'w', 'dw', 'pw'];

/**
 * The buckets that have settings of their own, in the order in which they got them. Changing one, drafting the table
 * and encoding it visit only the buckets of a block that has changed. So every change must go through `set` or `delete`.
 */
export class BucketTable {
  readonly #blocks: Map<number, Block>;
  /** The number of each bucket's block. A draft lists only the buckets that it has set. */
  readonly #places = new Map<BucketId, number>();
  readonly #profiles: Map<ByteString, ReadonlyMap<string, Profile>>;
  #added: number;

  /** With `base`, it is a draft that shares what it has not changed. It is good only until `base` next changes. */
  constructor(private readonly base?: BucketTable) {
    this.#blocks = new Map(base ? base.#blocks : []);
    this.#profiles = new Map(base ? base.#profiles : []);
    this.#added = base ? base.#added : 0;
  }

  /** A draft gives out its own copy of a bucket's indexes, since a change may alter one in place. */
  get(id: BucketId): BucketState | undefined {
    const bucket = this.#find(id);
    if (!this.base || !bucket?.indexes.length || this.#places.has(id)) return bucket;
    const copy = structuredClone(bucket);
    this.set(copy);
    return copy;
  }

  set(bucket: BucketState): void {
    const old = this.#find(bucket.id);
    const place = old ? this.#placeOf(bucket.id)! : Math.floor(this.#added++ / BLOCK_SIZE);
    if (old) this.#count(old, -1);
    this.#count(bucket, 1);
    this.#places.set(bucket.id, place);
    this.#edit(place).set(bucket.id, bucket);
  }

  delete(id: BucketId): void {
    const old = this.#find(id);
    if (!old) return;
    const place = this.#placeOf(id)!;
    const buckets = this.#edit(place);
    this.#count(old, -1);
    this.#places.delete(id);
    buckets.delete(id);
    if (buckets.size === 0) this.#blocks.delete(place);
  }

  ids(): BucketId[] {
    return [...this.#blocks.values()].flatMap(({ buckets }) => [...buckets.keys()]);
  }

  all(): BucketState[] {
    return [...this.#blocks.values()].flatMap(({ buckets }) => [...buckets.values()]);
  }

  withResidents(): BucketState[] {
    const hasOne = ({ indexes }: BucketState): boolean => indexes.some(({ resident }) => resident);
    return [...this.#blocks.values()].flatMap(
      (block) => (block.withResidents ??= [...block.buckets.values()].filter(hasOne)),
    );
  }

  profilesOf(type: ByteString): Profile[] {
    return [...(this.#profiles.get(type)?.values() ?? [])];
  }

  /** The buckets as JSON, in runs that need only commas between them and brackets around them. */
  encoded(): Uint8Array[] {
    return Array.from(
      this.#blocks.values(),
      (block) => (block.encoded ??= Buffer.from(JSON.stringify([...block.buckets.values()]).slice(1, -1))),
    );
  }

  #placeOf(id: BucketId): number | undefined {
    return this.#places.get(id) ?? (this.base ? this.base.#placeOf(id) : undefined);
  }

  #find(id: BucketId): BucketState | undefined {
    return this.#blocks.get(this.#placeOf(id) ?? -1)?.buckets.get(id);
  }

  /** A block's buckets, ready to be changed. */
  #edit(place: number): Map<BucketId, BucketState> {
    const block = this.#blocks.get(place);
    const isShared = this.base !== undefined && block === this.base.#blocks.get(place);
    const buckets = block && !isShared ? block.buckets : new Map(block?.buckets);
    this.#blocks.set(place, { buckets });
    return buckets;
  }

  #count({ id, lane, props }: BucketState, change: number): void {
    const { type } = splitBucketId(id);
    const text = JSON.stringify(props, PROFILED_PROPS);
    const key = `${lane} ${text}`;
    const profiles = new Map(this.#profiles.get(type));
    const count = (profiles.get(key)?.count ?? 0) + change;
    if (count === 0) profiles.delete(key);
    else profiles.set(key, { lane, props: JSON.parse(text) as Partial<BucketProps>, count });
    this.#profiles.set(type, profiles);
  }
}
