import { keyOf } from '../index/term.js';
import type { Successor } from '../kv/feed-writes.js';
import { finishingDurability } from '../kv/quorum.js';
import type { QuorumWriter } from '../kv/quorum-write.js';
import type { ReadSets } from '../kv/read-sets.js';
import type { Reservation, Reservations } from '../kv/reservations.js';
import type { Catalog } from '../metadata/catalog.js';
import type { Metadata } from '../metadata/metadata.js';
import type { Placement } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { MetadataStore } from '../metadata/store.js';
import { type BucketId, mappingBucket } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { QueryExecutor } from '../query/executor.js';
import type { RequestContext, Requests } from '../rpc/request.js';
import { withOutcome } from '../util/errors.js';
import { Commit, type DurabilityOf } from './commit.js';
import { decodeCommit, encodeCommit, recordKey, recordsOf } from './commit-record.js';
import type { Finisher } from './finisher.js';

export interface CommitLogDeps {
  readonly catalog: Catalog;
  readonly placement: Pick<Placement, 'addressOf'>;
  readonly sequencer: Pick<Sequencer, 'next' | 'take'>;
  readonly transacting: Metadata['transacting'];
  readonly metadataStore: Pick<MetadataStore, 'isSaved' | 'save' | 'touch'>;
  readonly requests: Requests;
  readonly reservations: Reservations;
  readonly readSets: ReadSets;
  readonly quorumWriter: QuorumWriter;
  readonly executor: QueryExecutor;
  readonly finisher: Finisher;
  readonly sync: boolean;
}

/** Stores the writes of transactions all or not at all, and after a crash finishes those that had begun. */
export class CommitLog {
  readonly #freeSlots: number[] = [];
  #slots = 0;
  /** The revision of the metadata that lists every bucket which has been prepared. */
  #listedAt = 0;

  constructor(private readonly deps: CommitLogDeps) {}

  /** Lists buckets in the metadata, so that the next opening looks for their records. Usually they are listed already. */
  prepare(request: RequestContext, buckets: Iterable<BucketId>): Promise<void> | undefined {
    const { metadataStore, sequencer, transacting } = this.deps;
    for (const bucket of buckets) {
      if (transacting.has(bucket)) continue;
      transacting.set(bucket, sequencer.next);
      this.#listedAt = metadataStore.touch();
    }
    return metadataStore.isSaved(this.#listedAt) ? undefined : request.awaitSave(this.#listedAt);
  }

  /**
   * The transaction takes effect at the moment of this call, when its keys are reserved. The caller holds their locks.
   * If it fails once the record may be stored, its outcome is `'unknown'`, and the commit is finished in the background.
   */
  async commit(request: RequestContext, writes: readonly Successor[], durabilityOf: DurabilityOf): Promise<void> {
    const { finisher, placement, quorumWriter, readSets, reservations, sequencer } = this.deps;
    const slot = this.#freeSlots.pop() ?? this.#slots++;
    const home = placement.addressOf(mappingBucket(this.#safestOf(writes, durabilityOf)), recordKey(slot));
    const commit = new Commit(quorumWriter, home, encodeCommit(sequencer.take(), writes), writes);
    const reservation = reservations.reserve(writes.map(({ address }) => address.id));
    for (const { address } of writes) readSets.invalidate(address.id);
    // One write that is fsynced must not outlive the others, or the record.
    const sync = writes.some(({ address }) => durabilityOf(address.bucket).sync);
    const finish = async (): Promise<void> => {
      if (commit.wasSent) await this.#finish(commit, sync, reservation);
      this.#freeSlots.push(slot);
    };
    try {
      await commit.apply(request, (bucket) => ({ ...durabilityOf(bucket), sync }));
      reservations.update(reservation, 'isApplied');
    } catch (error) {
      if (commit.wasSent) reservations.update(reservation, 'isStuck');
      throw withOutcome(error, commit.wasSent);
    } finally {
      void finisher.start(reservation, finish);
    }
  }

  /** Call before serving anything. It returns what starts the recovery, which needs the nodes to be running. */
  reserveUnfinished(): () => Promise<void> {
    const { finisher, metadataStore, reservations, transacting } = this.deps;
    const listed = [...transacting];
    const reservation = reservations.reserve([...transacting.keys()]);
    const recover = async (): Promise<void> => {
      for (const [bucket, since] of listed) await this.#recover(bucket, since);
      // A record that only an absent node has must be void before anyone writes its keys.
      for (const [bucket] of listed) transacting.delete(bucket);
      await metadataStore.save();
    };
    return async () => (listed.length > 0 ? finisher.start(reservation, recover) : undefined);
  }

  /** Call when the cluster closes, once no call is under way. What cannot be finished now is left to the next opening. */
  async close(): Promise<void> {
    const { finisher, transacting } = this.deps;
    await finisher.hurry();
    if (finisher.isIdle) transacting.clear();
  }

  async #recover(bucket: BucketId, since: SeqNo): Promise<void> {
    const { executor, placement, quorumWriter, requests, sync } = this.deps;
    const selection = recordsOf(bucket);
    const query = executor.open(
      requests.begin(),
      selection,
      { consistency: 'current', planOffset: 0 },
      { output: 'objects', ignoresDeclarations: true },
    );
    for (const row of await query.take(Infinity)) {
      const record = query.takeObject(row).siblings[0]!;
      const writes = record.seqNo >= since ? decodeCommit(record, placement) : [];
      await this.#finish(
        new Commit(quorumWriter, placement.addressOf(selection.bucket, keyOf(row)), record, writes),
        sync,
      );
    }
  }

  async #finish(commit: Commit, sync: boolean, reservation?: Reservation): Promise<void> {
    const { catalog, requests, reservations } = this.deps;
    const durabilityOf: DurabilityOf = (bucket) => {
      const { props } = catalog.settings(bucket);
      return finishingDurability(props, sync || props.dw !== 0);
    };
    await commit.apply(requests.begin(), durabilityOf);
    if (reservation) reservations.update(reservation, 'isApplied');
    await commit.erase(requests.begin(), durabilityOf);
  }

  /** The record must be no easier to lose than any of the writes. */
  #safestOf(writes: readonly Successor[], durabilityOf: DurabilityOf): BucketId {
    const nValOf = (bucket: BucketId): number => this.deps.catalog.settings(bucket).props.nVal;
    const buckets = [...new Set(writes.map(({ address }) => address.bucket))];
    return buckets.sort((one, other) => durabilityOf(other).w - durabilityOf(one).w || nValOf(other) - nValOf(one))[0]!;
  }
}
