// The part of the bucket API that works on Riak too. The embedded store's types extend these, so an option that is
// added there never appears here.
import type { Quorum } from '../metadata/types.js';
import type { RingdexError } from '../util/errors.js';

/** A string stands for its UTF-8 bytes. */
export type Key = string | Uint8Array;
export type BinTerm = string | Uint8Array;
/** A safe integer or a bigint. It comes back as a number where that is exact. */
export type IntTerm = number | bigint;

export type BinIndexName = `${string}_${'bin' | 'Bin' | 'BIN'}`;
export type IntIndexName = `${string}_${'int' | 'Int' | 'INT'}`;
export type Encoding = 'json' | 'msgpack' | 'utf8' | 'buffer';

/** An object's index entries: for each index, a term or several. A null or undefined term means no entry. */
export interface PortableIndexes {
  readonly [name: BinIndexName]: BinTerm | readonly (BinTerm | null | undefined)[] | null | undefined;
  readonly [name: IntIndexName]: IntTerm | readonly (IntTerm | null | undefined)[] | null | undefined;
}

export type PortableStoredIndexes<Text extends Key> = {
  [name: BinIndexName]: Text[] | undefined;
  [name: IntIndexName]: IntTerm[] | undefined;
};

export interface PortableRequestOptions {
  /** A bound on the whole call. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface PortableGetOptions extends PortableRequestOptions {
  readonly r?: Quorum | undefined;
  readonly pr?: Quorum | undefined;
  readonly consistency?: 'eventual' | undefined;
}

export interface PortableWriteOptions extends PortableRequestOptions {
  readonly w?: Quorum | undefined;
  /** Like `w`, and the write is synced even in an embedded cluster opened with `sync: false`. */
  readonly dw?: Quorum | undefined;
  readonly pw?: Quorum | undefined;
}

export interface PortableDeleteOptions extends PortableWriteOptions {
  /** From an earlier get or put of this key. With `allowMult`, the siblings that it saw are replaced. */
  readonly context?: string | undefined;
}

export interface PortableContentOptions {
  /** The object's whole set of entries. They replace the earlier ones. */
  readonly indexes?: PortableIndexes | undefined;
  readonly meta?: Readonly<Record<string, string | undefined>> | undefined;
  readonly contentType?: string | undefined;
}

export interface PortablePutOptions extends PortableDeleteOptions, PortableContentOptions {}

export interface PortablePutManyItem<Value> extends PortableContentOptions {
  readonly key: Key;
  readonly value: Value;
  readonly context?: string | undefined;
}

export interface PutManyResult {
  readonly written: number;
  /** Present with `onError`: how many items it was called for. */
  readonly failed?: number;
}

/** `timeoutMs` is for each object. */
export interface PortablePutManyOptions<Item = PortablePutManyItem<unknown>> extends PortableWriteOptions {
  /** Called, and awaited, for each item that was not applied. The call then goes on, unless this throws. */
  onError?(this: void, error: RingdexError, item: Item): unknown;
  /** Called after each object is stored. */
  readonly onProgress?: ((progress: PutManyResult) => void) | undefined;
  /** How many writes may be under way at once. The default is 256, or on Riak the client's `poolSize`. */
  readonly concurrency?: number | undefined;
}

export interface PortablePutResult {
  readonly context: string;
  /** Epoch milliseconds. */
  readonly lastModified: number;
}

export interface PortableSibling<Value, Text extends Key = string> {
  readonly value: Value;
  readonly indexes: PortableStoredIndexes<Text>;
  readonly meta: Record<string, string>;
  readonly contentType: string;
  readonly lastModified: number;
}

/** With several siblings, `indexes` is their union, the rest is the latest one's, and reading `value` throws `CONFLICT`. */
export interface PortableObject<Value, Text extends Key = string>
  extends PortableSibling<Value, Text>,
    PortablePutResult {
  readonly key: Text;
  /** Oldest first, and never empty. */
  readonly siblings: PortableSibling<Value, Text>[];
}

/** The terms of an index, as its name tells them. `Text` is the form of its `_bin` terms. */
export type TermOf<Index extends string, Text = BinTerm> = string extends Index
  ? Text | IntTerm
  : Lowercase<Index> extends `${string}_int`
    ? IntTerm
    : Text;

type IndexName<Index extends string> = string extends Index ? string : BinIndexName | IntIndexName | '$key' | '$bucket';

/** A condition on one index: `eq`, or else `prefix`, a range or both. With none of them it matches the whole index. */
export interface Condition<Index extends string = string> {
  /** A name that ends in `_bin` or `_int`. `$key` indexes the keys, and `$bucket` lists them all. */
  readonly index: Index & IndexName<Index>;
  readonly eq?: TermOf<Index>;
  readonly prefix?: Exclude<TermOf<Index>, IntTerm>;
  readonly gt?: TermOf<Index> | undefined;
  readonly gte?: TermOf<Index> | undefined;
  readonly lt?: TermOf<Index> | undefined;
  readonly lte?: TermOf<Index> | undefined;
  /** RE2 syntax, unanchored. Not for `_int` indexes. */
  readonly termRegex?: string | undefined;
}

export type PortableTerm<Index extends string, Text = BinTerm> = TermOf<Index, Text>;

export interface PortableQuery<Index extends string = string> extends Condition<Index>, PortableRequestOptions {
  readonly limit?: number | undefined;
  /** From the previous page of the same query. Null or undefined starts at the beginning. */
  readonly continuation?: string | null | undefined;
  readonly consistency?: 'eventual' | undefined;
}

export interface PortableRow<Term = string | IntTerm, Text extends Key = string> {
  readonly term: Term;
  readonly key: Text;
}

export interface PortablePage<Term = string | IntTerm, Text extends Key = string> {
  /** In (term, key) order. A key appears once for each of its matching terms. */
  readonly rows: PortableRow<Term, Text>[];
  readonly keys: Text[];
  /** Present only when more rows exist. */
  readonly continuation?: string;
}

/** What works on an embedded bucket and on Riak alike. Every `Bucket` is one. */
export interface PortableBucket<Value = unknown, Text extends Key = string> {
  readonly name: string;
  readonly type: string;

  /**
   * Stores the value and its index entries as one unit, in place of the earlier ones.
   * @example
   * const indexes = { age_int: 41, tag_bin: ['admin', 'staff'] };
   * await users.put('ann', { name: 'Ann' }, { indexes });
   */
  put(key: Key, value: Value, options?: PortablePutOptions): Promise<PortablePutResult>;
  /**
   * Resolves to the object, or to undefined if the key is missing.
   * @example
   * const ann = await users.get('ann');
   * console.log(ann?.value, ann?.indexes.age_int);
   */
  get(key: Key, options?: PortableGetOptions): Promise<PortableObject<Value, Text> | undefined>;
  /**
   * Removes the object and its entries. A missing key is no error.
   * @example
   * await users.delete('ann');
   * await users.get('ann'); // undefined
   */
  delete(key: Key, options?: PortableDeleteOptions): Promise<void>;
  /** Resolves to the objects in the order of `keys`, with undefined for each missing one. */
  getMany(keys: Iterable<Key>, options?: PortableGetOptions): Promise<(PortableObject<Value, Text> | undefined)[]>;
  /**
   * Stores each object atomically. Without `onError`, it stops at the first failure, whose error has `written` and `failedKeys`.
   * @example
   * const items = ['ann', 'bob'].map((name) => ({ key: name, value: { name }, indexes: { name_bin: name } }));
   * const { written } = await users.putMany(items);
   */
  putMany(
    items: Iterable<PortablePutManyItem<Value>> | AsyncIterable<PortablePutManyItem<Value>>,
    options?: PortablePutManyOptions<PortablePutManyItem<Value>>,
  ): Promise<PutManyResult>;

  /**
   * Resolves to one page of rows, or to all of them without `limit`.
   * @example
   * const adults = { index: 'age_int', gte: 18, limit: 100 } as const;
   * const { keys, continuation } = await users.query(adults);
   * if (continuation) await users.query({ ...adults, continuation });
   */
  query<Index extends string>(query: PortableQuery<Index>): Promise<PortablePage<PortableTerm<Index, Text>, Text>>;
  /**
   * Yields a query's rows in bounded memory. Nothing is read until they are asked for.
   * @example
   * const rows = users.stream({ index: 'name_bin', prefix: 'a' });
   * for await (const { term, key } of rows) console.log(term, key);
   */
  stream<Index extends string>(
    query: PortableQuery<Index>,
  ): AsyncGenerator<PortableRow<PortableTerm<Index, Text>, Text>, void>;
}

/** The options of a bucket handle that are the same on both stores. */
export interface HandleOptions<Value> {
  /** A bucket type made by `createBucketType`, or one that is active on Riak. The default is `'default'`. */
  readonly type?: string | undefined;
  /** How values become bytes. The default is `'json'`. `'msgpack'` also keeps dates, bigints and bytes; `'utf8'` is for strings and `'buffer'` for bytes. */
  readonly encoding?:
    | (unknown extends Value
        ? Encoding
        : 'json' | 'msgpack' | (Value extends string ? 'utf8' : Value extends Uint8Array ? 'buffer' : never))
    | undefined;
  /** Return keys and `_bin` terms as bytes, rather than as strings. */
  readonly binary?: boolean | undefined;
}

export interface PortableBucketOptions<Value = unknown> extends HandleOptions<Value> {
  /** Derives entries on each write through this handle. */
  readonly indexes?: ((value: Value) => PortableIndexes | undefined) | undefined;
}
