// Two drills end a seeded run. A drill is a scripted test on the cluster as the run has left it. It covers something
// that cannot be mixed with other faults, or whose result the history cannot express, so it makes its own assertions.
import { messageOf } from '../../util/errors.js';
import { rethrowIfBug } from '../errors.js';
import type { Harness } from '../harness.js';
import { Rng } from '../rng.js';
import { drillClock, drillRenewal } from './expiry.js';
import { drillDeclaration, drillRebuild } from './indexes.js';
import { drillHandoff, drillHiccups, drillOutage, drillStranded } from './network.js';
import { drillContents, drillCorruption, drillHarm, drillLoss } from './storage.js';
import { spareNodes } from './tools.js';

export interface Drill {
  readonly op: keyof typeof DRILLS;
  /** Seeds the drill's own random choices. */
  readonly seed: number;
}

/** These drills take a node out, so they need a ring that can spare one. */
const NODE_DRILLS = { outage: drillOutage, harm: drillHarm, stranded: drillStranded, corruption: drillCorruption };
const OTHER_DRILLS = {
  loss: drillLoss,
  declaration: drillDeclaration,
  rebuild: drillRebuild,
  clock: drillClock,
  contents: drillContents,
  renewal: drillRenewal,
  handoff: drillHandoff,
  hiccups: drillHiccups,
};
const DRILLS = { ...NODE_DRILLS, ...OTHER_DRILLS };

/** A run's first drill must leave a sound cluster behind. Its last drill need not. */
const FIRST_WEIGHTS = { renewal: 3, handoff: 2, hiccups: 2 };
const LAST_WEIGHTS = {
  outage: 3,
  harm: 3,
  stranded: 3,
  loss: 2,
  declaration: 2,
  rebuild: 2,
  clock: 2,
  contents: 1,
  corruption: 2,
};

export function drawDrills(rng: Rng): Drill[] {
  const draw = (op: Drill['op']): Drill => ({ op, seed: rng.below(2 ** 32) });
  const last = draw(rng.weighted(LAST_WEIGHTS));
  return [draw(rng.weighted(FIRST_WEIGHTS)), last];
}

/** Returns a function that runs the drill, or undefined if the cluster has no node to spare for it. */
export async function prepareDrill(harness: Harness, { op, seed }: Drill): Promise<(() => Promise<void>) | undefined> {
  const rng = new Rng(seed);
  const spare = await spareNodes(harness);
  if (op in NODE_DRILLS && spare.length === 0) return;
  return () =>
    DRILLS[op](harness, rng, spare).catch((error: unknown) => {
      rethrowIfBug(error);
      harness.report('unavailable', `a call in the ${op} drill failed: ${messageOf(error)}`);
    });
}
