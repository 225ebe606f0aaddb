import type { Member } from '../metadata/format.js';
import type { Placement } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { Copy, Shard } from '../metadata/shard.js';
import type { MetadataStore } from '../metadata/store.js';
import { decodeRecord, type SeqNo } from '../object/record.js';
import type { FoldStep } from '../protocol/messages.js';
import type { NodeName } from '../ring/ring.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import { type BackgroundRpc, RetryableError } from '../rpc/network.js';
import type { Counters } from '../runtime/telemetry.js';
import { EVERYTHING, type Span } from '../util/bytes.js';
import { assert } from '../util/errors.js';
import { versionOf } from '../vnode/apply.js';
import type { Pacer } from './pacer.js';
import { isRetired, type Step, surplusOf } from './plan.js';

/** Under writes that keep missing the receiver, a transfer makes way for other work after this many passes. */
const PASSES_MAX = 4;

/** What one batch of a transfer did. */
export interface CopiedBatch {
  /** The objects that were sent for the first time in this transfer, and those that were news to the receiver. */
  readonly sent: number;
  readonly kept: number;
  /** Whether a transfer that is put off now will go on from here. */
  readonly isResumable: boolean;
}

type OnBatch = (batch: CopiedBatch) => Promise<void>;

/** Carries out the steps that plan.ts chooses: it copies a shard from one replica to another, and retires surplus ones. */
export class ShardCopier {
  constructor(
    private readonly placement: Placement,
    private readonly members: ReadonlyMap<NodeName, Member>,
    private readonly sequencer: Sequencer,
    private readonly metadataStore: Pick<MetadataStore, 'save'>,
    private readonly detector: FailureDetector,
    private readonly rpc: BackgroundRpc,
    private readonly pacer: Pacer,
    private readonly counters: Pick<Counters, 'promotions' | 'resumedHandoffs'>,
    private readonly transferBatch: number,
  ) {}

  /**
   * The one routine for catch-up, handoff, crash recovery, rebuilds and changes of n_val. When it returns, `to` has
   * durably all that `from` has, and the in-sync sets say so. It fails if either has been emptied since `plannedAt`.
   *
   * An empty receiver first gets every object. Then each pass sends what the change log lists, and so covers the writes
   * that ended before it began. Writes go on meanwhile, so the receiver is promoted after a pass in which it missed none.
   */
  async transfer(shard: Shard, step: Step, plannedAt: SeqNo, onBatch: OnBatch): Promise<void> {
    const { from, to } = step;
    const wasPartial = !to.complete;
    const checkKept = (): void => {
      if (this.placement.has(shard) && shard.hasKept(from, plannedAt) && shard.hasKept(to, plannedAt)) return;
      throw new RetryableError(`a store was lost while partition ${shard.partition} was being copied`);
    };
    const pass = async (span: Span, changedFrom: SeqNo | undefined): Promise<void> => {
      for (let rest: Span | undefined = span; rest; ) {
        const copied = await this.#copyBatch(shard, step, rest, changedFrom);
        checkKept();
        rest = copied.rest;
        if (!to.complete) to.unfolded = rest;
        to.lagging = false;
        const sent = wasPartial && to.complete ? 0 : copied.sent;
        await onBatch({ sent, kept: copied.kept, isResumable: to.unfolded !== undefined });
        // A store can also be lost during that pause, and what follows a pass relies on all that it has sent.
        checkKept();
      }
    };

    await this.metadataStore.save(shard.revision);
    if (wasPartial) {
      if (to.unfolded) this.counters.resumedHandoffs += 1;
      await pass(to.unfolded ?? EVERYTHING, undefined);
      to.complete = true;
      this.placement.changed(shard);
    }
    let changedFrom = shard.watermark;
    for (let passes = 0; passes < PASSES_MAX; passes++) {
      const below = await this.sequencer.drain(shard.partition);
      await pass(EVERYTHING, from.complete ? changedFrom : undefined);
      if (to.missedAt < below) {
        if (!shard.promote(from, to)) return;
        this.counters.promotions += 1;
        return this.placement.changed(shard);
      }
      changedFrom = below;
    }
    throw new RetryableError(`${to.node} keeps missing writes to partition ${shard.partition}`);
  }

  /**
   * Notes that a round of copying has made these replicas agree on every write below a sequence number.
   *
   * After a crash every write is in doubt until all copies agree, and a node may stay away for days. So if the absent
   * copies are all on stopped nodes, those that agree become an in-sync set. What they hold can then no longer vanish, and
   * reads need not resolve each key. An absent copy must catch up before it is read, whatever the crash did to it.
   */
  async recordAgreement(shard: Shard, among: readonly Copy[], below: SeqNo): Promise<void> {
    const { doubts } = shard;
    const absent = nodesOf(shard.copies.filter((copy) => !among.includes(copy)));
    if (doubts.hasCrashed && absent.length > 0) {
      const holders = among.filter((copy) => copy.complete && shard.hasKept(copy, below));
      const canStandAlone = nodesOf(holders).length >= 2 && !absent.some((node) => this.detector.isRunning(node));
      if (canStandAlone && shard.record(holders)) this.placement.changed(shard);
      if (canStandAlone) await this.metadataStore.save(shard.revision);
      // A node that has started meanwhile calls for another round.
      if (doubts.reopenedAt > below) return;
      if (canStandAlone) doubts.agreeWithout(absent, this.sequencer.take());
    }
    shard.agreed = { below, among };
  }

  /** Whether a surplus copy can be emptied now. One on a node that is leaving goes with that node's store. */
  isClearable({ node }: Copy): boolean {
    return this.detector.reaches(node, node) && !this.members.get(node)?.leaving;
  }

  /** Takes a surplus copy out of the in-sync sets, and only once that is on disk deletes what it holds. */
  async retire(shard: Shard, copy: Copy): Promise<void> {
    const { groupId, partition } = shard;
    const below = await this.sequencer.drain(partition);
    if (!surplusOf(shard, (node) => this.detector.isRunning(node)).includes(copy)) return;
    shard.release(copy, this.sequencer.take());
    assert(!shard.isLost, 'retiring a copy loses no write');
    this.placement.changed(shard);
    await this.metadataStore.save(shard.revision);
    if (!this.isClearable(copy)) return;
    await this.sequencer.during(async (fencingToken) => {
      for (let span: Span | undefined = EVERYTHING; span; ) {
        const step: FoldStep = { slot: { vnode: copy.vnode, partition }, span, countMax: this.transferBatch };
        span = await this.rpc.send(copy.node, copy, 'handoff', { op: 'clear', fencingToken, groupId, step, below });
        if (span) await this.pacer.rest(step.countMax / 2);
      }
    });
    // A write that has used the copy as a fallback meanwhile is still there.
    if (copy.writtenAt > below || !isRetired(shard, copy)) return;
    shard.forget(copy);
    this.placement.changed(shard);
  }

  /** Folds the next objects out of `from`, and puts them to `to`. */
  #copyBatch(
    { groupId, partition }: Shard,
    { from, to }: Step,
    span: Span,
    changedFrom: SeqNo | undefined,
  ): Promise<{ sent: number; kept: number; rest: Span | undefined }> {
    return this.sequencer.during(async (fencingToken) => {
      const step = { slot: { vnode: from.vnode, partition }, span, countMax: this.transferBatch, since: changedFrom };
      const { found, rest } = await this.rpc.send(from.node, from, 'handoff', { op: 'fold', groupId, step });
      if (found.length === 0) return { sent: 0, kept: 0, rest };
      const versions = found.map(([id, record]) => versionOf(id, partition, decodeRecord(record), record));
      const put = { op: 'put', fencingToken, vnode: to.vnode, versions, sync: true, groupId } as const;
      return { sent: found.length, kept: await this.rpc.send(from.node, to, 'handoff', put), rest };
    });
  }
}

function nodesOf(copies: readonly Copy[]): NodeName[] {
  return [...new Set(copies.map(({ node }) => node))];
}
