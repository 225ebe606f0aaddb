// MongoDB's order of values.
import { types } from 'node:util';
import { isAscii } from '../util/bytes.js';

/** Values of different kinds sort in this order. NaN is a kind of its own, so that no range of numbers holds it. */
export const RANKS = {
  null: 0,
  nan: 1,
  number: 2,
  string: 3,
  object: 4,
  array: 5,
  binData: 6,
  bool: 7,
  date: 8,
} as const;

export type Kind = keyof typeof RANKS;

/** It holds for a date of another realm too, such as one that `structuredClone` or `fs.stat` returns under jest. */
export function isDate(value: unknown): value is Date {
  // oxlint-disable-next-line no-restricted-globals -- It does not read the clock.
  return value instanceof Date || (typeof value === 'object' && !(value instanceof Object) && types.isDate(value));
}

/** A field that is missing, and so undefined, compares as null does. A bigint is a number. */
export function valueKind(value: unknown): Kind {
  if (value === null || value === undefined) return 'null';
  if (typeof value === 'number' || typeof value === 'bigint') return Number.isNaN(value) ? 'nan' : 'number';
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'bool';
  if (isDate(value)) return Number.isNaN(value.getTime()) ? 'null' : 'date';
  return Array.isArray(value) ? 'array' : value instanceof Uint8Array ? 'binData' : 'object';
}

/** The one form of all the texts that differ only in case, or in how Unicode spells an accent. */
export function foldCase(text: string): string {
  if (isAscii(text)) return text.toLowerCase();
  // Going through capitals joins ß with ss, and both sigmas. It would join the dotless ı with i too, which Unicode does not.
  const fold = (part: string): string => part.toLowerCase().toUpperCase().toLowerCase();
  return text.normalize('NFD').split('ı').map(fold).join('ı').replaceAll('ς', 'σ').normalize('NFC');
}

/** Negative if `a` sorts first, and 0 if the two are equal. It goes no deeper than the shallower of them. */
export function compareValues(a: unknown, b: unknown, caseless = false): number {
  const kind = valueKind(a);
  if (kind !== valueKind(b)) return compareKinds(a, b);
  switch (kind) {
    case 'null':
    case 'nan':
      return 0;
    case 'number':
    case 'bool':
    case 'date':
      return Number((a as number) > (b as number)) - Number((a as number) < (b as number));
    case 'string':
      return caseless
        ? compareText(foldCase(a as string), foldCase(b as string))
        : compareText(a as string, b as string);
    case 'binData':
      return (a as Uint8Array).length - (b as Uint8Array).length || Buffer.compare(a as Uint8Array, b as Uint8Array);
    case 'array':
      return compareLists(a as unknown[], b as unknown[], (one, other) => compareValues(one, other, caseless));
    case 'object':
      return compareLists(fieldsOf(a as object), fieldsOf(b as object), (one, other) =>
        compareFields(one, other, caseless),
      );
  }
}

function compareKinds(a: unknown, b: unknown): number {
  return RANKS[valueKind(a)] - RANKS[valueKind(b)];
}

function compareLists<Item>(a: readonly Item[], b: readonly Item[], compare: (a: Item, b: Item) => number): number {
  for (let at = 0; at < a.length && at < b.length; at++) {
    const order = compare(a[at]!, b[at]!);
    if (order !== 0) return order;
  }
  return a.length - b.length;
}

type Field = [name: string, value: unknown];

/** The order of fields means nothing in JSON, and JavaScript does not always keep it, so they are taken by name. */
export function fieldsOf(object: object): Field[] {
  return Object.entries(object).sort(([a], [b]) => compareText(a, b));
}

function compareFields([aName, a]: Field, [bName, b]: Field, caseless: boolean): number {
  return compareKinds(a, b) || compareText(aName, bName) || compareValues(a, b, caseless);
}

/** The order of code points, which is that of UTF-8 bytes. JavaScript's `<` puts U+10000 before U+FFFF. */
function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  const differenceAt = (place: number): number => (a.codePointAt(place) ?? -1) - (b.codePointAt(place) ?? -1);
  // The two may part halfway through a surrogate pair.
  return differenceAt(at - 1) || differenceAt(at);
}
