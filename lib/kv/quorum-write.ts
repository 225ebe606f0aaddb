import type { Catalog } from '../metadata/catalog.js';
import type { Placement } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import { type Copy, isSubset, type Shard } from '../metadata/shard.js';
import type { MetadataStore } from '../metadata/store.js';
import type { Address } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { NodeRequest, Version } from '../protocol/messages.js';
import type { Replica } from '../ring/ring.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { RequestContext } from '../rpc/request.js';
import type { Counters } from '../runtime/telemetry.js';
import { assert, RingdexError } from '../util/errors.js';
import { replacing, versionOf } from '../vnode/apply.js';
import type { FeedWrites, Successor } from './feed-writes.js';
import { type Durability, isSame, shortfall, targetsOf } from './quorum.js';

export interface QuorumWriterDeps {
  readonly catalog: Catalog;
  readonly placement: Placement;
  readonly sequencer: Sequencer;
  readonly metadataStore: Pick<MetadataStore, 'isSaved' | 'isShortOfSeqNos'>;
  readonly detector: FailureDetector;
  readonly feedWrites: FeedWrites;
  readonly counters: Pick<Counters, 'fallbackWrites'>;
}

type FailureWatcher = (address: Address) => void;

/** Begins the writes that store finished versions on their replicas. The caller holds the objects' locks. */
export class QuorumWriter {
  readonly #watchers = new Set<FailureWatcher>();

  constructor(private readonly deps: QuorumWriterDeps) {}

  /** The addresses are all in one bucket and partition. */
  begin(request: RequestContext, addresses: readonly Address[], durability: Durability): QuorumWrite {
    return new QuorumWrite(this.deps, this.#watchers, request, addresses, durability);
  }

  /** Tells `watcher` of each write that fails after it was sent, until the returned function is called. */
  watchFailures(watcher: FailureWatcher): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }
}

/** Sends versions to all their replicas and waits for each, again until a quorum has them. It then records who has. */
export class QuorumWrite {
  /** The replicas that confirmed, each with the next sequence number as of when it was asked. */
  readonly #confirmed: { readonly replica: Replica; readonly askedAt: SeqNo }[] = [];
  readonly #failed: Replica[] = [];
  /** Whether any replica may have stored the versions. */
  wasSent = false;

  constructor(
    private readonly deps: QuorumWriterDeps,
    private readonly watchers: ReadonlySet<FailureWatcher>,
    private readonly request: RequestContext,
    private readonly addresses: readonly Address[],
    private readonly durability: Durability,
  ) {}

  /** Throws if the quorum is known to be out of reach. */
  checkFeasible(): void {
    if (!this.#plan(false)) throw this.#unmet();
  }

  /** The versions that `run` has sent, with their marks for the feed. */
  written: readonly Successor[] = [];

  /** Has `build` make the versions for a new sequence number. Resolves once they may be acknowledged: to false if it declined. */
  async run(build: (seqNo: SeqNo) => readonly Successor[] | undefined): Promise<boolean> {
    const { catalog, feedWrites, metadataStore, placement, sequencer } = this.deps;
    const { bucket, partition } = this.addresses[0]!;
    if (metadataStore.isShortOfSeqNos) await this.request.awaitSave();
    const seqNo = sequencer.openWrite(partition);
    let holders: Copy[] | undefined;
    let isMarked = false;
    let isAcknowledged = false;
    try {
      const successors = build(seqNo);
      if (!successors?.length) return successors !== undefined;
      const { feed } = catalog.settings(bucket);
      this.written = feed ? feedWrites.open(feed, seqNo, successors) : successors;
      isMarked = feed !== undefined;
      const versions = this.written.map((successor) => versionToSend(successor, isMarked));
      for (const version of versions)
        assert(version.seqNo === seqNo && version.partition === partition, 'a write has one number and one partition');
      while (!holders) {
        await this.#round(seqNo, versions);
        // Nothing is awaited between here and the record of the holders, so they are recorded as they are.
        holders = this.#holders();
        if (shortfall(this.#shard, holders, this.durability)) holders = undefined;
      }
      this.#record(seqNo, holders);
      // The write stays open until its in-sync set is saved, which tells readers that it may yet fail.
      const { revision } = this.#shard;
      if (!metadataStore.isSaved(revision)) await this.request.awaitSave(revision);
      isAcknowledged = true;
    } finally {
      if (this.wasSent && !isAcknowledged) this.#reportFailure(seqNo, isMarked ? this.written : []);
      sequencer.endWrite(partition, seqNo);
      if (isMarked) feedWrites.end(seqNo, this.written, isAcknowledged);
    }
    placement.advance(this.#shard);
    return true;
  }

  /** The shard is looked up each time, because a change of n_val moves the bucket to another replication group. */
  get #shard(): Shard {
    const { bucket, partition } = this.addresses[0]!;
    return this.deps.catalog.shard(bucket, partition);
  }

  /** The copies that have confirmed the write, and have not been emptied since. */
  #holders(): Copy[] {
    const holds = (copy: Copy): boolean =>
      this.#confirmed.some((by) => isSame(by.replica, copy) && copy.since < by.askedAt);
    return this.#shard.copies.filter(holds);
  }

  /** The replicas to send to next, or undefined if they and the holders would not make a quorum. */
  #plan(wary: boolean): Replica[] | undefined {
    const shard = this.#shard;
    const holders = this.#confirmed.length > 0 ? this.#holders() : [];
    return this.request.route(wary, (usable) => {
      const targets = targetsOf(shard, this.deps.placement.owners, usable, wary);
      if (shortfall(shard, holders.length > 0 ? [...holders, ...targets] : targets, this.durability)) return undefined;
      return holders.length > 0 ? targets.filter((target) => !holders.some((one) => isSame(one, target))) : targets;
    });
  }

  /** Sends the versions once to each target. The write's sequence number is also its fencing token. */
  async #round(fencingToken: SeqNo, versions: readonly Version[]): Promise<void> {
    const request = this.request;
    const { metadataStore, placement, sequencer } = this.deps;
    request.checkAborted();
    // A wary plan avoids the replicas that have failed lately. Without one, those are tried too.
    const targets = request.leftMs > 0 && (this.#plan(true) ?? this.#plan(false));
    if (!targets) throw this.#unmet();
    const shard = this.#shard;
    const known = shard.copies.length;
    const copies = targets.map((target) => shard.find(target) ?? shard.admit(target, sequencer.take()));
    for (const copy of copies) copy.writtenAt = Math.max(copy.writtenAt, fencingToken);
    if (shard.copies.length > known) placement.changed(shard);
    const askedAt = sequencer.next;
    if (!metadataStore.isSaved(shard.revision)) await request.awaitSave(shard.revision);
    this.wasSent = true;
    const { sync } = this.durability;
    const put = (vnode: number): NodeRequest<'put'> => ({ op: 'put', fencingToken, vnode, versions, sync });
    const replies = await request.sendToEach(copies, 'put', put);
    for (let at = 0; at < copies.length; at++) {
      const reply = replies[at]!;
      if (reply.ok) this.#confirmed.push({ replica: copies[at]!, askedAt });
      else if (reply.reason !== 'down') this.#failed.push(copies[at]!);
    }
  }

  /** A failed write never changes which replicas are current. The replicator later makes the copies agree on it. */
  #reportFailure(seqNo: SeqNo, marked: readonly Successor[]): void {
    for (const watcher of this.watchers) for (const address of this.addresses) watcher(address);
    this.#shard.doubt(seqNo);
    for (const { address } of marked) this.#shard.doubts.keys.set(address.id, address);
    this.deps.placement.review(this.#shard);
  }

  /** Records the holders as an in-sync set, and notes that the other copies have missed the write. */
  #record(seqNo: SeqNo, holders: Copy[]): void {
    const { counters, placement } = this.deps;
    const shard = this.#shard;
    if (holders.length === shard.copies.length && shard.isHealthy) return;
    for (const copy of shard.copies) {
      if (holders.includes(copy)) continue;
      copy.missedAt = Math.max(copy.missedAt, seqNo);
      copy.lagging ||= shard.primaries.includes(copy) && this.#failed.some((other) => isSame(other, copy));
    }
    if (holders.some((copy) => !copy.complete && !shard.primaries.includes(copy))) counters.fallbackWrites += 1;
    if (shard.record(holders)) placement.changed(shard);
    assert(isSubset(shard.current, holders), 'every current replica has every acknowledged write');
  }

  #unmet(): RingdexError {
    const request = this.request;
    const { detector, placement } = this.deps;
    const shard = this.#shard;
    if (request.leftMs <= 0 && this.#confirmed.length === 0) return request.timeout('no replica confirmed the write');
    const running = (): Replica[] => targetsOf(shard, placement.owners, ({ node }) => detector.isRunning(node), false);
    const lack = request.noCoordinator ?? shortfall(shard, this.wasSent ? this.#holders() : running(), this.durability);
    const cause = [lack, request.lastFailure].filter(Boolean).join('; ');
    return new RingdexError('QUORUM_UNMET', `too few replicas can store the write: ${cause}`);
  }
}

/** A record loses its mark at its first write after the feed was turned off. */
function versionToSend({ address, object, read }: Successor, isMarked: boolean): Version {
  const version = versionOf(
    address.id,
    address.partition,
    object.mark && !isMarked ? { ...object, mark: undefined } : object,
  );
  return read?.object ? replacing(version, read.object, read.record!) : version;
}
