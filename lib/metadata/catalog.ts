import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { type BucketId, ownerOf, splitBucketId, typePrefix } from '../object/address.js';
import type { FeedSettings } from '../object/feed-mark.js';
import type { SeqNo } from '../object/record.js';
import { type ByteString, toText } from '../util/bytes.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import { BucketTable } from './bucket-table.js';
import { feedOf, historyAfter, type Moment } from './feed-settings.js';
import type { BucketState, IndexState, MetadataState, TypeState } from './format.js';
import type { Placement, ReplicationGroup } from './placement.js';
import { checkProps, DEFAULT_PROPS } from './props.js';
import type { Shard } from './shard.js';
import type { BucketProps } from './types.js';

export const DEFAULT_TYPE = 'default';

export interface BucketSettings {
  readonly props: BucketProps;
  readonly group: ReplicationGroup;
  /** The same array for as long as none of them changes. */
  readonly indexes: readonly IndexState[];
  /** Undefined unless the bucket has a change feed. */
  readonly feed: FeedSettings | undefined;
}

const NO_INDEXES: readonly IndexState[] = [];

/** Bucket types, props and indexes, and the id of the replication group of each, stored as `lane`. */
export class Catalog {
  readonly #types: Map<ByteString, TypeState>;
  readonly #buckets: BucketTable;
  /** For each group, how many types and buckets name it. */
  readonly #users: Map<number, number>;
  readonly #cache = new LRUCache<BucketId, BucketSettings>({ max: 1024 });
  /** Goes up whenever a bucket may have moved to another group. */
  moves = 0;

  /** With `base`, it is a draft of that catalog, and `state` is not read. It is good only until `base` next changes. */
  constructor(
    state: MetadataState,
    private readonly placement: Placement,
    base?: Catalog,
  ) {
    this.#types = new Map(base ? base.#types : []);
    this.#buckets = new BucketTable(base ? base.#buckets : undefined);
    this.#users = new Map(base ? base.#users : []);
    if (base) return;
    for (const type of state.types) this.#setType(type);
    for (const bucket of state.buckets) this.#setBucket(bucket);
  }

  settings(bucket: BucketId): BucketSettings {
    // Every call comes through here, and `peek` spares it the cache's bookkeeping. The oldest settings go first.
    const cached = this.#cache.peek(bucket);
    if (cached) return cached;
    const owner = ownerOf(bucket);
    const type = this.type(splitBucketId(owner).type);
    const own = this.#buckets.get(owner);
    const props = own ? { ...type.props, ...own.props } : type.props;
    const settings = {
      props,
      group: this.#group(own?.lane ?? type.lane),
      indexes: own?.indexes.length ? own.indexes : NO_INDEXES,
      feed: owner === bucket ? feedOf(type, own) : undefined,
    };

    this.#cache.set(bucket, settings);
    return settings;
  }

  shard(bucket: BucketId, partition: number): Shard {
    return this.settings(bucket).group.shards[partition]!;
  }

  /** The declaration of one of a bucket's indexes, if it has one. */
  index(bucket: BucketId, field: ByteString): IndexState | undefined {
    return this.settings(bucket).indexes.find((index) => index.field === field);
  }

  type(name: ByteString): Readonly<TypeState> {
    const type = this.#types.get(name);
    if (!type) throw invalidArgument(`unknown bucket type ${show(toText(name))}: create it with createBucketType`);
    return type;
  }

  get typeNames(): ByteString[] {
    return [...this.#types.keys()].sort();
  }

  /** The groups that a type's buckets are in. */
  groupsOf(name: ByteString): ReplicationGroup[] {
    const ids = [this.type(name).lane, ...this.#buckets.profilesOf(name).flatMap(({ lane }) => lane ?? [])];
    return [...new Set(ids)].map((id) => this.#group(id));
  }

  createType(name: ByteString, given: Partial<BucketProps>): void {
    const props = { ...DEFAULT_PROPS, nVal: this.type(DEFAULT_TYPE).props.nVal, ...given };
    checkProps(props, this.placement.ringSize);
    const existing = this.#types.get(name);
    if (!existing) {
      this.#setType({ name, props, lane: this.placement.groupFor(props.nVal).id });
    } else if (!isDeepStrictEqual(existing.props, { ...existing.props, ...given })) {
      const message = `bucket type ${show(toText(name))} exists with other props: change it with updateBucketType`;
      throw new RingdexError('CONFLICT', message);
    }
  }

  updateType(name: ByteString, given: Partial<BucketProps>, moment: Moment): void {
    if (name === DEFAULT_TYPE)
      throw invalidArgument("the default bucket type cannot be changed: use a bucket's setProps");
    const type = this.type(name);
    const props = { ...type.props, ...given };
    const profiles = this.#buckets.profilesOf(name);
    for (const own of [{}, ...profiles.map((profile) => profile.props)]) {
      checkProps({ ...props, ...own }, this.placement.ringSize);
    }
    const standsApart = (own: Pick<BucketState, 'lane' | 'props'>): boolean =>
      own.lane !== null || own.props.nVal !== undefined;
    const apart =
      props.nVal !== type.props.nVal && profiles.some(standsApart) ? this.#bucketsOf(name).filter(standsApart) : [];
    const feed = props.keepChangesMs === type.props.keepChangesMs ? type.feed : historyAfter(feedOf(type), moment);
    this.#setType({ name, props, feed, lane: this.#moved(type.lane, props.nVal) });
    for (const bucket of apart) {
      this.#setBucket({ ...bucket, lane: this.#moved(bucket.lane ?? type.lane, bucket.props.nVal ?? props.nVal) });
    }
    this.#tidy();
  }

  /** Merges `given` into the bucket's own props, or without it drops them. */
  setProps(id: BucketId, given: Partial<BucketProps> | undefined, moment: Moment): void {
    const type = this.type(splitBucketId(id).type);
    const bucket = this.#stateOf(id);
    const own = given ? { ...bucket.props, ...given } : {};
    const props = { ...type.props, ...own };
    checkProps(props, this.placement.ringSize);
    const feed =
      own.keepChangesMs === bucket.props.keepChangesMs
        ? bucket.feed
        : props.keepChangesMs
          ? historyAfter(feedOf(type, bucket), moment)
          : undefined;
    this.#setBucket({ ...bucket, props: own, feed, lane: this.#moved(bucket.lane ?? type.lane, props.nVal) });
    this.#tidy();
  }

  /** Whether every object of a bucket that has a feed is known to be in it. */
  isFeedFilled(id: BucketId): boolean {
    return (this.#buckets.get(id)?.filledSince ?? 0) === this.settings(id).feed?.since;
  }

  /** Notes that every object has a mark from `since` on, or with undefined forgets that. */
  setFeedFilled(id: BucketId, filledSince: SeqNo | undefined): void {
    this.#setBucket({ ...this.#stateOf(id), filledSince });
  }

  residents(): [BucketId, IndexState][] {
    const isResident = ({ resident, state }: IndexState): boolean =>
      resident && (state === 'ready' || state === 'building');
    return this.#buckets
      .withResidents()
      .flatMap(({ id, indexes }) => indexes.filter(isResident).map((index): [BucketId, IndexState] => [id, index]));
  }

  /** Declares or changes an index, or without `index` forgets it. A change in place is not saved without this call. */
  setIndex(id: BucketId, field: ByteString, index: IndexState | undefined): void {
    const { group } = this.settings(id);
    const bucket = this.#stateOf(id);
    const others = bucket.indexes.filter((other) => other.field !== field);
    const indexes = index ? [...others, index].sort((a, b) => (a.field < b.field ? -1 : 1)) : others;
    this.#setBucket({ ...bucket, indexes });
    this.#tidy();
    this.placement.requireSave(group);
  }

  /** Joins groups that have become alike, so that changes of n_val leave nothing behind. */
  mergeGroups(): void {
    const kept = new Map<number, ReplicationGroup>();
    const merged = new Map<number | null, number>();
    for (const group of this.placement.groups.values()) {
      if (!group.shards.every((shard) => shard.isHealthy)) continue;
      const into = kept.get(group.nVal);
      if (!into) {
        kept.set(group.nVal, group);
        continue;
      }
      merged.set(group.id, into.id);
    }
    if (merged.size === 0) return;
    this.moves += 1;
    for (const into of new Set(merged.values())) this.placement.voidAnswers(this.#group(into));
    for (const type of this.#types.values()) this.#setType({ ...type, lane: merged.get(type.lane) ?? type.lane });
    for (const bucket of this.#buckets.all()) {
      const lane = merged.get(bucket.lane) ?? bucket.lane;
      if (lane !== bucket.lane || lane === this.#typeOf(bucket).lane) this.#setBucket({ ...bucket, lane });
    }
    this.#tidy();
  }

  /** Without `withBuckets` it lists none, for a caller that has them from elsewhere. */
  snapshot(withBuckets = true): Pick<MetadataState, 'types' | 'buckets'> {
    return { types: [...this.#types.values()], buckets: withBuckets ? this.#buckets.all() : [] };
  }

  /** The buckets in the form that `encodeState` takes. */
  encodedBuckets(): Uint8Array[] {
    return this.#buckets.encoded();
  }

  #group(id: number): ReplicationGroup {
    return this.placement.groups.get(id)!;
  }

  #stateOf(id: BucketId): BucketState {
    return this.#buckets.get(id) ?? { id, props: {}, lane: null, indexes: NO_INDEXES };
  }

  #typeOf({ id }: BucketState): Readonly<TypeState> {
    return this.type(splitBucketId(id).type);
  }

  #bucketsOf(type: ByteString): BucketState[] {
    const prefix = typePrefix(type);
    return this.#buckets.ids().flatMap((id) => (id.startsWith(prefix) ? this.#buckets.get(id)! : []));
  }

  /** The group for what is now in group `id`, if it is to have `nVal` replicas. */
  #moved(id: number, nVal: number): number {
    const group = this.#group(id);
    if (group.nVal === nVal) return id;
    this.moves += 1;
    return this.placement.fork(group, nVal).id;
  }

  #setType(type: TypeState): void {
    this.#countUser(this.#types.get(type.name)?.lane, -1);
    this.#countUser(type.lane, 1);
    this.#types.set(type.name, type);
  }

  /** Settings that say nothing any more are dropped. */
  #setBucket(bucket: BucketState): void {
    const lane = bucket.lane === this.#typeOf(bucket).lane ? null : bucket.lane;
    this.#countUser(this.#buckets.get(bucket.id)?.lane, -1);
    this.#countUser(lane, 1);
    const hasFeedState = (bucket.feed ?? bucket.filledSince) !== undefined;
    if (lane === null && !hasFeedState && Object.keys(bucket.props).length + bucket.indexes.length === 0)
      this.#buckets.delete(bucket.id);
    else this.#buckets.set({ ...bucket, lane });
  }

  #countUser(lane: number | null | undefined, change: number): void {
    if (typeof lane === 'number') this.#users.set(lane, (this.#users.get(lane) ?? 0) + change);
  }

  /** Ends a change, by dropping the groups that nothing is in. */
  #tidy(): void {
    this.#cache.clear();
    for (const group of this.placement.groups.values()) {
      if (this.#users.get(group.id)) continue;
      this.#users.delete(group.id);
      this.placement.dropGroup(group);
    }
  }
}
