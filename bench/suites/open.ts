import { openCluster } from 'ringdex';
import { summarize, timeMs } from '../measure.js';
import type { Table } from '../suite.js';

const rounds = 110;

/** What it costs a test suite to make a cluster for each test. */
export async function open(): Promise<Table[]> {
  const samplesMs: number[] = [];
  for (let round = 0; round < rounds; round++) {
    samplesMs.push(await timeMs(async () => (await openCluster({ memory: true })).close()));
  }
  const { medianMs, p99Ms } = summarize(samplesMs);
  const rows = [{ 'first ms': samplesMs[0] ?? NaN, 'median ms': medianMs, 'p99 ms': p99Ms }];
  return [{ title: 'Opening and closing in memory', rows }];
}
