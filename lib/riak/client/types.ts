/// <reference lib="esnext.disposable" preserve="true" />
// The part of the bucket API that works on Riak too. Each type lists what it has, so that it never grows with the
// embedded store's.
import type { Encoding } from '../../api/bucket-types.js';
import type {
  BinIndexName,
  BinTerm,
  IntIndexName,
  IntTerm,
  Key,
  PutManyResult,
  StoredIndexes,
} from '../../api/object-types.js';
import type { Quorum } from '../../metadata/types.js';

export interface PortableIndexes {
  readonly [name: BinIndexName]: BinTerm | readonly (BinTerm | null | undefined)[] | null | undefined;
  readonly [name: IntIndexName]: IntTerm | readonly (IntTerm | null | undefined)[] | null | undefined;
}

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

/** `timeoutMs` is for each object. */
export interface PortablePutManyOptions extends PortableWriteOptions {
  readonly onProgress?: ((progress: PutManyResult) => void) | undefined;
  /** How many writes may be under way at once. */
  readonly concurrency?: number | undefined;
}

export interface PortablePutResult {
  readonly context: string;
  /** Epoch milliseconds. */
  readonly lastModified: number;
}

export interface PortableSibling<Value, Text extends Key = string> {
  readonly value: Value;
  readonly indexes: Pick<StoredIndexes<Text>, BinIndexName | IntIndexName>;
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

/** The terms of an index, as its name tells them. */
export type PortableTerm<Index extends string, Text = BinTerm> = string extends Index
  ? Text | IntTerm
  : Lowercase<Index> extends `${string}_int`
    ? IntTerm
    : Text;

/** One index, with `eq`, or with `prefix`, a range or both, or with none of them the whole index. */
export interface PortableQuery<Index extends string = string> extends PortableRequestOptions {
  readonly index: Index & (string extends Index ? string : BinIndexName | IntIndexName | '$key' | '$bucket');
  readonly eq?: PortableTerm<Index>;
  readonly prefix?: Exclude<PortableTerm<Index>, IntTerm>;
  readonly gt?: PortableTerm<Index> | undefined;
  readonly gte?: PortableTerm<Index> | undefined;
  readonly lt?: PortableTerm<Index> | undefined;
  readonly lte?: PortableTerm<Index> | undefined;
  /** RE2 syntax, unanchored. Not for `_int` indexes. */
  readonly termRegex?: string | undefined;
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

  /** Stores the value and its entries as one unit, in place of the earlier ones. */
  put(key: Key, value: Value, options?: PortablePutOptions): Promise<PortablePutResult>;
  /** Undefined if the key is missing. */
  get(key: Key, options?: PortableGetOptions): Promise<PortableObject<Value, Text> | undefined>;
  /** Removes the object and its entries. A missing key is no error. */
  delete(key: Key, options?: PortableDeleteOptions): Promise<void>;
  /** In the order of `keys`, with undefined for each missing one. */
  getMany(keys: Iterable<Key>, options?: PortableGetOptions): Promise<(PortableObject<Value, Text> | undefined)[]>;
  /** Each object is atomic. It stops at the first failure, and the error has `written` and `failedKeys`. */
  putMany(
    items: Iterable<PortablePutManyItem<Value>> | AsyncIterable<PortablePutManyItem<Value>>,
    options?: PortablePutManyOptions,
  ): Promise<PutManyResult>;

  /** One page of rows, or all of them without `limit`. */
  query<Index extends string>(query: PortableQuery<Index>): Promise<PortablePage<PortableTerm<Index, Text>, Text>>;
  /** The same rows in bounded memory. Nothing is read until they are asked for. */
  stream<Index extends string>(
    query: PortableQuery<Index>,
  ): AsyncGenerator<PortableRow<PortableTerm<Index, Text>, Text>, void>;
}

export interface PortableBucketOptions<Value = unknown> {
  /** A bucket type that is active on the cluster. The default is `'default'`. */
  readonly type?: string | undefined;
  /** How values become bytes. The default is `'json'`; `'utf8'` is for strings and `'buffer'` for bytes. */
  readonly encoding?:
    | (unknown extends Value
        ? Encoding
        : 'json' | (Value extends string ? 'utf8' : Value extends Uint8Array ? 'buffer' : never))
    | undefined;
  /** Return keys and `_bin` terms as bytes, rather than as strings. */
  readonly binary?: boolean | undefined;
  /** Derives entries on each write through this handle. */
  readonly indexes?: ((value: Value) => PortableIndexes | undefined) | undefined;
}

export interface ConnectOptions {
  /** Required, so that nobody gives up `'current'` unawares: Riak's queries can miss acknowledged writes. */
  readonly consistency: 'eventual';
  /** How many requests may be under way at once, and so how many connections each host may get. The default is 16. */
  readonly poolSize?: number | undefined;
  /** For each request of a call that has no `timeoutMs` of its own. The default is 5,000. */
  readonly timeoutMs?: number | undefined;
}

type Binary = { readonly binary: true };
type Textual = { readonly binary?: false | undefined };
type Utf8 = { readonly encoding: 'utf8' };
type Raw = { readonly encoding: 'buffer' };

export interface RiakClient extends AsyncDisposable {
  /** A handle costs nothing, and a bucket needs no creating. */
  bucket<Value extends string = string>(
    name: string,
    options: PortableBucketOptions<Value> & Textual & Utf8,
  ): PortableBucket<Value>;
  bucket<Value extends string = string>(
    name: string,
    options: PortableBucketOptions<Value> & Binary & Utf8,
  ): PortableBucket<Value, Uint8Array>;
  bucket<Value extends Uint8Array = Uint8Array>(
    name: string,
    options: PortableBucketOptions<Value> & Textual & Raw,
  ): PortableBucket<Value>;
  bucket<Value extends Uint8Array = Uint8Array>(
    name: string,
    options: PortableBucketOptions<Value> & Binary & Raw,
  ): PortableBucket<Value, Uint8Array>;
  bucket<Value = unknown>(name: string, options?: PortableBucketOptions<Value> & Textual): PortableBucket<Value>;
  bucket<Value = unknown>(
    name: string,
    options: PortableBucketOptions<Value> & Binary,
  ): PortableBucket<Value, Uint8Array>;
  bucket<Value = unknown>(name: string, options?: PortableBucketOptions<Value>): PortableBucket<Value, Key>;

  /** Lets the gets and writes under way finish, fails open queries with `CLOSED`, and closes the connections. */
  close(): Promise<void>;
}
