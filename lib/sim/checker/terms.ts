import { types } from 'node:util';
import type { RecordedContent, RecordedKey, RecordedTerm } from '../history.js';

/** One character per byte, so that `<` orders as the bytes do. */
export type Bytes = string;
/** Equal terms are identical: an integer is a bigint only where a number would not be exact. */
export type Term = Bytes | number | bigint;

export interface Row {
  readonly term: Term;
  readonly key: Bytes;
}

/** A sibling, in a form that can be compared. */
export interface Content {
  /** Siblings with equal values and entries have the same signature. */
  readonly signature: string;
  readonly value: unknown;
  readonly terms: ReadonlyMap<string, ReadonlySet<Term>>;
}

const BEYOND_ASCII = /[\u0080-\uffff]/;
const SHOWN_LENGTH_MAX = 80;

export function bytesOf(given: RecordedKey): Bytes {
  return typeof given === 'string' && !BEYOND_ASCII.test(given) ? given : Buffer.from(given).toString('latin1');
}

export function textOf(bytes: Bytes): string {
  return BEYOND_ASCII.test(bytes) ? Buffer.from(bytes, 'latin1').toString() : bytes;
}

export function termOf(given: RecordedTerm): Term {
  if (typeof given !== 'number' && typeof given !== 'bigint') return bytesOf(given);
  return Number.isSafeInteger(Number(given)) ? Number(given) : BigInt(given);
}

export function compareTerms(one: Term, other: Term): number {
  return one < other ? -1 : one > other ? 1 : 0;
}

export function compareRows(one: Row, other: Row): number {
  return compareTerms(one.term, other.term) || compareTerms(one.key, other.key);
}

export function rowId({ term, key }: Row): string {
  return `${key.length} ${key}${term}`;
}

export function contentOf({ value, indexes }: RecordedContent): Content {
  const terms = new Map<string, Set<Term>>();
  let signature = signatureOf(value);
  for (const index of Object.keys(indexes).sort()) {
    const sorted = new Set(indexes[index]!.map(termOf).sort(compareTerms));
    if (sorted.size === 0) continue;
    terms.set(index.toLowerCase(), sorted);
    signature += `\n${index.toLowerCase()}`;
    for (const term of sorted) signature += ` ${String(term).length}:${term}`;
  }
  return { signature, value, terms };
}

/** JSON that also takes bigints. */
export function toJson(data: object): string {
  return JSON.stringify(data, (_name, value: unknown) => (typeof value === 'bigint' ? `${value}n` : value));
}

/** Text that is the same for equal values. It is like JSON, but properties have no order and a string equals its bytes. */
export function signatureOf(value: unknown, within: readonly unknown[] = []): string {
  if (typeof value === 'string' || value instanceof Uint8Array) return JSON.stringify(bytesOf(value));
  if (typeof value !== 'object' || value === null) return String(value);
  if (within.includes(value)) return 'circular';
  if (types.isDate(value)) return `Date ${value.getTime()}`;
  const path = [...within, value];
  const ofItems = (items: Iterable<unknown>): string[] => Array.from(items, (item) => signatureOf(item, path));
  if (value instanceof Map || value instanceof Set) return `<${ofItems(value).sort().join()}>`;
  if (Array.isArray(value)) return `[${value.map((item) => signatureOf(item, path)).join()}]`;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  const shown = fields.map(([name, field]) => `${signatureOf(name, path)}:${signatureOf(field, path)}`);
  return `{${shown.sort().join()}}`;
}

export function showTerm(term: Term): string {
  return shorten(typeof term === 'string' ? JSON.stringify(textOf(term)) : String(term));
}

export function showValue(value: unknown): string {
  return shorten(textOf(signatureOf(value)));
}

function shorten(text: string): string {
  return text.length > SHOWN_LENGTH_MAX ? `${text.slice(0, SHOWN_LENGTH_MAX)}…` : text;
}
