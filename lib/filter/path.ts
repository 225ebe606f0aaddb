import { invalidArgument, show } from '../errors.js';
import { checkLimit } from '../limits.js';

/** The steps of a dotted path. None may be a name that every object inherits. */
export function checkPath(path: unknown, subject: string): string[] {
  const steps = typeof path === 'string' ? path.split('.') : [''];
  if (steps.includes(''))
    throw invalidArgument(`${subject} needs a dotted path such as "address.city", not ${show(path)}`);
  if (steps.some((step) => /\[\d+\]$/.test(step)))
    throw invalidArgument(`${subject} has the path ${show(path)}: name an item with a dot, as in "pets.0.kind"`);
  checkLimit('queryDepthMax', steps.length, `the number of steps in a path of ${subject}`);
  const inherited = steps.find((step) => step in Object.prototype || step === 'prototype');
  if (inherited)
    throw invalidArgument(`${subject} has the path ${show(path)}, which would reach a prototype by ${inherited}`);
  return steps;
}

/** Throws if a path that starts inside the value was written as a filter's is, and so misses a field that is there. */
export function checkRoot(value: unknown, [first, second = '', ...rest]: readonly string[]): void {
  if (first !== 'value' || !isContainer(value) || Object.hasOwn(value, first) || !Object.hasOwn(value, second)) return;
  throw invalidArgument(
    `the path starts inside the value: write ${show([second, ...rest].join('.'))}, without "value."`,
  );
}

export function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

/** The parts of a JSON value that the paths name, in their places. A path applies to each item of an array. */
export function project(value: unknown, paths: readonly (readonly string[])[]): unknown {
  if (paths.some((path) => path.length === 0)) return value;
  if (Array.isArray(value)) return value.filter(isContainer).map((item) => project(item, paths));
  const projected: Record<string, unknown> = {};
  if (!isContainer(value)) return projected;
  for (const name of new Set(paths.map((path) => path[0]!))) {
    const inner = paths.filter((path) => path[0] === name).map((path) => path.slice(1));
    const isWhole = inner.some((path) => path.length === 0);
    if (Object.hasOwn(value, name) && (isWhole || isContainer(value[name])))
      projected[name] = project(value[name], inner);
  }
  return projected;
}

/** What a path leads to, through any arrays on the way and at its end. What is missing or null is left out. */
export function valuesAt(value: unknown, steps: readonly string[]): unknown[] {
  const [step, ...rest] = steps;
  if (Array.isArray(value) && !/^\d+$/.test(step ?? '')) return value.flatMap((item) => valuesAt(item, steps));
  if (step === undefined) return value === null ? [] : [value];
  return isContainer(value) && Object.hasOwn(value, step) ? valuesAt(value[step], rest) : [];
}
