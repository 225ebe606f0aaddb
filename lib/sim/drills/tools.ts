import type { Bucket } from '../../api/bucket-types.js';
import { primariesOf } from '../../ring/ring.js';
import type { ErrorCode, RingdexError } from '../../util/errors.js';
import { rethrowIfBug } from '../errors.js';
import type { Harness } from '../harness.js';
import { nodeNames } from '../recording/cluster.js';

/** A bucket that the run has not used, and whose calls are not recorded. It must be opened again after a restart. */
export function scratchBucket(harness: Harness, name = 'drill'): Bucket {
  return harness.unrecorded.bucket(name);
}

/**
 * Returns a lookup of a partition's primary nodes in the scratch bucket. Unlike `preflist`, it names down nodes too.
 */
export async function primaryNodes(harness: Harness): Promise<(partition: number) => string[]> {
  const { owners } = harness.cluster.ring;
  const { nVal } = await scratchBucket(harness).props();
  return (partition) => primariesOf(owners, partition, Math.min(nVal, owners.length)).map(({ node }) => node);
}

/** The nodes that the cluster can do without: the others have a copy of everything, and make a write quorum. */
export async function spareNodes(harness: Harness): Promise<string[]> {
  const { owners } = harness.cluster.ring;
  const { nVal } = await scratchBucket(harness).props();
  const nodes = nodeNames(harness.cluster);
  if (nodes.length - 1 <= nVal / 2) return [];
  const hostsOf = await primaryNodes(harness);
  const { placement } = harness.modules;
  const hasOtherHosts = (node: string): boolean =>
    owners.every((_, partition) => hostsOf(partition).some((host) => host !== node));
  return nodes.filter((node) => hasOtherHosts(node) && placement.partitionsOnlyOn(node).length === 0);
}

export function keysUpTo(count: number): string[] {
  return Array.from({ length: count }, (_, at) => `k${at}`).sort();
}

/** The code that a call fails with, or undefined if it succeeds. */
export function failureOf(call: Promise<unknown>): Promise<ErrorCode | undefined> {
  return call.then(
    () => undefined,
    (error: unknown) => {
      rethrowIfBug(error);
      return (error as RingdexError).code;
    },
  );
}
