import type { Rng } from './rng.js';
import type { DiskQuirks } from './world.js';

/** What sets a seed's run apart. Each trait makes some rare path common, at the cost of others. */
export interface Traits {
  /** The clients use updates, expiry, unique terms and background work. */
  readonly isRich: boolean;
  /** The process stalls and its clocks jump, but nothing else goes wrong, so no call may fail. */
  readonly isCalm: boolean;
  /** The clients abort writes halfway, and healing is often blocked, so that many writes stay on only some replicas. */
  readonly isHasty: boolean;
  /** Some writes ask for only one replica. The promises do not cover the loss of that store, so none is harmed. */
  readonly hasLoneWrites: boolean;
  readonly disk: DiskQuirks;
}

export function drawTraits(rng: Rng): Traits {
  const mood = rng.weighted({ plain: 14, hasty: 5, calm: 1 });
  return {
    isRich: mood !== 'plain' || rng.chance(0.45),
    isCalm: mood === 'calm',
    isHasty: mood === 'hasty',
    hasLoneWrites: rng.chance(0.1),
    disk: {
      slowness: rng.pick(mood === 'calm' ? [1, 8, 32] : [1, 1, 1, 1, 4]),
      msPerPair: rng.pick([0, 0, 1 / 16]),
      pairsMax: rng.pick([Infinity, Infinity, Infinity, 16, 3]),
    },
  };
}
