// The fields of a sort or of a field index: parsing them, and finding what a value has in them.
import { someAt } from '../filter/matcher.js';
import { checkPath, isPositional, ownField, pathOf } from '../filter/path.js';
import type { OrderedPath } from '../index/declaration.js';
import type { ByteString } from '../util/bytes.js';
import { invalidArgument, show } from '../util/errors.js';
import { checkLimit, limits } from '../util/limits.js';
import { componentOf, EMPTY, encodeOrdered } from './tuple.js';

/** Checks `{ origin: 1, date: -1 }`, or the same as an array of pairs. */
export function parseKeys(given: unknown, subject: string): OrderedPath[] {
  const isObject = Object.prototype.toString.call(given) === '[object Object]';
  const pairs: unknown = isObject ? Object.entries(given as object) : given;
  if (!Array.isArray(pairs) || !pairs.every((pair) => Array.isArray(pair) && pair.length === 2))
    throw invalidArgument(`${subject} takes paths and directions, such as { origin: 1, date: -1 }, not ${show(given)}`);
  checkLimit('orderedPathsMax', pairs.length, `the number of paths in ${subject}`);
  const keys = (pairs as [string, unknown][]).map(([path, direction]): OrderedPath => {
    const steps = checkFieldPath(path, subject);
    if (direction !== 1 && direction !== -1)
      throw invalidArgument(`${subject} needs 1 or -1 as the direction of ${path}, not ${show(direction)}`);
    if (isObject && pairs.length > 1 && /^(0|[1-9]\d*)$/.test(path))
      throw invalidArgument(
        `${subject} has the path ${path}, which JavaScript moves to the front: pass pairs, as in [['a', 1], ['${path}', 1]]`,
      );
    return { steps, direction };
  });
  const paths = keys.map(({ steps }) => pathOf(steps));
  const repeated = paths.find((path, at) => paths.indexOf(path) < at);
  if (repeated !== undefined) throw invalidArgument(`${subject} names ${repeated} twice`);
  return keys;
}

/** The steps of a path to read a field by. */
export function checkFieldPath(path: unknown, subject: string): string[] {
  const steps = checkPath(path, subject);
  if (!steps.some(isPositional)) return steps;
  throw invalidArgument(`${subject} has the positional path ${show(path)}: a path applies to every item of an array`);
}

/** The object that `parseKeys` takes. */
export function presentKeys(keys: readonly OrderedPath[]): Record<string, 1 | -1> {
  return Object.fromEntries(keys.map(({ steps, direction }) => [pathOf(steps), direction]));
}

/** What a filter would test at a path. An array at the path's end is given whole, and a missing field as undefined. */
function reachedAt(value: unknown, steps: readonly string[]): unknown[] {
  let found = value;
  for (const step of steps) {
    if (Array.isArray(found)) {
      const reached: unknown[] = [];
      const collect = (one: unknown): boolean => {
        reached.push(one);
        // A test that passes would end the walk.
        return false;
      };
      someAt(['value', ...steps], collect, 'whole')({ value });
      return reached.length > 0 ? reached : [undefined];
    }
    found = ownField(found, step);
  }
  return [found];
}

/** A value's components for one field, each once and in the field's order. An array has one for each item. */
export function componentsAt(value: unknown, { steps, direction }: OrderedPath, caseless: boolean): ByteString[] {
  const all = reachedAt(value, steps);
  if (all.length === 1 && !Array.isArray(all[0])) return [componentOf(encodeOrdered(all[0], caseless), direction)];
  const components = new Set<ByteString>();
  for (const reached of all) {
    const items = Array.isArray(reached) ? (reached as unknown[]) : [reached];
    if (items.length === 0) components.add(componentOf(EMPTY, direction));
    for (const item of items) components.add(componentOf(encodeOrdered(item, caseless), direction));
  }
  return [...components].sort();
}

/** The term by which a value sorts. As in MongoDB, an array sorts by its least item, or descending by its greatest. */
export function sortTerm(value: unknown, sort: readonly OrderedPath[], caseless: boolean): ByteString {
  let term = '';
  for (const key of sort) {
    const first = componentsAt(value, key, caseless)[0]!;
    checkSize(first, key.steps);
    term += first;
  }
  return term;
}

/** A component has three bytes besides its text. */
export function checkSize({ length }: ByteString, steps: readonly string[]): void {
  if (length - 3 > limits.termBytesMax)
    checkLimit('termBytesMax', length - 3, `the size of the field ${pathOf(steps)}`);
}
