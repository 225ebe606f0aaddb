import { compare } from './compare.js';
import { Witness } from './witness.js';

await compare('A returning node', async (tools) => {
  const { cluster } = tools;
  const witness = new Witness(tools);
  await witness.write(200);
  await cluster.stop('n2');
  await witness.write(200);
  cluster.faults.hold({ kind: 'handoff' });
  await cluster.start('n2');
  for (let round = 0; round < 100; round++) await witness.query();
  return witness.figures;
});
