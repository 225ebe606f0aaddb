import { invalidArgument, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import { decodeValue, encodeValue } from './value.js';
import { type Operator, stepsOfOperator } from './apply-operators.js';
import { checkPath, EVERY_ITEM, isPositional, pathOf } from '../filter/path.js';

export { applyOperators, type Operator } from './apply-operators.js';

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
