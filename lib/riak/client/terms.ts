// Index names and terms as Riak holds them, and the refusal of those that it would change or misplace.
import {
  decodeTerm,
  type EncodedTerm,
  encodeHeldTerm,
  encodeInteger,
  escapeTerm,
  parseField,
  type TermKind,
} from '../../index/term.js';
import { type ByteString, toBytes } from '../../util/bytes.js';
import { RingdexError, show } from '../../util/errors.js';
import { unsupported } from './options.js';

/**
 * The integers that Riak's key encoding keeps in order. It misplaces some from -2^56 down, and some of more than
 * 127 bytes. These are round figures inside both.
 */
export const INTEGER_LEAST = BigInt(Number.MIN_SAFE_INTEGER);
export const INTEGER_MOST = 10n ** 300n;

/** Riak lower-cases a name as if it were Latin-1, which changes these bytes of UTF-8. */
const FOLDED_BYTE = /[\xc0-\xd6\xd8-\xde]/;

export function checkIndexName(name: unknown): void {
  if (typeof name === 'string' && /._geo$/is.test(name)) throw unsupported(`the index ${show(name)}`);
  if (typeof name !== 'string' || name === '' || /^\$(key|bucket)$/i.test(name)) return;
  if (FOLDED_BYTE.test(parseField(name).bytes)) {
    throw unsupported(`the index name ${show(name)}`, 'it would lower-case the bytes as Latin-1, and so change them');
  }
}

export function termToWire(kind: TermKind, term: EncodedTerm): Buffer {
  const decoded = decodeTerm(kind, term, true);
  return kind === 'bin' ? (decoded as Buffer) : toBytes(String(decoded));
}

export function termFromWire(kind: TermKind, term: ByteString, index: string): EncodedTerm {
  if (kind === 'bin') return escapeTerm(term);
  if (/^[1-9]\d{0,20}$/.test(term)) return encodeInteger(term);
  if (/^[-+]?\d+$/.test(term)) return encodeHeldTerm(BigInt(term), index);
  throw new RingdexError('ENCODING', `Riak sent ${show(term)} as a term of ${index}, which holds integers`);
}

export function checkStorable(kind: TermKind, term: EncodedTerm, index: string): void {
  if (kind === 'bin') return;
  const value = decodeTerm(kind, term, false) as number | bigint;
  if (value >= INTEGER_LEAST && value <= INTEGER_MOST) return;
  const why = 'it keeps integers in order only from -(2^53 - 1) to 10^300';
  throw unsupported(`the term ${show(value)} of ${index}`, why);
}
