import type { Control } from '../control/control.js';
import type { Shard } from '../control/shard.js';
import type { Span } from '../index/span.js';
import { decodeRecord, type Stamp } from '../object/record.js';
import { versionOf } from '../vnode/apply.js';
import { EVERY_ID } from '../vnode/fold.js';
import { ask, Setback } from './errand.js';
import type { Step } from './steps.js';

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
  plannedAt: Stamp,
  onBatch: (batch: Batch) => Promise<void>,
): Promise<void> {
  const { epochs, placement } = control;
  const { from, to } = step;
  const wasPartial = !to.complete;
  const pass = async (span: Span, since: Stamp | undefined): Promise<void> => {
    for (let rest: Span | undefined = span; rest; ) {
      const copied = await copyBatch(control, shard, step, rest, since);
      if (!placement.has(shard) || !shard.hasKept(from, plannedAt) || !shard.hasKept(to, plannedAt)) {
        throw new Setback(`a store was lost while partition ${shard.partition} was being copied`);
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
    const below = await epochs.drain(shard.partition);
    await pass(EVERY_ID, from.complete ? since : undefined);
    if (to.missedAt < below) {
      if (!shard.promote(from, to)) return;
      control.counters.promotions += 1;
      return placement.changed(shard);
    }
    since = below;
  }
  throw new Setback(`${to.node} keeps missing writes to partition ${shard.partition}`);
}

function copyBatch(
  control: Control,
  { lane, partition }: Shard,
  { from, to }: Step,
  span: Span,
  since: Stamp | undefined,
): Promise<{ sent: number; kept: number; rest: Span | undefined }> {
  return control.epochs.during(async (epoch) => {
    const step = { slot: { vnode: from.vnode, partition }, span, countMax: control.settings.transferBatch, since };
    const { found, rest } = await ask(control, from.node, from, 'handoff', { op: 'fold', lane, step });
    if (found.length === 0) return { sent: 0, kept: 0, rest };
    const versions = found.map(([id, record]) => versionOf(id, partition, decodeRecord(record), record));
    const put = { op: 'put', epoch, vnode: to.vnode, versions, sync: true, lane } as const;
    return { sent: found.length, kept: await ask(control, from.node, to, 'handoff', put), rest };
  });
}
