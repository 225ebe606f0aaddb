import { type Field, keyOf } from '../index/term.js';
import type { FeedWrites } from '../kv/feed-writes.js';
import type { DoubtResolver } from '../kv/in-doubt.js';
import type { Locks } from '../kv/locks.js';
import { finishingDurability } from '../kv/quorum.js';
import { ONE_CURRENT, type ReplicaReader } from '../kv/read.js';
import type { WritePipeline } from '../kv/write.js';
import type { Catalog } from '../metadata/catalog.js';
import { partitionsOf, type Placement } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { Shard } from '../metadata/shard.js';
import type { Address, BucketId, ObjectId } from '../object/address.js';
import { reissue } from '../object/change.js';
import { EXPIRIES_FIELD, leadingNumber } from '../object/feed-mark.js';
import type { Intent } from '../object/intent.js';
import type { SeqNo } from '../object/record.js';
import { feedSelection } from '../protocol/scan.js';
import type { QueryCursor } from '../query/cursor.js';
import type { Purpose, QueryExecutor } from '../query/executor.js';
import type { RequestContext } from '../rpc/request.js';
import { beyond, EVERYTHING, type Span } from '../util/bytes.js';
import { listed } from '../util/errors.js';
import { allEnded } from '../util/mutex.js';
import type { FeedRow, Tail } from './tail.js';

export interface FeedSourceDeps {
  readonly catalog: Catalog;
  readonly placement: Pick<Placement, 'addressOf' | 'degraded'>;
  readonly sequencer: Pick<Sequencer, 'next'>;
  readonly locks: Locks;
  readonly reader: ReplicaReader;
  readonly doubtResolver: DoubtResolver;
  readonly feedWrites: FeedWrites;
  readonly pipeline: WritePipeline;
  readonly executor: QueryExecutor;
  readonly sync: boolean;
}

/** A scan gives this many rows at a time, and so at most this many expired objects are buried at once. */
const BATCH_ROWS = 256;
const RESOLVED_AT_ONCE = 256;

/** Replaces an object that has expired by a tombstone, which gives the expiry a place in the order of changes. */
const BURY: Intent = {
  needsStored: true,
  decide: (live, _, stored) => (live || !stored?.siblings.length ? undefined : (seqNo) => reissue(undefined, seqNo)),
};

/**
 * Reads a feed's indexes from the replicas, for one pass of a reader.
 *
 * A write that is under way or has failed may be on the replica that a scan reads. It then hides its key's earlier row,
 * and may yet vanish. So rows count only if every write that overlapped their scan has been acknowledged.
 */
export class FeedSource {
  /** The tail's count of failures when none was in doubt. */
  #settledAt = -1;

  constructor(
    private readonly deps: FeedSourceDeps,
    private readonly request: RequestContext,
    private readonly bucket: BucketId,
    private readonly tail: Tail,
  ) {}

  /** Resolves to a sequence number below which each write to the bucket is stored for good, or is gone for good. */
  async settle(): Promise<SeqNo> {
    for (;;) {
      const [below, failures] = [this.deps.sequencer.next, this.tail.failures];
      await this.#drain();
      await this.#resolveDoubts();
      if (failures !== this.tail.failures) continue;
      this.#settledAt = failures;
      return below;
    }
  }

  /** Gives a span's rows in batches, each with whether it is the last. */
  async *scan(field: Field, whole: Span, purpose: Purpose): AsyncGenerator<[rows: FeedRow[], isLast: boolean], void> {
    let query: QueryCursor | undefined;
    for (let span = whole; !query?.isDone; ) {
      if (this.tail.failures !== this.#settledAt) {
        await this.settle();
        query = undefined;
      }
      query ??= this.deps.executor.open(
        this.request,
        feedSelection(this.bucket, field, span),
        { consistency: 'current' },
        { ...purpose, ignoresDeclarations: true },
      );
      const rows = await query.next(BATCH_ROWS);
      const found = rows.map((row) => ({
        row,
        object: purpose.output === 'objects' ? query!.takeObject(row) : undefined,
      }));
      await this.#drain();
      if (this.tail.failures !== this.#settledAt) query = undefined;
      if (!query) continue;
      if (rows.length > 0) span = beyond(span, rows.at(-1)!);
      yield [found, query.isDone];
    }
  }

  /** Buries every object that has expired by `now`. It resolves to the next expiry, or to Infinity. */
  async buryExpired(now: number): Promise<number> {
    const { catalog, pipeline, placement, sync } = this.deps;
    const durability = finishingDurability(catalog.settings(this.bucket).props, sync);
    const bury = ({ row }: FeedRow): Promise<unknown> =>
      pipeline.write(this.request.fork(), placement.addressOf(this.bucket, keyOf(row)), BURY, durability, batcher);
    const batcher = pipeline.batcher();
    for await (const [rows] of this.scan(EXPIRIES_FIELD, EVERYTHING, {})) {
      const due = rows.filter(({ row }) => leadingNumber(row) <= now);
      await allEnded(due.map(bury));
      if (due.length < rows.length) return leadingNumber(rows[due.length]!.row);
    }
    return Infinity;
  }

  /** Waits for the writes to the bucket that are under way now. */
  async #drain(): Promise<void> {
    const { request, tail } = this;
    const below = this.deps.sequencer.next;
    while ((this.deps.feedWrites.openIn(this.bucket).keys().next().value ?? below) < below) {
      request.checkAborted();
      if (request.leftMs <= 0) throw request.timeout('a write to the bucket did not finish');
      await request.rest(tail.changed);
    }
  }

  async #resolveDoubts(): Promise<void> {
    const { request } = this;
    const shards = (): Shard[] => {
      const { id } = this.deps.catalog.settings(this.bucket).group;
      return [...this.deps.placement.degraded].filter(({ groupId }) => groupId === id);
    };
    // Nothing says which keys were being written at a crash, so only the agreement of all copies ends that doubt.
    for (let crashed: Shard[]; (crashed = shards().filter(({ doubts }) => doubts.hasCrashed)).length > 0; ) {
      request.checkAborted();
      request.checkOpen();
      const partitions = partitionsOf(crashed);
      if (request.leftMs <= 0)
        throw request.timeout(
          `after a crash, the replicas of partitions ${listed(partitions)} did not all agree`,
          partitions,
        );
      await request.awaitChange(request.leftMs);
    }
    const doubtful = shards().flatMap(({ doubts }) =>
      [...doubts.keys.values()].filter(({ bucket }) => bucket === this.bucket),
    );
    while (doubtful.length > 0)
      await allEnded(doubtful.splice(0, RESOLVED_AT_ONCE).map((address) => this.#resolve(address)));
  }

  #resolve(address: Address): Promise<void> {
    const { catalog, doubtResolver, locks, reader } = this.deps;
    const request = this.request.fork();
    const doubtful = (): Map<ObjectId, Address> => catalog.shard(address.bucket, address.partition).doubts.keys;
    return locks.run(request, address, async () => {
      if (!doubtful().has(address.id)) return;
      const [read] = await reader.read(request, [address], ONE_CURRENT);
      await doubtResolver.resolve(request, address, read!.object);
      doubtful().delete(address.id);
    });
  }
}
