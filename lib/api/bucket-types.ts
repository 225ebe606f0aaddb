import type { Job } from '../jobs/types.js';
import type { BucketProps } from '../metadata/types.js';
import type { Explanation, IndexStats } from '../query/types.js';
import type { Quota } from '../rpc/types.js';
import type {
  BucketObject,
  DeleteOptions,
  GetOptions,
  Indexes,
  InspectedCopy,
  Key,
  PreflistItem,
  PutManyItem,
  PutManyOptions,
  PutManyResult,
  PutOptions,
  PutResult,
} from './object-types.js';
import type {
  Condition,
  KeyRow,
  Page,
  QueryOptions,
  Restrictions,
  Row,
  RowExtras,
  Selector,
  StatsOptions,
  StreamOptions,
  TermOf,
  ValuesOption,
} from './query-types.js';
import type {
  IndexDefinition,
  IndexOptions,
  JobOptions,
  Operators,
  Update,
  UpdateOptions,
  UpdateWhereOptions,
} from './update-types.js';

export type Encoding = 'json' | 'utf8' | 'buffer';

export interface BucketOptions<Value = unknown> {
  readonly quota?: Quota | undefined;
  /** A type made by `createBucketType`. The default is `'default'`. */
  readonly type?: string | undefined;
  /** How values become bytes. The default is `'json'`; `'utf8'` is for strings and `'buffer'` for bytes. */
  readonly encoding?:
    | (unknown extends Value
        ? Encoding
        : 'json' | (Value extends string ? 'utf8' : Value extends Uint8Array ? 'buffer' : never))
    | undefined;
  /** Return keys and `_bin` terms as bytes, rather than as strings. */
  readonly binary?: boolean | undefined;
  /** Derives entries on each write through this handle. The write's own terms count only for indexes that it does not name. */
  readonly indexes?: ((value: Value) => Indexes | null | undefined) | undefined;
}

/** A handle on one bucket. `Text` is the form in which keys and `_bin` terms come back. */
export interface Bucket<Value = unknown, Text extends Key = string> {
  readonly name: string;
  readonly type: string;

  /** Stores the value and its entries as one unit, in place of the earlier ones. */
  put(key: Key, value: Value, options?: PutOptions): Promise<PutResult>;
  /** Undefined if the key is missing. */
  get(key: Key, options?: GetOptions): Promise<BucketObject<Value, Text> | undefined>;
  /** Removes the object and its entries. A missing key is no error. */
  delete(key: Key, options?: DeleteOptions): Promise<void>;
  /** In the order of `keys`, with undefined for each missing one. */
  getMany(keys: Iterable<Key>, options?: GetOptions): Promise<(BucketObject<Value, Text> | undefined)[]>;
  /** Each object is atomic. It stops at the first failure, and the error has `written` and `failedKeys`. */
  putMany(
    items: Iterable<PutManyItem<Value>> | AsyncIterable<PutManyItem<Value>>,
    options?: PutManyOptions,
  ): Promise<PutManyResult>;

  /** Changes an object atomically, and resolves to the result. It keeps meta, expiry and hand-written entries. */
  update(key: Key, update: Operators, options?: UpdateOptions<Partial<Value>>): Promise<BucketObject<Value, Text>>;
  update(key: Key, update: Update<Value>, options?: UpdateOptions<Value>): Promise<BucketObject<Value, Text>>;
  /** Changes, in the background and exactly once, each object that matches throughout. */
  updateWhere<Index extends string>(
    query: Selector<Index> & Restrictions,
    update: Update<Value>,
    options?: UpdateWhereOptions,
  ): Promise<Job>;
  deleteWhere<Index extends string>(query: Selector<Index> & Restrictions, options?: JobOptions): Promise<Job>;

  /** Declares an index for every later write, and backfills the rest as a job. The same call again changes nothing. */
  createIndex(name: string, options?: IndexOptions): Promise<Job>;
  listIndexes(): Promise<IndexDefinition[]>;
  /** Resolves once what the declaration added is gone. */
  dropIndex(name: string): Promise<void>;

  /** One page of rows, or all of them without `limit`. */
  query<
    Index extends string,
    const Values extends ValuesOption = undefined,
    Metadata extends boolean | undefined = undefined,
  >(
    query: Condition<Index> & QueryOptions<Values, Metadata>,
  ): Promise<Page<Row<TermOf<Index, Text>, Text> & RowExtras<Value, Text, Values, Metadata>>>;
  /** Without a single condition on terms, a row has no term. */
  query<
    Index extends string,
    const Values extends ValuesOption = undefined,
    Metadata extends boolean | undefined = undefined,
  >(
    query: Selector<Index> & QueryOptions<Values, Metadata>,
  ): Promise<Page<KeyRow<Text> & RowExtras<Value, Text, Values, Metadata>>>;
  /** The same rows in bounded memory. Nothing is read until they are asked for. */
  stream<
    Index extends string,
    const Values extends ValuesOption = undefined,
    Metadata extends boolean | undefined = undefined,
  >(
    query: Condition<Index> & StreamOptions<Values, Metadata>,
  ): AsyncGenerator<Row<TermOf<Index, Text>, Text> & RowExtras<Value, Text, Values, Metadata>, void>;
  stream<
    Index extends string,
    const Values extends ValuesOption = undefined,
    Metadata extends boolean | undefined = undefined,
  >(
    query: Selector<Index> & StreamOptions<Values, Metadata>,
  ): AsyncGenerator<KeyRow<Text> & RowExtras<Value, Text, Values, Metadata>, void>;
  /** How many rows the query has, counted on the vnodes. */
  count<Index extends string>(query: Selector<Index> & StreamOptions): Promise<number>;
  /** The same for each term, in the terms' order. */
  countByTerm<Index extends string>(
    query: Condition<Index> & Omit<StreamOptions, 'limit' | 'distinct'>,
  ): Promise<{ term: TermOf<Index, Text>; count: number }[]>;
  /** Exact figures, from a read of the whole index. */
  indexStats(index: string, options?: StatsOptions): Promise<IndexStats>;
  /** How the query would run. It samples the indexes, and reads no object. */
  explain<Index extends string>(query: Selector<Index> & QueryOptions): Promise<Explanation>;
  partitionOf(key: Key): number;

  props(): Promise<BucketProps>;
  /** Overrides some of the type's props for this bucket. */
  setProps(props: Partial<BucketProps>): Promise<void>;
  resetProps(): Promise<void>;

  /** Where a write of this key would go now. */
  preflist(key: Key): PreflistItem[];
  /** What each copy holds, on stopped nodes too. It repairs nothing, and reads the vnodes' share of the bucket. */
  inspect(key: Key): Promise<InspectedCopy<Value, Text>[]>;
}
