// The course of a run: a phase under faults, in which calls may fail, and others after healing, in which none may.
import { messageOf } from '../util/errors.js';
import type { Rng } from './rng.js';
import { prepareDrill } from './drills.js';
import { readEverything } from './final-reads.js';
import { heal } from './healing.js';
import type { Harness } from './harness.js';
import { reportLeftovers } from './leftovers.js';
import { type PlayedStep, Player } from './play.js';
import { endTransfers } from './recorded-cluster.js';
import { playScenario } from './scenario.js';
import { isLate, type Script } from './script.js';
import type { SimulateOptions } from './types.js';
import { hasFailed, tolerate } from './failures.js';

export async function conductScenario(
  harness: Harness,
  scenario: NonNullable<SimulateOptions['scenario']>,
  rng: Rng,
): Promise<void> {
  await harness.open();
  enter(harness, 'faults');
  await playScenario(harness, scenario, rng);
  if ((await enterHealed(harness)) && (await heal(harness))) await readFinally(harness);
}

export async function conductScript(harness: Harness, { steps, traits }: Script): Promise<void> {
  const played = steps.filter((step) => step.by !== 'drill');
  // Reads may be wrong between a silent corruption and its repair, so those come when the clients have finished.
  const isSilent = (step: PlayedStep): boolean => step.action.op === 'corruptSilently';
  const player = new Player(harness, traits);
  await harness.open();
  enter(harness, 'faults');
  await player.setUp();
  await player.play(played.filter((step) => !isLate(step) && !isSilent(step)));
  if (traits.isCalm) reportFailedCalls(harness, 0, 'on a host that was only slow');
  if (!(await enterHealed(harness))) return;
  const healedFrom = harness.chronicle.entries.length;
  await player.play(played.filter(isLate));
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

function enter({ chronicle }: Harness, label: string): void {
  chronicle.endEvents(({ topic }) => topic === 'phase');
  chronicle.event({ topic: 'phase', label, nodes: [] }, true);
}

/** Returns whether the cluster settled. If not, the run ends, since its copies may differ with good reason. */
async function enterHealed(harness: Harness): Promise<boolean> {
  enter(harness, 'healing');
  if (!(await heal(harness))) return false;
  endTransfers(harness.cluster, harness.chronicle);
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
    tolerate(error);
    harness.report('unavailable', `the final reads failed: ${messageOf(error)}`);
    return false;
  }
}

function reportFailedCalls(harness: Harness, firstId: number, when: string): void {
  for (const entry of harness.chronicle.entries.slice(firstId)) {
    if (entry.kind !== 'event' && hasFailed(entry))
      harness.report('unavailable', `a ${entry.kind} failed with ${entry.error} ${when}`, [entry.id]);
  }
}
