import { callable, checkOptions, type Checks, consistency, integer, must, withoutUndefined } from '../api/check.js';
import { CLUSTER_CHECKS } from '../api/open.js';
import { parseShape } from '../api/shape.js';
import { systemClock } from '../runtime/system.js';
import { invalidArgument, RingdexError } from '../util/errors.js';
import { limits } from '../util/limits.js';
import { Harness } from './harness.js';
import { conductScenario, conductScript } from './phases.js';
import { Rng } from './rng.js';
import { drawScript, type Script } from './script.js';
import { runOf } from './summary.js';
import type { Run, SimulateOptions } from './types.js';

export const OPERATIONS_DEFAULT = 500;
const TIMEOUT_MS_MIN = 20;
const { seed: checkSeed, consistency: _, ...SHAPE_CHECKS } = CLUSTER_CHECKS;

const CHECKS: Checks = {
  seed: checkSeed!,
  operations: integer(0, limits.simulatedOperationsMax),
  consistency,
  cluster: (given) => checkOptions('cluster', given, SHAPE_CHECKS),
  scenario: callable,
  keep: must('an array of step numbers', (given) => Array.isArray(given) && given.every(Number.isInteger)),
};

export function scriptOf({ seed, operations = OPERATIONS_DEFAULT }: SimulateOptions): Script {
  return drawScript(new Rng(seed).split(), operations);
}

/** Runs the real cluster on virtual time under a seed's workload and faults, or a scenario, and checks every answer. */
export async function simulate(options: SimulateOptions): Promise<Run> {
  checkOptions('simulate', options, CHECKS);
  checkSeed!(options.seed, 'seed');
  const { seed, scenario } = options;
  if (scenario && (options.keep || options.operations !== undefined))
    throw invalidArgument('a scenario takes neither operations nor keep');
  if (!scenario && (options.cluster?.timeoutMs ?? Infinity) < TIMEOUT_MS_MIN) {
    const cause = 'since a simulated message can take that long';
    throw invalidArgument(`a seeded run needs a timeoutMs of at least ${TIMEOUT_MS_MIN}, ${cause}`);
  }
  const script = scenario ? undefined : scriptOf(options);
  const given = withoutUndefined(options.cluster ?? {});
  const drawn = given.owners ? { ...script?.cluster, nodes: undefined, ringSize: undefined } : script?.cluster;
  const settings = { ...drawn, ...given, consistency: options.consistency ?? 'current' };
  parseShape(settings);
  const rng = new Rng(seed ^ 0x5bd1e995);
  const harness = new Harness(rng.split(), settings, script?.traits.disk);
  const run = scenario
    ? conductScenario(harness, scenario, rng)
    : conductScript(harness, keeping(script!, options.keep));
  const ended = await harness.world.clock.drive(run, limits.simulatedMsMax).finally(() => harness.world.kill(false));
  harness.chronicle.cutOff(true);
  harness.chronicle.endEvents(() => true);
  if (!ended && scenario) {
    throw new RingdexError('TIMEOUT', `the scenario did not end within ${limits.simulatedMsMax} virtual ms`);
  }
  if (!ended) harness.report('unavailable', 'some call never ended');
  await systemClock.yield();
  return runOf(harness, seed, settings.consistency);
}

function keeping(script: Script, keep: SimulateOptions['keep']): Script {
  if (!keep) return script;
  const stray = keep.find((number) => !script.steps[number]);
  if (stray !== undefined)
    throw invalidArgument(`keep names step ${stray}, and this seed's steps are 0 to ${script.steps.length - 1}`);
  const kept = new Set(keep);
  return { ...script, steps: script.steps.filter(({ number }) => kept.has(number)) };
}
