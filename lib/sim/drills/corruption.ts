import type { Rng } from '../rng.js';
import type { Harness } from '../harness.js';
import { failureOf, primaryNodes, scratchBucket } from './tools.js';

/** Every copy of an object's latest version is damaged, and one node has the version before. That one must not return. */
export async function drillCorruption(harness: Harness, rng: Rng, spare: readonly string[]): Promise<void> {
  const { cluster } = harness;
  const { faults } = cluster;
  const bucket = scratchBucket(harness, 'corruption');
  const hosts = (await primaryNodes(harness))(bucket.partitionOf('k')).filter((node) => spare.includes(node));
  if (hosts.length === 0) return;
  const stale = rng.pick(hosts);
  await bucket.put('k', 'old');
  await cluster.settle();
  faults.drop({ kind: 'handoff' });
  const writes = faults.drop({ kind: 'put', to: stale });
  await bucket.put('k', 'new');
  writes.heal();
  for (const { name: node } of cluster.status().nodes)
    if (node !== stale) await faults.corrupt(bucket, 'k', { node, part: 'object' });

  await failureOf(cluster.repair());
  const getting = bucket.get('k', { r: 1 });
  const failure = await failureOf(getting);
  harness.expect(failure !== undefined || (await getting)?.value === 'new', 'a repair brought back an old version');
}
