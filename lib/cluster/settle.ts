import type { RequestContext } from '../rpc/request.js';
import type { Control } from '../metadata/store.js';
import { partitionsOf } from '../metadata/placement.js';
import { listed } from '../rpc/router.js';
import type { Copy, Shard } from '../metadata/shard.js';
import { RingdexError } from '../util/errors.js';
import type { FailedStores } from './failed-stores.js';
import type { Replicator } from '../replication/replicator.js';
import { isRetired } from '../replication/retire.js';

/** Waits until the healer has done all that it can. */
export async function awaitHealing(call: RequestContext, replicator: Replicator): Promise<void> {
  const { control } = call;
  const { network, placement, detector } = control;
  const progress = (): number => replicator.progress + placement.changes;
  network.probeAll();
  replicator.considerAll();
  for (let seen = progress(); ; ) {
    await call.awaitChange(Math.min(call.leftMs, network.attemptMs));
    call.checkAborted();
    if (control.closing) throw new RingdexError('CLOSED', 'the cluster was closed before it settled');
    const suspected = new Set(Array.from(detector.suspicions(), ({ to }) => to));
    const isCutOff = (shard: Shard): boolean => shard.copies.some(({ node }) => suspected.has(node));
    if (replicator.isIdle && ![...placement.degraded].some(isCutOff)) break;
    if (progress() !== seen) call.noteProgress();
    seen = progress();
    if (call.leftMs > 0) continue;
    call.lastFailure =
      suspected.size > 0 ? `${[...suspected].sort().join(', ')} cannot be reached` : replicator.lastSetback;
    const partitions = partitionsOf(placement.degraded);
    throw call.timeout(`transfers and catch-up for partitions ${listed(partitions)} did not finish`, partitions);
  }
}

export function checkNothingLost({ placement }: Control, failedStores: FailedStores): void {
  const lost = partitionsOf([...placement.degraded].filter((shard) => shard.isLost));
  const withheld = [...failedStores.withheld.keys()].flatMap((node) => failedStores.lastHeldBy(node));
  const partitions = [...new Set([...lost, ...withheld])].sort((a, b) => a - b);
  if (partitions.length === 0) return;
  const message = `partitions ${listed(partitions)} cannot be made whole: every store that held some of their writes is lost`;
  throw new RingdexError('COVERAGE_INCOMPLETE', message, { partitions });
}

/** Throws if an idle healer has left more undone than the catching up of stopped nodes. */
export function checkStuck(control: Control, failedStores: FailedStores): void {
  checkNothingLost(control, failedStores);
  const { placement, detector, members } = control;
  const isRunning = ({ node }: Copy): boolean => detector.isRunning(node);
  const isStuck = (shard: Shard): boolean =>
    shard.primaries.some((copy) => !copy.complete || (isRunning(copy) && !shard.current.includes(copy))) ||
    shard.copies.some((copy) => members.get(copy.node)?.leaving && !isRetired(shard, copy));
  const stuck = [...placement.degraded].filter(isStuck);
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
