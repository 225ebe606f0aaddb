// What a field index holds of one value: its terms, and the view that each of its entries carries.
import { pathsOf } from '../filter/parse.js';
import { isContainer, ownField, pathOf } from '../filter/path.js';
import type { FieldIndex, OrderedPath } from '../index/declaration.js';
import type { ByteString } from '../util/bytes.js';
import { checkLimit } from '../util/limits.js';
import { checkSize, componentsAt } from './keys.js';
import { SEVERAL } from './tuple.js';

/**
 * One term for each combination of the fields' values. A field with several values adds a mark too: the terms of the
 * fields before it, and `SEVERAL`. By those a query finds the values that one range of terms would miss or misplace.
 */
export function termsOf(value: unknown, { keys, caseless }: FieldIndex): ByteString[] {
  let tuples = [''];
  let marks: ByteString[] = [];
  const sizeOf = (list: readonly ByteString[]): number => list.reduce((sum, { length }) => sum + length, 0);
  for (const key of keys) {
    const components = componentsAt(value, key, caseless);
    for (const component of components) checkSize(component, key.steps);
    if (components.length > 1) marks = [...marks, ...tuples.map((tuple) => tuple + SEVERAL)];
    checkLimit('entriesMax', tuples.length * components.length, 'the number of its entries');
    const bytes = sizeOf(tuples) * components.length + sizeOf(components) * tuples.length;
    checkLimit('entryBytesMax', bytes, 'the size of its entries');
    const heads = tuples;
    tuples = [];
    for (const head of heads) for (const component of components) tuples.push(head + component);
  }
  return [...tuples, ...marks];
}

export type Paths = readonly (readonly string[])[];

const pathsByIndex = new WeakMap<FieldIndex, Paths>();

/** The paths that the index's views hold: its keys, what it includes, and what its `where` tests. */
export function viewPaths(index: FieldIndex): Paths {
  if (!pathsByIndex.has(index)) {
    const { keys, include, where = {} } = index;
    pathsByIndex.set(index, [
      ...keys.map(({ steps }) => steps),
      ...include,
      ...pathsOf(where).map((steps) => steps.slice(1)),
    ]);
  }
  return pathsByIndex.get(index)!;
}

/** Whether a view of the `held` paths has all that a value has at the `wanted` ones. */
export function covers(held: Paths, wanted: Paths): boolean {
  return wanted.every((steps) => held.some((start) => start.every((step, at) => step === steps[at])));
}

/** The parts of a value that the paths pass through. An array is kept whole, so that the paths mean what they did. */
export function viewOf(value: unknown, paths: Paths): unknown {
  if (Array.isArray(value) || paths.some(({ length }) => length === 0)) return value;
  const view: Record<string, unknown> = {};
  for (const steps of paths) {
    const name = steps[0]!;
    const field = ownField(value, name);
    if (steps.length === 1) {
      if (field !== undefined) view[name] = field;
    } else if (isContainer(field) && !Object.hasOwn(view, name)) {
      const inner = paths.filter(([first]) => first === name).map((path) => path.slice(1));
      view[name] = viewOf(field, inner);
    }
  }
  return view;
}

/** The default name, which is MongoDB's. */
export function nameOf(keys: readonly OrderedPath[]): string {
  return keys.map(({ steps, direction }) => `${pathOf(steps)}_${direction}`).join('_');
}
