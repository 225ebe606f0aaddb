import type { Rng } from '../rng.js';
import { readEverything } from '../final-reads.js';
import { heal } from '../healing.js';
import type { Harness } from '../harness.js';
import { failureOf, keysUpTo } from './tools.js';

/**
 * While a job waits for its scan, deletes reach one node and fail. They hide their keys from the scan, and then vanish with
 * that node's disk. The job must not have passed those keys over. Every call is recorded, so the checker is the judge.
 */
export async function drillStranded(harness: Harness, rng: Rng, spare: readonly string[]): Promise<void> {
  const node = rng.pick(spare);
  const { cluster } = harness;
  const { faults } = cluster;
  const bucket = cluster.bucket('stranded');
  const keys = keysUpTo(12);
  await bucket.putMany(keys.map((key) => ({ key, value: { name: key } })));

  const scans = faults.hold({ kind: 'scan' });
  await (rng.chance(0.5)
    ? bucket.createIndex('name_bin', { path: 'name', background: true })
    : bucket.updateWhere({ index: '$bucket' }, { $inc: { visits: 1 } }, { background: true }));
  await scans.reached();
  faults.drop({ kind: 'handoff' });
  const others = cluster.status().nodes.filter(({ name }) => name !== node);
  const drops = others.map(({ name }) => faults.drop({ kind: 'put', to: name }));
  await Promise.all(keys.map((key) => failureOf(bucket.delete(key))));
  for (const fault of [...drops, scans]) fault.heal();
  await harness.world.clock.sleep(rng.pick([20, 200, 2000]));
  await faults.crash(node, { lose: 'disk' });

  if (await heal(harness)) await readEverything(harness, 'stranded');
}
