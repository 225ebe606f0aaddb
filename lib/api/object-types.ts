import type { GeoJson, Geometry } from '../index/geo/types.js';
import type { Consistency } from '../metadata/types.js';
import type {
  IntTerm,
  Key,
  PortableContentOptions,
  PortableDeleteOptions,
  PortableGetOptions,
  PortableIndexes,
  PortablePutManyOptions,
  PortablePutResult,
  PortableRequestOptions,
  PortableSibling,
  PortableStoredIndexes,
  PortableWriteOptions,
} from './portable-types.js';

export type { BinIndexName, BinTerm, IntIndexName, IntTerm, Key, PutManyResult } from './portable-types.js';

export type GeoIndexName = `${string}_${'geo' | 'Geo' | 'GEO'}`;

/** An object's index entries, which in the embedded store may be places too. */
export interface Indexes extends PortableIndexes {
  readonly [name: GeoIndexName]: GeoJson | readonly (GeoJson | null | undefined)[] | null | undefined;
}

/** Entries as they are read back: names in lower case, terms ascending. A put takes them as they are. */
export interface StoredIndexes<Text extends Key = string> extends PortableStoredIndexes<Text> {
  [name: GeoIndexName]: Geometry[] | undefined;
}

export interface RequestOptions extends PortableRequestOptions {
  /** The node that coordinates the request. Without it, the request moves on from a coordinator that fails. */
  readonly via?: string | undefined;
}

export interface GetOptions extends RequestOptions, Omit<PortableGetOptions, 'consistency'> {
  readonly consistency?: Consistency | undefined;
}

export interface WriteOptions extends RequestOptions, PortableWriteOptions {}

export interface Conditions extends Pick<PortableDeleteOptions, 'context'> {
  /** Fail with `CONDITION_FAILED` if the key exists. */
  readonly ifAbsent?: boolean | undefined;
  /** Fail with `CONDITION_FAILED` unless the object is as it was when this context was read. */
  readonly ifUnchanged?: string;
  /** Fail with `CONDITION_FAILED` unless the stored object passes this filter. A missing key has no fields. */
  readonly if?: Readonly<Record<string, unknown>>;
}

export interface Expiry {
  /** How long the object lasts. Null is for ever, whatever the bucket's default. */
  readonly ttlMs?: number | null | undefined;
}

export interface ContentOptions extends Expiry, Omit<PortableContentOptions, 'indexes'> {
  /** The object's whole set of entries. They replace the earlier ones. */
  readonly indexes?: Indexes | undefined;
}

export interface PutOptions extends WriteOptions, Conditions, ContentOptions {}
export interface DeleteOptions extends WriteOptions, Conditions {}

export interface PutResult extends PortablePutResult {
  /** How many times the object has been written since it was last absent. */
  readonly generation: number;
}

export interface Sibling<Value, Text extends Key = string> extends PortableSibling<Value, Text> {
  readonly indexes: StoredIndexes<Text>;
  /** Epoch milliseconds. Absent if it never expires. */
  readonly expiresAt?: number;
}

/** With several siblings, `indexes` is their union, the rest is the latest one's, and reading `value` throws `CONFLICT`. */
export interface BucketObject<Value, Text extends Key = string> extends Sibling<Value, Text>, PutResult {
  readonly key: Text;
  /** Oldest first, and never empty. */
  readonly siblings: Sibling<Value, Text>[];
}

export interface PutManyItem<Value> extends ContentOptions, Conditions {
  readonly key: Key;
  readonly value: Value;
}

/** `timeoutMs` is for each object. */
export interface PutManyOptions<Item = PutManyItem<unknown>> extends WriteOptions, PortablePutManyOptions<Item> {}

export interface PreflistItem {
  readonly vnode: number;
  readonly node: string;
  /** False for a fallback, or an old owner. */
  readonly primary: boolean;
}

export interface InspectedCopy<Value, Text extends Key = string> extends PreflistItem {
  /** Whether it has every acknowledged write of its partition, so that reads may use it. */
  readonly current: boolean;
  /** Empty if it holds nothing, a tombstone or a record that cannot be read. */
  readonly siblings: Sibling<Value, Text>[];
  /** What its indexes really hold for the key. */
  readonly entries: { readonly index: string; readonly term: Text | IntTerm | Geometry }[];
}
