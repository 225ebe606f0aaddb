import { type ByteString, fromBytes, fromText, toOutput } from '../util/bytes.js';
import { RingdexError, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';

export type TermKind = 'bin' | 'int' | 'geo';
export type Term = string | Uint8Array | number | bigint;

/** A term whose bytes sort as the term does. It holds no zero byte, so a zero can end it. */
export type EncodedTerm = ByteString;

/** `subject` says where the term came from, for errors. */
export function encodeTerm(kind: TermKind, term: unknown, subject: string): EncodedTerm {
  if (kind === 'bin') {
    const bytes = binaryTerm(term, subject);
    checkLimit('termBytesMax', bytes.length, `the size of a term of ${subject}`);
    return escapeTerm(bytes);
  }
  if (typeof term !== 'bigint' && !Number.isSafeInteger(term)) {
    const hint = Number.isInteger(term) ? ': beyond 2^53 a number is not exact, so pass a bigint' : '';
    throw new RingdexError('INVALID_INDEX', `${subject} takes integers, not ${show(term)}${hint}`);
  }
  const decimal = String(term);
  checkLimit('termBytesMax', decimal.length, `the number of digits in a term of ${subject}`);
  return encodeInteger(decimal);
}

/** Encodes a term that another store already holds, to which the limit on writes does not apply. */
export function encodeHeldTerm(term: Uint8Array | bigint, subject: string): EncodedTerm {
  if (term instanceof Uint8Array) return escapeTerm(fromBytes(term));
  const decimal = String(term);
  if (decimal.length < 10 ** LENGTH_DIGITS) return encodeInteger(decimal);
  throw new RingdexError(
    'ENCODING',
    `${subject} has an integer of ${decimal.length} digits, which is too long to read`,
  );
}

export function decodeTerm(kind: TermKind, encoded: EncodedTerm, binary: boolean): Term {
  if (kind === 'int') return decodeInteger(encoded);
  return toOutput(unescapeTerm(encoded), binary);
}

/** The bytes of a `_bin` term, before escaping. */
export function binaryTerm(term: unknown, subject: string): ByteString {
  if (term instanceof Uint8Array) return fromBytes(term);
  if (typeof term !== 'string') {
    throw new RingdexError('INVALID_INDEX', `${subject} takes strings or bytes, not ${show(term)}`);
  }
  if (!term.isWellFormed()) {
    throw new RingdexError('INVALID_INDEX', `${subject} has an ill-formed term, with a lone surrogate: ${show(term)}`);
  }
  return fromText(term);
}

export function escapeTerm(bytes: ByteString): EncodedTerm {
  if (!bytes.includes('\0') && !bytes.includes('\x01')) return bytes;
  return bytes.replaceAll('\x01', '\x01\x02').replaceAll('\0', '\x01\x01');
}

export function unescapeTerm(encoded: EncodedTerm): ByteString {
  if (!encoded.includes('\x01')) return encoded;
  return encoded.replaceAll('\x01\x01', '\0').replaceAll('\x01\x02', '\x01');
}

// An integer is a letter that orders it by sign and length, then its digits: 'a7', 'b41'. A negative one takes
// capitals that run backwards, and nines' complements: -7 is 'Z2'. From 26 digits on, four digits give the length.
const LENGTH_LONG = 26;
const LENGTH_DIGITS = 4;
const BEFORE_SMALL_A = 96;
const AFTER_CAPITAL_Z = 91;

/** `decimal` is as `String` gives it: no plus sign, and no leading zero. */
export function encodeInteger(decimal: string): EncodedTerm {
  const negative = decimal[0] === '-';
  const digits = negative ? decimal.slice(1) : decimal;
  const rank = Math.min(digits.length, LENGTH_LONG);
  const body = rank < LENGTH_LONG ? digits : String(digits.length).padStart(LENGTH_DIGITS, '0') + digits;
  return negative
    ? String.fromCharCode(AFTER_CAPITAL_Z - rank) + complement(body)
    : String.fromCharCode(BEFORE_SMALL_A + rank) + body;
}

/** The decimal text of an encoded integer. */
export function integerText(encoded: EncodedTerm): string {
  const head = encoded[0]!;
  const digits = encoded.slice(head === 'z' || head === 'A' ? 1 + LENGTH_DIGITS : 1);
  return head < 'a' ? `-${complement(digits)}` : digits;
}

function decodeInteger(encoded: EncodedTerm): number | bigint {
  const decimal = integerText(encoded);
  const number = Number(decimal);
  return Number.isSafeInteger(number) ? number : BigInt(decimal);
}

function complement(digits: string): string {
  return digits.replace(/\d/g, (digit) => String(9 - Number(digit)));
}

/** One entry of an index: the encoded term, a zero byte and the object's key. Rows sort in (term, key) order. */
export type Row = ByteString;

export function termOf(row: Row): ByteString {
  return row.slice(0, row.indexOf('\0'));
}

export function keyOf(row: Row): ByteString {
  return row.slice(row.indexOf('\0') + 1);
}

/** An index name, checked and in lower case. */
export interface Field {
  readonly name: string;
  readonly bytes: ByteString;
  readonly kind: TermKind;
}

/** Every live object has one entry in this index, with an empty term. It answers `$key` and `$bucket`. */
export const KEY_FIELD: Field = { name: '$key', bytes: '$key', kind: 'bin' };

// Parsed names are cached, because every write names the same few indexes.
const parsed = new Map<unknown, Field>();
const PARSED_MAX = 1024;

export function parseField(given: unknown): Field {
  const known = parsed.get(given);
  if (known) return known;
  if (typeof given !== 'string' || !given.isWellFormed() || given.includes('\0')) {
    throw new RingdexError('INVALID_INDEX', `an index name must be well-formed text without NUL, not ${show(given)}`);
  }
  const name = given.toLowerCase();
  const kind = kindOf(name);
  if (kind === undefined) {
    throw new RingdexError(
      'INVALID_INDEX',
      `index ${show(given)} must be a name followed by the suffix _bin, _int or _geo; a field index has an object of paths, and is queried with where`,
    );
  }
  const bytes = fromText(name);
  checkLimit('nameBytesMax', bytes.length, 'the size of an index name');

  if (parsed.size === PARSED_MAX) parsed.clear();
  return parsed.set(given, { name, bytes, kind }).get(given)!;
}

export function kindOf(name: string): TermKind | undefined {
  if (name.length <= '_bin'.length) return undefined;
  if (name.endsWith('_bin')) return 'bin';
  if (name.endsWith('_int')) return 'int';
  return name.endsWith('_geo') ? 'geo' : undefined;
}

export function isKeyField(field: Field): boolean {
  return field.name === KEY_FIELD.name;
}

/** No Riak-style name has this suffix. Entries under it belong to the store, and no read shows them. */
const HIDDEN_SUFFIX = '_doc';

/** The field under which a field index keeps its entries, and a path index its marks. */
export function hiddenField(name: string): Field {
  return { name, bytes: fromText(name) + HIDDEN_SUFFIX, kind: 'bin' };
}

export function isHidden(field: ByteString): boolean {
  return field.endsWith(HIDDEN_SUFFIX);
}
