import { createHash } from 'node:crypto';
import { checkOptions, type Checks, withoutUndefined } from '../api/check.js';
import { CLUSTER_CHECKS, parseShape } from '../api/cluster-options.js';
import { systemClock } from '../runtime/system.js';
import { invalidArgument, messageOf, RingdexError } from '../util/errors.js';
import { limits } from '../util/limits.js';
import { judgeHistory } from './checker/check.js';
import { toJson } from './checker/terms.js';
import { prepareDrill } from './drills/drills.js';
import { hasFailed, rethrowIfBug } from './errors.js';
import { heal, readEverything, reportLeftovers } from './final-checks.js';
import { Harness } from './harness.js';
import type { History } from './history.js';
import { type PlayedStep, Player } from './player.js';
import { endTransfers } from './recording/cluster.js';
import { Rng } from './rng.js';
import { playScenario, type Scenario } from './scenario.js';
import { isAfterHealing, type Script, scriptOf } from './script.js';
import type { Run, RunCounts, SimulateOptions } from './types.js';
import * as is from '../api/is.js';

const TIMEOUT_MS_MIN = 20;
const { seed: checkSeed, consistency: _, ...SHAPE_CHECKS } = CLUSTER_CHECKS;

const CHECKS: Checks = {
  seed: checkSeed!,
  operations: is.integer(0, limits.simulatedOperationsMax),
  consistency: is.consistency,
  cluster: (given) => checkOptions('cluster', given, SHAPE_CHECKS),
  scenario: is.callable,
  keep: is.suchThat('an array of step numbers', (given) => Array.isArray(given) && given.every(Number.isInteger)),
};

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
  const { clock, recorder, world } = harness;
  const run = scenario ? runScenario(harness, scenario, rng) : runScript(harness, keeping(script!, options.keep));
  const ended = await clock.drive(run, limits.simulatedMsMax).finally(() => world.kill(false));
  recorder.cutOff(true);
  recorder.endEvents(() => true);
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

/** Checks and sums up a run that has ended. */
function runOf(harness: Harness, seed: number, mode: Run['consistency']): Run {
  const history = harness.recorder.entries;
  const faults: Record<string, number> = {};
  for (const { name, fault, event } of harness.inventory.faults) {
    event.hits = fault.hits;
    faults[name] = (faults[name] ?? 0) + fault.hits;
  }
  const { anomalies, unjudged } = judgeHistory(history);
  return {
    seed,
    consistency: mode,
    anomalies: [...anomalies, ...harness.anomalies],
    digest: createHash('sha256').update(toJson(history)).digest('hex').slice(0, 32),
    history,
    counts: {
      ...countCalls(history),
      unjudged: unjudged.size,
      faultHits: Object.values(faults).reduce((sum, hits) => sum + hits, 0),
    },
    faults,
    paths: harness.paths,
  };
}

function countCalls(history: History): Omit<RunCounts, 'faultHits' | 'unjudged'> {
  const counts = { acknowledged: 0, failed: 0, unknown: 0, queriesAnswered: 0, queriesFailed: 0, rowsReturned: 0 };
  for (const entry of history) {
    if (entry.kind === 'event' && entry.label === 'final reads') break;
    if (entry.kind === 'query') {
      counts[entry.error ? 'queriesFailed' : 'queriesAnswered'] += 1;
      counts.rowsReturned += entry.rows?.length ?? 0;
    } else if (entry.kind === 'put' || entry.kind === 'delete') {
      if (entry.outcome === 'acknowledged') counts.acknowledged += 1;
      else if (hasFailed(entry)) counts.failed += 1;
      if (entry.outcome === 'unknown') counts.unknown += 1;
    }
  }
  return counts;
}

/** Runs a phase under faults, in which calls may fail, and then others after healing, in which none may. */
async function runScenario(harness: Harness, scenario: Scenario, rng: Rng): Promise<void> {
  await harness.open();
  enter(harness, 'faults');
  await playScenario(harness, scenario, rng);
  if ((await enterHealed(harness)) && (await heal(harness))) await readFinally(harness);
}

async function runScript(harness: Harness, { steps, traits }: Script): Promise<void> {
  const played = steps.filter((step) => step.by !== 'drill');
  // Reads may be wrong between a silent corruption and its repair, so those come when the clients have finished.
  const isSilent = (step: PlayedStep): boolean => step.action.op === 'corruptSilently';
  const player = new Player(harness, traits);
  await harness.open();
  enter(harness, 'faults');
  await player.setUp();
  await player.play(played.filter((step) => !isAfterHealing(step) && !isSilent(step)));
  if (traits.isCalm) reportFailedCalls(harness, 0, 'on a host that was only slow');
  if (!(await enterHealed(harness))) return;
  const healedFrom = harness.recorder.entries.length;
  await player.play(played.filter(isAfterHealing));
  reportFailedCalls(harness, healedFrom, 'after healing');
  if (!(await heal(harness))) return;
  for (const step of played.filter(isSilent)) await player.play([{ ...step, atMs: 0 }]);
  if (!(await readFinally(harness))) return;
  await reportLeftovers(harness);
  // The drills demand what only `'current'` promises.
  if (harness.options.consistency === 'eventual') return;
  for (const [at, step] of steps.filter((one) => one.by === 'drill').entries()) {
    if (at > 0 && !(await heal(harness))) return;
    const drill = await prepareDrill(harness, step.action);
    if (!drill) continue;
    enter(harness, `drill: ${step.action.op}`);
    await drill();
  }
}

function enter({ recorder }: Harness, label: string): void {
  recorder.endEvents(({ topic }) => topic === 'phase');
  recorder.event({ topic: 'phase', label, nodes: [] }, true);
}

/** Heals the cluster, and returns whether it settled. If not, the run ends, since its copies may rightly differ. */
async function enterHealed(harness: Harness): Promise<boolean> {
  enter(harness, 'healing');
  if (!(await heal(harness))) return false;
  endTransfers(harness.cluster, harness.recorder);
  enter(harness, 'healed');
  return true;
}

/** Returns whether the reads ran to their end. */
async function readFinally(harness: Harness): Promise<boolean> {
  enter(harness, 'final reads');
  try {
    await readEverything(harness);
    return true;
  } catch (error) {
    rethrowIfBug(error);
    harness.report('unavailable', `the final reads failed: ${messageOf(error)}`);
    return false;
  }
}

function reportFailedCalls(harness: Harness, firstId: number, when: string): void {
  const { entries } = harness.recorder;
  for (const entry of entries.slice(firstId)) {
    if (entry.kind !== 'event' && hasFailed(entry))
      harness.report('unavailable', `a ${entry.kind} failed with ${entry.error} ${when}`, [entry.id]);
  }
}
