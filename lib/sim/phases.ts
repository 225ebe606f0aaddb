// The course of a run: a phase under faults, in which calls may fail, and others after healing, in which none may.
import { messageOf } from '../errors.js';
import type { Dice } from './dice.js';
import { prepareDrill } from './drills.js';
import { readEverything } from './final-reads.js';
import { heal } from './healing.js';
import type { Lab } from './lab.js';
import { reportLeftovers } from './leftovers.js';
import { type PlayedStep, Player } from './play.js';
import { endTransfers } from './recorded-cluster.js';
import { playScenario } from './scenario.js';
import { isLate, type Script } from './script.js';
import type { SimulateOptions } from './types.js';
import { hasFailed, tolerate } from './failures.js';

export async function conductScenario(
  lab: Lab,
  scenario: NonNullable<SimulateOptions['scenario']>,
  dice: Dice,
): Promise<void> {
  await lab.open();
  enter(lab, 'faults');
  await playScenario(lab, scenario, dice);
  if ((await enterHealed(lab)) && (await heal(lab))) await readFinally(lab);
}

export async function conductScript(lab: Lab, { steps, traits }: Script): Promise<void> {
  const played = steps.filter((step) => step.by !== 'drill');
  // Reads may be wrong between a silent corruption and its repair, so those come when the clients have finished.
  const isSilent = (step: PlayedStep): boolean => step.action.op === 'corruptSilently';
  const player = new Player(lab, traits);
  await lab.open();
  enter(lab, 'faults');
  await player.setUp();
  await player.play(played.filter((step) => !isLate(step) && !isSilent(step)));
  if (traits.isCalm) reportFailedCalls(lab, 0, 'on a host that was only slow');
  if (!(await enterHealed(lab))) return;
  const healedFrom = lab.chronicle.entries.length;
  await player.play(played.filter(isLate));
  reportFailedCalls(lab, healedFrom, 'after healing');
  if (!(await heal(lab))) return;
  for (const step of played.filter(isSilent)) await player.play([{ ...step, atMs: 0 }]);
  if (!(await readFinally(lab))) return;
  await reportLeftovers(lab);
  // The drills demand what only `'current'` promises.
  if (lab.options.consistency === 'eventual') return;
  for (const [at, step] of steps.filter((one) => one.by === 'drill').entries()) {
    if (at > 0 && !(await heal(lab))) return;
    const drill = await prepareDrill(lab, step.action);
    if (!drill) continue;
    enter(lab, `drill: ${step.action.op}`);
    await drill();
  }
}

function enter({ chronicle }: Lab, label: string): void {
  chronicle.endEvents(({ topic }) => topic === 'phase');
  chronicle.event({ topic: 'phase', label, nodes: [] }, true);
}

/** Returns whether the cluster settled. If not, the run ends, since its copies may differ with good reason. */
async function enterHealed(lab: Lab): Promise<boolean> {
  enter(lab, 'healing');
  if (!(await heal(lab))) return false;
  endTransfers(lab.cluster, lab.chronicle);
  enter(lab, 'healed');
  return true;
}

/** Returns whether the reads ran to their end. */
async function readFinally(lab: Lab): Promise<boolean> {
  enter(lab, 'final reads');
  try {
    await readEverything(lab);
    return true;
  } catch (error) {
    tolerate(error);
    lab.report('unavailable', `the final reads failed: ${messageOf(error)}`);
    return false;
  }
}

function reportFailedCalls(lab: Lab, firstId: number, when: string): void {
  for (const entry of lab.chronicle.entries.slice(firstId)) {
    if (entry.kind !== 'event' && hasFailed(entry))
      lab.report('unavailable', `a ${entry.kind} failed with ${entry.error} ${when}`, [entry.id]);
  }
}
