import { isFailure } from '../sim/errors.js';
import { count, visible } from '../sim/report/words.js';
import type { Run, Shrunk } from '../sim/sim.js';
import type { Totals } from './sim-totals.js';

export interface Results {
  /** The first seed. */
  readonly seed: number;
  readonly totals: Totals;
  /** The first failing run, or else the last. */
  readonly shown: Run;
  readonly shrunk: Shrunk | undefined;
  readonly report: string | undefined;
}

const ANOMALIES_MAX = 5;
const SEEDS_MAX = 20;

function outlineOf({ seed, digest, command, thrown, measures, anomalies }: Run): object {
  return {
    seed,
    digest,
    command,
    thrown,
    measures,
    anomalies: anomalies.map(({ key, ...anomaly }) => ({
      ...anomaly,
      key: key instanceof Uint8Array ? { hex: Buffer.from(key).toString('hex') } : key,
    })),
  };
}

export function asJson({ seed, totals, shown, shrunk, report }: Results): string {
  return JSON.stringify({
    seed,
    consistency: shown.consistency,
    ...totals,
    run: outlineOf(shown),
    shrunk: shrunk && { ...shrunk, error: undefined, run: outlineOf(shrunk.run) },
    report,
  });
}

function listTally(tally: Readonly<Record<string, number>>): string {
  const names = Object.keys(tally).sort();
  return names.map((name) => `${name} ${count(tally[name]!)}`).join(', ') || 'none';
}

function listFailures({ anomalies, thrown }: Run): string[] {
  const lines = anomalies.slice(0, ANOMALIES_MAX).map(({ kind, message }) => `  ${kind}: ${visible(message)}`);
  if (thrown !== undefined)
    lines.unshift(
      ...`the scenario threw: ${thrown}`
        .trim()
        .split('\n')
        .map((line) => `  ${visible(line)}`),
    );
  return anomalies.length > ANOMALIES_MAX ? [...lines, `  and ${count(anomalies.length - ANOMALIES_MAX)} more`] : lines;
}

function listTotals({ seed, totals, shown }: Results): string[] {
  const { runs, counts, failingSeeds, queriesUnderFaults } = totals;
  const { asked, answered } = queriesUnderFaults;
  // The share is rounded down, so that 100% means every query.
  const share = asked > 0 ? ` (${Math.floor((1000 * answered) / asked) / 10}%)` : '';
  const more = failingSeeds.length > SEEDS_MAX ? ` and ${count(failingSeeds.length - SEEDS_MAX)} more` : '';
  const rows = {
    Writes: `${count(counts.acknowledged)} acknowledged, ${count(counts.failed)} failed (${count(counts.unknown)} of them unknown)`,
    Queries: `${count(counts.queriesAnswered)} answered, ${count(counts.queriesFailed)} failed, ${count(counts.rowsReturned)} rows`,
    Unjudged: `${count(counts.unjudged)} reads`,
    'Under faults': `${count(answered)} of ${count(asked)} queries answered${share}`,
    'Fault hits': listTally(totals.faults),
    'Rare paths': listTally(totals.paths),
    Anomalies: listTally(totals.anomalyKinds),
    ...(runs === 1 && { Digest: shown.digest }),
    ...(runs > 1 && failingSeeds.length > 0 && { 'Failing seeds': failingSeeds.slice(0, SEEDS_MAX).join(', ') + more }),
  };
  return [
    `${runs === 1 ? `Seed ${seed}` : `${count(runs)} runs from seed ${seed}`}, ${shown.consistency} consistency`,
    ...Object.entries(rows).map(([name, text]) => `  ${name.padEnd(15)}${text}`),
  ];
}

function listShrunk({ keep, steps, run, command }: Shrunk): string[] {
  const cut = [
    `Shrunk to ${keep.length === 1 ? '1 step' : `${keep.length} steps`}:`,
    ...steps.map((step) => `  ${visible(step)}`),
    'which give:',
  ];
  return [
    ...(keep.length === 0 ? ['It fails with no fault too:'] : cut),
    ...listFailures(run),
    '',
    'Replay it with:',
    `  ${command}`,
  ];
}

export function asText(results: Results): string {
  const { shown, shrunk, report } = results;
  const paragraphs = [listTotals(results)];
  if (isFailure(shown)) paragraphs.push([`Seed ${shown.seed} failed:`, ...listFailures(shown)]);
  if (shrunk) paragraphs.push(listShrunk(shrunk));
  else if (isFailure(shown)) paragraphs.push(['Replay it with:', `  ${shown.command}`]);
  if (report !== undefined) paragraphs.push([`The report of seed ${shown.seed} is in ${report}`]);
  return paragraphs.map((lines) => lines.join('\n')).join('\n\n');
}
