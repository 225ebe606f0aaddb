// Turns a stored index entry into its form in a dump, and back.
import { isRecord } from '../api/check.js';
import { type Entry, fieldOfEntry } from '../index/entries.js';
import { parseGeometry } from '../index/geo/geometry.js';
import { decodePlace, encodePlace } from '../index/place.js';
import { decodeTerm, encodeHeldTerm, encodeTerm, type Field, parseField, unescapeTerm } from '../index/term.js';
import { type Origin, ORIGINS } from '../object/record.js';
import { type ByteString, toBytes, toText } from '../util/bytes.js';
import { show, unlessRefused } from '../util/errors.js';
import { damaged, dumpBytes, type DumpedEntry, isBytes, ORIGIN_NAMES, restoreBytes } from './format.js';

/** A term is written as a user would give it, unless that would not bring back the same bytes. */
export function dumpEntry(entry: Entry, origin: Origin): DumpedEntry {
  const field = parseField(toText(fieldOfEntry(entry)));
  const stored = entry.slice(entry.indexOf('\0') + 1);
  const term = readableTerm(field, stored);
  const isExact = term !== undefined && unlessRefused(() => restoreTerm(field, term)) === stored;
  const originName = ORIGIN_NAMES.find((name) => ORIGINS[name] === origin)!;
  return [field.name, isExact ? term : { stored: dumpBytes(stored) }, originName];
}

export function restoreEntry([index, term, origin]: DumpedEntry): [Entry, Origin] {
  const field = parseField(index);
  return [`${field.bytes}\0${restoreTerm(field, term)}`, ORIGINS[origin]];
}

/** A cell that covers a region has no readable form. */
function readableTerm({ kind }: Field, stored: ByteString): unknown {
  if (kind === 'bin') return dumpBytes(unescapeTerm(stored));
  if (kind === 'geo') return decodePlace(stored);
  const integer = decodeTerm(kind, stored, false);
  return typeof integer === 'bigint' ? { bigint: String(integer) } : integer;
}

function restoreTerm({ kind, name }: Field, term: unknown): ByteString {
  if (isRecord(term) && isBytes(term.stored)) {
    const stored = restoreBytes(term.stored);
    if (!stored.includes('\0')) return stored;
  } else if (kind === 'geo') {
    const geometry = parseGeometry(term, name);
    // A region's cells are entries of their own.
    return geometry.type === 'Point' ? encodePlace(geometry, name)[0]! : `g${JSON.stringify(geometry)}`;
  } else if (kind === 'bin') {
    if (isBytes(term)) return encodeHeldTerm(toBytes(restoreBytes(term)), name);
  } else if (!isRecord(term)) {
    return encodeTerm(kind, term, name);
  } else if (typeof term.bigint === 'string' && /^-?\d{1,9999}$/.test(term.bigint)) {
    return encodeHeldTerm(BigInt(term.bigint), name);
  }
  throw damaged(`a term of ${name} is malformed: it is ${show(term)}`);
}
