import type { IndexDefinition } from '../indexing/types.js';
import type { Job, JobProgress } from '../jobs/types.js';
import type { BucketProps } from '../metadata/types.js';
import type { Explanation, IndexStats } from '../query/types.js';
import type { Quota } from '../rpc/types.js';
import type { ChangesOptions, ChangeWith } from './change-types.js';
import type { HandleOptions, PortableBucket, PortableIndexes } from './portable-types.js';
import type * as documents from './document-types.js';
import type * as objects from './object-types.js';
import type * as queries from './query-types.js';

export type { Encoding } from './portable-types.js';

type Unsorted = { readonly sort?: undefined };
type Options<Value, Path extends string> = queries.QueryOptions<ValuesOption, Flag, Value, Path>;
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
    options: objects.PutManyOptions<objects.PutManyItem<Value>> & { onError: unknown },
  ): Promise<Required<objects.PutManyResult>>;
  putMany(
    items: Iterable<objects.PutManyItem<Value>> | AsyncIterable<objects.PutManyItem<Value>>,
    options?: objects.PutManyOptions<objects.PutManyItem<Value>>,
  ): Promise<objects.PutManyResult>;

  /**
   * Changes an object atomically, and resolves to the result. It keeps meta, expiry and hand-written entries.
   * @example
   * await users.update('ann', { $inc: { logins: 1 } });
   * await users.update('ann', (user) => ({ ...user, name: 'Anne' }));
   */
  update<Path extends string = never, Unset extends string = never>(
    key: objects.Key,
    update: Operators<Value, Path, Unset>,
    options?: UpdateOptions<Partial<Value>>,
  ): Promise<objects.BucketObject<Value, Text>>;
  update<Path extends string = never, Unset extends string = never>(
    key: objects.Key,
    update: Update<Value, Path, Unset>,
    options?: UpdateOptions<Value>,
  ): Promise<objects.BucketObject<Value, Text>>;
  /**
   * Runs a job that changes, exactly once, each object that matches for as long as the job runs.
   * @example
   * const minors = { index: 'age_int', lt: 18 } as const;
   * await users.updateWhere(minors, { $set: { plan: 'junior' } });
   */
  updateWhere<Index extends string, Path extends string = never, Unset extends string = never>(
    query: queries.Selector<Index> & queries.Restrictions<Value, Path>,
    update: Update<Value, Path, Unset>,
    options?: UpdateWhereOptions,
  ): Promise<Job>;
  deleteWhere<Index extends string, Path extends string = never>(
    query: queries.Selector<Index> & queries.Restrictions<Value, Path>,
    options?: JobOptions,
  ): Promise<Job>;

  /**
   * Declares an index for every later write, and backfills the rest as a job. The same call again changes nothing.
   * @example
   * await users.createIndex({ email: 1 }, { unique: true, caseless: true });
   * const { keys } = await users.query({ where: { email: 'Ann@example.com' }, caseless: true });
   */
  createIndex<Path extends string, Included extends string = never>(
    keys: documents.Sort<Value, Path>,
    options?: documents.FieldIndexOptions<Value, Path, Included> & Omit<IndexOptions, 'path'>,
  ): Promise<Job>;
  /** Declares a Riak-style index, whose name ends in `_bin`, `_int` or `_geo`. */
  createIndex<Path extends string = never>(
    name: string,
    options?: IndexOptions<documents.CheckedPath<Value, Path>>,
  ): Promise<Job>;
  listIndexes(): Promise<IndexDefinition[]>;
  /** Takes an index's name, or a field index's keys. Resolves once what it added is gone. */
  dropIndex<Path extends string>(index: string | documents.Sort<Value, Path>): Promise<void>;

  /**
   * Resolves to one page of rows, or to all of them without `limit`.
   * @example
   * const where = { city: 'Oslo', age: { $gte: 18 } };
   * const { rows } = await users.query({ where, sort: { age: -1 }, limit: 20, values: true });
   */
  query<
    Index extends string,
    const Values extends ValuesOption = undefined,
    Metadata extends Flag = undefined,
    Path extends string = never,
  >(
    query: queries.Condition<Index> & queries.QueryOptions<Values, Metadata, Value, Path> & Unsorted,
  ): Promise<queries.Page<TermRow<Index, Text> & queries.RowExtras<Value, Text, Values, Metadata>>>;
  query<
    Index extends string,
    const Values extends ValuesOption = undefined,
    Metadata extends Flag = undefined,
    Path extends string = never,
  >(
    query: queries.NearestSelector<Index> & queries.QueryOptions<Values, Metadata, Value, Path>,
  ): Promise<queries.Page<queries.NearestRow<Text> & queries.RowExtras<Value, Text, Values, Metadata>>>;
  /** Without a single condition on terms, or with `sort`, a row has no term. */
  query<
    Index extends string,
    const Values extends ValuesOption = undefined,
    Metadata extends Flag = undefined,
    Path extends string = never,
  >(
    query: queries.Selector<Index> & queries.QueryOptions<Values, Metadata, Value, Path>,
  ): Promise<queries.Page<queries.KeyRow<Text> & queries.RowExtras<Value, Text, Values, Metadata>>>;
  stream<
    Index extends string,
    const Values extends ValuesOption = undefined,
    Metadata extends Flag = undefined,
    Path extends string = never,
  >(
    query: queries.Condition<Index> & queries.StreamOptions<Values, Metadata, Value, Path> & Unsorted,
  ): AsyncGenerator<TermRow<Index, Text> & queries.RowExtras<Value, Text, Values, Metadata>, void>;
  stream<
    Index extends string,
    const Values extends ValuesOption = undefined,
    Metadata extends Flag = undefined,
    Path extends string = never,
  >(
    query: queries.NearestSelector<Index> & queries.StreamOptions<Values, Metadata, Value, Path>,
  ): AsyncGenerator<queries.NearestRow<Text> & queries.RowExtras<Value, Text, Values, Metadata>, void>;
  /** Without a single condition on terms, or with `sort`, a row has no term. */
  stream<
    Index extends string,
    const Values extends ValuesOption = undefined,
    Metadata extends Flag = undefined,
    Path extends string = never,
  >(
    query: queries.Selector<Index> & queries.StreamOptions<Values, Metadata, Value, Path>,
  ): AsyncGenerator<queries.KeyRow<Text> & queries.RowExtras<Value, Text, Values, Metadata>, void>;
  /**
   * Counts a query's rows on the vnodes.
   * @example
   * const adults = await users.count({ index: 'age_int', gte: 18 });
   * const everyone = await users.count({ index: '$bucket' });
   */
  count<Index extends string, Path extends string = never>(
    query: queries.Selector<Index> & Omit<Options<Value, Path>, 'allowPartial'>,
  ): Promise<number>;
  /**
   * Groups the objects that match, and works out each group's totals on the vnodes. The results are in order of group.
   * @example
   * const compute = { users: { $count: true }, meanAge: { $avg: 'age' } } as const;
   * const byCity = await users.aggregate({ groupBy: ['city'], compute });
   */
  aggregate<
    const Compute extends Readonly<Record<string, documents.Measure>>,
    Index extends string,
    Path extends string = never,
    GroupPath extends string = never,
  >(
    query: queries.AggregateOptions<Value, Index, Path> & {
      readonly groupBy?: readonly documents.CheckedPath<Value, GroupPath>[] | undefined;
      readonly compute: Compute & documents.CheckedCompute<Value, Compute>;
    },
  ): Promise<documents.AggregateRow<Value, GroupPath, Compute>[]>;
  /**
   * Yields each key that has changed since a cursor, in commit order. The bucket needs the prop `keepChangesMs`.
   * @example
   * await users.setProps({ keepChangesMs: 7 * 864e5 });
   * for await (const { key, deleted, value, cursor } of users.changes({ values: true })) console.log(key, value);
   */
  changes<const Values extends ValuesOption = undefined, Metadata extends Flag = undefined>(
    options?: ChangesOptions<Values, Metadata>,
  ): AsyncGenerator<ChangeWith<queries.RowExtras<Value, Text, Values, Metadata>, Text>, void>;
  /** Counts a query's rows for each term, in the terms' order. */
  countByTerm<Index extends string, Path extends string = never>(
    query: queries.Condition<Index> & Omit<Options<Value, Path>, 'allowPartial' | 'limit' | 'distinct' | 'sort'>,
  ): Promise<{ term: queries.TermOf<Index, Text>; count: number }[]>;
  /** Reads the whole index, and resolves to exact figures about it. */
  indexStats(index: string, options?: queries.StatsOptions): Promise<IndexStats>;
  /** Describes how a query or an aggregate would run. It samples the indexes, and reads no object. */
  explain(aggregate: queries.AggregateQuery): Promise<Explanation>;
  explain<Index extends string, Path extends string = never>(
    query: queries.Selector<Index> & Options<Value, Path>,
  ): Promise<Explanation>;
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

export interface Operators<Value = unknown, Path extends string = string, Unset extends string = Path>
  extends IndexEdits,
    documents.ValueOperators<Value, Path, Unset> {}

/** A function runs once for each object, under its lock, and returns the new value without waiting. */
export type Update<Value, Path extends string = string, Unset extends string = Path> =
  Operators<Value, Path, Unset> | ((value: Value) => Value);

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

export interface IndexOptions<Path extends string = string> extends JobOptions {
  /** Where its terms are in a value. Without it, writes give them, or the handle's `indexes` function derives them. */
  readonly path?: Path | undefined;
  /** Also keep the index by term, so that an `eq` query reads one partition. Each new term costs a write. */
  readonly lookup?: boolean | undefined;
  /** Let only one object hold each term. It implies `lookup`. */
  readonly unique?: boolean | undefined;
  /** Pins its entries in memory from each node's start, within `memoryBytes`. This alone may be changed by a later call. */
  readonly resident?: boolean | undefined;
}
