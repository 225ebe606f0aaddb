import type { ClusterSettings, ClusterShape } from '../cluster/types.js';
import { drawBackgroundTask } from './background-tasks.js';
import { drawDrills, type Drill } from './drills/drills.js';
import { drawFault, drawMix, type FaultSpec } from './fault-specs.js';
import { Rng } from './rng.js';
import { TransactionWorkload } from './transaction-workload.js';
import type { SimulateOptions } from './types.js';
import { type Operation, Workload } from './workload.js';
import type { DiskProfile } from './world.js';

/** One action of a run. Steps have fixed times, so leaving some out does not move the rest. */
export type Step = { readonly number: number; readonly atMs: number } & (
  | { readonly by: 'nemesis'; readonly action: FaultSpec }
  | { readonly by: 'drill'; readonly action: Drill }
  /** A call `afterHealing` must succeed. */
  | { readonly by: number; readonly action: Operation; readonly afterHealing: boolean }
);

/** Everything that a seeded run does, as plain data. */
export interface Script {
  readonly cluster: ClusterShape & ClusterSettings;
  readonly traits: Traits;
  /** Whether the clients use transactions and follow feeds. */
  readonly hasLedger: boolean;
  readonly steps: readonly Step[];
}

const HEALED_SHARE = 0.1;
const LARGE_RING_CHANCE = 0.04;
const BACKGROUND_TASK_CHANCE = 0.02;

export const OPERATIONS_DEFAULT = 500;

export function scriptOf({ seed, operations = OPERATIONS_DEFAULT }: SimulateOptions): Script {
  const rng = new Rng(seed).split();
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
  const transactions = new TransactionWorkload(new Rng(seed ^ 0x2545f491).split(), traits);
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
    if (!afterHealing && traits.isRich && !traits.isCalm && rng.chance(BACKGROUND_TASK_CHANCE)) {
      const action = { op: 'chore', node: 0, forMs: 0, ...drawBackgroundTask(rng) } as const;
      steps.push({ number: steps.length, atMs, by: 'nemesis', action });
    }
    const number = steps.length;
    const usual = { number, atMs, by: rng.below(clients), action: workload.draw(number), afterHealing };
    steps.push({ ...usual, ...transactions.replace(usual.action, number, afterHealing) });
  }
  for (const action of operations > 0 ? drawDrills(rng) : [])
    steps.push({ number: steps.length, atMs: 0, by: 'drill', action });
  return { cluster, traits, hasLedger: transactions.isActive, steps };
}

export function isAfterHealing(step: Step): boolean {
  return 'afterHealing' in step && step.afterHealing;
}

export function describeStep(step: Step): string {
  const { op, ...details } = step.action;
  const when = step.by === 'drill' ? 'at the end' : isAfterHealing(step) ? 'after healing' : `at ${step.atMs} ms`;
  const who = step.by === 'nemesis' ? 'fault' : step.by === 'drill' ? step.by : `client ${step.by}`;
  return `${when}, ${who}: ${op} ${JSON.stringify(details, asChoice)}`;
}

/** Shows a node as `pick N`, since a step picks among the nodes that exist when it runs. The history has the names. */
function asChoice(name: string, value: unknown): unknown {
  if (value instanceof RegExp || typeof value === 'bigint') return String(value);
  return ['node', 'via', 'from', 'to'].includes(name) ? `pick ${String(value)}` : value;
}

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
  readonly disk: DiskProfile;
}

function drawTraits(rng: Rng): Traits {
  const profile = rng.weighted({ plain: 14, hasty: 5, calm: 1 });
  return {
    isRich: profile !== 'plain' || rng.chance(0.45),
    isCalm: profile === 'calm',
    isHasty: profile === 'hasty',
    hasLoneWrites: rng.chance(0.1),
    disk: {
      slowness: rng.pick(profile === 'calm' ? [1, 8, 32] : [1, 1, 1, 1, 4]),
      msPerPair: rng.pick([0, 0, 1 / 16]),
      pairsMax: rng.pick([Infinity, Infinity, Infinity, 16, 3]),
    },
  };
}
