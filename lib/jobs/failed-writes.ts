import type { QuorumWriter } from '../kv/quorum-write.js';
import type { Reservations } from '../kv/reservations.js';
import type { Catalog } from '../metadata/catalog.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { Shard } from '../metadata/shard.js';
import type { Address } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { Walker } from './walker.js';

/**
 * A failed write can hide its object from a job's scan, and later be undone. So a job waits for the replicas to agree on
 * the writes that failed before it, and visits the keys of those that fail while it runs.
 */
export class FailedWrites {
  constructor(
    private readonly catalog: Catalog,
    private readonly sequencer: Sequencer,
    private readonly detector: FailureDetector,
    private readonly quorumWriter: Pick<QuorumWriter, 'watchFailures'>,
    private readonly reservations: Pick<Reservations, 'drain'>,
  ) {}

  /** Runs a pass of a job, and tells `note` of each write to the bucket that fails meanwhile. */
  async during(walker: Walker, note: (address: Address) => void, pass: () => Promise<void>): Promise<void> {
    const { bucket } = walker.state;
    const unwatch = this.quorumWriter.watchFailures((address) => {
      if (address.bucket === bucket) note(address);
    });
    try {
      // A commit that began before the job has worked out its entries already, and may store them at any time.
      await this.reservations.drain(bucket, () => walker.request());
      await this.sequencer.drainAll();
      await pass();
    } finally {
      unwatch();
    }
  }

  /** Waits until the replicas of each partition have, at some moment, agreed on all of its failed writes. */
  awaitAgreement(walker: Walker): Promise<void> {
    return this.#awaitEachShard(walker, () => false);
  }

  /** Like `awaitAgreement`, but it does not wait for stopped nodes, nor for writes from `below` on. */
  awaitRunningReplicas(walker: Walker, below: SeqNo): Promise<void> {
    const isEnough = ({ agreed, lastDoubtAt, copies }: Shard): boolean =>
      agreed !== undefined &&
      agreed.below > Math.min(lastDoubtAt, below) &&
      copies.every((copy) => agreed.among.includes(copy) || !this.detector.isRunning(copy.node));
    return this.#awaitEachShard(walker, isEnough);
  }

  async #awaitEachShard(walker: Walker, isEnough: (shard: Shard) => boolean): Promise<void> {
    const { bucket } = walker.state;
    const isPending = (shard: Shard): boolean => shard.lastDoubtAt > 0 && !isEnough(shard);
    for (const { partition } of this.catalog.settings(bucket).group.shards) {
      while (isPending(this.catalog.shard(bucket, partition))) await walker.request().awaitChange(Infinity);
    }
  }
}
