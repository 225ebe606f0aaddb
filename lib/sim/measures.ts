import type { Call } from './checker/validate.js';
import { hasFailed } from './errors.js';
import type { Anomaly, History } from './history.js';
import type { ByCall, Measures, Percentiles } from './types.js';

export function measure(history: History, anomalies: readonly Anomaly[]): Measures {
  const healingAt = history.findIndex((entry) => entry.kind === 'event' && entry.label === 'healing');
  const calls = history.slice(0, healingAt < 0 ? undefined : healingAt).filter((entry) => entry.kind !== 'event');
  const gets = calls.filter(({ kind }) => kind === 'get');
  const writes = calls.filter(({ kind }) => kind === 'put' || kind === 'delete');
  const queries = calls.filter((call) => call.kind === 'query');
  const byCall = <Figure>(figureOf: (some: readonly Call[]) => Figure | undefined): ByCall<Figure> => ({
    gets: figureOf(gets),
    writes: figureOf(writes),
    queries: figureOf(queries),
  });
  // An anomaly names first the call that showed it.
  const wrong = new Set(anomalies.map((anomaly) => anomaly.calls[0]));
  const stalenessOf = (reads: readonly Call[]): number | undefined =>
    shareOf(
      reads.filter(({ error }) => !error),
      ({ id }) => wrong.has(id),
    );
  return {
    availability: byCall((some) => shareOf(some, (call) => !hasFailed(call))),
    staleness: { gets: stalenessOf(gets), queries: stalenessOf(queries) },
    coverSize: percentilesOf(queries.flatMap(({ error, vnodes }) => (!error && vnodes ? [new Set(vnodes).size] : []))),
    latencyMs: byCall((some) => percentilesOf(some.map(({ startMs = 0, endMs = startMs }) => endMs - startMs))),
  };
}

function shareOf(calls: readonly Call[], holds: (call: Call) => boolean): number | undefined {
  return calls.length === 0 ? undefined : calls.filter(holds).length / calls.length;
}

function percentilesOf(figures: readonly number[]): Percentiles | undefined {
  if (figures.length === 0) return undefined;
  const sorted = figures.toSorted((one, other) => one - other);
  const at = (percent: number): number => sorted[Math.ceil((percent * sorted.length) / 100) - 1]!;
  return { p50: at(50), p90: at(90), p99: at(99), max: at(100) };
}
