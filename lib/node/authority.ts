import type { ByteString } from '../bytes.js';
import type { BucketId } from '../object/id.js';
import type { Stamp } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import type { Allowance } from '../vnode/mirror.js';
import type { Witness } from './witness.js';

/** Names one write or one batch of a sync. It is open while the control plane is waiting for that work. */
export type Epoch = number;

/** What a node may ask the control plane, which no fault cuts off. */
export interface Authority {
  /** A message whose epoch has ended is late, and must change nothing. */
  isOpen(epoch: Epoch): boolean;
  /** Every write below this has reached all of the partition's primaries, and no other copy of it was left. */
  watermark(bucket: BucketId, partition: number): Stamp;
  /** Whether the partition is fully replicated for every bucket, so that its log is worth trimming. */
  isWhole(partition: number): boolean;
  /** The time that expiry goes by. It never goes back. */
  now(): number;
  /** Resolves once no crash can take that time back to before this one. It rejects if the metadata cannot be saved. */
  secureTime(time: number): Promise<void> | undefined;
  /** What the next batch is to record of the cluster. */
  witness(): Witness;
  /** A store has written a batch that others will rely on. */
  noteBatch(node: NodeName, storeId: string, batch: number, isSynced: boolean): void;
  /** The prefixes of the indexes to keep in memory, and the memory for them. */
  residentIndexes(): readonly ByteString[];
  readonly residentAllowance: Allowance;
  /** How large a node's filter of terms may be. */
  filterBytes(): number;
  /** Buckets in one lane are replicated together. */
  laneOf(bucket: BucketId): number;
}
