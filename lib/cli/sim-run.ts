// One run of `ringdex sim`, which the main thread or a worker may make.
import { pathToFileURL } from 'node:url';
import { withGlobalsReplaced } from '../runtime/virtual-globals.js';
import type { Run, Scenario, SimulateOptions } from '../sim/sim.js';
import { attempt, checkKept } from '../sim/simulate.js';
import { invalidArgument, messageOf, RingdexError } from '../util/errors.js';

/** The options of a run as plain data, which can be sent to a worker. */
export type PlainOptions = Omit<SimulateOptions, 'scenario'>;

/** Adds the scenario that `file` names, if it names one. */
export async function withScenario(options: PlainOptions): Promise<SimulateOptions> {
  const { file } = options;
  if (file === undefined) return options;
  const module = (await withGlobalsReplaced(() => import(pathToFileURL(file).href)).catch((error: unknown) => {
    throw invalidArgument(`cannot load the scenario ${file}: ${messageOf(error)}`);
  })) as { default?: unknown };
  if (typeof module.default !== 'function') throw invalidArgument(`the default export of ${file} must be a function`);
  return { ...options, scenario: module.default as Scenario };
}

export async function runSeed(options: PlainOptions): Promise<Run> {
  try {
    const loaded = await withScenario(options);
    return checkKept(await attempt(loaded), loaded).run;
  } catch (error) {
    if (error instanceof RingdexError && error.code === 'INVALID_ARGUMENT') throw error;
    throw new Error(`seed ${options.seed} could not be run`, { cause: error });
  }
}
