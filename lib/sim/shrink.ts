import { invalidArgument } from '../util/errors.js';
import { describeStep, OPERATIONS_DEFAULT, scriptOf } from './script.js';
import { simulate } from './simulate.js';
import type { Run, Shrunk, SimulateOptions } from './types.js';

/** Leaving steps out shifts the timing of the rest, so the search is bounded rather than complete. */
const TRIALS_MAX = 600;

/** Cuts a failing seed down to the few steps that still give the same kind of anomaly. Undefined if it does not fail. */
export async function shrink(options: SimulateOptions): Promise<Shrunk | undefined> {
  if (options?.scenario) throw invalidArgument('only a seeded script can be shrunk, not a scenario');
  let run: Run = await simulate(options);
  const kind = run.anomalies[0]?.kind;
  if (!kind) return;
  const { steps } = scriptOf(options);
  let keep = steps.map(({ number }) => number).filter((number) => options.keep?.includes(number) ?? true);
  let trials = 0;
  for (let size = Math.ceil(keep.length / 2); size > 0 && trials < TRIALS_MAX; ) {
    const before = keep.length;
    // Cut from the end first, since the steps after the anomaly can always go.
    for (let end = keep.length; end > 0 && trials++ < TRIALS_MAX; end -= size) {
      const fewer = keep.toSpliced(Math.max(0, end - size), Math.min(size, end));
      const tried = await simulate({ ...options, keep: fewer });
      if (tried.anomalies.some((anomaly) => anomaly.kind === kind)) [keep, run] = [fewer, tried];
    }
    if (size > 1 || keep.length === before) size = Math.floor(size / 2);
  }
  const command = commandOf({ ...options, keep });
  return { keep, steps: keep.map((number) => describeStep(steps[number]!)), run, command };
}

function commandOf({ seed, operations = OPERATIONS_DEFAULT, consistency, cluster, keep }: SimulateOptions): string {
  const words = ['npx ringdex sim', `--seed ${seed}`];
  if (operations !== OPERATIONS_DEFAULT) words.push(`--operations ${operations}`);
  if (consistency === 'eventual') words.push('--consistency eventual');
  // Node names hold no quotes.
  if (cluster) words.push(`--cluster '${JSON.stringify(cluster)}'`);
  return [...words, `--keep ${keep?.join(',') || 'none'}`].join(' ');
}
