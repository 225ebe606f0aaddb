import type { ClusterSettings, ClusterShape } from '../cluster/types.js';
import { drawChore } from './chores.js';
import { drawDrills, type Drill } from './drills.js';
import { drawFault, drawMix, type FaultSpec } from './fault-specs.js';
import type { Rng } from './rng.js';
import { drawTraits, type Traits } from './traits.js';
import { type Operation, Workload } from './workload.js';

/** Steps have fixed times, so leaving some out does not move the rest. */
export type Step = { readonly number: number; readonly atMs: number } & (
  | { readonly by: 'nemesis'; readonly action: FaultSpec }
  | { readonly by: 'drill'; readonly action: Drill }
  /** A call `afterHealing` must succeed. */
  | { readonly by: number; readonly action: Operation; readonly afterHealing: boolean }
);

/** All that a seed does, as data. */
export interface Script {
  readonly cluster: ClusterShape & ClusterSettings;
  readonly traits: Traits;
  readonly steps: readonly Step[];
}

const HEALED_SHARE = 0.1;
const LARGE_RING_CHANCE = 0.04;
const CHORE_CHANCE = 0.02;

export function drawScript(rng: Rng, operations: number): Script {
  const cluster = {
    nodes: rng.pick([1, 2, 3, 4, 4, 5, 5, 5, 5, 5, 6, 7]),
    ringSize: rng.pick(rng.chance(LARGE_RING_CHANCE) ? [64, 64, 128] : [8, 8, 8, 8, 8, 16, 16, 32]),
    nVal: rng.pick([1, 2, 2, 3, 3, 3, 3, 3, 4, 5]),
    timeoutMs: rng.pick([100, 100, 100, 100, 150, 300, 1000, 5000]),
    sync: rng.chance(0.85),
    // A run stores only some kilobytes. So that its caches still fill, most budgets are below `openCluster`'s least.
    memoryBytes: 2 ** rng.pick([12, 14, 14, 15, 16, 18, 20, 20, 26]),
    transferBatch: rng.pick([1, 2, 5, 256]),
  };
  const traits = drawTraits(rng);
  const workload = new Workload(rng, traits);
  const clients = rng.between(2, 6);
  const gapMs = rng.pick([4, 15, 40]);
  const mix = drawMix(rng, traits);
  const faultChance = rng.pick([0.015, 0.03, 0.05]);
  const steps: Step[] = [];
  for (let made = 0, atMs = 0; made < operations; made++) {
    const afterHealing = made >= operations * (1 - HEALED_SHARE);
    atMs += rng.below(2 * gapMs);
    if (!afterHealing && rng.chance(faultChance)) {
      steps.push({ number: steps.length, atMs, by: 'nemesis', action: drawFault(rng, mix, workload.key()) });
    }
    if (!afterHealing && traits.isRich && !traits.isCalm && rng.chance(CHORE_CHANCE)) {
      steps.push({
        number: steps.length,
        atMs,
        by: 'nemesis',
        action: { op: 'chore', node: 0, forMs: 0, ...drawChore(rng) },
      });
    }
    steps.push({
      number: steps.length,
      atMs,
      by: rng.below(clients),
      action: workload.draw(steps.length),
      afterHealing,
    });
  }
  for (const action of operations > 0 ? drawDrills(rng) : [])
    steps.push({ number: steps.length, atMs: 0, by: 'drill', action });
  return { cluster, traits, steps };
}

export function isLate(step: Step): boolean {
  return 'afterHealing' in step && step.afterHealing;
}

export function describeStep(step: Step): string {
  const { op, ...details } = step.action;
  const when = step.by === 'drill' ? 'at the end' : isLate(step) ? 'after healing' : `at ${step.atMs} ms`;
  const who = step.by === 'nemesis' ? 'fault' : step.by === 'drill' ? step.by : `client ${step.by}`;
  return `${when}, ${who}: ${op} ${JSON.stringify(details, asChoice)}`;
}

/** A step picks its nodes among those that there are when it runs. The history has their names. */
function asChoice(name: string, value: unknown): unknown {
  if (value instanceof RegExp || typeof value === 'bigint') return String(value);
  return ['node', 'via', 'from', 'to'].includes(name) ? `pick ${String(value)}` : value;
}
