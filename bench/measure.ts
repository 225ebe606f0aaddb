import type { Row, Subject } from './subject.js';
import type { Probe } from './workload.js';

export interface Latency {
  readonly medianMs: number;
  readonly p99Ms: number;
}

export interface Contender {
  readonly name: string;
  readonly subject: Subject;
}

/** Takes samples in the order they were measured, and drops the first eleventh as warm-up. */
export function summarize(samplesMs: readonly number[]): Latency {
  return latencyOf(samplesMs.slice(Math.floor(samplesMs.length / 11)));
}

export function latencyOf(samplesMs: readonly number[]): Latency {
  const sorted = samplesMs.toSorted((a, b) => a - b);
  const quantile = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1] ?? NaN;
  return { medianMs: quantile(0.5), p99Ms: quantile(0.99) };
}

export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** Asks one subject each probe in a tight loop. The first half is the warm-up. Answers are checked outside the timing. */
export async function timeProbes({ name, subject }: Contender, probes: readonly Probe[]): Promise<Latency> {
  const samplesMs: number[] = [];
  for (const probe of probes) {
    const began = performance.now();
    const rows = await probe.ask(subject);
    samplesMs.push(performance.now() - began);
    checkRows(name, rows, probe.expected());
  }
  return latencyOf(samplesMs.slice(probes.length >> 1));
}

export function checkRows(name: string, rows: readonly Row[], expected: readonly Row[]): void {
  for (let at = 0; at < Math.max(rows.length, expected.length); at++) {
    const got = rows[at];
    const wanted = expected[at];
    if (got?.term !== wanted?.term || got?.key !== wanted?.key) {
      throw new Error(`${name} gave ${JSON.stringify(got)} as row ${at}, not ${JSON.stringify(wanted)}`);
    }
  }
}
