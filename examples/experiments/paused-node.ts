import { compare } from './compare.js';
import { Witness } from './witness.js';

await compare('A paused node', async (tools) => {
  const { cluster, sleep } = tools;
  const witness = new Witness(tools);
  await witness.write(400);
  cluster.faults.pause('n2');
  for (let round = 0; round < 101; round++) await Promise.all([witness.query(), sleep(720)]);
  return witness.figures;
});
