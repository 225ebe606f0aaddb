import { crc32 } from 'node:zlib';
import { type ByteString, toText } from '../util/bytes.js';
import { messageOf, RingdexError, show, unlessRefused } from '../util/errors.js';
import { checkLimit, limits } from '../util/limits.js';
import type { Geometry } from './geo/types.js';
import { decodePlace, encodePlace } from './place.js';
import { decodeTerm, encodeTerm, type Field, isHidden, kindOf, parseField, type Term } from './term.js';

/** One of an object's index entries: the field, a zero byte and the encoded term. */
export type Entry = ByteString;

/**
 * Checks `{ field: term or terms }` maps, and returns their entries, sorted and each once. An index that `derived`
 * names takes its terms from there alone, so passing back the entries that were read cannot keep a stale one.
 */
export function parseEntries(given: unknown, derived?: unknown): Entry[] {
  const entries = new Entries();
  const owned = namesOf(derived).map((name) => parseField(name).name);
  for (const name of namesOf(given)) {
    const field = parseField(name);
    if (!owned.includes(field.name)) addEntries(entries, field, name, (given as TermsByName)[name]);
  }
  for (const name of namesOf(derived)) addEntries(entries, parseField(name), name, (derived as TermsByName)[name]);
  return [...entries.all].sort();
}

type TermsByName = Record<string, unknown>;

/** A set of entries that checks the limits as it grows, so that too much input is refused before it is all encoded. */
class Entries {
  readonly all = new Set<Entry>();
  #bytes = 0;

  add(entry: Entry): void {
    const { size } = this.all;
    if (this.all.add(entry).size > size) this.#bytes += entry.length;
    checkLimit('entriesMax', this.all.size, 'the number of index entries');
    checkLimit('entryBytesMax', this.#bytes, 'the size of the index entries');
  }
}

function addEntries(entries: Entries, field: Field, name: string, terms: unknown): void {
  const isList = Array.isArray(terms) && (field.kind !== 'geo' || typeof terms[0] !== 'number');
  for (const term of isList ? terms : [terms]) {
    if (term === undefined || term === null) continue;
    if (field.kind === 'geo') for (const part of encodePlace(term, name)) entries.add(`${field.bytes}\0${part}`);
    else entries.add(`${field.bytes}\0${encodeTerm(field.kind, term, name)}`);
  }
}

function namesOf(map: unknown): string[] {
  if (map === undefined || map === null) return [];
  if (Object.prototype.toString.call(map) !== '[object Object]') {
    throw new RingdexError('INVALID_INDEX', `indexes must be an object of names and terms, not ${show(map)}`);
  }
  return Object.keys(map);
}

/** The fields of a `{ field: terms }` map, those without a term too. */
export function fieldsNamed(map: unknown): ByteString[] {
  return namesOf(map).map((name) => parseField(name).bytes);
}

export function fieldOfEntry(entry: Entry): ByteString {
  return entry.slice(0, entry.indexOf('\0'));
}

/** Checks the size of an object's entries. One that is already stored over the limit may be written, but not grow. */
export function checkEntryBytes(entries: readonly Entry[], key: ByteString, stored: readonly Entry[] = []): void {
  const sizeOf = (list: readonly Entry[]): number =>
    list.reduce((bytes, entry) => bytes + entry.length + key.length, 0);
  const bytes = sizeOf(entries);
  if (bytes > limits.entryBytesMax && bytes > sizeOf(stored))
    checkLimit('entryBytesMax', bytes, 'the size of the index entries with their keys');
}

/** Decodes an entry. The term is undefined for a cell that covers a region, and for a hidden entry. */
export function decodeEntry(entry: Entry, binary: boolean): { index: string; term: Term | Geometry | undefined } {
  const end = entry.indexOf('\0');
  const index = toText(entry.slice(0, end));
  if (isHidden(index)) return { index, term: undefined };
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

/** What a handle's `indexes` function returns for one value. It may name a field and give it no term. */
export interface Derived {
  readonly fields: readonly ByteString[];
  readonly entries: readonly Entry[];
}

/** A value as it is stored. */
export interface Encoded {
  readonly value: Uint8Array;
  readonly contentType: string;
}

/** A handle's `indexes` function, for use on values that are stored. */
export interface Deriver {
  /** A hash of the function's source, by which a unique index recognises the function. */
  readonly id: string;
  derive(stored: Encoded): Derived;
}

type IndexesFunction = (value: unknown) => unknown;

/** The functions that stand in for one in another process, each with the id of that one. */
const standIns = new WeakMap<IndexesFunction, string>();

/** What a stand-in throws is passed on as it is, since it may only mean that the other process has to be asked. */
export function standIn(indexes: IndexesFunction, id: string): IndexesFunction {
  standIns.set(indexes, id);
  return indexes;
}

export function idOf(indexes: IndexesFunction): string {
  return standIns.get(indexes) ?? crc32(Function.prototype.toString.call(indexes)).toString(36);
}

export function callIndexes(indexes: IndexesFunction | undefined, value: unknown): unknown {
  try {
    return indexes?.(value);
  } catch (cause) {
    if (standIns.has(indexes!)) throw cause;
    throw new RingdexError('INVALID_INDEX', `the handle's indexes function threw: ${messageOf(cause)}`, { cause });
  }
}

export function deriveFrom(indexes: IndexesFunction, value: unknown): Derived {
  const terms = callIndexes(indexes, value);
  return { fields: fieldsNamed(terms), entries: parseEntries(undefined, terms) };
}

/** Undefined if the function cannot read the value, and so cannot have derived its entries. */
export function tryDerive(deriver: Deriver, stored: Encoded): Derived | undefined {
  return unlessRefused(() => deriver.derive(stored));
}
