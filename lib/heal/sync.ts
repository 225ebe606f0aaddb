import type { Control } from '../control/control.js';
import type { Copy, Shard } from '../control/shard.js';
import type { Span } from '../index/span.js';
import { decodeRecord, type Stamp } from '../object/record.js';
import { versionOf } from '../vnode/apply.js';
import { EVERY_ID } from '../vnode/fold.js';
import { ask, Setback } from './errand.js';
import type { Step } from './steps.js';

/** Under writes that keep missing the receiver, a sync makes way for other work after this many passes. */
const PASSES_MAX = 4;

export interface SyncWatcher {
  /** Called after each batch. It may throw to put the sync off. */
  onBatch(count: number): void;
}

/** How far an interrupted fold into a copy has got. */
const foldRests = new WeakMap<Copy, Span>();

/**
 * The one copier, for catch-up, hints, crash recovery, handoff, rebuilds and changes of n_val. When it returns, `to`
 * has durably all that `from` has, and the holder sets say so.
 *
 * Writes go on meanwhile, to both. A pass covers the writes that ended before it began, so the receiver is promoted
 * after a pass during which it missed none.
 */
export async function sync(control: Control, shard: Shard, step: Step, watcher: SyncWatcher): Promise<void> {
  const { epochs, placement } = control;
  const { from, to } = step;
  const startedAt = epochs.now;
  const isIntact = (): boolean =>
    placement.has(shard) && shard.hasKept(from, startedAt) && shard.hasKept(to, startedAt);
  const pass = async (span: Span, since: Stamp | undefined, onRest?: (rest: Span) => void): Promise<void> => {
    for (let rest: Span | undefined = span; rest; ) {
      const copied = await copyBatch(control, shard, step, rest, since);
      if (!isIntact()) throw new Setback(`a store was lost while partition ${shard.partition} was being copied`);
      if ((rest = copied.rest)) onRest?.(rest);
      to.lagging = false;
      watcher.onBatch(since === undefined || !wasPartial ? copied.count : 0);
    }
  };
  const wasPartial = !to.complete;

  await control.saver.save(shard.revision);
  if (wasPartial) {
    await pass(foldRests.get(to) ?? EVERY_ID, undefined, (rest) => foldRests.set(to, rest));
    foldRests.delete(to);
    to.complete = true;
    placement.changed(shard);
  }
  let since = shard.watermark;
  for (let passes = 0; passes < PASSES_MAX; passes++) {
    const below = await epochs.drain(shard.partition);
    await pass(EVERY_ID, from.complete ? since : undefined);
    if (to.missedAt < below) {
      shard.promote(from, to);
      return placement.changed(shard);
    }
    since = below;
  }
  throw new Setback(`${to.node} keeps missing writes to partition ${shard.partition}`);
}

/** An interrupted fold counts only while the copy keeps what it was given. */
export function forgetFold(copy: Copy): void {
  foldRests.delete(copy);
}

function copyBatch(
  control: Control,
  { lane, partition }: Shard,
  { from, to }: Step,
  span: Span,
  since: Stamp | undefined,
): Promise<{ count: number; rest: Span | undefined }> {
  return control.epochs.during(async (epoch) => {
    const step = { slot: { vnode: from.vnode, partition }, span, countMax: control.settings.transferBatch, since };
    const { found, rest } = await ask(control, from.node, from, 'handoff', { op: 'fold', lane, step });
    if (found.length > 0) {
      const versions = found.map(([id, record]) => versionOf(id, partition, decodeRecord(record), record));
      await ask(control, from.node, to, 'handoff', { op: 'put', epoch, vnode: to.vnode, versions, sync: true });
    }
    return { count: found.length, rest };
  });
}
