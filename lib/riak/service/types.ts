// Requests and answers in Riak's terms, common to both of its protocols. Names, keys and terms are bytes.
import type { ByteString } from '../../util/bytes.js';

export interface BucketLocation {
  /** The bucket type, which is `default` if left out. */
  readonly type?: Uint8Array | undefined;
  readonly bucket: Uint8Array;
}

export interface ObjectLocation extends BucketLocation {
  readonly key: Uint8Array;
}

export interface Pair {
  readonly key: Uint8Array;
  readonly value: Uint8Array;
}

export interface Link {
  readonly bucket: Uint8Array;
  readonly key: Uint8Array;
  readonly tag: Uint8Array;
}

export interface Content {
  readonly value: Uint8Array;
  readonly contentType?: Uint8Array | undefined;
  readonly charset?: Uint8Array | undefined;
  readonly contentEncoding?: Uint8Array | undefined;
  readonly links: readonly Link[];
  readonly meta: readonly Pair[];
  /** Each pair is an index name and one term. Integers are decimal text. */
  readonly indexes: readonly Pair[];
}

export interface StoredContent extends Content {
  /** Letters and digits, unique to the write. */
  readonly vtag: string;
  /** Epoch milliseconds. */
  readonly lastModified: number;
}

/** Tells one state of an object from the next. The time matters because a recreated key repeats its generations. */
export interface Version {
  readonly generation: number;
  readonly lastModified: number;
}

export interface RiakObject {
  readonly version: Version;
  readonly vclock: Uint8Array;
  /** Oldest first, and never empty. */
  readonly siblings: readonly StoredContent[];
}

export type RiakQuorum = number | 'one' | 'quorum' | 'all' | 'default';
export type QuorumName = 'r' | 'pr' | 'w' | 'dw' | 'pw' | 'rw' | 'nodeConfirms';
export type Quorums = { readonly [Name in QuorumName]?: RiakQuorum | undefined };

export interface Timeouts {
  /** 0 is the same as none: the cluster's own timeout then bounds each step. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  /** The node that is to coordinate, which only a test chooses. */
  readonly via?: string | undefined;
}

export type FetchOptions = Quorums & Timeouts;

export interface DeleteOptions extends Quorums, Timeouts {
  readonly vclock?: Uint8Array | undefined;
  /** The write is refused, atomically, as `modified` or `notfound` unless `vclock` is the object's. */
  readonly ifNotModified?: boolean | undefined;
  /** Like `ifNotModified`, but the key must only exist or have this version, and `vclock` decides the siblings. */
  readonly ifStill?: 'exists' | Version | undefined;
}

export interface StoreOptions extends DeleteOptions {
  /** The write is refused, atomically, as `match_found` if the key exists. */
  readonly ifNoneMatch?: boolean | undefined;
  readonly returnBody?: boolean | undefined;
}

export interface Stored {
  /** The key that was given, or else a random one. */
  readonly key: Uint8Array;
  /** With `returnBody`, the object as this write left it. */
  readonly object: RiakObject | undefined;
}

export interface IndexQuery extends Timeouts {
  readonly index: Uint8Array;
  /** One term, or both ends of a closed range. */
  readonly match: { readonly eq: Uint8Array } | { readonly min: Uint8Array; readonly max: Uint8Array };
  readonly returnTerms?: boolean | undefined;
  /** 0 is the same as none. */
  readonly maxResults?: number | undefined;
  /** Base64 text. */
  readonly continuation?: string | undefined;
  readonly termRegex?: Uint8Array | undefined;
}

export interface IndexRow {
  /** An integer is its decimal text, as Riak sends it. */
  readonly term: ByteString;
  readonly key: ByteString;
}

export interface IndexAnswer {
  /** Whether the reply is to hold terms: Riak honours `returnTerms` only for a range on a user's field. */
  readonly withTerms: boolean;
  /** The batches are small, never empty, in (term, key) order, and read only as they are asked for. */
  readonly batches: AsyncGenerator<IndexRow[], void>;
  /** Call this once the batches have ended. There is a continuation exactly when they held `maxResults` rows. */
  continuation(): string | undefined;
}

/** Bucket props by Riak's names, in the forms of its JSON: a quorum is a number or a word. */
export type RiakProps = Readonly<Record<string, unknown>>;
