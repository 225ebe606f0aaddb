// What Riak's protocols need of a bucket beyond the public API. The package does not export it.
import type { Bucket, BucketOptions } from './bucket-types.js';
import type { BucketObject, Key } from './object-types.js';

/** The key of the fields below, which users' options and results never have. */
export const WIRE = Symbol('wire');

/** What a protocol stores with a value and the library has no name for, such as a charset or links. */
export type Attributes = readonly (readonly [name: string, value: string])[];

/** For `cluster.bucket`. The bytes replace the name, since Riak's bucket names need not be text. */
export interface WireBucketOptions extends BucketOptions {
  readonly [WIRE]: { readonly name: Uint8Array };
}

/** An object as a handle with raw values and byte keys returns it. */
export type WireObject = BucketObject<Uint8Array, Uint8Array>;

/** For `put`. */
export interface WirePutOptions {
  readonly [WIRE]?: {
    readonly attributes: Attributes;
    /** Is given the whole object as this write left it, in the form that a get gives. */
    readonly onStored?: (object: WireObject) => void;
  };
}

/** For `query` and `stream`. */
export interface WireQueryOptions {
  readonly [WIRE]?: {
    /** On one index: start just after this row, as Riak's continuations do. */
    readonly after?: { readonly term: Key | number | bigint; readonly key: Key };
    /** A page ends short of its `limit`, with a continuation, once its rows and objects come to this many bytes. */
    readonly pageBytes?: number;
  };
}

/** For `listBuckets`. The names then come as byte strings, since they need not be text. */
export interface WireListOptions {
  readonly [WIRE]: true;
}

/** On a row with whole JSON values, from a handle with a wire name: each sibling's value as it is stored. */
export interface WireRow {
  readonly [WIRE]?: readonly Uint8Array[];
}

/** On each sibling that such a handle returns. No other write of the key has its stamp. */
export interface WireSibling {
  readonly [WIRE]: { readonly seqNo: number; readonly attributes: Attributes };
}

/** On every embedded bucket: the same bucket with raw values, byte keys and the fields above. */
export interface WireBucket {
  [WIRE](): Bucket<Uint8Array, Uint8Array>;
}
