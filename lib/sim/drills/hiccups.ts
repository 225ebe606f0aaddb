import type { Dice } from '../dice.js';
import type { Lab } from '../lab.js';
import { keysUpTo, scratchBucket } from './tools.js';

/** Long work meets brief trouble. The default timeout is for each of its steps, and a step that fails is tried again. */
export async function drillHiccups(lab: Lab, dice: Dice): Promise<void> {
  const { cluster } = lab;
  const { faults } = cluster;
  const bucket = scratchBucket(lab, 'hiccups');
  const keys = keysUpTo(40);
  await bucket.putMany(keys.map((key) => ({ key, value: key })));
  await cluster.settle();

  if (dice.chance(0.4)) {
    faults.disk(dice.pick(cluster.status().nodes).name, { error: 'EIO', after: dice.below(4), times: 1 });
    await cluster.repair();
    return;
  }
  // Each answer comes late enough to be asked for again.
  faults.delay({ kind: 'scan', ms: lab.engine.control.settings.timeoutMs / 8 });
  // The rate makes the query read in many small rounds, and an explanation reads once for each condition.
  const { rows } = await bucket.query({ index: '$key', recordsPerSecond: 10 });
  lab.expect(rows.length === keys.length, 'a query over slow links missed a key');
  const { estimates } = await bucket.explain({ or: keys.slice(0, 12).map((eq) => ({ index: '$key', eq })) });
  lab.expect(
    estimates.every((estimate) => estimate.rows === 1),
    'an explanation over slow links miscounted a condition',
  );
}
