import { latencyOf } from './measure.js';

/** Does one round of work, and resolves to the milliseconds that it took. */
type Side = (round: number) => Promise<number>;

export interface Comparison {
  readonly baseMs: number;
  readonly otherMs: number;
  /** The median of each round's own ratio of the other side's time to the base's. */
  readonly ratio: number;
}

/** Runs both sides in each round, and swaps who goes first. It gives medians, without the first eleventh of the rounds. */
export async function takeTurns(rounds: number, base: Side, other: Side): Promise<Comparison> {
  const samples: { base: number; other: number }[] = [];
  for (let round = 0; round < rounds; round++) {
    if (round % 2 === 0) samples.push({ base: await base(round), other: await other(round) });
    else samples.push({ other: await other(round), base: await base(round) });
  }
  const median = (of: (sample: (typeof samples)[number]) => number): number =>
    latencyOf(samples.slice(Math.floor(rounds / 11)).map(of)).medianMs;
  return {
    baseMs: median((one) => one.base),
    otherMs: median((one) => one.other),
    ratio: median((one) => one.other / one.base),
  };
}
