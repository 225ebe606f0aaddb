import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { SingleBar } from 'cli-progress';
import { pMapIterable } from 'p-map';
import { isFailure } from '../sim/errors.js';
import { unrepeatable } from '../sim/shrink.js';
import { type RandomFaultKind, renderReport, type Run, shrink } from '../sim/sim.js';
import { invalidArgument, messageOf } from '../util/errors.js';
import { EXIT } from './arguments.js';
import { asJson, asText, type Results } from './sim-output.js';
import { type PlainOptions, runSeed, withScenario } from './sim-run.js';
import { addTotals, noTotals, type Totals, totalsOf } from './sim-totals.js';

type RunOptions = Omit<PlainOptions, 'seed'>;

export interface SimFlags extends Pick<RunOptions, 'operations' | 'consistency' | 'cluster' | 'keep' | 'limitMs'> {
  readonly scenario?: string;
  /** `random`, `none`, or kinds with commas between. */
  readonly faults?: string;
  readonly seed?: number;
  readonly runs: number;
  readonly jobs?: number;
  readonly report?: string;
  readonly json?: boolean;
  readonly shrink: boolean;
}

const SEEDS = 2 ** 32;

/** Runs `ringdex sim`, and resolves to the exit status. */
export async function runSim(flags: SimFlags): Promise<number> {
  const { seed = randomInt(SEEDS), runs, jobs, report, json, shrink: shrinks, scenario, faults, ...plain } = flags;
  const options = { ...plain, ...scenarioOptions(scenario, faults) };
  if (options.keep && (flags.seed === undefined || runs > 1))
    throw invalidArgument("--keep names one seed's steps, so it needs --seed and a single run");
  if (report !== undefined) checkWritable(report);
  // The seed is printed at once, so that a run that is interrupted can still be repeated.
  if (flags.seed === undefined && process.stderr.isTTY) process.stderr.write(`Starting from seed ${seed}\n`);
  const { totals, shown } = await runSeeds(seed, runs, Math.min(jobs ?? availableParallelism(), runs), options);
  if (totals.failingSeeds.length > 0 && !isFailure(shown)) throw unrepeatable(shown.seed);
  const willShrink = shrinks && isFailure(shown);
  // The report is written before shrinking too, which can take minutes and be interrupted.
  if (report !== undefined) writeFileSync(report, renderReport(shown));
  if (willShrink && process.stderr.isTTY) process.stderr.write(`Shrinking seed ${shown.seed}…\n`);
  const shrunk = willShrink ? await shrink(await withScenario({ ...options, seed: shown.seed })) : undefined;
  if (willShrink && !shrunk) throw unrepeatable(shown.seed);
  if (report !== undefined && shrunk) writeFileSync(report, renderReport(shown, shrunk));
  const results: Results = { seed, totals, shown, shrunk, report };
  process.stdout.write(`${json ? asJson(results) : asText(results)}\n`);
  return isFailure(shown) ? EXIT.anomaly : 0;
}

function scenarioOptions(file: string | undefined, faults: string | undefined): RunOptions {
  if (file === undefined && faults !== undefined) throw invalidArgument('--faults needs --scenario');
  if (file === undefined) return {};
  if (faults === undefined || faults === 'random' || faults === 'none') return { file, faults: faults ?? 'random' };
  return { file, faults: 'random', faultKinds: faults.split(',').map((kind) => kind.trim()) as RandomFaultKind[] };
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
  const optionsAt = (index: number): PlainOptions => ({ ...options, seed: (first + index) % SEEDS });
  const totals = noTotals();
  const progress = startProgress(runs, process.stderr);
  const record = (more: Totals): void => {
    addTotals(totals, more);
    progress.advance(totals.failingSeeds.length);
  };
  // Seeded runs all go on, to count the failures. A scenario stops at its first.
  const isCutShort = (): boolean => options.file !== undefined && totals.failingSeeds.length > 0;
  let shown: Run | undefined;
  try {
    if (jobs > 1) {
      for await (const more of runOnWorkers(runs, jobs, optionsAt)) {
        record(more ?? totalsOf(await runSeed(optionsAt(totals.runs))));
        if (isCutShort()) break;
      }
    } else {
      while (totals.runs < runs && !isCutShort()) {
        const run = await runSeed(optionsAt(totals.runs));
        if (!shown || !isFailure(shown)) shown = run;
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

/** How many runs each worker may be given ahead of the oldest unfinished one. */
const RUNS_AHEAD = 16;

/** Yields each run's totals in the order of the runs, or undefined for a run that threw. */
async function* runOnWorkers(
  runs: number,
  jobs: number,
  optionsAt: (index: number) => PlainOptions,
): AsyncGenerator<Totals | undefined> {
  const workers = Array.from({ length: jobs }, () => new Worker(new URL('./sim-worker.js', import.meta.url)));
  const idle = [...workers];
  const ask = async (index: number): Promise<Totals | undefined> => {
    const worker = idle.pop()!;
    worker.postMessage(optionsAt(index), []);
    const [totals] = (await once(worker, 'message')) as [Totals | undefined];
    idle.push(worker);
    return totals;
  };
  function* indexes(): Generator<number> {
    for (let index = 0; index < runs; index++) yield index;
  }
  try {
    yield* pMapIterable(indexes(), ask, { concurrency: jobs, backpressure: jobs * RUNS_AHEAD });
  } finally {
    await Promise.all(workers.map((worker) => worker.terminate()));
  }
}

const RUNS_PER_LINE = 100;

/** Shows a bar on a terminal. Anywhere else, such as in a log, it writes a plain line for every hundred runs. */
function startProgress(runs: number, stream: NodeJS.WriteStream): { advance(failing: number): void; stop(): void } {
  // The bar draws only on a terminal. With `linewrap` it changes no mode that an interrupt would leave behind.
  const format = '{bar} {value}/{total} runs, {failing} failing, {eta_formatted} left';
  const bar = new SingleBar({ format, stream, clearOnComplete: true, linewrap: true, barsize: 24 });
  bar.start(runs, 0, { failing: 0 });
  let done = 0;
  return {
    advance(failing) {
      done += 1;
      bar.increment({ failing });
      if (!stream.isTTY && done % RUNS_PER_LINE === 0 && done < runs)
        stream.write(`${done}/${runs} runs, ${failing} failing\n`);
    },
    stop: () => bar.stop(),
  };
}
