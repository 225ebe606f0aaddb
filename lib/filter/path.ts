// Dotted paths into values: parsing them, and reading or projecting what they name.
import { invalidArgument, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import { isDate } from './compare.js';

/** The step of an update's path that stands for each item of an array. */
export const EVERY_ITEM = '$[]';

/**
 * The steps of a dotted path. `\.` is a dot within a name. Backslashes are special only just before a dot, where each
 * pair stands for one, so that a name may end in a backslash too.
 */
export function stepsOf(path: string): string[] {
  const pieces = path.split('.');
  const steps = [''];
  for (const piece of pieces.slice(0, -1)) {
    const slashes = trailingBackslashes(piece);
    const kept = piece.slice(0, piece.length - Math.ceil(slashes / 2));
    steps[steps.length - 1] += slashes % 2 ? `${kept}.` : kept;
    if (slashes % 2 === 0) steps.push('');
  }
  steps[steps.length - 1] += pieces.at(-1)!;
  return steps;
}

/** The dotted path that has these steps. */
export function pathOf(steps: readonly string[]): string {
  const beforeDot = (text: string): string => text + '\\'.repeat(trailingBackslashes(text));
  const join = (parts: readonly string[], dot: string): string =>
    parts.map((part, at) => (at + 1 < parts.length ? beforeDot(part) : part)).join(dot);
  const escaped = steps.map((step) => join(step.split('.'), '\\.'));
  return join(escaped, '.');
}

function trailingBackslashes(text: string): number {
  let count = 0;
  while (text[text.length - 1 - count] === '\\') count++;
  return count;
}

/** Whether MongoDB would take the step for items of an array: `$`, `$[]` or `$[name]`. */
export function isPositional(step: string): boolean {
  return /^\$(\[.*\])?$/.test(step);
}

/** The steps of a path that a caller gave. None is `__proto__`, the one name whose assignment changes a prototype. */
export function checkPath(path: unknown, subject: string): string[] {
  const steps = typeof path === 'string' ? stepsOf(path) : [''];
  if (steps.includes(''))
    throw invalidArgument(`${subject} needs a dotted path such as "address.city", not ${show(path)}`);
  if (steps.some((step) => /\[\d+\]$/.test(step)))
    throw invalidArgument(`${subject} has the path ${show(path)}: name an item with a dot, as in "pets.0.kind"`);
  checkLimit('queryDepthMax', steps.length, `the number of steps in a path of ${subject}`);
  if (steps.includes('__proto__'))
    throw invalidArgument(`${subject} has the path ${show(path)}, which would reach a prototype by __proto__`);
  return steps;
}

/** Throws if a path into the value has a filter's `value.` prefix by mistake, and so misses a field that is there. */
export function checkRoot(value: unknown, steps: readonly string[]): void {
  if (steps[0] !== 'value' || !isContainer(value) || Object.hasOwn(value, 'value')) return;
  const [, second = '', ...rest] = steps;
  if (!Object.hasOwn(value, second)) return;
  throw invalidArgument(`the path starts inside the value: write ${show(pathOf([second, ...rest]))}, without "value."`);
}

/** Whether a path can step into the value. It cannot step into a date or bytes. */
export function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !isDate(value) && !ArrayBuffer.isView(value);
}

/** An object's own field or an array's item, and otherwise undefined. What is inherited is never data. */
export function ownField(value: unknown, name: string): unknown {
  if (!isContainer(value) || !Object.hasOwn(value, name)) return;
  return name === 'length' && Array.isArray(value) ? undefined : value[name];
}

/** The parts of a JSON value that the paths name, in their places. A path applies to each item of an array. */
export function project(value: unknown, paths: readonly (readonly string[])[]): unknown {
  if (paths.some((path) => path.length === 0)) return value;
  if (Array.isArray(value)) return value.filter(isContainer).map((item) => project(item, paths));
  const projected: Record<string, unknown> = {};
  if (!isContainer(value)) return projected;
  for (const name of new Set(paths.map((path) => path[0]!))) {
    const inner = paths.filter((path) => path[0] === name).map((path) => path.slice(1));
    const isPathEnd = inner.some((path) => path.length === 0);
    if (Object.hasOwn(value, name) && (isPathEnd || isContainer(value[name])))
      projected[name] = project(value[name], inner);
  }
  return projected;
}

/** What a path leads to, through any arrays on the way and at its end. What is missing or null is left out. */
export function valuesAt(value: unknown, steps: readonly string[], at = 0): unknown[] {
  const step = steps[at];
  if (Array.isArray(value) && !/^\d+$/.test(step ?? '')) return value.flatMap((item) => valuesAt(item, steps, at));
  if (step === undefined) return value === null ? [] : [value];
  return isContainer(value) && Object.hasOwn(value, step) ? valuesAt(value[step], steps, at + 1) : [];
}
