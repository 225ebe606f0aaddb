import { deepStrictEqual } from 'node:assert/strict';
import { type Latency, latencyOf } from './measure.js';
import type { TableRow } from './suite.js';

/** One way to answer the question of a given round. */
export interface Way {
  readonly name: string;
  ask(round: number): Promise<unknown>;
}

export interface Contest {
  readonly rounds: number;
  /** The first is the one that the others are compared with. */
  readonly ways: readonly Way[];
  expected(round: number): unknown;
}

/** Each way runs alone in a tight loop, whose first half is the warm-up. Answers are checked outside the timing. */
export async function hold(query: string, contest: Contest): Promise<TableRow[]> {
  const latencies: Latency[] = [];
  for (const way of contest.ways) {
    const samplesMs: number[] = [];
    for (let round = 0; round < contest.rounds; round++) {
      const began = performance.now();
      const answer = await way.ask(round);
      samplesMs.push(performance.now() - began);
      deepStrictEqual(answer, contest.expected(round), `${way.name} gave a wrong answer for ${query}`);
    }
    latencies.push(latencyOf(samplesMs.slice(contest.rounds >> 1)));
  }
  return latencies.map(({ medianMs }, at) => ({
    query,
    way: contest.ways[at]!.name,
    'median ms': medianMs,
    'median / first way': medianMs / latencies[0]!.medianMs,
  }));
}
