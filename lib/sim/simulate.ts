import { createHash } from 'node:crypto';

import { withoutUndefined } from '../api/check.js';
import { parseShape } from '../api/cluster-options.js';
import { systemClock } from '../runtime/system.js';
import { withVirtualGlobals } from '../runtime/virtual-globals.js';
import { invalidArgument, messageOf } from '../util/errors.js';
import { limits } from '../util/limits.js';
import { judgeHistory } from './checker/check.js';
import { toJson } from './checker/terms.js';
import { commandOf } from './command.js';
import { prepareDrill } from './drills/drills.js';
import { describeThrown, hasFailed, rethrowIfBug } from './errors.js';
import { heal, readEverything, reportLeftovers } from './final-checks.js';
import { Harness } from './harness.js';
import type { History } from './history.js';
import { measure } from './measures.js';
import { checkSimulateOptions } from './options.js';
import { type PlayedStep, Player } from './player.js';
import { endTransfers } from './recording/cluster.js';
import { Rng } from './rng.js';
import { ScenarioPlayer } from './scenario.js';
import { RANDOM_FAULT_KINDS } from './scenario-faults.js';
import { isAfterHealing, type Script, scriptOf } from './script.js';
import type { FaultStep, Run, RunCounts, SimulateOptions } from './types.js';

/** The default limit under random faults, where a poll that never ends is a likely failure and must show soon. */
const RANDOM_LIMIT_MS = 3_600_000;

/** How a run ended. */
export interface Attempt {
  readonly run: Run;
  /** Holds what the scenario threw, if it did. */
  readonly thrown: { readonly error: unknown } | undefined;
  /** The random faults that ran beside the scenario. */
  readonly faultSteps: readonly FaultStep[];
}

/**
 * Runs the real cluster on virtual time under a seed's workload and faults, or a scenario, and checks every answer. What
 * a scenario throws is thrown again, with the run so far as its `run`.
 */
export async function simulate(options: SimulateOptions): Promise<Run> {
  const { run, thrown } = checkKept(await attempt(options), options);
  if (thrown) throw thrown.error;
  return run;
}

/** Refuses a scenario's run that passed without a fault that `keep` names, since it has not tested what it was to. */
export function checkKept(ended: Attempt, { scenario, keep }: SimulateOptions): Attempt {
  const stray = keep?.find((kept) => ended.faultSteps.every(({ number }) => number !== kept));
  if (!scenario || stray === undefined || ended.thrown || ended.run.anomalies.length > 0) return ended;
  throw invalidArgument(
    `keep names fault ${stray}, which did not begin: the scenario or the seed has changed, so search again`,
  );
}

/** Like `simulate`, but returns what a scenario throws. */
export async function attempt(options: SimulateOptions): Promise<Attempt> {
  checkSimulateOptions(options);
  const { seed, scenario, keep, faults, faultKinds: kinds = RANDOM_FAULT_KINDS } = options;
  const script = scenario ? undefined : keeping(scriptOf(options), keep);
  const given = withoutUndefined(options.cluster ?? {});
  const drawn = given.owners ? { ...script?.cluster, nodes: undefined, ringSize: undefined } : script?.cluster;
  const settings = { ...drawn, ...given, consistency: options.consistency ?? 'current' };
  parseShape(settings);
  const rng = new Rng(seed ^ 0x5bd1e995);
  const harness = new Harness(rng.split(), settings, script?.traits.disk);
  const choice = faults === 'random' ? { kinds, keep } : undefined;
  const { limitMs = choice ? RANDOM_LIMIT_MS : limits.simulatedMsMax } = options;
  const player = scenario && new ScenarioPlayer(harness, scenario, rng, choice);
  const driving = player ? driveScenario(harness, player, limitMs) : driveScript(harness, script!);
  const thrown = await driving.finally(() => harness.world.kill(false));
  harness.recorder.cutOff(true);
  harness.recorder.endEvents(() => true);
  await systemClock.yield();
  const run = runOf(harness, options, thrown);
  // It is not enumerable, so that a test runner does not print the whole history.
  if (thrown) Reflect.defineProperty(Object(thrown.error), 'run', { value: run, configurable: true, writable: true });
  return { run, thrown, faultSteps: player?.steps ?? [] };
}

async function driveScript(harness: Harness, script: Script): Promise<undefined> {
  const ended = await harness.clock.drive(runScript(harness, script), limits.simulatedMsMax);
  if (!ended) harness.report('unavailable', 'some call never ended');
}

async function driveScenario(harness: Harness, player: ScenarioPlayer, limitMs: number): Promise<Attempt['thrown']> {
  const thrown = await withVirtualGlobals(player.surroundings, async () => {
    const ended = await harness.clock.drive(runScenario(harness, player), limitMs);
    return ended ? ended.result : { error: player.overtimeError(limitMs) };
  });
  return thrown ?? player.unhandled;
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
function runOf(harness: Harness, options: SimulateOptions, thrown: Attempt['thrown']): Run {
  const history = harness.recorder.entries;
  const faults: Record<string, number> = {};
  for (const { name, fault, event } of harness.inventory.faults) {
    event.hits = fault.hits;
    faults[name] = (faults[name] ?? 0) + fault.hits;
  }
  const { anomalies, unjudged } = judgeHistory(history);
  return {
    seed: options.seed,
    consistency: options.consistency ?? 'current',
    anomalies: [...anomalies, ...harness.anomalies],
    digest: createHash('sha256').update(toJson(history)).digest('hex').slice(0, 32),
    command: commandOf(options),
    thrown: thrown && describeThrown(thrown.error),
    history,
    counts: {
      ...countCalls(history),
      unjudged: unjudged.size,
      faultHits: Object.values(faults).reduce((sum, hits) => sum + hits, 0),
    },
    measures: measure(history, anomalies),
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
async function runScenario(harness: Harness, player: ScenarioPlayer): Promise<Attempt['thrown']> {
  await harness.open();
  enter(harness, 'faults');
  try {
    await player.play();
  } catch (error) {
    return { error };
  }
  if ((await enterHealed(harness)) && (await heal(harness))) await readFinally(harness);
  return undefined;
}

async function runScript(harness: Harness, { steps, traits, hasLedger }: Script): Promise<void> {
  const played = steps.filter((step) => step.by !== 'drill');
  // Reads may be wrong between a silent corruption and its repair, so those come when the clients have finished.
  const isSilent = (step: PlayedStep): boolean => step.action.op === 'corruptSilently';
  const player = new Player(harness, traits);
  await harness.open();
  enter(harness, 'faults');
  await player.setUp(hasLedger);
  await player.play(played.filter((step) => !isAfterHealing(step) && !isSilent(step)));
  if (traits.isCalm) reportFailedCalls(harness, 0, 'on a host that was only slow');
  if (!(await enterHealed(harness))) return;
  const healedFrom = harness.recorder.entries.length;
  await player.play(played.filter(isAfterHealing));
  reportFailedCalls(harness, healedFrom, 'after healing');
  if (!(await heal(harness))) return;
  for (const step of played.filter(isSilent)) await player.play([{ ...step, atMs: 0 }]);
  if (!(await readFinally(harness, player))) return;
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
async function readFinally(harness: Harness, player?: Player): Promise<boolean> {
  enter(harness, 'final reads');
  try {
    await player?.finishFollowing();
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
