// A drill ends a seeded run. It takes the cluster, as the run has left it, through something that cannot be mixed with
// other faults, or whose result the history cannot express, and says itself what must happen.
import { messageOf } from '../errors.js';
import { Dice } from './dice.js';
import { drillClock } from './drills/clock.js';
import { drillDeclaration } from './drills/declaration.js';
import { drillHarm } from './drills/harm.js';
import { drillLoss } from './drills/loss.js';
import { drillOutage } from './drills/outage.js';
import { drillStranded } from './drills/stranded.js';
import type { Lab } from './lab.js';
import { tolerate } from './verdicts.js';

export interface Drill {
  readonly op: keyof typeof DRILLS;
  /** Decides the details. */
  readonly seed: number;
}

const DRILLS = {
  outage: drillOutage,
  loss: drillLoss,
  declaration: drillDeclaration,
  clock: drillClock,
  harm: drillHarm,
  stranded: drillStranded,
};

export function drawDrill(dice: Dice): Drill {
  return {
    op: dice.weighted({ outage: 3, harm: 3, stranded: 3, loss: 2, declaration: 2, clock: 2 }),
    seed: dice.below(2 ** 32),
  };
}

export async function runDrill(lab: Lab, { op, seed }: Drill): Promise<void> {
  await DRILLS[op](lab, new Dice(seed)).catch((error: unknown) => {
    tolerate(error);
    lab.report('unavailable', `a call in the ${op} drill failed: ${messageOf(error)}`);
  });
}
