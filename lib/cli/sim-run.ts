import { randomInt } from 'node:crypto';
import { appendFileSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { invalidArgument, messageOf, RingdexError } from '../util/errors.js';
import { type Run, renderReport, type SimulateOptions, shrink, simulate } from '../sim/sim.js';
import { EXIT } from './exit.js';
import { asJson, asText, type Results } from './sim-output.js';
import { runOnWorkers } from './sim-pool.js';
import { startProgress } from './sim-progress.js';
import { addTotals, noTotals, type Totals, totalsOf } from './sim-totals.js';

type RunOptions = Pick<SimulateOptions, 'operations' | 'consistency' | 'cluster' | 'keep'>;

export interface SimFlags extends RunOptions {
  readonly seed?: number;
  readonly runs: number;
  readonly jobs?: number;
  readonly report?: string;
  readonly json?: boolean;
  readonly shrink: boolean;
}

const SEEDS = 2 ** 32;

/** Resolves to the exit status. */
export async function runSim(flags: SimFlags): Promise<number> {
  const {
    seed = randomInt(SEEDS),
    runs,
    jobs = availableParallelism(),
    report,
    json,
    shrink: shrinks,
    ...options
  } = flags;
  if (options.keep && (flags.seed === undefined || runs > 1))
    throw invalidArgument("--keep names one seed's steps, so it needs --seed and a single run");
  if (report !== undefined) checkWritable(report);
  // Said at once, so that a run that is interrupted can still be repeated.
  if (flags.seed === undefined && process.stderr.isTTY) process.stderr.write(`Starting from seed ${seed}\n`);
  const { totals, shown } = await runSeeds(seed, runs, Math.min(jobs, runs), options);
  if (report !== undefined) writeFileSync(report, renderReport(shown));
  const hasFailed = shown.anomalies.length > 0;
  if (hasFailed && shrinks && process.stderr.isTTY) process.stderr.write(`Shrinking seed ${shown.seed}…\n`);
  const shrunk = hasFailed && shrinks ? await shrink({ ...options, seed: shown.seed }) : undefined;
  const results: Results = { seed, totals, shown, shrunk, report };
  process.stdout.write(`${json ? asJson(results) : asText(results)}\n`);
  return hasFailed ? EXIT.anomaly : 0;
}

/** Finds a bad path before the runs, not after them, and leaves the file as it was. */
function checkWritable(path: string): void {
  const existed = existsSync(path);
  try {
    appendFileSync(path, '');
  } catch (error) {
    throw invalidArgument(`cannot write the report: ${messageOf(error)}`);
  }
  if (!existed) rmSync(path);
}

async function runSeeds(
  first: number,
  runs: number,
  jobs: number,
  options: RunOptions,
): Promise<{ totals: Totals; shown: Run }> {
  const optionsAt = (index: number): SimulateOptions => ({ ...options, seed: (first + index) % SEEDS });
  const totals = noTotals();
  const progress = startProgress(runs, process.stderr);
  const record = (more: Totals): void => {
    addTotals(totals, more);
    progress.advance(totals.failingSeeds.length);
  };
  let shown: Run | undefined;
  try {
    if (jobs > 1) {
      for await (const more of runOnWorkers(runs, jobs, optionsAt))
        record(more ?? totalsOf(await runSeed(optionsAt(totals.runs))));
    } else {
      while (totals.runs < runs) {
        const run = await runSeed(optionsAt(totals.runs));
        if (!shown?.anomalies.length) shown = run;
        record(totalsOf(run));
      }
    }
  } finally {
    progress.stop();
  }
  // Workers send back only totals, so the run to show is repeated from its seed.
  shown ??= await runSeed({ ...options, seed: totals.failingSeeds[0] ?? optionsAt(runs - 1).seed });
  return { totals, shown };
}

async function runSeed(options: SimulateOptions): Promise<Run> {
  try {
    return await simulate(options);
  } catch (error) {
    if (error instanceof RingdexError && error.code === 'INVALID_ARGUMENT') throw error;
    throw new Error(`seed ${options.seed} could not be run`, { cause: error });
  }
}
