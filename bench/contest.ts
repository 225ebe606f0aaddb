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
  /** Longer turns keep a short query from paying for the caches that a long one has just emptied. */
  readonly roundsPerTurn?: number;
  /** The first is the one that the others are compared with. */
  readonly ways: readonly Way[];
  expected(round: number): unknown;
}

/** The ways take turns, and rotate who goes first. Answers are checked outside the timing. */
export async function hold(query: string, contest: Contest): Promise<TableRow[]> {
  const { rounds, roundsPerTurn = 1 } = contest;
  const lanes = contest.ways.map((way) => ({ way, samplesMs: [] as number[] }));
  for (let turn = 0; turn * roundsPerTurn < rounds; turn++) {
    const first = turn % lanes.length;
    for (const { way, samplesMs } of [...lanes.slice(first), ...lanes.slice(0, first)]) {
      for (let round = turn * roundsPerTurn; round < Math.min(rounds, (turn + 1) * roundsPerTurn); round++) {
        const began = performance.now();
        const answer = await way.ask(round);
        samplesMs.push(performance.now() - began);
        deepStrictEqual(answer, contest.expected(round), `${way.name} gave a wrong answer for ${query}`);
      }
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
