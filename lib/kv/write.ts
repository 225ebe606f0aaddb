import { isMapped } from '../index/declaration.js';
import type { Catalog } from '../metadata/catalog.js';
import type { ClusterTime } from '../metadata/time.js';
import type { Address, BucketId } from '../object/address.js';
import type { WriteContext } from '../object/change.js';
import type { Intent } from '../object/intent.js';
import { latestPastExpiry, liveAt, type MaybeObject, type SeqNo } from '../object/record.js';
import type { RequestContext } from '../rpc/request.js';
import type { Clock } from '../runtime/runtime.js';
import { RingdexError } from '../util/errors.js';
import type { Successor } from './feed-writes.js';
import type { DoubtResolver } from './in-doubt.js';
import { checkMayRetry, type IndexUpkeep } from './index-upkeep.js';
import type { Locks } from './locks.js';
import { PendingWrite } from './pending-write.js';
import type { Durability } from './quorum.js';
import type { QuorumWriter } from './quorum-write.js';
import { ONE_CURRENT, type Read, type ReplicaReader } from './read.js';
import type { ReadSets } from './read-sets.js';
import type { Renewals } from './renewals.js';

/** A write that can do without a current replica gives up reading one when this share of its time is left. */
const READ_RESERVE = 0.6;
/** It then reads any replica, until this share is left. */
const ANY_READ_RESERVE = 0.5;
/** A batch has one deadline, so a write that has less than this share of its time left goes alone. */
const TIME_LEFT_MIN = 0.9;

/** A batch that replaces more than this is sent in parts, so that no message holds up its node for long. */
const RUN_BYTES_MAX = 4 << 20;

/** Takes a write, and passes it on to the pipeline with others of its partition. */
export type Batcher = (write: PendingWrite) => void;

/**
 * The one way in which objects change: lock the key, read a current replica, decide the next version, and store that on
 * a quorum. It works on batches, whose writes share a partition, a read, a sequence number and their messages. A lone put
 * is a batch of one. A write that needs anything more than its batch does leaves it, and goes on as a batch of one.
 */
export class WritePipeline {
  constructor(
    private readonly clock: Clock,
    private readonly time: ClusterTime,
    private readonly catalog: Catalog,
    private readonly isJobLive: (job: number) => boolean,
    private readonly locks: Locks,
    private readonly renewals: Renewals,
    private readonly readSets: ReadSets,
    private readonly reader: ReplicaReader,
    private readonly quorumWriter: QuorumWriter,
    private readonly doubtResolver: DoubtResolver,
    private readonly indexUpkeep: IndexUpkeep,
  ) {}

  /** Resolves to the version that was stored. An error that has no `outcome` came before anything was sent. */
  write(
    request: RequestContext,
    address: Address,
    intent: Intent,
    durability: Durability,
    batcher?: Batcher,
  ): Promise<MaybeObject> {
    return this.locks.run(request, address, () => {
      const write = new PendingWrite(request, address, intent, durability);
      // Writes that reserve unique terms go alone, so that they do so in the order in which they were given.
      const canShare = batcher && !this.catalog.settings(address.bucket).indexes.some(isMapped);
      if (canShare && request.leftMs >= request.timeoutMs * TIME_LEFT_MIN) batcher(write);
      else void this.#run([write]);
      return write.done;
    });
  }

  /** Batches the writes that reach a partition in one turn of the event loop. They must share a bucket and their options. */
  batcher(): Batcher {
    const batches = new Map<number, PendingWrite[]>();
    const runAll = (): void => {
      for (const batch of batches.values()) void this.#run(batch);
      batches.clear();
    };
    return (write) => {
      const { partition } = write.address;
      if (batches.size === 0) void this.clock.yield().then(runAll);
      if (!batches.get(partition)?.push(write)) batches.set(partition, [write]);
    };
  }

  /** Takes a batch from its read to its end. Each write learns its own result, so this never rejects. */
  async #run(batch: readonly PendingWrite[]): Promise<void> {
    const first = batch[0]!;
    const { bucket, partition } = first.address;
    const isAlone = batch.length === 1;
    const request = isAlone ? first.request : first.request.fork();
    const addresses = batch.map(({ address }) => address);
    try {
      this.quorumWriter.begin(request, addresses, first.durability).checkFeasible();
      const { props, indexes } = this.catalog.settings(bucket);
      const isInDoubt = this.catalog.shard(bucket, partition).lastDoubtAt > 0;
      const bucketNeedsStored = props.allowMult || indexes.some((index) => index.unique);
      const canOverwrite = isAlone && !bucketNeedsStored && !first.intent.needsStored;
      const { reads, isExact } = await this.#read(request, addresses, canOverwrite);
      let context = this.contextOf(request, bucket);
      const decided: PendingWrite[] = [];
      for (const [at, write] of batch.entries()) {
        let stored = reads[at]?.object;
        const needsStored = bucketNeedsStored || write.intent.needsStored;
        // Such a write's outcome reveals the stored version, so any doubt about that version is resolved first.
        if (needsStored && this.#isUnsettled(write.address, reads[at]!, context)) {
          if (!isAlone) {
            void this.#run([write]);
            continue;
          }
          stored = await this.doubtResolver.resolve(request, write.address, stored);
          context = this.contextOf(request, bucket);
        }
        const live = liveAt(stored, context.now);
        const expiredAt = needsStored && live !== stored ? latestPastExpiry(stored, context.now) : 0;
        if (write.decide({ read: reads[at], stored, live, expiredAt, isExact, isInDoubt }, context, this.renewals))
          decided.push(write);
      }
      for (const [at, run] of runsOf(decided).entries()) void this.#store(at === 0 ? request : request.fork(), run);
    } catch (error) {
      // If a shared read fails, each write tries again alone. An overwrite can then do without a current replica.
      for (const write of batch) {
        if (!isAlone && error instanceof RingdexError) void this.#run([write]);
        else write.fail(error, false);
      }
    }
  }

  /** A write with mappings opens long after its read, so the replicas could agree on another version in between. */
  #isUnsettled(address: Address, read: Read, { now, indexes }: WriteContext): boolean {
    const { doubtResolver } = this;
    return (
      doubtResolver.isUncertain(address, read, now) ||
      (indexes.some(isMapped) && doubtResolver.mayBeOvertaken(address, read))
    );
  }

  /** Reads a current replica. A plain overwrite wins whatever is stored, so it goes on with any replica, or with none. */
  async #read(
    request: RequestContext,
    addresses: readonly Address[],
    canOverwrite: boolean,
  ): Promise<{ reads: Read[]; isExact: boolean }> {
    const reserveMs = canOverwrite || addresses.length > 1 ? request.timeoutMs * READ_RESERVE : 0;
    try {
      const reads = await this.reader.read(request, addresses, ONE_CURRENT, reserveMs);
      return { reads, isExact: true };
    } catch (error) {
      if (!canOverwrite || !isUnavailable(error)) throw error;
    }
    const reading = this.reader.read(
      request,
      addresses,
      { ...ONE_CURRENT, source: 'any' },
      request.timeoutMs * ANY_READ_RESERVE,
    );
    const reads = await reading.catch((error: unknown) => {
      if (!isUnavailable(error)) throw error;
      return [];
    });
    return { reads, isExact: false };
  }

  /** What an intent needs to know, as of now. */
  contextOf(request: RequestContext, bucket: BucketId): WriteContext {
    const { clock, isJobLive, time } = this;
    const { props, indexes } = this.catalog.settings(bucket);
    const { allowMult, ttlMs } = props;
    const lastModified = clock.now(request.coordinator);
    return { now: time.now(), timeOffset: time.offsetMs, lastModified, allowMult, ttlMs, indexes, isJobLive };
  }

  /** Stores decided writes on a quorum, and ends them. This never rejects either. */
  async #store(request: RequestContext, batch: readonly PendingWrite[]): Promise<void> {
    const first = batch[0]!;
    const { bucket } = first.address;
    const addresses = batch.map(({ address }) => address);
    const quorumWrite = this.quorumWriter.begin(request, addresses, first.durability);
    try {
      for (;;) {
        const { indexes } = this.catalog.settings(bucket);
        const needsUpkeep = indexes.some(isMapped);
        if (needsUpkeep && batch.length > 1) return batch.forEach((write) => void this.#store(write.request, [write]));
        const build = (seqNo: SeqNo): Successor[] | undefined => {
          // A build waits only for writes that have a number. So if the indexes changed first, send nothing and retry.
          if (indexes !== this.catalog.settings(bucket).indexes) return undefined;
          const successors = batch.map((write) => write.successor(seqNo, indexes)).filter((one) => !!one);
          for (const { address } of successors) this.readSets.invalidate(address.id);
          return successors;
        };
        const store = (): Promise<boolean> => quorumWrite.run(build);
        if (await (needsUpkeep ? this.indexUpkeep.around(request, [first.preview(indexes)], store) : store())) break;
        checkMayRetry(request);
      }
      for (const write of batch) write.succeed();
    } catch (error) {
      for (const write of batch) write.fail(error, quorumWrite.wasSent);
    }
  }
}

function isUnavailable(error: unknown): boolean {
  return error instanceof RingdexError && error.code !== 'ABORTED';
}

/** Splits a batch by the sizes of the records that it replaces. */
function runsOf(batch: readonly PendingWrite[]): PendingWrite[][] {
  const runs: PendingWrite[][] = [];
  let bytes = Infinity;
  for (const write of batch) {
    if (bytes >= RUN_BYTES_MAX) {
      runs.push([]);
      bytes = 0;
    }
    runs.at(-1)!.push(write);
    bytes += write.basis.read?.record?.length ?? 0;
  }
  return runs;
}
