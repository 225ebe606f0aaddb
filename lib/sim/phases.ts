// The course of a run: a phase under faults, in which calls may fail, and others after healing, in which none may.
import { messageOf } from '../util/errors.js';
import { prepareDrill } from './drills/drills.js';
import { hasFailed, rethrowIfBug } from './errors.js';
import { heal, readEverything, reportLeftovers } from './final-checks.js';
import type { Harness } from './harness.js';
import { type PlayedStep, Player } from './player.js';
import { endTransfers } from './recording/cluster.js';
import type { Rng } from './rng.js';
import { playScenario, type Scenario } from './scenario.js';
import { isAfterHealing, type Script } from './script.js';

export async function runScenario(harness: Harness, scenario: Scenario, rng: Rng): Promise<void> {
  await harness.open();
  enter(harness, 'faults');
  await playScenario(harness, scenario, rng);
  if ((await enterHealed(harness)) && (await heal(harness))) await readFinally(harness);
}

export async function runScript(harness: Harness, { steps, traits }: Script): Promise<void> {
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
