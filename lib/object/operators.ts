// Parses update operators, and applies them to a JSON value with the meaning that MongoDB gives them.
import { checkPath, checkRoot, EVERY_ITEM, isContainer, isPositional, ownField, pathOf } from '../filter/path.js';
import { invalidArgument, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import { decodeValue, encodeValue } from './value.js';

export interface GivenOperators {
  readonly $inc?: unknown;
  readonly $set?: unknown;
  readonly $unset?: unknown;
}

export function parseOperators({ $inc, $set, $unset }: GivenOperators): Operator[] {
  const unset = Array.isArray($unset) ? ($unset as string[]) : pairsOf('$unset', $unset).map(([path]) => path);
  const operators: Operator[] = [
    ...pairsOf('$inc', $inc).map(([path, by]) => {
      if (!Number.isFinite(by)) throw invalidArgument(`$inc of ${path} needs a finite number, not ${show(by)}`);
      return { op: '$inc', path, by: by as number } as const;
    }),
    ...pairsOf('$set', $set).map(([path, to]) => {
      if (to === undefined) throw invalidArgument(`$set of ${path} is undefined: to remove a field use $unset`);
      return { op: '$set', path, to: decodeValue('json', encodeValue('json', to)) } as const;
    }),
    ...unset.map((path) => ({ op: '$unset', path }) as const),
  ];
  checkLimit('conditionsMax', operators.length, 'the number of paths in the update');
  const checked = operators.map(withSteps);
  refuseClashes(checked.map(stepsOfOperator));
  return checked;
}

function withSteps(operator: Operator): Operator {
  const { op, path } = operator;
  const steps = checkPath(path, op);
  const positional = steps.find((step) => isPositional(step) && step !== EVERY_ITEM);
  if (positional) {
    const advice = `use ${EVERY_ITEM} for every item, a number for one, or an update function`;
    throw invalidArgument(`${op} of ${path} has the positional step ${positional}, which is not supported: ${advice}`);
  }
  return path.includes('\\.') ? { ...operator, steps } : operator;
}

/** The paths of an update, merged where they start alike. A branch with no children is the end of a path. */
type Branch = Map<string, Branch>;

/** Refuses two paths that reach the same place, so that the order of the operators cannot matter. */
function refuseClashes(paths: readonly (readonly string[])[]): void {
  const root: Branch = new Map();
  for (const steps of paths) {
    let branch = root;
    for (const [at, step] of steps.entries()) {
      const known = branch.get(step);
      if (known && (known.size === 0 || at + 1 === steps.length))
        throw invalidArgument(`the update changes ${pathOf(steps.slice(0, at + 1))} more than once`);
      if (!known) branch.set(step, new Map());
      if (branch.has(EVERY_ITEM) && branch.size > 1) {
        const array = pathOf(steps.slice(0, at)) || 'the value';
        throw invalidArgument(`the update goes into ${array} both by ${EVERY_ITEM} and by another step`);
      }
      branch = branch.get(step)!;
    }
  }
}

function pairsOf(op: string, given: unknown = {}): [string, unknown][] {
  if (Object.prototype.toString.call(given) === '[object Object]') return Object.entries(given as object);
  throw invalidArgument(`${op} takes an object of paths, not ${show(given)}`);
}

/** One operator of an update, as plain JSON. It has `steps` only if they are not `path` split at every dot. */
export type Operator = { readonly path: string; readonly steps?: readonly string[] } & (
  | { readonly op: '$inc'; readonly by: number }
  | { readonly op: '$set'; readonly to: unknown }
  | { readonly op: '$unset' }
);

type Fields = Record<string, unknown>;

/** What the operators of one update have added so far. */
interface Growth {
  /** Arrays with gaps. A gap is filled last, so that the other operators find it missing whatever their order. */
  readonly gapped: Set<unknown[]>;
  nulls: number;
  bytes: number;
}

/** MongoDB's limit on the nulls that fill an array up to a position past its end. */
const PADDING_MAX = 1_500_000;

/** Changes a JSON value in place, and creates any objects that are missing along a path. */
export function applyOperators(value: unknown, operators: readonly Operator[]): void {
  const growth: Growth = { gapped: new Set(), nulls: 0, bytes: 0 };
  for (const operator of operators) new Application(operator, growth).run(value);
  for (const items of growth.gapped) for (let at = 0; at < items.length; at++) items[at] ??= null;
}

function stepsOfOperator({ path, steps }: Operator): readonly string[] {
  return steps ?? path.split('.');
}

/** Applies one operator to one value. */
class Application {
  readonly #steps: readonly string[];

  constructor(
    private readonly operator: Operator,
    private readonly growth: Growth,
  ) {
    this.#steps = stepsOfOperator(operator);
  }

  run(value: unknown): void {
    checkRoot(value, this.#steps);
    this.#descend(value, 0);
  }

  #descend(parent: unknown, at: number): void {
    const step = this.#steps[at]!;
    if (step === EVERY_ITEM) {
      if (!Array.isArray(parent)) throw this.#refusal(`${EVERY_ITEM} needs an array, not ${show(parent)}`);
      for (const position of parent.keys()) this.#enter(parent, String(position), at);
    } else if (Array.isArray(parent) ? /^\d+$/.test(step) : isContainer(parent)) {
      this.#enter(parent as object, Array.isArray(parent) ? String(Number(step)) : step, at);
    } else if (this.operator.op !== '$unset') {
      throw this.#refusal(`${show(parent)} has no place for ${show(step)}`);
    } else if (at + 1 < this.#steps.length) {
      // There is nothing to remove, but a later step may still demand an array.
      this.#descend(undefined, at + 1);
    }
  }

  #enter(parent: object, name: string, at: number): void {
    let held = ownField(parent, name);
    if (at + 1 === this.#steps.length) {
      this.#change(parent, name, held);
      return;
    }
    if (held === undefined && this.operator.op !== '$unset' && this.#steps[at + 1] !== EVERY_ITEM) {
      held = {};
      this.#store(parent, name, held);
    }
    this.#descend(held, at + 1);
  }

  #change(parent: object, name: string, held: unknown): void {
    const operator = this.operator;
    if (operator.op === '$set') {
      this.#store(parent, name, structuredClone(operator.to));
    } else if (operator.op === '$inc') {
      if (held !== undefined && typeof held !== 'number') throw this.#refusal(`it holds ${show(held)}`);
      const sum = (held ?? 0) + operator.by;
      if (Math.abs(sum) > Number.MAX_SAFE_INTEGER) throw this.#refusal('the sum is too large to be exact');
      this.#store(parent, name, sum);
    } else if (!Array.isArray(parent)) {
      delete (parent as Fields)[name];
    } else if (held !== undefined) {
      parent[Number(name)] = null;
    }
  }

  #store(parent: object, name: string, value: unknown): void {
    const growth = this.growth;
    if (!Array.isArray(parent)) {
      growth.bytes += name.length;
    } else if (Number(name) > parent.length) {
      growth.nulls += Number(name) - parent.length;
      if (growth.nulls > PADDING_MAX) throw this.#refusal(`it would add more than ${PADDING_MAX} nulls`);
      growth.gapped.add(parent);
    }
    // A path through every item multiplies what it sets, so the size is checked before it has filled the heap.
    growth.bytes += JSON.stringify(value).length;
    checkLimit('valueBytesMax', growth.bytes, 'the size of the value');
    (parent as Fields)[name] = value;
  }

  #refusal(problem: string): Error {
    return invalidArgument(`${this.operator.op} of ${this.operator.path} cannot be applied: ${problem}`);
  }
}
