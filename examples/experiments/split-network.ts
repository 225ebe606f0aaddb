import { compare } from './compare.js';
import { Witness } from './witness.js';

await compare('A split network', async (tools) => {
  const witness = new Witness(tools);
  await witness.write(200);
  tools.cluster.faults.partition([
    ['n1', 'n2'],
    ['n3', 'n4', 'n5'],
  ]);
  const writes = {
    'writes acknowledged by the two nodes, of 100': await witness.write(100, 'n1'),
    'writes acknowledged by the three nodes, of 100': await witness.write(100, 'n3'),
  };
  for (let round = 0; round < 100; round++) await witness.query(round % 2 === 0 ? 'n1' : 'n3');
  return { ...writes, ...witness.figures };
});
