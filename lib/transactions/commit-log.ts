import { keyOf } from '../index/term.js';
import type { Successor } from '../kv/feed-writes.js';
import { finishingDurability } from '../kv/quorum.js';
import type { QuorumWriter } from '../kv/quorum-write.js';
import type { ReadSets } from '../kv/read-sets.js';
import type { Reservation, Reservations } from '../kv/reservations.js';
import type { Catalog } from '../metadata/catalog.js';
import type { Transacting } from '../metadata/format.js';
import type { Placement } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import { type BucketId, mappingBucket } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { QueryExecutor } from '../query/executor.js';
import type { RequestContext, Requests } from '../rpc/request.js';
import { isTransient, withOutcome } from '../util/errors.js';
import { allEnded } from '../util/mutex.js';
import { Commit, type DurabilityOf } from './commit.js';
import { decodeCommit, encodeCommit, recordKey, recordsOf } from './commit-record.js';
import type { Finisher } from './finisher.js';
import type { Homes } from './homes.js';

export interface CommitLogDeps {
  readonly catalog: Catalog;
  readonly placement: Pick<Placement, 'addressOf'>;
  readonly sequencer: Pick<Sequencer, 'take'>;
  readonly homes: Homes;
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

  constructor(private readonly deps: CommitLogDeps) {}

  /** Runs `work` once the metadata names a home for the record of these writes. It is given what commits them. */
  async withHome<Result>(
    request: RequestContext,
    writes: readonly Successor[],
    durabilityOf: DurabilityOf,
    work: (commit: () => Promise<void>) => Promise<Result>,
  ): Promise<Result> {
    const { catalog, homes } = this.deps;
    const nValOf = (bucket: BucketId): number => catalog.settings(bucket).props.nVal;
    const buckets = [...new Set(writes.map(({ address }) => address.bucket))];
    // The record must be no easier to lose than any of the writes.
    const home = buckets.reduce((one, other) =>
      (durabilityOf(other).w - durabilityOf(one).w || nValOf(other) - nValOf(one)) > 0 ? other : one,
    );
    const release = homes.use(home);
    try {
      await homes.list(request, home, buckets);
      return await work(() => this.#commit(request, home, writes, durabilityOf));
    } finally {
      release();
    }
  }

  /**
   * The transaction takes effect at the moment of this call, when its keys are reserved. The caller holds their locks.
   * If it fails once the record may be stored, its outcome is `'unknown'`, and the commit is finished in the background.
   */
  async #commit(
    request: RequestContext,
    home: BucketId,
    writes: readonly Successor[],
    durabilityOf: DurabilityOf,
  ): Promise<void> {
    const { finisher, homes, placement, quorumWriter, readSets, reservations, sequencer } = this.deps;
    const slot = this.#freeSlots.pop() ?? this.#slots++;
    const address = placement.addressOf(mappingBucket(home), recordKey(slot));
    const commit = new Commit(quorumWriter, address, encodeCommit(sequencer.take(), writes), writes);
    const release = homes.use(home);
    const reservation = reservations.reserve(writes.map((write) => write.address.id));
    for (const id of reservation.names) readSets.invalidate(id);
    // One write that is fsynced must not outlive the others, or the record.
    const sync = writes.some((write) => durabilityOf(write.address.bucket).sync);
    const finish = async (): Promise<void> => {
      if (commit.wasSent) await this.#finish(commit, sync, reservation);
      this.#freeSlots.push(slot);
      release();
    };
    let failure: string | undefined;
    try {
      await commit.apply(request, (bucket) => ({ ...durabilityOf(bucket), sync }));
      reservations.update(reservation, 'isApplied');
    } catch (error) {
      if (commit.wasSent && isTransient(error)) {
        failure = error.message;
        reservations.update(reservation, 'isStuck');
      }
      throw withOutcome(error, commit.wasSent);
    } finally {
      void finisher.start(reservation, finish, failure);
    }
  }

  /** Call before serving anything. It returns what starts the recovery, which needs the nodes to be running. */
  reserveUnfinished(): () => Promise<void> {
    const { finisher, homes, reservations } = this.deps;
    const needs = new Map<BucketId, (() => Promise<void>)[]>();
    for (const listing of homes.all) {
      const recover = this.#recoveryOf(listing);
      for (const bucket of listing.buckets) if (!needs.get(bucket)?.push(recover)) needs.set(bucket, [recover]);
    }
    const tasks = Array.from(needs, ([bucket, recoveries]) => {
      const reservation = reservations.reserve([bucket]);
      return (): Promise<void> => finisher.start(reservation, () => allEnded(recoveries.map((recover) => recover())));
    });
    return () => allEnded(tasks.map((start) => start()));
  }

  /** Call when the cluster closes, once no call is under way. What cannot be finished now is left to the next opening. */
  async close(): Promise<void> {
    await this.deps.finisher.hurry();
    this.deps.homes.unlistIdle();
  }

  /** Returns what finishes a home's commits. All its buckets call that, and share each attempt until one succeeds. */
  #recoveryOf({ home, since }: Transacting): () => Promise<void> {
    const { homes } = this.deps;
    const release = homes.use(home);
    let attempt: Promise<void> | undefined;
    const recover = async (): Promise<void> => {
      await this.#recover(home, since);
      // A record that only an absent node has must be void before anyone writes its keys.
      await homes.unlist(home);
      release();
    };
    return () =>
      (attempt ??= recover().catch((error: unknown) => {
        attempt = undefined;
        throw error;
      }));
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
}
