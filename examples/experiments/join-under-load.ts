import { compare } from './compare.js';
import { Witness } from './witness.js';

await compare('A join under load', async (tools) => {
  const { cluster, now } = tools;
  const witness = new Witness(tools);
  await witness.write(400);
  cluster.faults.delay({ kind: 'handoff', ms: 50 });
  const beganMs = now();
  await cluster.join('n6');
  const settled = cluster.settle().then(() => now() - beganMs);
  let acknowledged = 0;
  for (let round = 0; round < 100; round++) {
    acknowledged += await witness.write(2);
    await witness.query();
  }
  return {
    'writes acknowledged, of 200': acknowledged,
    'the join took, ms': Math.round(await settled),
    ...witness.figures,
  };
});
