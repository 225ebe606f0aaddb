// The checker's own order of values, which shares no code with the store's.
import { types } from 'node:util';
import { isFields, stepsOf } from './paths.js';
import { bytesOf, compareTerms } from './terms.js';

/** The kinds that the checker can order, least first. */
const KINDS: readonly ((value: unknown) => boolean)[] = [
  (value): boolean => value === null || value === undefined,
  (value): boolean => typeof value === 'bigint' || (typeof value === 'number' && !Number.isNaN(value)),
  (value): boolean => typeof value === 'string' && value.isWellFormed(),
  (value): boolean => typeof value === 'boolean',
  (value): boolean => types.isDate(value),
];

/** A value as two parts that `<` can compare. */
export type Rank = readonly [kind: number, within: number | bigint | string];

/** An empty array sorts before everything. */
export const EMPTY_ARRAY: Rank = [-1, 0];

/** Undefined for an object, an array or bytes, which the checker does not order. */
export function rankOf(value: unknown): Rank | undefined {
  const kind = KINDS.findIndex((is) => is(value));
  if (kind < 0) return undefined;
  return [kind, typeof value === 'string' ? bytesOf(value) : typeof value === 'bigint' ? value : Number(value ?? 0)];
}

export function compareRanks(one: Rank, other: Rank): number {
  return one[0] - other[0] || compareTerms(one[1], other[1]);
}

/** The field at a dotted path, in a list of one. The list is empty if the path passes through an array. */
export function fieldAt(value: unknown, path: string): [unknown] | [] {
  let found = value;
  for (const step of stepsOf(path)) {
    if (Array.isArray(found)) return [];
    found = isFields(found) && Object.hasOwn(found, step) ? found[step] : undefined;
  }
  return [found];
}

/** The same data with its texts in lower case. Undefined if that might not be how a caseless query sees them. */
export function withoutCase(data: unknown): { readonly data: unknown } | undefined {
  let isSure = true;
  const lower = (part: unknown): unknown => {
    if (part instanceof RegExp || (typeof part === 'string' && /[^\0-\x7fà-öÀ-Ö]/.test(part))) isSure = false;
    if (typeof part === 'string') return part.toLowerCase();
    if (Array.isArray(part)) return part.map(lower);
    if (isFields(part) && ('$regex' in part || '$type' in part)) isSure = false;
    return isFields(part)
      ? Object.fromEntries(Object.entries(part).map(([name, field]) => [name, lower(field)]))
      : part;
  };
  const lowered = lower(data);
  return isSure ? { data: lowered } : undefined;
}

/** The field at a path as a query compares it, in a list of one. The list is empty if the checker cannot tell. */
export function comparedAt(value: unknown, path: string, caseless = false): unknown[] {
  const found = fieldAt(value, path);
  return caseless ? ((withoutCase(found)?.data as unknown[] | undefined) ?? []) : found;
}
