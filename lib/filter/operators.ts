import { invalidArgument, show } from '../errors.js';
import { checkLimit } from '../limits.js';
import { decodeValue, encodeValue } from '../object/value.js';
import { checkPath, checkRoot, isContainer } from './path.js';

/** One step of an update, as plain JSON. */
export type Operator =
  | { readonly op: '$inc'; readonly path: string; readonly by: number }
  | { readonly op: '$set'; readonly path: string; readonly to: unknown }
  | { readonly op: '$unset'; readonly path: string };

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
  for (const { op, path } of operators) checkPath(path, op);
  const paths = operators.map(({ path }) => `${path}.`).sort();
  const clash = paths.findIndex((path, at) => paths[at + 1]?.startsWith(path));
  if (clash >= 0) throw invalidArgument(`the update changes ${paths[clash]!.slice(0, -1)} more than once`);
  return operators;
}

function pairsOf(op: string, given: unknown = {}): [string, unknown][] {
  if (Object.prototype.toString.call(given) === '[object Object]') return Object.entries(given as object);
  throw invalidArgument(`${op} takes an object of paths, not ${show(given)}`);
}

/** Changes a JSON value in place. Objects that a path needs on its way are made. */
export function applyOperators(value: unknown, operators: readonly Operator[]): void {
  for (const operator of operators) {
    const refuse = (problem: string): Error =>
      invalidArgument(`${operator.op} of ${operator.path} cannot be applied: ${problem}`);
    const steps = operator.path.split('.');
    checkRoot(value, steps);
    const name = steps.at(-1)!;
    let parent = value;
    for (const [at, step] of steps.entries()) {
      const hasPlace =
        isContainer(parent) &&
        (!Array.isArray(parent) || (/^(0|[1-9]\d*)$/.test(step) && Number(step) <= parent.length));
      if (!hasPlace && operator.op !== '$unset') throw refuse(`${show(parent)} has no place for ${show(step)}`);
      if (!hasPlace) parent = {};
      if (at === steps.length - 1) break;
      const fields = parent as Record<string, unknown>;
      parent = fields[step] === undefined && operator.op !== '$unset' ? (fields[step] = {}) : fields[step];
    }
    const fields = parent as Record<string, unknown>;
    const { [name]: held = 0 } = fields;
    if (operator.op === '$set') fields[name] = structuredClone(operator.to);
    else if (operator.op === '$inc') {
      if (typeof held !== 'number') throw refuse(`it holds ${show(held)}`);
      if (Math.abs(held + operator.by) > Number.MAX_SAFE_INTEGER) throw refuse('the sum is too large to be exact');
      fields[name] = held + operator.by;
    } else if (!Array.isArray(parent)) delete fields[name];
    else if (name in fields) fields[name] = null;
  }
}
