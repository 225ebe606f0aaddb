import type { BucketId } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import type { ByteString } from '../util/bytes.js';

/** Identifies one write, or one batch of a transfer. It is open while the sender waits for that work, and never again. */
export type FencingToken = number;

/** All that a node may ask of the cluster. Arguments and answers are plain values, and no fault cuts a node off from it. */
export interface ControlPlane {
  /** A message whose token is no longer open is late, and must change nothing. */
  isOpen(fencingToken: FencingToken): boolean;
  /** Every write below this sequence number has reached all of the partition's primaries, and left no other copy. */
  watermark(bucket: BucketId, partition: number): SeqNo;
  /** Whether the partition is fully replicated for every bucket, so that its change log is worth trimming. */
  isHealthy(partition: number): boolean;
  /** The id of the bucket's replication group. */
  groupOf(bucket: BucketId): number;
  /** How long the bucket's change feed needs a record after its delete or expiry. It is 0 without a feed. */
  keepChangesMs(bucket: BucketId): number;
  /** The cluster's time, by which objects expire. It never goes back. */
  now(): number;
  /** Resolves once no crash can take the cluster's time back before `time`. Rejects if the metadata cannot be saved. */
  secureTime(time: number): Promise<void> | undefined;
  /** The checkpoint to write with the node's next batch. */
  checkpoint(): Checkpoint;
  /** Reports that a store has written a batch that others will rely on. */
  noteBatch(node: NodeName, storeId: string, batch: number, isSynced: boolean): void;
  /** The key prefixes of the indexes that nodes keep in memory. */
  residentIndexes(): readonly ByteString[];
}

/** How far one store had got: the last batch that others relied on, and the last that was synced. */
export type StoreProgress = readonly [storeId: string, batches: number, syncedBatches: number];

/** What a node knew of the cluster when it wrote a batch. After a crash, each store is checked against the others'. */
export interface Checkpoint {
  /** Identifies the metadata that was on disk. A store that names a later version is ahead of the metadata. */
  readonly opening: string;
  readonly version: number;
  /** A store that has fewer batches than another store's checkpoint lists for it has lost writes. */
  readonly stores: readonly StoreProgress[];
}
