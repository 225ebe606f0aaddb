import { type ByteString, toText } from '../bytes.js';
import { RingdexError, show } from '../errors.js';
import type { Geometry } from '../geo/types.js';
import { checkLimit } from '../limits.js';
import { type Field, kindOf, parseField } from './field.js';
import { decodePlace, encodePlace } from './place.js';
import { decodeTerm, encodeTerm, type Term } from './term.js';

/** One of an object's index entries: the field, a zero byte and the encoded term. */
export type Entry = ByteString;

/**
 * Checks `{ field: term or terms }` maps, and returns their entries, sorted and each once. An index that `derived`
 * names takes its terms from there alone, so passing back the entries that were read cannot keep a stale one.
 */
export function parseEntries(given: unknown, derived?: unknown): Entry[] {
  const entries = new Set<Entry>();
  const owned = namesOf(derived).map((name) => parseField(name).name);
  for (const name of namesOf(given)) {
    const field = parseField(name);
    if (!owned.includes(field.name)) addEntries(entries, field, name, (given as TermsByName)[name]);
  }
  for (const name of namesOf(derived)) addEntries(entries, parseField(name), name, (derived as TermsByName)[name]);
  return [...entries].sort();
}

type TermsByName = Record<string, unknown>;

function addEntries(entries: Set<Entry>, field: Field, name: string, terms: unknown): void {
  const isList = Array.isArray(terms) && (field.kind !== 'geo' || typeof terms[0] !== 'number');
  for (const term of isList ? terms : [terms]) {
    if (term === undefined) continue;
    if (field.kind === 'geo') for (const part of encodePlace(term, name)) entries.add(`${field.bytes}\0${part}`);
    else entries.add(`${field.bytes}\0${encodeTerm(field.kind, term, name)}`);
    checkLimit('entriesMax', entries.size, 'the number of index entries');
  }
}

function namesOf(map: unknown): string[] {
  if (map === undefined) return [];
  if (Object.prototype.toString.call(map) !== '[object Object]') {
    throw new RingdexError('INVALID_INDEX', `indexes must be an object of names and terms, not ${show(map)}`);
  }
  return Object.keys(map as object);
}

export function derivedFields(derived: unknown): ByteString[] {
  return namesOf(derived).map((name) => parseField(name).bytes);
}

export function fieldOfEntry(entry: Entry): ByteString {
  return entry.slice(0, entry.indexOf('\0'));
}

export function checkEntryBytes(entries: readonly Entry[], key: ByteString): void {
  let bytes = 0;
  for (const entry of entries) bytes += entry.length + key.length;
  checkLimit('entryBytesMax', bytes, 'the size of the index entries with their keys');
}

/** The cells that cover a region have no term to show. */
export function decodeEntry(entry: Entry, binary: boolean): { index: string; term: Term | Geometry | undefined } {
  const end = entry.indexOf('\0');
  const index = toText(entry.slice(0, end));
  const kind = kindOf(index) ?? 'bin';
  const encoded = entry.slice(end + 1);
  return { index, term: kind === 'geo' ? decodePlace(encoded) : decodeTerm(kind, encoded, binary) };
}

export function decodeEntries(entries: readonly Entry[], binary: boolean): Record<string, (Term | Geometry)[]> {
  const indexes: Record<string, (Term | Geometry)[]> = {};
  for (const entry of entries) {
    const { index, term } = decodeEntry(entry, binary);
    if (term !== undefined) (indexes[index] ??= []).push(term);
  }
  return indexes;
}
