import { isDeepStrictEqual } from 'node:util';
import { type ByteString, toText } from '../bytes.js';
import { invalidArgument, RingdexError, show } from '../errors.js';
import { type BucketId, splitBucketId, typePrefix } from '../object/id.js';
import { ownerOf } from '../object/lookup.js';
import type { BucketProps } from './options.js';
import type { Lane, Placement } from './placement.js';
import { checkProps, DEFAULT_PROPS } from './props.js';
import type { BucketState, ControlState, IndexState, TypeState } from './state.js';

export const DEFAULT_TYPE = 'default';

export interface BucketSettings {
  readonly props: BucketProps;
  readonly lane: Lane;
  /** The same array for as long as none of them changes. */
  readonly indexes: readonly IndexState[];
}

const NO_INDEXES: readonly IndexState[] = [];
const CACHED_MAX = 1024;

/** Bucket types and bucket props, and the lane that each bucket is in. Change them through `Saver.commit`. */
export class Catalog {
  readonly #placement: Placement;
  readonly #types: Map<ByteString, TypeState>;
  readonly #buckets: Map<BucketId, BucketState>;
  readonly #cache = new Map<BucketId, BucketSettings>();

  constructor(state: ControlState, placement: Placement) {
    this.#placement = placement;
    this.#types = new Map(state.types.map((type) => [type.name, type]));
    this.#buckets = new Map(state.buckets.map((bucket) => [bucket.id, bucket]));
  }

  settings(bucket: BucketId): BucketSettings {
    const cached = this.#cache.get(bucket);
    if (cached) return cached;
    const owner = ownerOf(bucket);
    const type = this.type(splitBucketId(owner).type);
    const own = this.#buckets.get(owner);
    const props = own ? { ...type.props, ...own.props } : type.props;
    const settings = {
      props,
      lane: this.#lane(own?.lane ?? type.lane),
      indexes: own?.indexes.length ? own.indexes : NO_INDEXES,
    };
    if (this.#cache.size === CACHED_MAX) this.#cache.clear();
    this.#cache.set(bucket, settings);
    return settings;
  }

  type(name: ByteString): Readonly<TypeState> {
    const type = this.#types.get(name);
    if (!type) throw invalidArgument(`unknown bucket type ${show(toText(name))}: create it with createBucketType`);
    return type;
  }

  typeNames(): ByteString[] {
    return [...this.#types.keys()];
  }

  /** The lanes that a type's buckets are in. */
  lanesOf(name: ByteString): Lane[] {
    const ids = [this.type(name).lane, ...this.#bucketsOf(name).flatMap(({ lane }) => lane ?? [])];
    return [...new Set(ids)].map((id) => this.#lane(id));
  }

  createType(name: ByteString, given: Partial<BucketProps>): void {
    const props = { ...DEFAULT_PROPS, nVal: this.type(DEFAULT_TYPE).props.nVal, ...given };
    checkProps(props, this.#placement.ringSize);
    const existing = this.#types.get(name);
    if (!existing) {
      this.#types.set(name, { name, props, lane: this.#placement.laneFor(props.nVal).id });
    } else if (!isDeepStrictEqual(existing.props, { ...existing.props, ...given })) {
      const message = `bucket type ${show(toText(name))} exists with other props: change it with updateBucketType`;
      throw new RingdexError('CONFLICT', message);
    }
  }

  updateType(name: ByteString, given: Partial<BucketProps>): void {
    if (name === DEFAULT_TYPE)
      throw invalidArgument("the default bucket type cannot be changed: use a bucket's setProps");
    const type = this.type(name);
    const props = { ...type.props, ...given };
    const buckets = this.#bucketsOf(name);
    for (const own of [{}, ...buckets.map((bucket) => bucket.props)]) {
      checkProps({ ...props, ...own }, this.#placement.ringSize);
    }
    for (const bucket of buckets) {
      if (bucket.lane === null && bucket.props.nVal === undefined) continue;
      bucket.lane = this.#moved(bucket.lane ?? type.lane, bucket.props.nVal ?? props.nVal);
    }
    this.#types.set(name, { name, props, lane: this.#moved(type.lane, props.nVal) });
    this.#tidy();
  }

  /** Merges `given` into the bucket's own props, or without it drops them. */
  setProps(id: BucketId, given: Partial<BucketProps> | undefined): void {
    const type = this.type(splitBucketId(id).type);
    const bucket = this.#buckets.get(id) ?? { id, props: {}, lane: null, indexes: NO_INDEXES };
    const own = given ? { ...bucket.props, ...given } : {};
    const props = { ...type.props, ...own };
    checkProps(props, this.#placement.ringSize);
    bucket.props = own;
    bucket.lane = this.#moved(bucket.lane ?? type.lane, props.nVal);
    this.#buckets.set(id, bucket);
    this.#tidy();
  }

  residents(): [BucketId, IndexState][] {
    const isResident = ({ resident, state }: IndexState): boolean =>
      resident && (state === 'ready' || state === 'building');
    return [...this.#buckets.values()].flatMap(({ id, indexes }) =>
      indexes.filter(isResident).map((index): [BucketId, IndexState] => [id, index]),
    );
  }

  /** Declares or changes an index, or without `index` forgets it. */
  setIndex(id: BucketId, field: ByteString, index: IndexState | undefined): void {
    const { lane } = this.settings(id);
    const bucket = this.#buckets.get(id) ?? { id, props: {}, lane: null, indexes: NO_INDEXES };
    const others = bucket.indexes.filter((other) => other.field !== field);
    bucket.indexes = index ? [...others, index].sort((a, b) => (a.field < b.field ? -1 : 1)) : others;
    this.#buckets.set(id, bucket);
    this.#tidy();
    this.#placement.awaitSave(lane);
  }

  /** Joins lanes that have become alike, so that changes of n_val leave nothing behind. */
  mergeLanes(): void {
    const kept = new Map<number, Lane>();
    let merged = false;
    for (const lane of this.#placement.lanes.values()) {
      if (!lane.shards.every((shard) => shard.isWhole)) continue;
      const into = kept.get(lane.nVal);
      if (!into) {
        kept.set(lane.nVal, lane);
        continue;
      }
      for (const user of [...this.#types.values(), ...this.#buckets.values()]) {
        if (user.lane === lane.id) user.lane = into.id;
      }
      this.#placement.voidAnswers(into);
      merged = true;
    }
    if (merged) this.#tidy();
  }

  snapshot(): Pick<ControlState, 'types' | 'buckets'> {
    return { types: [...this.#types.values()], buckets: [...this.#buckets.values()] };
  }

  #lane(id: number): Lane {
    return this.#placement.lanes.get(id)!;
  }

  #bucketsOf(type: ByteString): BucketState[] {
    return [...this.#buckets.values()].filter(({ id }) => id.startsWith(typePrefix(type)));
  }

  /** The lane for what is now in lane `id`, if it is to have `nVal` replicas. */
  #moved(id: number, nVal: number): number {
    const lane = this.#lane(id);
    return lane.nVal === nVal ? id : this.#placement.fork(lane, nVal).id;
  }

  /** Drops the settings and lanes that say nothing any more. */
  #tidy(): void {
    this.#cache.clear();
    for (const bucket of this.#buckets.values()) {
      if (bucket.lane === this.type(splitBucketId(bucket.id).type).lane) bucket.lane = null;
      if (bucket.lane === null && Object.keys(bucket.props).length + bucket.indexes.length === 0)
        this.#buckets.delete(bucket.id);
    }
    const used = new Set([...this.#types.values(), ...this.#buckets.values()].map(({ lane }) => lane));
    for (const lane of this.#placement.lanes.values()) if (!used.has(lane.id)) this.#placement.dropLane(lane);
  }
}
