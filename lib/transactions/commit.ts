import type { Successor } from '../kv/feed-writes.js';
import type { Durability } from '../kv/quorum.js';
import type { QuorumWriter } from '../kv/quorum-write.js';
import type { Address, BucketId } from '../object/address.js';
import { reissue } from '../object/change.js';
import type { Sibling } from '../object/record.js';
import type { RequestContext } from '../rpc/request.js';
import { assert } from '../util/errors.js';
import { allEnded } from '../util/mutex.js';

/** How many partitions' writes are under way at once. */
const BATCHES_AT_ONCE = 64;

export type DurabilityOf = (bucket: BucketId) => Durability;

/**
 * The writes of one transaction, on their way to the replicas. The record is stored first, and then the objects, and
 * then the record is erased. Nobody else writes the keys until then, so any step is safe to repeat, after a crash too.
 */
export class Commit {
  /** The writes that have yet to be acknowledged, in batches that share a bucket and a partition. */
  readonly #unapplied: Set<Successor[]>;
  #isRecorded = false;
  /** Whether any replica may have the record. From then on the commit can only go forward. */
  wasSent = false;

  constructor(
    private readonly quorumWriter: QuorumWriter,
    private readonly home: Address,
    private readonly record: Sibling,
    writes: readonly Successor[],
  ) {
    this.#unapplied = new Set(batchesOf(writes));
  }

  /** Stores what has yet to be stored. It settles only once no write is under way. */
  async apply(request: RequestContext, durabilityOf: DurabilityOf): Promise<void> {
    if (!this.#isRecorded && this.#unapplied.size > 0) {
      await this.#writeRecord(request.fork(), durabilityOf, [this.record]);
      // Only a fork is given back the time that its nodes spend at work, so each step begins with a new timeout.
      request.noteProgress();
    }
    this.#isRecorded = true;
    const store = async (batch: Successor[]): Promise<void> => {
      const addresses = batch.map(({ address }) => address);
      const write = this.quorumWriter.begin(request.fork(), addresses, durabilityOf(addresses[0]!.bucket));
      await write.run((seqNo) => batch.map((one) => ({ ...one, object: reissue(one.object, seqNo) })));
      this.#unapplied.delete(batch);
    };
    for (const waiting = [...this.#unapplied]; waiting.length > 0; ) {
      await allEnded(waiting.splice(0, BATCHES_AT_ONCE).map(store));
      request.noteProgress();
    }
  }

  erase(request: RequestContext, durabilityOf: DurabilityOf): Promise<void> {
    assert(this.#unapplied.size === 0, 'a commit record outlasts its writes');
    return this.#writeRecord(request, durabilityOf, []);
  }

  async #writeRecord(request: RequestContext, durabilityOf: DurabilityOf, siblings: Sibling[]): Promise<void> {
    const address = this.home;
    const write = this.quorumWriter.begin(request, [address], durabilityOf(address.bucket));
    try {
      await write.run((seqNo) => [
        { address, previous: 'unknown', object: { seqNo, generation: 1, siblings, jobs: [] } },
      ]);
    } finally {
      this.wasSent ||= write.wasSent;
    }
  }
}

export function batchesOf<Write extends { readonly address: Address }>(writes: readonly Write[]): Write[][] {
  const batches = new Map<string, Write[]>();
  for (const write of writes) {
    const name = write.address.bucket + write.address.partition;
    if (!batches.get(name)?.push(write)) batches.set(name, [write]);
  }
  return [...batches.values()];
}
