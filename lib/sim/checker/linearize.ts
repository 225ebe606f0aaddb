// Looks for an order of one key's calls that respects real time, and that the model accepts. It keeps every state that
// the calls so far allow, and drops some whenever a call ends, so its cost follows how many calls overlap.
import { CannotJudge } from './operators.js';
import { afterExpiry, type ModelSibling, type Outcome, type State } from './register.js';
import { getOrAdd } from './search.js';
import type { Interval } from './timeline.js';

/** A call, as the search sees it. */
export interface SearchStep {
  readonly call: Interval;
  /** The call's outcome is unknown, so it takes effect at any moment after its start, or never. */
  readonly isOptional: boolean;
  /** The step is optional, but cannot take effect after its call's end. */
  readonly lapses?: boolean;
  /** The step changes nothing, so the search may take it as early as possible. */
  readonly isPure?: boolean;
  /** The step applies to any state. */
  readonly isUnconditional?: boolean;
  /** The step's result does not depend on the state, so it hides any unconditional step just before it. */
  readonly isBlind?: boolean;
  /** Optional steps with the same key do the same thing. */
  readonly equivalenceKey?: string | undefined;
  apply(state: State): Outcome[];
  /** Receives each outcome that the step could have had while its call was under way. */
  readonly observe?: ((outcome: Outcome) => void) | undefined;
}

export interface Violation {
  /** The first call to end that no order can fit in. */
  readonly step: SearchStep;
  /** The states that the call could have met. */
  readonly states: readonly State[];
}

/** One branch of the search: a state that the calls so far may have led to. Each open step has a bit in the masks. */
interface Branch {
  readonly state: State;
  /** The steps that have yet to happen. */
  readonly pending: bigint;
  /** The steps that can no longer happen. */
  readonly spent: bigint;
}

const WORK_BASE = 3_000_000;
const WORK_PER_STEP = 1000;
/** Trying a step on a state and identifying the result costs this many comparisons of branches for each sibling. */
const WORK_PER_SIBLING = 3;

export function linearize(steps: readonly SearchStep[]): Violation | undefined {
  const events = steps
    .flatMap((step) => [
      { step, at: step.call.start, isEnd: false },
      { step, at: step.call.end, isEnd: true },
    ])
    .sort((one, other) => one.at - other.at || Number(one.isEnd) - Number(other.isEnd));
  const search = new Search(WORK_BASE + WORK_PER_STEP * steps.length);
  for (const { step, isEnd } of events) {
    if (!isEnd) search.begin(step);
    else if (!search.end(step)) return { step, states: search.states };
  }
  return undefined;
}

class Search {
  #branches: Branch[] = [{ state: [], pending: 0n, spent: 0n }];
  readonly #bits = new Map<SearchStep, bigint>();
  readonly #ended = new Set<SearchStep>();
  readonly #stateIds = new WeakMap<State, string>();
  readonly #blindOutcomes = new WeakMap<SearchStep, Outcome[]>();
  #workLeft: number;
  #hasNewSteps = false;

  constructor(work: number) {
    this.#workLeft = work;
  }

  get states(): State[] {
    return [...new Map(this.#branches.map(({ state }) => [this.#idOf(state), state])).values()];
  }

  begin(step: SearchStep): void {
    const taken = this.#maskOf(() => true);
    const bit = ~taken & (taken + 1n);
    this.#bits.set(step, bit);
    if (!step.isOptional)
      this.#branches = this.#branches.map((branch) => ({ ...branch, pending: branch.pending | bit }));
    this.#hasNewSteps = true;
  }

  /** Returns false if the step cannot have happened by now. */
  end(step: SearchStep): boolean {
    const mayExpire = this.#branches.some(({ state }) => state.some(({ expiry }) => expiry[0] < Infinity));
    if (this.#hasNewSteps || mayExpire) this.#explore(step.call.endMs ?? Infinity);
    this.#hasNewSteps = false;
    this.#ended.add(step);
    if (step.isOptional && !step.lapses) return true;
    const bit = this.#bits.get(step)!;
    const branches = this.#branches.filter(({ pending }) => !(pending & bit));
    if (branches.length === 0) return false;
    // An optional step is forgotten once no branch can still take it.
    const allSpent = branches.reduce((mask, { spent }) => mask & spent, -1n);
    const gone = bit | (allSpent & this.#maskOf((other) => other.isOptional && this.#ended.has(other)));
    for (const [other, its] of this.#bits) if (gone & its) this.#bits.delete(other);
    this.#branches = this.#best(branches.map((branch) => ({ ...branch, spent: branch.spent & ~gone })));
    return true;
  }

  /** Adds every branch that can be reached by taking more of the steps under way. */
  #explore(nowMs: number): void {
    const outcomes = new Map<SearchStep, Map<string, Outcome[]>>();
    // Of two writes, the one that began after the other had ended prevails, even if that one failed.
    const masks = new Map<SearchStep, bigint>();
    const outdoneBy = (step: SearchStep): bigint =>
      getOrAdd(masks, step, () => this.#maskOf(({ call }) => call.end < step.call.start));
    const unconditional = [...this.#bits].filter(([{ isUnconditional }]) => isUnconditional);
    const hiddenBy = (bit: bigint, spent: bigint): bigint =>
      unconditional.reduce((mask, [other, its]) => (outdoneBy(other) & (bit | ~spent) ? mask : mask | its), 0n);
    this.#branches = this.#best(this.#branches, (branch) => {
      const next: Branch[] = [];
      for (const [step, bit] of this.#bits) {
        if (step.isPure ? !(branch.pending & bit) : branch.spent & bit) continue;
        this.#charge(1);
        const known = getOrAdd(outcomes, step, () => new Map<string, Outcome[]>());
        const found = getOrAdd(known, this.#idOf(branch.state), () => this.#try(step, branch.state, nowMs));
        if (found.length === 0 || this.#hasEarlierTwin(step, branch)) continue;
        for (const { state, wrote } of found) {
          const spent = branch.spent | (wrote ? outdoneBy(step) : 0n) | (step.isPure ? 0n : bit);
          const hidden = step.isBlind && branch.pending & ~bit ? hiddenBy(bit, spent) : 0n;
          next.push({ state, pending: branch.pending & ~bit & ~hidden, spent });
        }
      }
      return next;
    });
  }

  #try(step: SearchStep, state: State, nowMs: number): Outcome[] {
    if (step.isBlind) return getOrAdd(this.#blindOutcomes, step, () => step.apply([]));
    this.#charge(WORK_PER_SIBLING * state.length);
    const outcomes = afterExpiry(state, step.call.startMs ?? -Infinity, nowMs).flatMap((left) => step.apply(left));
    if (step.observe && !this.#ended.has(step)) outcomes.forEach(step.observe);
    return outcomes;
  }

  /** Equivalent steps are taken in one order only, which spares the search all their permutations. */
  #hasEarlierTwin(step: SearchStep, { spent }: Branch): boolean {
    if (step.equivalenceKey === undefined) return false;
    for (const [other, bit] of this.#bits) {
      if (other === step) return false;
      if (other.equivalenceKey === step.equivalenceKey && !(spent & bit) && other.call.end <= step.call.end)
        return true;
    }
    return false;
  }

  /** These branches and all that follow from them, less any that another with the same state is at least as free as. */
  #best(branches: readonly Branch[], follow: (branch: Branch) => Branch[] = () => []): Branch[] {
    const byState = new Map<string, Set<Branch>>();
    const queue: [Branch, Set<Branch>][] = [];
    const add = (branch: Branch): void => {
      const rivals = getOrAdd(byState, this.#idOf(branch.state), () => new Set<Branch>());
      this.#charge(rivals.size);
      for (const rival of rivals) if (isAsFree(rival, branch)) return;
      for (const rival of rivals) if (isAsFree(branch, rival)) rivals.delete(rival);
      queue.push([branch, rivals.add(branch)]);
    };
    branches.forEach(add);
    for (const [branch, rivals] of queue) if (rivals.has(branch)) follow(branch).forEach(add);
    return [...byState.values()].flatMap((rivals) => [...rivals]);
  }

  #charge(work: number): void {
    this.#workLeft -= work;
    if (this.#workLeft < 0) throw new CannotJudge('too many calls overlap');
  }

  #maskOf(includes: (step: SearchStep) => boolean): bigint {
    let mask = 0n;
    for (const [step, bit] of this.#bits) if (includes(step)) mask |= bit;
    return mask;
  }

  #idOf(state: State): string {
    const idOfSibling = (one: ModelSibling): string =>
      [one.content.signature, one.expiry, one.isNewest, one.knownTo, one.newestFor].join('|');
    return getOrAdd(this.#stateIds, state, () => state.map(idOfSibling).join('\0'));
  }
}

/** Whether `one` can do all that `other` can: it has no more steps pending, and no more spent. */
function isAsFree(one: Branch, other: Branch): boolean {
  return (one.pending & ~other.pending) === 0n && (one.spent & ~other.spent) === 0n;
}
