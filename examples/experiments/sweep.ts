// Sweeps nVal, nodes down and the share of messages lost, in both modes, and draws the result as bars.
import type { Consistency } from 'ringdex';
import { type Measures, type Scenario, simulate } from 'ringdex/sim';
import { printTable } from './compare.js';
import { Witness } from './witness.js';

const ROUNDS = 40;
const BAR_WIDTH = 10;

function scenarioOf(down: number, lossRate: number): Scenario {
  return async (tools) => {
    const { cluster } = tools;
    const witness = new Witness(tools);
    for (const node of ['n2', 'n3', 'n4'].slice(0, down)) await cluster.stop(node);
    cluster.faults.drop({ probability: lossRate });
    for (let round = 0; round < ROUNDS; round++) {
      await witness.write(1);
      await witness.query();
    }
  };
}

function bar(share: number | undefined): string {
  if (share === undefined) return '';
  return `${'█'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '·')} ${Math.round(100 * share)
    .toString()
    .padStart(3)}%`;
}

async function measureOne(consistency: Consistency, nVal: number, down: number, lossRate: number): Promise<Measures> {
  const run = await simulate({
    seed: 1,
    consistency,
    cluster: { nVal, ringSize: 16 },
    scenario: scenarioOf(down, lossRate),
  });
  return run.measures;
}

for (const consistency of ['current', 'eventual'] as const) {
  const rows = [];
  for (const nVal of [2, 3, 5]) {
    for (const down of [0, 2, 3]) {
      for (const lossRate of [0, 0.3]) {
        const { availability, staleness, coverSize, latencyMs } = await measureOne(consistency, nVal, down, lossRate);
        const shares = [availability.writes, availability.queries, staleness.queries].map(bar);
        rows.push([nVal, down, `${100 * lossRate}%`, ...shares, coverSize?.p50, Math.round(latencyMs.queries!.p90)]);
      }
    }
  }
  const headings = ['nVal', 'down', 'lost', 'writes answered', 'queries answered', 'answers stale', 'cover', 'p90 ms'];
  printTable(`Sweep, ${consistency}`, [headings, ...rows]);
}
