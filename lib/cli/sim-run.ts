import { randomInt } from 'node:crypto';
import { appendFileSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { SingleBar } from 'cli-progress';
import { invalidArgument, messageOf, RingdexError } from '../errors.js';
import { type Run, renderReport, type SimulateOptions, shrink, simulate } from '../sim/sim.js';
import { EXIT } from './exit.js';
import { asJson, asText, type Results } from './sim-output.js';
import { addRun, noTotals, type Totals } from './sim-totals.js';

type RunOptions = Pick<SimulateOptions, 'operations' | 'consistency' | 'cluster' | 'keep'>;

export interface SimFlags extends RunOptions {
  readonly seed?: number;
  readonly runs: number;
  readonly report?: string;
  readonly json?: boolean;
  readonly shrink: boolean;
}

const SEEDS = 2 ** 32;

/** Resolves to the exit status. */
export async function runSim(flags: SimFlags): Promise<number> {
  const { seed = randomInt(SEEDS), runs, report, json, shrink: shrinks, ...options } = flags;
  if (options.keep && (flags.seed === undefined || runs > 1))
    throw invalidArgument("--keep names one seed's steps, so it needs --seed and a single run");
  if (report !== undefined) checkWritable(report);
  // Said at once, so that a run that is interrupted can still be repeated.
  if (flags.seed === undefined && process.stderr.isTTY) process.stderr.write(`Starting from seed ${seed}\n`);
  const { totals, shown } = await runSeeds(seed, runs, options);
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

async function runSeeds(first: number, runs: number, options: RunOptions): Promise<{ totals: Totals; shown: Run }> {
  const totals = noTotals();
  let shown: Run | undefined;
  // It draws only on a terminal. With `linewrap` it changes no mode that an interrupt would leave behind.
  const format = '{bar} {value}/{total} runs, {failing} failing, {eta_formatted} left';
  const bar = new SingleBar({ format, stream: process.stderr, clearOnComplete: true, linewrap: true, barsize: 24 });
  bar.start(runs, 0, { failing: 0 });
  try {
    for (let done = 0; done < runs; done++) {
      const run = await runSeed({ ...options, seed: (first + done) % SEEDS });
      addRun(totals, run);
      if (!shown?.anomalies.length) shown = run;
      bar.increment({ failing: totals.failingSeeds.length });
    }
  } finally {
    bar.stop();
  }
  return { totals, shown: shown! };
}

async function runSeed(options: SimulateOptions): Promise<Run> {
  try {
    return await simulate(options);
  } catch (error) {
    if (error instanceof RingdexError && error.code === 'INVALID_ARGUMENT') throw error;
    throw new Error(`seed ${options.seed} could not be run`, { cause: error });
  }
}
