import { checkOptions, type Checks } from '../api/check.js';
import { CLUSTER_CHECKS } from '../api/cluster-options.js';
import * as is from '../api/is.js';
import { invalidArgument } from '../util/errors.js';
import { limits } from '../util/limits.js';
import { RANDOM_FAULT_KINDS } from './scenario-faults.js';
import type { ExploreOptions, SimulateOptions } from './types.js';

const TIMEOUT_MS_MIN = 20;
const { seed: checkSeed, consistency: _, ...SHAPE_CHECKS } = CLUSTER_CHECKS;

const SHARED_CHECKS: Checks = {
  seed: checkSeed!,
  consistency: is.consistency,
  cluster: (given) => checkOptions('cluster', given, SHAPE_CHECKS),
  scenario: is.callable,
  faults: is.oneOf('random', 'none'),
  faultKinds: (given, name) => {
    is.suchThat('an array', Array.isArray)(given, name);
    if ((given as unknown[]).length === 0) throw invalidArgument('faultKinds must name at least one kind');
    for (const kind of given as unknown[]) is.oneOf(...RANDOM_FAULT_KINDS)(kind, 'a kind of fault');
  },
  file: is.path,
  limitMs: is.integer(1, limits.simulatedMsMax),
};

export function checkSimulateOptions(options: SimulateOptions): void {
  checkOptions('simulate', options, {
    ...SHARED_CHECKS,
    operations: is.integer(0, limits.simulatedOperationsMax),
    keep: is.suchThat('an array of step numbers', (given) => Array.isArray(given) && given.every(Number.isInteger)),
  });
  checkSeed!(options.seed, 'seed');
  const { scenario, faults, faultKinds, file, limitMs, keep, operations, cluster } = options;
  if (scenario) {
    if (operations !== undefined) throw invalidArgument('a scenario makes its own calls, so it takes no operations');
    if ((keep || faultKinds) && faults !== 'random')
      throw invalidArgument("a scenario takes keep and faultKinds only with faults: 'random'");
  } else if (faults || faultKinds || file || limitMs) {
    throw invalidArgument('faults, faultKinds, file and limitMs need a scenario');
  } else if ((cluster?.timeoutMs ?? Infinity) < TIMEOUT_MS_MIN) {
    const cause = 'since a simulated message can take that long';
    throw invalidArgument(`a seeded run needs a timeoutMs of at least ${TIMEOUT_MS_MIN}, ${cause}`);
  }
}

export function checkExploreOptions(options: ExploreOptions): void {
  checkOptions('explore', options, { ...SHARED_CHECKS, runs: is.integer(1, 2 ** 32) });
  is.callable(options.scenario, 'scenario');
}
