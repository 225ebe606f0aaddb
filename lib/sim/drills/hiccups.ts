import type { Rng } from '../rng.js';
import type { Harness } from '../harness.js';
import { keysUpTo, scratchBucket } from './tools.js';

/** Long work meets brief trouble. The default timeout is for each of its steps, and a step that fails is tried again. */
export async function drillHiccups(harness: Harness, rng: Rng): Promise<void> {
  const { cluster } = harness;
  const { faults } = cluster;
  const bucket = scratchBucket(harness, 'hiccups');
  const keys = keysUpTo(40);
  await bucket.putMany(keys.map((key) => ({ key, value: key })));
  await cluster.settle();

  if (rng.chance(0.4)) {
    faults.disk(rng.pick(cluster.status().nodes).name, { error: 'EIO', after: rng.below(4), times: 1 });
    await cluster.repair();
    return;
  }
  // Each answer comes late enough to be asked for again.
  faults.delay({ kind: 'scan', ms: harness.modules.settings.timeoutMs / 8 });
  // The rate makes the query read in many small rounds, and an explanation reads once for each condition.
  const { rows } = await bucket.query({ index: '$key', recordsPerSecond: 10 });
  harness.expect(rows.length === keys.length, 'a query over slow links missed a key');
  const { estimates } = await bucket.explain({ or: keys.slice(0, 12).map((eq) => ({ index: '$key', eq })) });
  harness.expect(
    estimates.every((estimate) => estimate.rows === 1),
    'an explanation over slow links miscounted a condition',
  );
}
