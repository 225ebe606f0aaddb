import { checkExploreOptions } from './options.js';
import { isFailure } from './errors.js';
import { shrink, unrepeatable } from './shrink.js';
import { attempt } from './simulate.js';
import type { ExploreOptions, Shrunk } from './types.js';

/**
 * Runs a scenario under the random faults of many seeds. It resolves to the first run that throws or has an anomaly, with
 * its faults cut down to those that matter, or to undefined if every run passes.
 * @example expect(await explore({ scenario, runs: 200 })).toBeUndefined();
 */
export async function explore(options: ExploreOptions): Promise<Shrunk | undefined> {
  checkExploreOptions(options);
  const { seed: first = 1, runs = 100, faults = 'random', ...shared } = options;
  for (let index = 0; index < runs; index++) {
    const one = { ...shared, faults, seed: (first + index) % 2 ** 32 };
    if (!isFailure((await attempt(one)).run)) continue;
    const shrunk = await shrink(one);
    if (shrunk) return shrunk;
    throw unrepeatable(one.seed);
  }
  return undefined;
}
