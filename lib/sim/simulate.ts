import { type Checks, callable, checkOptions, consistency, integer, must, withoutUndefined } from '../api/check.js';
import { CLUSTER_CHECKS } from '../api/assemble.js';
import { parseShape } from '../api/shape.js';
import { invalidArgument, messageOf, RingdexError } from '../errors.js';
import { limits } from '../limits.js';
import { systemClock } from '../runtime/system.js';
import { Dice } from './dice.js';
import { heal, readEverything, unavailable } from './ending.js';
import type { Anomaly } from './history.js';
import { Lab } from './lab.js';
import { Player, tolerate } from './play.js';
import { endTransfers } from './recorded-cluster.js';
import { playScenario } from './scenario.js';
import { drawScript, type Script, type Step } from './script.js';
import { runOf } from './summary.js';
import type { Run, SimulateOptions } from './types.js';
import { VERDICTS } from './verdicts.js';

export const OPERATIONS_DEFAULT = 500;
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
  return drawScript(new Dice(seed).split(), operations);
}

/** Runs the real cluster on virtual time under a seed's workload and faults, or a scenario, and checks every answer. */
export async function simulate(options: SimulateOptions): Promise<Run> {
  checkOptions('simulate', options, CHECKS);
  checkSeed!(options.seed, 'seed');
  const { seed, scenario } = options;
  if (scenario && (options.keep || options.operations !== undefined))
    throw invalidArgument('a scenario takes neither operations nor keep');
  const script = scenario ? { cluster: {}, steps: [] } : scriptOf(options);
  const given = withoutUndefined(options.cluster ?? {});
  const drawn = given.owners ? { ...script.cluster, nodes: undefined, ringSize: undefined } : script.cluster;
  const settings = { ...drawn, ...given, consistency: options.consistency ?? 'current' };
  parseShape(settings);
  const dice = new Dice(seed ^ 0x5bd1e995);
  const lab = new Lab(dice.split(), settings);
  const stray = options.keep?.find((number) => !script.steps[number]);
  if (stray !== undefined)
    throw invalidArgument(`keep names step ${stray}, and this seed's steps are 0 to ${script.steps.length - 1}`);
  const kept = options.keep && new Set(options.keep);
  const steps = script.steps.filter(({ number }) => kept?.has(number) ?? true);
  const ended = await lab.world.clock
    .drive(conduct(lab, steps, scenario, dice), limits.simulatedMsMax)
    .finally(() => lab.world.kill(false));
  lab.chronicle.cutOff(true);
  lab.chronicle.endEvents(() => true);
  if (!ended && scenario) {
    throw new RingdexError('TIMEOUT', `the scenario did not end within ${limits.simulatedMsMax} virtual ms`);
  }
  await systemClock.breathe();
  const failures = ended?.result ?? [unavailable('some call never ended')];
  return runOf(lab, seed, settings.consistency, [...lab.failures.map((message) => unavailable(message)), ...failures]);
}

/** A phase under faults, in which calls may fail, and one after healing, in which none may. */
async function conduct(
  lab: Lab,
  steps: readonly Step[],
  scenario: SimulateOptions['scenario'],
  dice: Dice,
): Promise<Anomaly[]> {
  const { chronicle } = lab;
  const enter = (label: string): void => {
    chronicle.endEvents(({ topic }) => topic === 'phase');
    chronicle.event({ topic: 'phase', label, nodes: [] }, true);
  };
  const isLate = (step: Step): boolean => step.by !== 'nemesis' && step.afterHealing;
  // Reads may be wrong between a silent corruption and its repair, so those come when the clients have finished.
  const isSilent = (step: Step): boolean => step.action.op === 'corruptSilently';
  const player = new Player(lab);
  await lab.open();
  enter('faults');
  if (scenario) {
    await playScenario(lab, scenario, dice);
  } else {
    await player.setUp();
    await player.play(steps.filter((step) => !isLate(step) && !isSilent(step)));
  }
  enter('healing');
  const unsettled = await heal(lab);
  endTransfers(lab.cluster, chronicle);
  enter('healed');
  const healedFrom = chronicle.entries.length;
  await player.play(steps.filter(isLate));
  if (unsettled.length === 0) unsettled.push(...(await heal(lab)));
  if (unsettled.length === 0) for (const step of steps.filter(isSilent)) await player.play([{ ...step, atMs: 0 }]);
  enter('final reads');
  try {
    await readEverything(lab);
  } catch (error) {
    tolerate(error);
    return [...unsettled, unavailable(`the final reads failed: ${messageOf(error)}`)];
  }
  const failures = chronicle.entries
    .slice(healedFrom)
    .flatMap((entry) =>
      entry.kind === 'event' || VERDICTS.has(entry.error)
        ? []
        : [unavailable(`a ${entry.kind} failed with ${entry.error} after healing`, [entry.id])],
    );
  return [...unsettled, ...failures];
}
