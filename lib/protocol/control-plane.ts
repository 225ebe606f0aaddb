import type { ByteString } from '../util/bytes.js';
import type { BucketId } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import type { Allowance } from '../vnode/index-cache.js';
import type { Checkpoint } from '../node/checkpoint.js';

/** Names one write or one batch of a sync. It is open while the control plane is waiting for that work. */
export type FencingToken = number;

/** What a node may ask the control plane, which no fault cuts off. */
export interface ControlPlane {
  /** A message whose epoch has ended is late, and must change nothing. */
  isOpen(fencingToken: FencingToken): boolean;
  /** Every write below this has reached all of the partition's primaries, and no other copy of it was left. */
  watermark(bucket: BucketId, partition: number): SeqNo;
  /** Whether the partition is fully replicated for every bucket, so that its log is worth trimming. */
  isHealthy(partition: number): boolean;
  /** The time that expiry goes by. It never goes back. */
  now(): number;
  /** Resolves once no crash can take that time back to before this one. It rejects if the metadata cannot be saved. */
  secureTime(time: number): Promise<void> | undefined;
  /** What the next batch is to record of the cluster. */
  checkpoint(): Checkpoint;
  /** A store has written a batch that others will rely on. */
  noteBatch(node: NodeName, storeId: string, batch: number, isSynced: boolean): void;
  /** The prefixes of the indexes to keep in memory, and the memory for them. */
  residentIndexes(): readonly ByteString[];
  readonly residentAllowance: Allowance;
  /** How large a node's filter of terms may be. */
  bloomBytes(): number;
  /** Buckets in one lane are replicated together. */
  groupOf(bucket: BucketId): number;
}
