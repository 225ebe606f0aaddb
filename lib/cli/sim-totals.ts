import { isFailure } from '../sim/errors.js';
import type { History, Run, RunCounts } from '../sim/sim.js';

type Tally = Record<string, number>;

export interface Totals {
  runs: number;
  readonly failingSeeds: number[];
  readonly anomalyKinds: Tally;
  readonly counts: Record<keyof RunCounts, number>;
  readonly faults: Tally;
  readonly paths: Tally;
  /** The queries that, before healing, overlapped a fault in force or a node that was down. */
  readonly queriesUnderFaults: { asked: number; answered: number };
}

export function noTotals(): Totals {
  return {
    runs: 0,
    failingSeeds: [],
    anomalyKinds: {},
    counts: {
      acknowledged: 0,
      failed: 0,
      unknown: 0,
      unjudged: 0,
      queriesAnswered: 0,
      queriesFailed: 0,
      rowsReturned: 0,
      faultHits: 0,
    },
    faults: {},
    paths: {},
    queriesUnderFaults: { asked: 0, answered: 0 },
  };
}

function add(tally: Tally, more: Readonly<Tally>): void {
  for (const [name, count] of Object.entries(more)) tally[name] = (tally[name] ?? 0) + count;
}

export function totalsOf(run: Run): Totals {
  const anomalyKinds: Tally = {};
  for (const { kind } of run.anomalies) add(anomalyKinds, { [kind]: 1 });
  return {
    runs: 1,
    failingSeeds: isFailure(run) ? [run.seed] : [],
    anomalyKinds,
    counts: run.counts,
    faults: run.faults,
    paths: run.paths,
    queriesUnderFaults: queriesUnderFaults(run.history),
  };
}

export function addTotals(totals: Totals, more: Totals): void {
  totals.runs += more.runs;
  totals.failingSeeds.push(...more.failingSeeds);
  for (const name of ['anomalyKinds', 'counts', 'faults', 'paths', 'queriesUnderFaults'] as const)
    add(totals[name], more[name]);
}

export function queriesUnderFaults(history: History): Totals['queriesUnderFaults'] {
  const events = history.filter((entry) => entry.kind === 'event');
  const healingMs = events.find(({ topic, label }) => topic === 'phase' && label === 'healing')?.startMs ?? Infinity;
  const faults = events.filter(({ topic }) => topic === 'fault' || topic === 'down');
  const asked = history
    .filter((entry) => entry.kind === 'query')
    .filter(
      ({ startMs = 0, endMs = startMs }) =>
        startMs < healingMs && faults.some((fault) => fault.startMs <= endMs && startMs < fault.endMs),
    );
  return { asked: asked.length, answered: asked.filter(({ error }) => !error).length };
}
