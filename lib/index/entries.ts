import { type ByteString, toText } from '../bytes.js';
import { RingdexError, show } from '../errors.js';
import { checkLimit } from '../limits.js';
import { kindOf, parseField } from './field.js';
import { decodeTerm, encodeTerm, type Term } from './term.js';

/** One of an object's index entries: the field, a zero byte and the encoded term. */
export type Entry = ByteString;

/** Checks `{ field: term or terms }` maps, and returns their entries together, sorted and each once. */
export function parseEntries(maps: readonly unknown[]): Entry[] {
  const entries = new Set<Entry>();
  for (const map of maps) {
    if (map === undefined) continue;
    if (Object.prototype.toString.call(map) !== '[object Object]') {
      throw new RingdexError('INVALID_INDEX', `indexes must be an object of names and terms, not ${show(map)}`);
    }
    for (const [name, terms] of Object.entries(map as object)) {
      const field = parseField(name);
      for (const term of Array.isArray(terms) ? terms : [terms]) {
        if (term === undefined) continue;
        entries.add(`${field.bytes}\0${encodeTerm(field.kind, term, name)}`);
        checkLimit('entriesMax', entries.size, 'the number of index entries');
      }
    }
  }
  return [...entries].sort();
}

export function checkEntryBytes(entries: readonly Entry[], key: ByteString): void {
  let bytes = 0;
  for (const entry of entries) bytes += entry.length + key.length;
  checkLimit('entryBytesMax', bytes, 'the size of the index entries with their keys');
}

export function decodeEntry(entry: Entry, binary: boolean): { index: string; term: Term } {
  const end = entry.indexOf('\0');
  const index = toText(entry.slice(0, end));
  return { index, term: decodeTerm(kindOf(index) ?? 'bin', entry.slice(end + 1), binary) };
}

export function decodeEntries(entries: readonly Entry[], binary: boolean): Record<string, Term[]> {
  const indexes: Record<string, Term[]> = {};
  for (const entry of entries) {
    const { index, term } = decodeEntry(entry, binary);
    (indexes[index] ??= []).push(term);
  }
  return indexes;
}
