import { simulate } from 'ringdex/sim';
import { summarize, timeMs } from '../measure.js';
import type { Settings, Table } from '../suite.js';

const runs = 110;
const operations = 500;

/** What one seed costs, with its healing and checking. */
export async function sim({ seed: first }: Settings): Promise<Table[]> {
  const samplesMs: number[] = [];
  for (let seed = first; seed < first + runs; seed++) {
    const run = async (): Promise<void> => {
      const [anomaly] = (await simulate({ seed, operations })).anomalies;
      if (anomaly) throw new Error(`Seed ${seed} has an anomaly: ${anomaly.message}`);
    };
    samplesMs.push(await timeMs(run));
  }
  const { medianMs, p99Ms } = summarize(samplesMs);
  const rows = [{ 'first ms': samplesMs[0] ?? NaN, 'median ms': medianMs, 'p99 ms': p99Ms }];
  return [{ title: `Simulated runs of ${operations} operations`, rows }];
}
