import type { Job, JobProgress } from '../jobs/types.js';
import type { BucketProps } from '../metadata/types.js';
import type { Explanation, IndexStats } from '../query/types.js';
import type { Quota } from '../rpc/types.js';
import type * as objects from './object-types.js';
import type { HandleOptions, PortableBucket, PortableIndexes } from './portable-types.js';
import type * as queries from './query-types.js';

export type { Encoding } from './portable-types.js';

type Flag = boolean | undefined;
type ValuesOption = queries.ValuesOption;
type TermRow<Index extends string, Text extends objects.Key> = queries.Row<queries.TermOf<Index, Text>, Text>;

export interface BucketOptions<Value = unknown> extends HandleOptions<Value> {
  readonly quota?: Quota | undefined;
  /** Derives entries on each write through this handle. The write's own terms count only for indexes that it does not name. */
  readonly indexes?: ((value: Value) => objects.Indexes | PortableIndexes | null | undefined) | undefined;
}

/** A handle on one bucket. `Text` is the form in which keys and `_bin` terms come back. */
export interface Bucket<Value = unknown, Text extends objects.Key = string> extends PortableBucket<Value, Text> {
  put(key: objects.Key, value: Value, options?: objects.PutOptions): Promise<objects.PutResult>;
  get(key: objects.Key, options?: objects.GetOptions): Promise<objects.BucketObject<Value, Text> | undefined>;
  delete(key: objects.Key, options?: objects.DeleteOptions): Promise<void>;
  getMany(
    keys: Iterable<objects.Key>,
    options?: objects.GetOptions,
  ): Promise<(objects.BucketObject<Value, Text> | undefined)[]>;
  putMany(
    items: Iterable<objects.PutManyItem<Value>> | AsyncIterable<objects.PutManyItem<Value>>,
    options?: objects.PutManyOptions,
  ): Promise<objects.PutManyResult>;

  /**
   * Changes an object atomically, and resolves to the result. It keeps meta, expiry and hand-written entries.
   * @example
   * await users.update('ann', { $inc: { logins: 1 } });
   * await users.update('ann', (user) => ({ ...user, name: 'Anne' }));
   */
  update(
    key: objects.Key,
    update: Operators,
    options?: UpdateOptions<Partial<Value>>,
  ): Promise<objects.BucketObject<Value, Text>>;
  update(
    key: objects.Key,
    update: Update<Value>,
    options?: UpdateOptions<Value>,
  ): Promise<objects.BucketObject<Value, Text>>;
  /**
   * Runs a job that changes, exactly once, each object that matches for as long as the job runs.
   * @example
   * const minors = { index: 'age_int', lt: 18 } as const;
   * await users.updateWhere(minors, { $set: { plan: 'junior' } });
   */
  updateWhere<Index extends string>(
    query: queries.Selector<Index> & queries.Restrictions,
    update: Update<Value>,
    options?: UpdateWhereOptions,
  ): Promise<Job>;
  deleteWhere<Index extends string>(
    query: queries.Selector<Index> & queries.Restrictions,
    options?: JobOptions,
  ): Promise<Job>;

  /**
   * Declares an index for every later write, and backfills the rest as a job. The same call again changes nothing.
   * @example
   * await users.createIndex('email_bin', { path: 'email', unique: true });
   * const { keys } = await users.query({ index: 'email_bin', eq: 'ann@example.com' });
   */
  createIndex(name: string, options?: IndexOptions): Promise<Job>;
  listIndexes(): Promise<IndexDefinition[]>;
  /** Resolves once what the declaration added is gone. */
  dropIndex(name: string): Promise<void>;

  query<Index extends string, const Values extends ValuesOption = undefined, Metadata extends Flag = undefined>(
    query: queries.Condition<Index> & queries.QueryOptions<Values, Metadata>,
  ): Promise<queries.Page<TermRow<Index, Text> & queries.RowExtras<Value, Text, Values, Metadata>>>;
  /** Without a single condition on terms, a row has no term. */
  query<Index extends string, const Values extends ValuesOption = undefined, Metadata extends Flag = undefined>(
    query: queries.Selector<Index> & queries.QueryOptions<Values, Metadata>,
  ): Promise<queries.Page<queries.KeyRow<Text> & queries.RowExtras<Value, Text, Values, Metadata>>>;
  stream<Index extends string, const Values extends ValuesOption = undefined, Metadata extends Flag = undefined>(
    query: queries.Condition<Index> & queries.StreamOptions<Values, Metadata>,
  ): AsyncGenerator<TermRow<Index, Text> & queries.RowExtras<Value, Text, Values, Metadata>, void>;
  stream<Index extends string, const Values extends ValuesOption = undefined, Metadata extends Flag = undefined>(
    query: queries.Selector<Index> & queries.StreamOptions<Values, Metadata>,
  ): AsyncGenerator<queries.KeyRow<Text> & queries.RowExtras<Value, Text, Values, Metadata>, void>;
  /**
   * Counts a query's rows on the vnodes.
   * @example
   * const adults = await users.count({ index: 'age_int', gte: 18 });
   * const everyone = await users.count({ index: '$bucket' });
   */
  count<Index extends string>(query: queries.Selector<Index> & queries.StreamOptions): Promise<number>;
  /** Counts a query's rows for each term, in the terms' order. */
  countByTerm<Index extends string>(
    query: queries.Condition<Index> & Omit<queries.StreamOptions, 'limit' | 'distinct'>,
  ): Promise<{ term: queries.TermOf<Index, Text>; count: number }[]>;
  /** Reads the whole index, and resolves to exact figures about it. */
  indexStats(index: string, options?: queries.StatsOptions): Promise<IndexStats>;
  /** Describes how the query would run. It samples the indexes, and reads no object. */
  explain<Index extends string>(query: queries.Selector<Index> & queries.QueryOptions): Promise<Explanation>;
  partitionOf(key: objects.Key): number;

  props(): Promise<BucketProps>;
  /** Overrides some of the type's props for this bucket. */
  setProps(props: Partial<BucketProps>): Promise<void>;
  resetProps(): Promise<void>;

  /** Where a write of this key would go now. */
  preflist(key: objects.Key): objects.PreflistItem[];
  /** What each replica holds, on stopped nodes too. It repairs nothing, and reads the vnodes' share of the bucket. */
  inspect(key: objects.Key): Promise<objects.InspectedCopy<Value, Text>[]>;
}

export interface IndexEdits {
  readonly addIndexes?: objects.Indexes | undefined;
  /** Terms, or the names of whole indexes. They go before `addIndexes` come. */
  readonly removeIndexes?: objects.Indexes | readonly string[] | undefined;
}

/** By dotted paths within the value. */
export interface Operators extends IndexEdits {
  /** A missing field counts as 0. */
  readonly $inc?: Readonly<Record<string, number>> | undefined;
  readonly $set?: object | undefined;
  readonly $unset?: Readonly<Record<string, unknown>> | readonly string[] | undefined;
}

/** A function runs once for each object, under its lock, and returns the new value without waiting. */
export type Update<Value> = Operators | ((value: Value) => Value);

/** Without `ttlMs`, the object keeps its expiry. */
export interface UpdateOptions<Start> extends IndexEdits, objects.Expiry, objects.WriteOptions {
  /** Fail with `CONDITION_FAILED` unless the object passes. It does not stop an upsert. */
  readonly if?: queries.Filter;
  /** The value to start from, if the key is missing. */
  readonly upsert?: Start | undefined;
}

export interface JobOptions {
  readonly recordsPerSecond?: number | undefined;
  /** Resolve once the job has started, not once it is done. Then watch it, or cancel it, through the `Job`. */
  readonly background?: boolean | undefined;
  /** Cancels the job. What it has changed stays changed. Not with `background`. */
  readonly signal?: AbortSignal | undefined;
  /** Called after each batch, and once at the end. Not with `background`. */
  readonly onProgress?: ((progress: JobProgress) => void) | undefined;
}

export interface UpdateWhereOptions extends JobOptions, IndexEdits, objects.Expiry {}

export interface IndexOptions extends JobOptions {
  /** Where its terms are in a JSON value. Without it, writes give them, or the handle's `indexes` function derives them. */
  readonly path?: string | undefined;
  /** Also keep the index by term, so that an `eq` query reads one partition. Each new term costs a write. */
  readonly lookup?: boolean | undefined;
  /** Let only one object hold each term. It implies `lookup`. */
  readonly unique?: boolean | undefined;
  /** Also keep its entries in memory on each vnode, within `memoryBytes`. This alone may be changed by a later call. */
  readonly resident?: boolean | undefined;
}

export interface IndexDefinition {
  readonly name: string;
  readonly path: string | undefined;
  readonly lookup: boolean;
  readonly unique: boolean;
  readonly resident: boolean;
  readonly state: 'building' | 'ready' | 'failed' | 'dropping';
}
