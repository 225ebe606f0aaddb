import { invalidArgument, RingdexError } from '../util/errors.js';
import { siteOf } from './errors.js';
import { describeStep, scriptOf } from './script.js';
import { type Attempt, attempt } from './simulate.js';
import type { Shrunk, SimulateOptions } from './types.js';

/** Leaving steps out shifts the timing of the rest, so the search is bounded rather than complete. */
const TRIALS_MAX = 600;

/** The ways in which a run failed, the foremost first. */
function failuresOf({ run, thrown }: Attempt): string[] {
  const kinds = run.anomalies.map(({ kind }) => kind);
  return thrown ? [`thrown ${likenessOf(thrown.error)}`, ...kinds] : kinds;
}

/** Two of the store's errors are alike if their codes are. Two others must come from the same line of the user's code. */
function likenessOf(error: unknown): string {
  return error instanceof RingdexError ? error.code : `at ${siteOf(error)}`;
}

/** The error for a seed that failed, and passed when it was run again. */
export function unrepeatable(seed: number): RingdexError {
  const causes = 'state that is kept between runs, or random bytes from node:crypto';
  return invalidArgument(
    `seed ${seed} failed once and then passed, so the scenario depends on more than its seed, such as ${causes}`,
  );
}

/**
 * Cuts a failing seed down to the few steps, or a scenario's faults down to the few, that still give the same kind of
 * failure. Undefined if it does not fail.
 */
export async function shrink(options: SimulateOptions): Promise<Shrunk | undefined> {
  let best = await attempt(options);
  const [failure] = failuresOf(best);
  if (!failure) return;
  const script = options.scenario ? undefined : scriptOf(options);
  let keep = (script?.steps ?? best.faultSteps)
    .map(({ number }) => number)
    .filter((number) => options.keep?.includes(number) ?? true);
  let trials = 0;
  for (let size = Math.ceil(keep.length / 2); size > 0 && trials < TRIALS_MAX; ) {
    const before = keep.length;
    // Cut from the end first, since the steps after the failure can always go.
    for (let end = keep.length; end > 0 && trials++ < TRIALS_MAX; end -= size) {
      const fewer = keep.toSpliced(Math.max(0, end - size), Math.min(size, end));
      const tried = await attempt({ ...options, keep: fewer });
      if (failuresOf(tried).includes(failure)) [keep, best] = [fewer, tried];
    }
    if (size > 1 || keep.length === before) size = Math.floor(size / 2);
  }
  const { run, thrown, faultSteps } = best;
  const steps = script ? keep.map((number) => describeStep(script.steps[number]!)) : faultSteps.map(({ text }) => text);
  return { seed: run.seed, keep, steps, error: thrown?.error, run, command: run.command };
}
