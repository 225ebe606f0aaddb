import { createHash } from 'node:crypto';
import { judgeHistory } from './checker/check.js';
import type { History } from './history.js';
import type { Harness } from './harness.js';
import type { Run, RunCounts } from './types.js';
import { hasFailed } from './failures.js';

/** Checks and sums up a run that has ended. */
export function runOf(harness: Harness, seed: number, mode: Run['consistency']): Run {
  const history = harness.chronicle.entries;
  const faults: Record<string, number> = {};
  for (const { name, fault, event } of harness.sightings.faults) {
    event.hits = fault.hits;
    faults[name] = (faults[name] ?? 0) + fault.hits;
  }
  const text = JSON.stringify(history, (_name, value: unknown) => (typeof value === 'bigint' ? `${value}n` : value));
  const { anomalies, unjudged } = judgeHistory(history);
  return {
    seed,
    consistency: mode,
    anomalies: [...anomalies, ...harness.anomalies],
    digest: createHash('sha256').update(text).digest('hex').slice(0, 32),
    history,
    counts: {
      ...countCalls(history),
      unjudged: unjudged.size,
      faultHits: Object.values(faults).reduce((sum, hits) => sum + hits, 0),
    },
    faults,
    paths: harness.paths,
  };
}

function countCalls(history: History): Omit<RunCounts, 'faultHits' | 'unjudged'> {
  const counts = { acknowledged: 0, failed: 0, unknown: 0, queriesAnswered: 0, queriesFailed: 0, rowsReturned: 0 };
  for (const entry of history) {
    if (entry.kind === 'event' && entry.label === 'final reads') break;
    if (entry.kind === 'query') {
      counts[entry.error ? 'queriesFailed' : 'queriesAnswered'] += 1;
      counts.rowsReturned += entry.rows?.length ?? 0;
    } else if (entry.kind === 'put' || entry.kind === 'delete') {
      if (entry.outcome === 'acknowledged') counts.acknowledged += 1;
      else if (hasFailed(entry)) counts.failed += 1;
      if (entry.outcome === 'unknown') counts.unknown += 1;
    }
  }
  return counts;
}
