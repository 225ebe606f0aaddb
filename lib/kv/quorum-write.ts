import type { RequestContext } from '../rpc/request.js';
import type { Copy, Shard } from '../metadata/shard.js';
import { RingdexError } from '../util/errors.js';
import type { SeqNo } from '../object/record.js';
import type { Replica } from '../ring/ring.js';
import type { Version } from '../vnode/apply.js';
import type { Address } from '../object/address.js';
import { isSame, shortfall, targetsOf, type WriteQuorum } from './quorum.js';

export interface Durability extends WriteQuorum {
  readonly sync: boolean;
}

/** Sends versions of one bucket and partition to their replicas, and tells the control plane who stored them. */
export class Replication {
  readonly #call: RequestContext;
  readonly #addresses: readonly Address[];
  readonly #address: Address;
  readonly #durability: Durability;
  /** Who confirmed, and the next stamp when they were asked. */
  readonly #confirmed: (readonly [Replica, SeqNo])[] = [];
  readonly #failed: Replica[] = [];
  /** Whether any replica may have stored it. */
  sent = false;

  constructor(call: RequestContext, addresses: readonly Address[], durability: Durability) {
    this.#call = call;
    this.#addresses = addresses;
    this.#address = addresses[0]!;
    this.#durability = durability;
  }

  /** Throws if the quorum is known to be out of reach. */
  checkFeasible(): void {
    if (!this.#plan(false)) throw this.#unmet();
  }

  /** Takes a stamp, lets `build` make the versions, if any, and resolves once they may be acknowledged. */
  async run(build: (seqNo: SeqNo) => readonly Version[]): Promise<void> {
    const { sequencer, placement, saver } = this.#call.control;
    if (this.#call.control.isShortOfSeqNos) await this.#call.awaitSave();
    const seqNo = sequencer.openWrite(this.#address.partition);
    let holders: Copy[] | undefined;
    let isAcknowledged = false;
    try {
      const versions = build(seqNo);
      if (versions.length === 0) return;
      while (!holders) {
        await this.#round(seqNo, versions);
        // Nothing waits between here and the record of the holders, so they are recorded as they are.
        holders = this.#holders();
        if (shortfall(this.#shard, holders, this.#durability)) holders = undefined;
      }
      this.#record(seqNo, holders);
      // The epoch stays open until then, which tells readers that the write may yet fail.
      const { revision } = this.#shard;
      if (!saver.isSaved(revision)) await this.#call.awaitSave(revision);
      isAcknowledged = true;
    } finally {
      if (this.sent && !isAcknowledged) this.#reportFailure(seqNo);
      sequencer.endWrite(this.#address.partition, seqNo);
    }
    placement.advance(this.#shard);
  }

  /** Looked up each time, because a change of n_val moves the bucket to another lane. */
  get #shard(): Shard {
    return this.#call.control.shard(this.#address.bucket, this.#address.partition);
  }

  #holders(): Copy[] {
    const shard = this.#shard;
    return shard.copies.filter((copy) => this.#confirmed.some(([who, at]) => isSame(who, copy) && copy.since < at));
  }

  #plan(wary: boolean): Replica[] | undefined {
    const shard = this.#shard;
    const holders = this.#confirmed.length > 0 ? this.#holders() : [];
    return this.#call.route(wary, (usable) => {
      const targets = targetsOf(shard, this.#call.control.placement.owners, usable, wary);
      if (shortfall(shard, holders.length > 0 ? [...holders, ...targets] : targets, this.#durability)) return undefined;
      return holders.length > 0
        ? targets.filter((target) => !holders.some((holder) => isSame(holder, target)))
        : targets;
    });
  }

  async #round(fencingToken: SeqNo, versions: readonly Version[]): Promise<void> {
    const call = this.#call;
    const { sequencer, placement, saver } = call.control;
    call.checkAborted();
    const targets = call.leftMs > 0 && (this.#plan(true) ?? this.#plan(false));
    if (!targets) throw this.#unmet();
    const shard = this.#shard;
    const known = shard.copies.length;
    const copies = targets.map((target) => shard.find(target) ?? shard.admit(target, sequencer.take()));
    for (const copy of copies) copy.writtenAt = Math.max(copy.writtenAt, fencingToken);
    if (shard.copies.length > known) placement.changed(shard);
    const askedAt = sequencer.now;
    if (!saver.isSaved(shard.revision)) await call.awaitSave(shard.revision);
    this.sent = true;
    const { sync } = this.#durability;
    const replies = await call.sendToEach(copies, 'put', (vnode) => ({
      op: 'put',
      fencingToken,
      vnode,
      versions,
      sync,
    }));
    for (let at = 0; at < copies.length; at++) {
      const reply = replies[at]!;
      if (reply.ok) this.#confirmed.push([copies[at]!, askedAt]);
      else if (reply.reason !== 'down') this.#failed.push(copies[at]!);
    }
  }

  /** A failed write never changes who is current. The copies are made to agree on it later. */
  #reportFailure(seqNo: SeqNo): void {
    const { failureWatchers, placement } = this.#call.control;
    for (const watch of failureWatchers) for (const { bucket, key } of this.#addresses) watch(bucket, key);
    this.#shard.doubt(seqNo);
    placement.review(this.#shard);
  }

  #record(seqNo: SeqNo, holders: Copy[]): void {
    const { placement } = this.#call.control;
    const shard = this.#shard;
    if (holders.length === shard.copies.length && shard.isHealthy) return;
    for (const copy of shard.copies) {
      if (holders.includes(copy)) continue;
      copy.missedAt = Math.max(copy.missedAt, seqNo);
      copy.lagging ||= shard.primaries.includes(copy) && this.#failed.some((other) => isSame(other, copy));
    }
    if (holders.some((copy) => !copy.complete && !shard.primaries.includes(copy)))
      this.#call.control.counters.fallbackWrites += 1;
    if (shard.record(holders)) placement.changed(shard);
  }

  #unmet(): RingdexError {
    const call = this.#call;
    const { detector, placement } = call.control;
    const shard = this.#shard;
    if (call.leftMs <= 0 && this.#confirmed.length === 0) return call.timeout('no replica confirmed the write');
    const running = (): Replica[] => targetsOf(shard, placement.owners, ({ node }) => detector.isRunning(node), false);
    const lack = call.noCoordinator ?? shortfall(shard, this.sent ? this.#holders() : running(), this.#durability);
    const cause = [lack, call.lastFailure].filter(Boolean).join('; ');
    return new RingdexError('QUORUM_UNMET', `too few replicas can store the write: ${cause}`);
  }
}
