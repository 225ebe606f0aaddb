// The checker's own update operators.
import type { RecordedChange } from '../history.js';
import { matchesItem } from './filter.js';
import { type Fields, isFields, stepsOf } from './paths.js';
import { signatureOf } from './terms.js';
import { compareRanks, fieldAt, rankOf } from './values.js';

/** Thrown where the history does not say enough, or the search would take too long. */
export class CannotJudge extends Error {}

/** In place of a value, this says that the store must refuse the update. */
export const REFUSED = Symbol('refused');

export function applyOperators(old: unknown, change: RecordedChange): unknown {
  let value = old;
  for (const [operator, apply] of Object.entries(OPERATORS)) {
    for (const [path, operand] of Object.entries(change[operator as keyof typeof OPERATORS] ?? {})) {
      const isPointless = operator === '$pull' && fieldAt(value, path).some((found) => found === undefined);
      if (!isPointless) value = withField(value, stepsOf(path), (found) => apply(found, operand));
    }
  }
  for (const path of change.$unset ?? []) value = withField(value, stepsOf(path), undefined);
  return value;
}

/** Each takes what a field holds, and returns what it is to hold. */
const OPERATORS = {
  $inc(found: unknown = 0, by: unknown): unknown {
    if (typeof found === 'bigint' || typeof by === 'bigint') throw new CannotJudge('an operator adds bigints');
    return typeof found === 'number' ? found + (by as number) : REFUSED;
  },
  $set: (_: unknown, to: unknown): unknown => to,
  $min: (found: unknown, to: unknown): unknown => (found === undefined || order(to, found) < 0 ? to : found),
  $max: (found: unknown, to: unknown): unknown => (found === undefined || order(to, found) > 0 ? to : found),
  $push: (found: unknown = [], added: unknown): unknown =>
    Array.isArray(found) ? [...found, ...itemsOf(added)] : REFUSED,
  $addToSet(found: unknown = [], added: unknown): unknown {
    if (!Array.isArray(found)) return REFUSED;
    const add = (items: unknown[], item: unknown): unknown[] =>
      items.some((held) => isSame(held, item)) ? items : [...items, item];
    return itemsOf(added).reduce(add, found);
  },
  $pull: (found: unknown, test: unknown): unknown =>
    Array.isArray(found) ? found.filter((item) => !isPulled(item, test)) : REFUSED,
};

function itemsOf(added: unknown): unknown[] {
  return isFields(added) && '$each' in added ? (added.$each as unknown[]) : [added];
}

function isSame(one: unknown, other: unknown): boolean {
  return signatureOf(one) === signatureOf(other);
}

function isPulled(item: unknown, test: unknown): boolean {
  const given = test instanceof RegExp ? { $regex: test } : test;
  const truth = isFields(given) && Object.keys(given).length > 0 ? matchesItem(item, given) : isSame(item, test);
  if (truth === undefined) throw new CannotJudge('a $pull has a test that the checker cannot apply');
  return truth;
}

function order(one: unknown, other: unknown): number {
  const ranks = [rankOf(one), rankOf(other)];
  if (!ranks[0] || !ranks[1]) throw new CannotJudge('an operator compares objects or arrays');
  return compareRanks(ranks[0], ranks[1]);
}

/** A copy of the value in which the field at the path is replaced, or is removed if there is no `make`. */
function withField(
  value: unknown,
  [step, ...rest]: readonly string[],
  make: ((found: unknown) => unknown) | undefined,
): unknown {
  if (step === undefined) return make?.(value);
  if (value === REFUSED) return REFUSED;
  if (Array.isArray(value)) throw new CannotJudge('an operator steps into an array');
  if (!isFields(value) && !make) return value;
  if (!isFields(value) && value !== undefined) return REFUSED;
  const fields: Fields = { ...value };
  const inner = withField(Object.hasOwn(fields, step) ? fields[step] : undefined, rest, make);
  if (inner === REFUSED) return REFUSED;
  return Object.fromEntries(Object.entries({ ...fields, [step]: inner }).filter(([, field]) => field !== undefined));
}
