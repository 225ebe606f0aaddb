// The faults that `faults: 'random'` runs beside a scenario. Each begins as one of the scenario's calls does, so that
// however short the scenario is, they land on it. A fault's number is that of its call, which `keep` can then name.
import { rethrowIfBug } from './errors.js';
import type { FaultSpec } from './fault-specs.js';
import type { Harness } from './harness.js';
import { Nemesis } from './nemesis.js';
import type { Rng } from './rng.js';
import type { FaultStep, RandomFaultKind } from './types.js';

const WEIGHTS: Readonly<Record<RandomFaultKind, number>> = {
  failWrite: 6,
  drop: 6,
  delay: 5,
  duplicate: 1,
  partition: 2,
  pause: 2,
  stall: 1,
  disk: 1,
  crash: 3,
  stop: 3,
  join: 1,
  leave: 1,
  replace: 0.5,
};
export const RANDOM_FAULT_KINDS = Object.keys(WEIGHTS) as RandomFaultKind[];

/** More faults than this at once would only make every call fail. */
const AT_ONCE_MAX = 3;
/** How long a fault lasts, in timeouts. One that outlasts a timeout fails calls, and a shorter one only slows them. */
const DURATIONS = [0.02, 0.3, 1.2, 2.5];

function drawFault(rng: Rng, op: RandomFaultKind, timeoutMs: number): FaultSpec {
  const common = { node: rng.below(64), forMs: Math.ceil(rng.pick(DURATIONS) * timeoutMs) };
  const kind = rng.pick(['put', 'put', 'get', 'scan'] as const);
  switch (op) {
    case 'failWrite':
      return { op, ...common, applied: rng.chance(0.6) };
    case 'drop': {
      const scope = rng.chance(0.4) && { to: common.node };
      return { op, ...common, rule: { kind, ...scope, ...(rng.chance(0.6) && { phase: 'reply' }) } };
    }
    case 'delay':
    case 'duplicate':
      return {
        op,
        ...common,
        rule: { kind, to: common.node },
        ms: Math.ceil(rng.pick([0.002, 0.02, 0.3]) * timeoutMs),
      };
    case 'partition':
      return { op, ...common, size: rng.between(1, 2), oneWay: rng.chance(0.4) };
    case 'stall':
      return { op, ...common, ms: common.forMs };
    case 'disk':
      return { op, ...common, error: rng.pick(['ENOSPC', 'EIO'] as const), probability: 1 };
    case 'crash':
      return { op, ...common, lose: rng.pick(['nothing', 'unsynced'] as const) };
    default:
      return { op, ...common };
  }
}

export interface FaultChoice {
  readonly kinds: readonly RandomFaultKind[];
  /** The only faults to inject, by number. */
  readonly keep: readonly number[] | undefined;
}

/** Draws a fault or none for each call of a scenario, and has the nemesis carry it out. No fault loses stored data. */
export class ScenarioFaults {
  /** The faults that have begun. */
  readonly steps: FaultStep[] = [];
  readonly #nemesis: Nemesis;
  readonly #chance: number;
  readonly #weights: Record<RandomFaultKind, number>;
  readonly #keep: ReadonlySet<number> | undefined;
  readonly #underWay = new Set<Promise<unknown>>();
  #calls = 0;
  #hasEnded = false;

  /** A bug in the store or the simulator goes to `onError`. */
  constructor(
    private readonly harness: Harness,
    private readonly rng: Rng,
    { kinds, keep }: FaultChoice,
    private readonly onError: (error: unknown) => void,
  ) {
    this.#nemesis = new Nemesis(harness, false);
    this.#chance = rng.pick([0.1, 0.25, 0.5]);
    // Each seed favours some kinds, which finds more bugs than an even mix would.
    this.#weights = { ...WEIGHTS };
    for (const kind of RANDOM_FAULT_KINDS) this.#weights[kind] *= rng.pick([1, 1, 4]) * Number(kinds.includes(kind));
    this.#keep = keep && new Set(keep);
  }

  /** Call this just before each of the scenario's calls. */
  beforeCall(): void {
    const number = ++this.#calls;
    // Every call has a generator of its own, so that leaving one fault out changes no other.
    const rng = this.rng.split();
    if (this.#hasEnded || !rng.chance(this.#chance)) return;
    // A kept fault began in the run that it was kept from, so it begins in this one, whatever else is under way.
    if (this.#keep ? !this.#keep.has(number) : this.#underWay.size >= AT_ONCE_MAX) return;
    const { settings } = this.harness.modules;
    const fault = drawFault(rng, rng.weighted(this.#weights), settings.timeoutMs);
    const text = `before call ${number}: ${describeFault(fault, (choice) => this.#nemesis.pick(choice))}`;
    this.steps.push({ number, text });
    const performing = this.#nemesis
      .perform(fault)
      .catch(rethrowIfBug)
      .catch(this.onError)
      .finally(() => this.#underWay.delete(performing));
    this.#underWay.add(performing);
  }

  /** Begins no more faults, and resolves once those under way are over. */
  async end(): Promise<void> {
    this.#hasEnded = true;
    await Promise.all(this.#underWay);
  }
}

/** Says a fault in words. `pick` gives the node that a number stands for. */
function describeFault(fault: FaultSpec, pick: (choice: number) => string): string {
  const [node, lasting] = [pick(fault.node), `for ${fault.forMs} ms`];
  switch (fault.op) {
    case 'failWrite':
      return `the next write ends 'unknown', and is ${fault.applied ? '' : 'not '}applied`;
    case 'drop':
    case 'delay':
    case 'duplicate': {
      const { kind, phase, to } = fault.rule;
      const which = phase ? `the replies to ${kind}s` : `${kind}s`;
      const where = to === undefined ? '' : ` at ${pick(to)}`;
      const how = 'ms' in fault ? ` ${fault.op === 'delay' ? 'by' : 'after'} ${fault.ms} ms` : '';
      return `${fault.op} ${which}${where}${how}, ${lasting}`;
    }
    case 'partition': {
      const few = new Set([node, pick(fault.node + fault.size - 1)]);
      return `cut ${[...few].join(' and ')} off${fault.oneWay ? ' one way' : ''}, ${lasting}`;
    }
    case 'stall':
      return `stall the process ${lasting}`;
    case 'disk':
      return `fail the disk of ${node} with ${fault.error}, ${lasting}`;
    case 'join':
      return 'a node joins';
    case 'leave':
      return `${node} leaves`;
    case 'replace':
      return `replace ${node}`;
    default:
      return `${fault.op} ${node} ${lasting}`;
  }
}
