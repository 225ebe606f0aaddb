// What the Riak server and `copyBucket` need beyond the public API. A raw handle gives out values as they are stored, has
// a name that need not be text, and takes one more argument on some calls. The package exports none of these types.
import type { Row } from '../index/term.js';
import type { ByteString } from '../util/bytes.js';
import type { Bucket, BucketOptions } from './bucket-types.js';
import type { Cluster, ListBucketsOptions } from './cluster-types.js';
import type { BucketObject, Key, PutOptions, PutResult } from './object-types.js';
import type { AnyQuery, Page } from './query-types.js';
import type { AnyRow } from './rows.js';

/** What a protocol stores with a value and the library has no name for, such as a charset or links. */
export type Attributes = readonly (readonly [name: string, value: string])[];

export interface RawCluster extends Cluster {
  rawBucket(name: Uint8Array, options: Pick<BucketOptions, 'type' | 'encoding'>): RawBucket;
  listRawBuckets(options: ListBucketsOptions): Promise<ByteString[]>;
}

export interface RawPutOptions {
  readonly attributes?: Attributes | undefined;
  /** Is given the object as this write left it, in the form that a get gives. */
  readonly onStored?: ((object: BucketObject<Uint8Array, Uint8Array>) => void) | undefined;
}

export interface RawQueryOptions {
  /** A stream of one index starts just after this row, as with Riak's continuations. */
  readonly after?: { readonly term: Key | number | bigint; readonly key: Key } | undefined;
  /** A page ends short of its `limit`, with a continuation, once its rows and objects come to this many bytes. */
  readonly pageBytes?: number;
  /** A stream gives its rows in batches, as the index encodes them. A batch may be empty. */
  readonly inEncodedBatches?: true;
}

export type RawBucket = Omit<Bucket<Uint8Array, Uint8Array>, 'put' | 'query' | 'stream' | 'count'> & {
  count(query: AnyQuery): Promise<number>;
  put(key: Key, value: Uint8Array, options?: PutOptions, raw?: RawPutOptions): Promise<PutResult>;
  query(query: AnyQuery, raw?: Pick<RawQueryOptions, 'pageBytes'>): Promise<Page<AnyRow>>;
  stream(
    query: AnyQuery,
    raw: Pick<RawQueryOptions, 'after'> & { readonly inEncodedBatches: true },
  ): AsyncGenerator<Row[], void>;
};

/** Each sibling that a raw handle returns has this too. No other write of the key has its sequence number. */
export interface RawSibling {
  readonly raw: { readonly seqNo: number; readonly attributes: Attributes };
}
