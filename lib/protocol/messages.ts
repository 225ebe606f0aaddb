import type { Row } from '../index/term.js';
import type { BucketId, ObjectId } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { ByteString, Span } from '../util/bytes.js';
import type { FencingToken } from './control-plane.js';
import type { ScanChunk, ScanPart, ScanSpec } from './scan.js';

/** Everything a node can be asked, with its answer. Each request is safe to repeat. */
export interface Protocol {
  ping: { request: object; reply: undefined };
  get: { request: { slot: Slot; ids: readonly ObjectId[] }; reply: (Uint8Array | undefined)[] };
  /** Like `get`, but returns a damaged record as it is, instead of failing. */
  peek: Protocol['get'];
  /**
   * Stores each version that is later than the one held, and says how many were. A transfer names its `groupId`, and is
   * refused if a bucket has left that group. Any other sender holds the key's lock, and knows of no later version.
   */
  put: {
    request: {
      fencingToken: FencingToken;
      vnode: number;
      versions: readonly Version[];
      sync: boolean;
      groupId?: number;
    };
    reply: number;
  };
  scan: { request: { spec: ScanSpec; parts: readonly ScanPart[] }; reply: ScanChunk[] };
  buckets: { request: BucketSearch; reply: BucketPage };
  /** A fold sees every write that the node accepted before this request. */
  fold: { request: { groupId: number; step: FoldStep }; reply: Folded<StoredRecord> };
  count: { request: { groupId: number; step: FoldStep }; reply: { count: number; rest: Span | undefined } };
  digest: { request: { groupId: number; step: FoldStep; list: boolean; now: number }; reply: Digest };
  audit: { request: { span: Span; ringSize: number }; reply: Audited };
  /** Removes the next objects that are older than `below`, and returns the ids still unvisited. */
  clear: {
    request: { fencingToken: FencingToken; groupId: number; step: FoldStep; below: SeqNo };
    reply: Span | undefined;
  };
}

export type Op = keyof Protocol;
export type NodeRequest<Name extends Op = Op> = Name extends Op
  ? { readonly op: Name } & Protocol[Name]['request']
  : never;
export type NodeReply<Name extends Op> = Protocol[Name]['reply'];

/** Thrown within a node for a message whose fencing token is no longer open. */
export class StaleToken extends Error {}

// The plain data that messages carry, apart from that of queries, which is in scan.ts.

/** One vnode's copy of one partition. */
export interface Slot {
  readonly vnode: number;
  readonly partition: number;
}

/** One version of an object, encoded once for all of its replicas. */
export interface Version {
  readonly id: ObjectId;
  /** The hash of the id, for the Bloom filter. */
  readonly hash: number;
  readonly partition: number;
  readonly seqNo: SeqNo;
  readonly record: Uint8Array;
  /** Empty only for a tombstone that no change feed needs. */
  readonly entries: readonly StoredEntry[];
  /** The record that its writer read, and how the entries differ from that one's. It saves work for a replica that holds it. */
  readonly replaces?: (EntryChanges & { readonly record: Uint8Array }) | undefined;
}

/** How the entries of a version differ from those of the one before. An entry whose value has changed is in `added`. */
export interface EntryChanges {
  readonly added: readonly StoredEntry[];
  readonly removed: readonly StoredEntry[];
}

/** An index entry as every replica stores it. Its key is the prefix, the vnode and the row. */
export interface StoredEntry {
  readonly prefix: ByteString;
  readonly row: Row;
  readonly value: string;
  /** The hash of the prefix and the term, for the Bloom filter. */
  readonly hash: number | undefined;
}

/** An object as it is stored. */
export type StoredRecord = readonly [id: ObjectId, record: Uint8Array];

/** A step of a walk over one slot, in id order. */
export interface FoldStep {
  readonly slot: Slot;
  readonly span: Span;
  readonly countMax: number;
  /** If set, the walk visits only the objects in the change log from this sequence number on. */
  readonly since?: SeqNo | undefined;
}

export interface Folded<Found> {
  readonly found: Found[];
  /** The ids still unvisited. Undefined at the end. */
  readonly rest: Span | undefined;
}

/** Stands for the sequence number of a record that fails its checksum. */
export const DAMAGED: SeqNo = -1;

export interface Digest {
  readonly hash: string;
  readonly hasDamage: boolean;
  /** How many records were read. */
  readonly count: number;
  /** The objects behind the hash, if they were asked for. */
  readonly listed: readonly (readonly [ObjectId, SeqNo])[];
  readonly rest: Span | undefined;
}

/** What one step of an audit checked and repaired, in index entries. */
export interface Audited {
  readonly count: number;
  readonly repaired: number;
  readonly rest: Span | undefined;
}

/** One step of a search for the buckets that hold a live object. */
export interface BucketSearch {
  /** A span of bucket ids. Each bound may be followed by the rest of an entry's key. */
  readonly span: Span;
  /** The partitions that this node answers for, by replication group and then by vnode. Its others may be stale. */
  readonly shares: ReadonlyMap<number, ReadonlyMap<number, readonly number[]>>;
  readonly now: number;
}

export interface BucketPage {
  readonly buckets: BucketId[];
  readonly rest: Span | undefined;
  /** The latest expiry among what was left out for having expired, or 0. */
  readonly expiredAt: number;
}
