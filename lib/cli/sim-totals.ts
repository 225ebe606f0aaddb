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

export function addRun(totals: Totals, run: Run): void {
  totals.runs += 1;
  if (run.anomalies.length > 0) totals.failingSeeds.push(run.seed);
  for (const { kind } of run.anomalies) add(totals.anomalyKinds, { [kind]: 1 });
  add(totals.counts, { ...run.counts });
  add(totals.faults, run.faults);
  add(totals.paths, run.paths);
  add(totals.queriesUnderFaults, queriesUnderFaults(run.history));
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
