import { deepStrictEqual } from 'node:assert/strict';
import { summarize } from './measure.js';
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

/** The ways take turns within each round, and rotate who goes first. Answers are checked outside the timing. */
export async function hold(query: string, contest: Contest): Promise<TableRow[]> {
  const lanes = contest.ways.map((way) => ({ way, samplesMs: [] as number[] }));
  for (let round = 0; round < contest.rounds; round++) {
    const first = round % lanes.length;
    for (const { way, samplesMs } of [...lanes.slice(first), ...lanes.slice(0, first)]) {
      const began = performance.now();
      const answer = await way.ask(round);
      samplesMs.push(performance.now() - began);
      deepStrictEqual(answer, contest.expected(round), `${way.name} gave a wrong answer for ${query}`);
    }
  }
  const latencies = lanes.map(({ samplesMs }) => summarize(samplesMs));
  return latencies.map(({ medianMs }, at) => ({
    query,
    way: lanes[at]!.way.name,
    'median ms': medianMs,
    'median / first way': medianMs / latencies[0]!.medianMs,
  }));
}
