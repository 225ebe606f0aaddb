import type { Call } from '../control/call.js';
import type { Control } from '../control/control.js';
import { partitionsOf } from '../control/placement.js';
import { listed } from '../control/reach.js';
import type { Copy, Shard } from '../control/shard.js';
import { RingdexError } from '../errors.js';
import type { Casualties } from './casualties.js';
import type { Healer } from './healer.js';
import { isRetired } from './retire.js';

/** Waits until the healer has done all that it can. */
export async function awaitHealing(call: Call, healer: Healer): Promise<void> {
  const { control } = call;
  const { network, placement, health } = control;
  const progress = (): number => healer.progress + placement.changes;
  network.probeAll();
  healer.considerAll();
  for (let seen = progress(); ; ) {
    await call.awaitChange(Math.min(call.leftMs, network.attemptMs));
    call.checkAborted();
    if (control.closing) throw new RingdexError('CLOSED', 'the cluster was closed before it settled');
    const suspected = new Set(Array.from(health.suspicions(), ({ to }) => to));
    const isCutOff = (shard: Shard): boolean => shard.copies.some(({ node }) => suspected.has(node));
    if (healer.isIdle && ![...placement.ailing].some(isCutOff)) break;
    if (progress() !== seen) call.noteProgress();
    seen = progress();
    if (call.leftMs > 0) continue;
    call.lastFailure =
      suspected.size > 0 ? `${[...suspected].sort().join(', ')} cannot be reached` : healer.lastSetback;
    const partitions = partitionsOf(placement.ailing);
    throw call.timeout(`transfers and catch-up for partitions ${listed(partitions)} did not finish`, partitions);
  }
}

export function checkNothingLost({ placement }: Control, casualties: Casualties): void {
  const lost = partitionsOf([...placement.ailing].filter((shard) => shard.isLost));
  const withheld = [...casualties.withheld.keys()].flatMap((node) => casualties.lastHeldBy(node));
  const partitions = [...new Set([...lost, ...withheld])].sort((a, b) => a - b);
  if (partitions.length === 0) return;
  const message = `partitions ${listed(partitions)} cannot be made whole: every store that held some of their writes is lost`;
  throw new RingdexError('COVERAGE_INCOMPLETE', message, { partitions });
}

/** Throws if an idle healer has left more undone than the catching up of stopped nodes. */
export function checkStuck(control: Control, casualties: Casualties): void {
  checkNothingLost(control, casualties);
  const { placement, health, members } = control;
  const isRunning = ({ node }: Copy): boolean => health.isRunning(node);
  const isStuck = (shard: Shard): boolean =>
    shard.primaries.some((copy) => !copy.complete || (isRunning(copy) && !shard.current.includes(copy))) ||
    shard.copies.some((copy) => members.get(copy.node)?.leaving && !isRetired(shard, copy));
  const stuck = [...placement.ailing].filter(isStuck);
  if (stuck.length === 0) return;
  const partitions = partitionsOf(stuck);
  const stopped = new Set(
    stuck.flatMap((shard) => shard.copies.filter((copy) => !isRunning(copy)).map(({ node }) => node)),
  );
  const cause = `they are waiting for stopped nodes: ${[...stopped].sort().join(', ')}`;
  throw new RingdexError('COVERAGE_INCOMPLETE', `partitions ${listed(partitions)} cannot settle: ${cause}`, {
    partitions,
  });
}
