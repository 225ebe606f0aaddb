import type { ObjectId } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { Span } from '../util/span.js';
import type { FencingToken } from './control-plane.js';
import type {
  Audited,
  BucketPage,
  BucketSearch,
  Digest,
  Folded,
  FoldStep,
  Slot,
  StoredRecord,
  Version,
} from './payloads.js';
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
