import type { Consistency, Quorum } from '../metadata/types.js';
import type { Geometry, GeoJson } from '../index/geo/types.js';

/** A string stands for its UTF-8 bytes. */
export type Key = string | Uint8Array;
export type BinTerm = string | Uint8Array;
/** A safe integer or a bigint. It comes back as a number where that is exact. */
export type IntTerm = number | bigint;

export type BinIndexName = `${string}_${'bin' | 'Bin' | 'BIN'}`;
export type IntIndexName = `${string}_${'int' | 'Int' | 'INT'}`;
export type GeoIndexName = `${string}_${'geo' | 'Geo' | 'GEO'}`;

/** An object's index entries: for each index, a term or several. A null or undefined term means no entry. */
export interface Indexes {
  readonly [name: BinIndexName]: BinTerm | readonly (BinTerm | null | undefined)[] | null | undefined;
  readonly [name: IntIndexName]: IntTerm | readonly (IntTerm | null | undefined)[] | null | undefined;
  readonly [name: GeoIndexName]: GeoJson | readonly (GeoJson | null | undefined)[] | null | undefined;
}

/** Entries as they are read back: names in lower case, terms ascending. A put takes them as they are. */
export interface StoredIndexes<Text extends Key = string> {
  [name: BinIndexName]: Text[] | undefined;
  [name: IntIndexName]: IntTerm[] | undefined;
  [name: GeoIndexName]: Geometry[] | undefined;
}

export interface RequestOptions {
  /** The node that coordinates the request. Without it, the request moves on from a coordinator that fails. */
  readonly via?: string | undefined;
  /** A bound on the whole call. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface GetOptions extends RequestOptions {
  readonly r?: Quorum | undefined;
  readonly pr?: Quorum | undefined;
  readonly consistency?: Consistency | undefined;
}

export interface WriteOptions extends RequestOptions {
  readonly w?: Quorum | undefined;
  /** Like `w`, and the write is synced even in a cluster opened with `sync: false`. */
  readonly dw?: Quorum | undefined;
  readonly pw?: Quorum | undefined;
}

export interface Conditions {
  /** From an earlier get or put of this key. With `allowMult`, the siblings that it saw are replaced. */
  readonly context?: string | undefined;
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

export interface ContentOptions extends Expiry {
  /** The object's whole set of entries. They replace the earlier ones. */
  readonly indexes?: Indexes | undefined;
  readonly meta?: Readonly<Record<string, string | undefined>> | undefined;
  readonly contentType?: string | undefined;
}

export interface PutOptions extends WriteOptions, Conditions, ContentOptions {}
export interface DeleteOptions extends WriteOptions, Conditions {}

export interface PutResult {
  readonly context: string;
  /** How many times the object has been written since it was last absent. */
  readonly generation: number;
  /** Epoch milliseconds. */
  readonly lastModified: number;
}

export interface Sibling<Value, Text extends Key = string> {
  readonly value: Value;
  readonly indexes: StoredIndexes<Text>;
  readonly meta: Record<string, string>;
  readonly contentType: string;
  readonly lastModified: number;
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

export interface PutManyResult {
  readonly written: number;
}

/** `timeoutMs` is for each object. */
export interface PutManyOptions extends WriteOptions {
  /** Called after each object is stored. */
  readonly onProgress?: ((progress: PutManyResult) => void) | undefined;
  /** How many writes may be under way at once. The default is 256. */
  readonly concurrency?: number | undefined;
}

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
