import type { Outcome, Runner } from './runner.js';

/** What each seed does with no mutant on. */
export type Baseline = ReadonlyMap<number, Outcome>;

export interface Result {
  readonly isCaught: boolean;
  /** Completes a sentence that begins with "caught" or "missed". */
  readonly detail: string;
}

/** Most mutants fail within this many seeds, so these run on a thread that is warm already. */
const WARM_SEEDS = 8;
/** A run hangs once it has taken this much longer than it does unmutated. */
const [HANG_TIMES, HANG_MS] = [10, 12_000];

/** Runs the seeds that reach a mutant's code, until one of them fails. It leaves the runner fit for the next mutant. */
export async function judge(mutant: number, baseline: Baseline, runner: Runner): Promise<Result> {
  const reaching = [...baseline].filter(([, { reached }]) => reached![mutant]).sort(([one], [other]) => one - other);
  if (!reaching[0]) return { isCaught: false, detail: '(no seed reaches it)' };
  const [firstSeed, first] = reaching[0];
  const isRunOnLoad = first.reachedOnLoad![mutant];
  let result = isRunOnLoad ? undefined : await tryEach(mutant, reaching.slice(0, WARM_SEEDS), runner);
  if (!result?.isCaught) {
    // What earlier runs have left in a module's cache can hide a mutant.
    await runner.reset();
    result = await tryEach(mutant, reaching, runner);
  }
  // The mutant may in turn have left something wrong there, for which the next one must not get the credit.
  if (isRunOnLoad || (runner.isWarm && (await runner.run({ seed: firstSeed })).digest !== first.digest))
    await runner.reset();
  return result;
}

async function tryEach(mutant: number, seeds: readonly [number, Outcome][], runner: Runner): Promise<Result> {
  let changed = 0;
  for (const [seed, unmutated] of seeds) {
    const { failure, digest } = await runner.run({ seed, mutant }, HANG_MS + HANG_TIMES * unmutated.tookMs!);
    if (failure) return { isCaught: true, detail: `by seed ${seed}: ${failure}` };
    if (digest !== unmutated.digest) changed += 1;
  }
  return { isCaught: false, detail: `(${changed} of ${seeds.length} histories changed)` };
}
