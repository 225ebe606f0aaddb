import type { Control } from '../metadata/store.js';
import type { Copy, Shard } from '../metadata/shard.js';
import type { Span } from '../util/span.js';
import { EVERY_ID, type FoldStep } from '../vnode/fold.js';
import { ask } from '../rpc/background.js';
import type { Pacer } from './pacer.js';
import { surplusOf } from './plan.js';

/** Whether a surplus copy can be cleared now. One on a node that is leaving goes with that node's store. */
function isClearable({ detector, members }: Control, { node }: Copy): boolean {
  return detector.reaches(node, node) && !members.get(node)?.leaving;
}

export function isRetired(shard: Shard, copy: Copy): boolean {
  return !copy.complete && !shard.primaries.includes(copy) && !shard.sets.some((set) => set.includes(copy));
}

/** The next surplus copy that there is something to do about. */
export function nextSurplus(control: Control, shard: Shard): Copy | undefined {
  return surplusOf(shard, (node) => control.detector.isRunning(node)).find((copy) => {
    // A fallback whose primary is still out is about to be written to again.
    const isStandingIn = shard.primaries.some(
      (primary) => primary.vnode === copy.vnode && !shard.current.includes(primary),
    );
    return !isRetired(shard, copy) || (isClearable(control, copy) && !isStandingIn);
  });
}

/** Takes a surplus copy out of the holder sets, and only once that is on disk deletes what it holds. */
export async function retire(control: Control, shard: Shard, copy: Copy, pacer: Pacer): Promise<void> {
  const { sequencer, placement, saver } = control;
  const { groupId, partition } = shard;
  const below = await sequencer.drain(partition);
  if (!surplusOf(shard, (node) => control.detector.isRunning(node)).includes(copy)) return;
  shard.release(copy, sequencer.take());
  placement.changed(shard);
  await saver.save(shard.revision);
  if (!isClearable(control, copy)) return;
  await sequencer.during(async (fencingToken) => {
    for (let span: Span | undefined = EVERY_ID; span; ) {
      const step: FoldStep = { slot: { vnode: copy.vnode, partition }, span, countMax: control.settings.transferBatch };
      span = await ask(control, copy.node, copy, 'handoff', { op: 'clear', fencingToken, groupId, step, below });
      if (span) await pacer.rest(step.countMax / 2);
    }
  });
  // A write that has used it as a fallback meanwhile is still there.
  if (copy.writtenAt > below || !isRetired(shard, copy)) return;
  shard.forget(copy);
  placement.changed(shard);
}
