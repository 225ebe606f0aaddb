// A failed write can hide its object from a job's scan, and later be undone. So a job waits for the replicas to agree on
// the writes that failed before it, and visits the keys of those that fail while it runs.
import type { ByteString } from '../util/bytes.js';
import type { Shard } from '../metadata/shard.js';
import type { BucketId } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { Walker } from './walker.js';

/** Runs a pass of a job, and tells `note` the key of each write to its bucket that fails meanwhile. */
export async function watchingFailures(
  walker: Walker,
  note: (key: ByteString) => void,
  pass: () => Promise<void>,
): Promise<void> {
  const { control, state } = walker;
  const watch = (bucket: BucketId, key: ByteString): void => {
    if (bucket === state.bucket) note(key);
  };
  control.failureWatchers.add(watch);
  try {
    await drainAll(walker);
    await pass();
  } finally {
    control.failureWatchers.delete(watch);
  }
}

/** Waits until every write that is under way has been acknowledged, or has failed. */
export async function drainAll({ control: { sequencer, placement } }: Walker): Promise<void> {
  await Promise.all(placement.owners.map((_, partition) => sequencer.drain(partition)));
}

/** Waits until the replicas of each partition have, at some moment, agreed on all of its failed writes. */
export function awaitAgreement(walker: Walker): Promise<void> {
  return awaitEachShard(walker, () => false);
}

/** Like `awaitAgreement`, but it does not wait for stopped nodes, nor for writes from `below` on. */
export function awaitRunningReplicas(walker: Walker, below: SeqNo): Promise<void> {
  const { detector } = walker.control;
  return awaitEachShard(
    walker,
    ({ agreed, lastDoubtAt, copies }) =>
      agreed !== undefined &&
      agreed.below > Math.min(lastDoubtAt, below) &&
      copies.every((copy) => agreed.among.includes(copy) || !detector.isRunning(copy.node)),
  );
}

async function awaitEachShard(walker: Walker, isEnough: (shard: Shard) => boolean): Promise<void> {
  const { control, state } = walker;
  const isPending = (shard: Shard): boolean => shard.lastDoubtAt > 0 && !isEnough(shard);
  for (const partition of control.placement.owners.keys()) {
    while (isPending(control.shard(state.bucket, partition)))
      await walker.call().awaitChange(control.network.attemptMs);
  }
}
