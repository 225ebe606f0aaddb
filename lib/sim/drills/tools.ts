import type { Bucket } from '../../api/bucket-types.js';
import { ClusterHandle } from '../../api/cluster.js';
import type { ErrorCode, RingdexError } from '../../errors.js';
import type { Dice } from '../dice.js';
import type { Lab } from '../lab.js';
import { tolerate } from '../verdicts.js';

/** A bucket that the run has not used, and whose calls are not recorded. It must be opened again after a restart. */
export function scratchBucket(lab: Lab): Bucket {
  return new ClusterHandle(lab.engine).bucket('drill');
}

/** Picks a node without which every partition of a new bucket has a copy and a write quorum, if the pick is one. */
export async function spareNode(lab: Lab, dice: Dice): Promise<string | undefined> {
  const { owners } = lab.cluster.ring;
  const nodes = lab.cluster.status().nodes.map(({ name }) => name);
  const node = dice.pick(nodes);
  const { nVal } = await scratchBucket(lab).props();
  const hasOtherCopies = owners.every((_, partition) =>
    [...owners, ...owners].slice(partition, partition + nVal).some((owner) => owner !== node),
  );
  // Another bucket may keep fewer copies.
  const holdsLastCopy = lab.engine.control.placement.partitionsOnlyOn(node).length > 0;
  return hasOtherCopies && !holdsLastCopy && nodes.length - 1 > nVal / 2 ? node : undefined;
}

export function keysUpTo(count: number): string[] {
  return Array.from({ length: count }, (_, at) => `k${at}`).sort();
}

/** The code that a call fails with, or undefined if it succeeds. */
export function failureOf(call: Promise<unknown>): Promise<ErrorCode | undefined> {
  return call.then(
    () => undefined,
    (error: unknown) => {
      tolerate(error);
      return (error as RingdexError).code;
    },
  );
}
