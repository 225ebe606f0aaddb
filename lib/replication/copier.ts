import type { Copy, Shard } from '../metadata/shard.js';
import type { Control } from '../metadata/store.js';
import { decodeRecord, type SeqNo } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import { ask, RetryableError } from '../rpc/background.js';
import type { Span } from '../util/span.js';
import { versionOf } from '../vnode/apply.js';
import { EVERY_ID } from '../vnode/fold.js';
import type { Step } from './plan.js';

/** Under writes that keep missing the receiver, a sync makes way for other work after this many passes. */
const PASSES_MAX = 4;

export interface Batch {
  /** The objects sent for the first time in this sync, and those that were news to the receiver. */
  readonly sent: number;
  readonly kept: number;
  /** Whether a sync that is put off now will go on from here. */
  readonly isResumable: boolean;
}

/**
 * The one copier, for catch-up, hints, crash recovery, handoff, rebuilds and changes of n_val. When it returns, `to`
 * has durably all that `from` has, and the holder sets say so.
 *
 * The step is void if either copy has been emptied since `plannedAt`.
 *
 * Writes go on meanwhile, to both. A pass covers the writes that ended before it began, so the receiver is promoted
 * after a pass during which it missed none.
 */
export async function sync(
  control: Control,
  shard: Shard,
  step: Step,
  plannedAt: SeqNo,
  onBatch: (batch: Batch) => Promise<void>,
): Promise<void> {
  const { sequencer, placement } = control;
  const { from, to } = step;
  const wasPartial = !to.complete;
  const pass = async (span: Span, since: SeqNo | undefined): Promise<void> => {
    for (let rest: Span | undefined = span; rest; ) {
      const copied = await copyBatch(control, shard, step, rest, since);
      if (!placement.has(shard) || !shard.hasKept(from, plannedAt) || !shard.hasKept(to, plannedAt)) {
        throw new RetryableError(`a store was lost while partition ${shard.partition} was being copied`);
      }
      rest = copied.rest;
      if (!to.complete) to.unfolded = rest;
      to.lagging = false;
      const sent = wasPartial && to.complete ? 0 : copied.sent;
      await onBatch({ sent, kept: copied.kept, isResumable: to.unfolded !== undefined });
    }
  };

  await control.saver.save(shard.revision);
  if (wasPartial) {
    if (to.unfolded) control.counters.resumedHandoffs += 1;
    await pass(to.unfolded ?? EVERY_ID, undefined);
    to.complete = true;
    placement.changed(shard);
  }
  let since = shard.watermark;
  for (let passes = 0; passes < PASSES_MAX; passes++) {
    const below = await sequencer.drain(shard.partition);
    await pass(EVERY_ID, from.complete ? since : undefined);
    if (to.missedAt < below) {
      if (!shard.promote(from, to)) return;
      control.counters.promotions += 1;
      return placement.changed(shard);
    }
    since = below;
  }
  throw new RetryableError(`${to.node} keeps missing writes to partition ${shard.partition}`);
}

function copyBatch(
  control: Control,
  { groupId, partition }: Shard,
  { from, to }: Step,
  span: Span,
  since: SeqNo | undefined,
): Promise<{ sent: number; kept: number; rest: Span | undefined }> {
  return control.sequencer.during(async (fencingToken) => {
    const step = { slot: { vnode: from.vnode, partition }, span, countMax: control.settings.transferBatch, since };
    const { found, rest } = await ask(control, from.node, from, 'handoff', { op: 'fold', groupId, step });
    if (found.length === 0) return { sent: 0, kept: 0, rest };
    const versions = found.map(([id, record]) => versionOf(id, partition, decodeRecord(record), record));
    const put = { op: 'put', fencingToken, vnode: to.vnode, versions, sync: true, groupId } as const;
    return { sent: found.length, kept: await ask(control, from.node, to, 'handoff', put), rest };
  });
}

/**
 * Notes that a round of syncs has made these copies agree on every write below a stamp.
 *
 * After a crash every write is in doubt until all copies agree, and a node may stay away for days. So if the absent
 * copies are all on stopped nodes, those that agree become a holder set. What they hold can then no longer vanish, and
 * reads need not settle each key. An absent copy must catch up before it is read, whatever the crash did to it.
 */
export async function recordAgreement(
  control: Control,
  shard: Shard,
  among: readonly Copy[],
  below: SeqNo,
): Promise<void> {
  const { sequencer, detector, placement, saver } = control;
  const absent = nodesOf(shard.copies.filter((copy) => !among.includes(copy)));
  if (shard.doubts.hasCrashed && absent.length > 0) {
    const holders = among.filter((copy) => copy.complete && shard.hasKept(copy, below));
    const canStandAlone = nodesOf(holders).length >= 2 && !absent.some((node) => detector.isRunning(node));
    if (canStandAlone && shard.record(holders)) placement.changed(shard);
    if (canStandAlone) await saver.save(shard.revision);
    // A node that has started meanwhile calls for another round.
    if (shard.doubts.changedAt > below) return;
    if (canStandAlone) shard.doubts.agreeWithout(absent, sequencer.take());
  }
  shard.agreed = { below, among };
}

function nodesOf(copies: readonly Copy[]): NodeName[] {
  return [...new Set(copies.map(({ node }) => node))];
}
