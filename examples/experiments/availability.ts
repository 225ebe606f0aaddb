import { type Experiment, type Figures, measure, printTable } from './compare.js';
import { Witness } from './witness.js';

const NODES = ['n1', 'n2', 'n3', 'n4', 'n5'];

/** Every way to choose `count` of the nodes. */
function choices(nodes: readonly string[], count: number): string[][] {
  if (count === 0) return [[]];
  return nodes.flatMap((node, at) => choices(nodes.slice(at + 1), count - 1).map((rest) => [node, ...rest]));
}

const stopEveryChoice =
  (nVal: number): Experiment =>
  async (tools) => {
    const { cluster } = tools;
    const witness = new Witness(tools);
    await witness.bucket.setProps({ nVal });
    await witness.write(100);
    const figures: Figures = {};
    for (let count = 1; count < NODES.length; count++) {
      const outages = choices(NODES, count);
      let answered = 0;
      for (const down of outages) {
        await cluster.settle();
        for (const node of down) await cluster.stop(node);
        if (await witness.query()) answered += 1;
        for (const node of down) await cluster.start(node);
      }
      figures[count] = (100 * answered) / outages.length;
    }
    return figures;
  };

const rows = [];
for (const nVal of [1, 2, 3, 4, 5]) {
  const current = await measure(stopEveryChoice(nVal), 'current');
  const eventual = await measure(stopEveryChoice(nVal), 'eventual');
  const shares = (figures: Figures): string => [1, 2, 3, 4].map((down) => `${figures[down]}%`.padStart(4)).join(' ');
  rows.push([nVal, shares(current), shares(eventual)]);
}
printTable('Availability', [['n_val', 'current: 1, 2, 3, 4 down', 'eventual: 1, 2, 3, 4 down'], ...rows]);
