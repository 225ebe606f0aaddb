import type { Catalog } from '../metadata/catalog.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { ClusterTime } from '../metadata/time.js';
import type { Address } from '../object/address.js';
import { reissue } from '../object/change.js';
import { latestPastExpiry, liveAt, type MaybeObject, type StoredObject } from '../object/record.js';
import type { RequestContext } from '../rpc/request.js';
import type { Counters } from '../runtime/telemetry.js';
import { RingdexError } from '../util/errors.js';
import { finishingDurability } from './quorum.js';
import type { QuorumWriter } from './quorum-write.js';
import type { Read } from './read.js';

/**
 * What a get, a condition or an update has shown must never vanish. So a read that meets a write which may yet be undone
 * first resolves it: it writes that version again, under a sequence number that prevails over every earlier one.
 */
export class DoubtResolver {
  constructor(
    private readonly catalog: Catalog,
    private readonly sequencer: Sequencer,
    private readonly time: ClusterTime,
    private readonly quorumWriter: QuorumWriter,
    private readonly counters: Pick<Counters, 'settledWrites'>,
    private readonly sync: boolean,
  ) {}

  /** Whether showing what was read, as it stands at `now`, could be contradicted later. */
  isUncertain({ bucket, partition }: Address, { object, askedAt }: Read, now: number): boolean {
    if (!object) return false;
    const { doubts } = this.catalog.shard(bucket, partition);
    if (this.sequencer.isOpen(object.seqNo) || doubts.includes(object.seqNo) || doubts.changedAt >= askedAt)
      return true;
    // A write in doubt may have given the object a longer life, and would bring it back.
    return doubts.hasAnyAbove(object.seqNo) && latestPastExpiry(object, now) > 0;
  }

  /** Whether a write in doubt could yet replace what was read. Resolving the version that was read rules that out. */
  mayBeOvertaken({ bucket, partition }: Address, { object }: Read): boolean {
    return this.catalog.shard(bucket, partition).doubts.hasAnyAbove(object?.seqNo ?? 0);
  }

  /** Stores what is live of `object` on a quorum, and returns that version. The caller holds the key's lock. */
  async resolve(request: RequestContext, address: Address, object: MaybeObject): Promise<StoredObject> {
    const durability = finishingDurability(this.catalog.settings(address.bucket).props, this.sync);
    const live = liveAt(object, this.time.now());
    const write = this.quorumWriter.begin(request, [address], durability);
    try {
      await write.run((seqNo) => [{ address, previous: object, object: reissue(live, seqNo) }]);
    } catch (cause) {
      if (!(cause instanceof RingdexError) || cause.code === 'ABORTED') throw cause;
      const message = `an earlier write to the key is in doubt, and cannot be settled: ${cause.message}`;
      throw new RingdexError(cause.code, message, { cause, partitions: [address.partition] });
    }
    this.counters.settledWrites += 1;
    // A write that follows takes its mark for the feed from this version.
    return write.written[0]!.object;
  }
}
