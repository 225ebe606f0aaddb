import type { Control } from '../control/control.js';
import type { Copy, Shard } from '../control/shard.js';
import type { Stamp } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';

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
  below: Stamp,
): Promise<void> {
  const { epochs, health, placement, saver } = control;
  const absent = nodesOf(shard.copies.filter((copy) => !among.includes(copy)));
  if (shard.doubts.hasCrashed && absent.length > 0) {
    const holders = among.filter((copy) => copy.complete && shard.hasKept(copy, below));
    const canStandAlone = nodesOf(holders).length >= 2 && !absent.some((node) => health.isRunning(node));
    if (canStandAlone && shard.record(holders)) placement.changed(shard);
    if (canStandAlone) await saver.save(shard.revision);
    // A node that has started meanwhile calls for another round.
    if (shard.doubts.changedAt > below) return;
    if (canStandAlone) shard.doubts.agreeWithout(absent, epochs.take());
  }
  shard.agreed = { below, among };
}

function nodesOf(copies: readonly Copy[]): NodeName[] {
  return [...new Set(copies.map(({ node }) => node))];
}
