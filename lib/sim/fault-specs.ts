// The faults of a seeded run, as plain data. The nemesis carries them out.
import type { FaultKind } from '../faults/types.js';
import type { BackgroundTask } from './background-tasks.js';
import type { ControlHarm, StoreHarm } from './nemesis.js';
import type { Rng } from './rng.js';
import type { Traits } from './script.js';

/** A message rule. `from` and `to` are numbers that pick among the nodes that exist when the fault begins. */
export interface DrawnRule {
  readonly from?: number;
  readonly to?: number;
  readonly kind?: FaultKind;
  readonly phase?: 'reply';
  readonly probability?: number;
}

const PROCESS_ENDS = ['close', 'kill', 'power cut'] as const;
/** How a process ends. */
export type ProcessEnd = (typeof PROCESS_ENDS)[number];

const HOUR_MS = 3_600_000;
const YEAR_MS = 365 * 24 * HOUR_MS;

/** One fault or change of the cluster. `node` picks among the nodes that exist by then, and `forMs` is its duration. */
export type FaultSpec = { readonly node: number; readonly forMs: number } & (
  | { readonly op: 'drop' | 'hold'; readonly rule: DrawnRule }
  | { readonly op: 'delay' | 'duplicate'; readonly rule: DrawnRule; readonly ms: number }
  | { readonly op: 'partition'; readonly size: number; readonly oneWay: boolean }
  | { readonly op: 'skew' | 'jumpClock' | 'stall'; readonly ms: number }
  | { readonly op: 'disk' | 'controlFile'; readonly error: 'ENOSPC' | 'EIO'; readonly probability: number }
  | { readonly op: 'crash'; readonly lose: 'nothing' | 'unsynced' | 'disk' }
  | { readonly op: 'corrupt' | 'corruptSilently'; readonly key: string; readonly part: 'object' | 'entries' }
  | { readonly op: 'restart'; readonly how: ProcessEnd }
  /** With `how`, the whole process ends before the harm. Otherwise only the node crashes. */
  | { readonly op: 'harmStore'; readonly harm: StoreHarm; readonly depth: number; readonly how?: ProcessEnd }
  | { readonly op: 'harmControl'; readonly harm: ControlHarm; readonly depth: number; readonly how: ProcessEnd }
  | { readonly op: 'nVal'; readonly nVal: number; readonly ofType: boolean; readonly isUndone: boolean }
  | ({ readonly op: 'chore' } & BackgroundTask)
  | { readonly op: 'failWrite'; readonly applied: boolean }
  | { readonly op: 'abortQueries' }
  | { readonly op: 'pause' | 'stop' | 'join' | 'leave' | 'replace' | 'remove' | 'repair' | 'compact' | 'backup' }
);

/** Three message faults have weights of their own: two leave writes in doubt, and `blockHealing` keeps them so. */
type Kind = Exclude<FaultSpec['op'], 'chore' | 'failWrite'> | 'loseAcks' | 'slowReplica' | 'blockHealing';

const WEIGHTS: Readonly<Record<Kind, number>> = {
  drop: 4,
  delay: 3,
  duplicate: 2,
  hold: 2,
  partition: 2,
  pause: 2,
  skew: 1,
  disk: 2,
  crash: 4,
  corrupt: 1,
  stop: 4,
  restart: 1,
  join: 1,
  leave: 1,
  replace: 0.5,
  remove: 0.5,
  nVal: 1.5,
  repair: 0.5,
  loseAcks: 9,
  slowReplica: 1,
  blockHealing: 1,
  abortQueries: 1,
  jumpClock: 1,
  stall: 1,
  controlFile: 1.5,
  corruptSilently: 1,
  harmStore: 4,
  harmControl: 1.5,
  compact: 0.5,
  backup: 1,
};

/** The faults of a calm run. None of them is an excuse for a call to fail. */
const CALM_WEIGHTS: Partial<Record<Kind, number>> = {
  stall: 12,
  jumpClock: 2,
  skew: 1,
  repair: 1,
  compact: 1,
  backup: 1,
};

/** Each seed leaves out some kinds of fault and favours others, which finds more bugs than an even mix would. */
export function drawMix(rng: Rng, { isCalm, isHasty }: Traits): Record<Kind, number> {
  const mix = { ...WEIGHTS };
  for (const op of Object.keys(mix) as Kind[]) {
    if (isCalm) mix[op] = CALM_WEIGHTS[op] ?? 0;
    else if (op !== 'stop' && op !== 'loseAcks') mix[op] *= rng.pick([0, 1, 1, 3]);
  }
  return isHasty ? { ...mix, loseAcks: 2, slowReplica: 25, blockHealing: 15 } : mix;
}

export function drawFault(rng: Rng, mix: Record<Kind, number>, key: string): FaultSpec {
  const op = rng.weighted(mix);
  const common = { node: rng.below(64), forMs: rng.pick([30, 200, 700, 1500, 3000]) };
  switch (op) {
    case 'drop':
    case 'hold':
      return { op, ...common, rule: drawRule(rng) };
    case 'loseAcks': {
      const rule = { kind: 'put', phase: 'reply', probability: rng.pick([0.8, 1, 1]) } as const;
      return { op: 'drop', ...common, forMs: rng.pick([700, 1500, 3000]), rule };
    }
    case 'slowReplica':
      return { op: 'delay', ...common, rule: { kind: 'put', to: rng.below(64) }, ms: rng.pick([8, 25, 60]) };
    case 'blockHealing':
      return { op: 'drop', ...common, forMs: rng.pick([700, 1500, 3000]), rule: { kind: 'handoff' } };
    case 'jumpClock':
      return { op, ...common, ms: rng.pick([-YEAR_MS, -HOUR_MS, HOUR_MS, YEAR_MS]) };
    case 'stall':
      return { op, ...common, ms: rng.pick([50, 400, 1500, 6000]) };
    case 'harmStore': {
      const harm = rng.weighted({ lostTail: 2, lostUnrecordedTail: 4, rolledBack: 2, lostStore: 1, swappedStore: 1 });
      // A kill is favoured, since only then does the metadata not know how far each store had got.
      const how = rng.weighted<ProcessEnd>({ kill: 4, 'power cut': 2, close: 1 });
      return { op, ...common, harm, depth: drawDepth(rng), ...(rng.chance(0.8) && { how }) };
    }
    case 'harmControl': {
      const harm = rng.weighted({ staleControl: 4, lostControl: 2, tornControl: 1, unwritableControl: 1 });
      return { op, ...common, harm, depth: drawDepth(rng), how: rng.pick(PROCESS_ENDS) };
    }
    case 'delay':
    case 'duplicate':
      return { op, ...common, rule: drawRule(rng), ms: rng.pick([2, 40, 600, 2500]) };
    case 'partition':
      return { op, ...common, size: rng.between(1, 2), oneWay: rng.chance(0.4) };
    case 'skew':
      return { op, ...common, ms: rng.pick([-3_600_000, -60_000, 60_000]) };
    case 'disk':
    case 'controlFile':
      return { op, ...common, error: rng.pick(['ENOSPC', 'EIO'] as const), probability: rng.pick([0.2, 1]) };
    case 'crash':
      return { op, ...common, lose: rng.pick(['nothing', 'unsynced', 'unsynced', 'disk'] as const) };
    case 'corrupt':
    case 'corruptSilently':
      return { op, ...common, key, part: rng.pick(['object', 'entries'] as const) };
    case 'restart':
      return { op, ...common, how: rng.pick(PROCESS_ENDS) };
    case 'nVal': {
      const nVal = rng.pick([1, 2, 2, 3, 3, 4, 4, 5]);
      return { op, ...common, nVal, ofType: rng.chance(0.3), isUndone: rng.chance(0.5) };
    }
    default:
      return { op, ...common };
  }
}

function drawDepth(rng: Rng): number {
  return rng.pick([1, 2, 4, 8, 15, 30, 60]);
}

function drawRule(rng: Rng): DrawnRule {
  const end = rng.weighted({ to: 4, from: 1, any: 3 });
  return {
    ...(end !== 'any' && { [end]: rng.below(64) }),
    ...(rng.chance(0.7) && { kind: rng.pick(['put', 'put', 'get', 'scan', 'handoff', 'handoff'] as const) }),
    ...(rng.chance(0.35) && { phase: 'reply' }),
    probability: rng.pick(end === 'any' ? [0.05, 0.2, 0.5] : [0.3, 1, 1]),
  };
}
