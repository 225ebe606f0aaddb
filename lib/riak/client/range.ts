// Puts a condition as one of Riak's closed ranges. The range may hold more than the condition does, never less.
import type { PortableQuery } from '../../api/portable-types.js';
import type { Condition } from '../../index/condition.js';
import { KEY_FIELD } from '../../index/field.js';
import { binaryTerm, decodeTerm, type EncodedTerm, encodeTerm, keyOf, type Row, termOf } from '../../index/term.js';
import { AFTER, type ByteString, toBytes } from '../../util/bytes.js';
import { limits } from '../../util/limits.js';
import { QUERY_TYPES } from '../pb/schema.js';
import { encodeContinuation, type Position } from '../service/continuation.js';
import { INTEGER_LEAST, INTEGER_MOST, termToWire } from './terms.js';

export interface Range {
  /** The fields of the request that select the rows. */
  readonly selector: {
    readonly index: Uint8Array;
    readonly qtype: number;
    readonly key?: Uint8Array;
    readonly rangeMin?: Uint8Array;
    readonly rangeMax?: Uint8Array;
    readonly returnTerms?: boolean;
  };
  /** The term of every row, where Riak sends keys alone. */
  readonly term?: EncodedTerm;
}

/** `query` is what `condition` was parsed from, so its bounds are valid. */
export function rangeOf(bucket: ByteString, { field, span }: Condition, query: PortableQuery): Range {
  const index = toBytes(field.bytes);
  if (field === KEY_FIELD) {
    if (span.gte === '' && span.lt === AFTER) {
      return { selector: { index: toBytes('$bucket'), qtype: QUERY_TYPES.eq, key: toBytes(bucket) }, term: '' };
    }
  } else if (query.eq !== undefined) {
    const term = encodeTerm(field.kind, query.eq, field.name);
    return { selector: { index, qtype: QUERY_TYPES.eq, key: termToWire(field.kind, term) }, term };
  }
  const bytesMax = field === KEY_FIELD ? limits.keyBytesMax : limits.termBytesMax;
  const [least, most] = field.kind === 'int' ? integerBounds(query) : byteBounds(query, bytesMax);
  const selector = { index, qtype: QUERY_TYPES.range, rangeMin: toBytes(least), rangeMax: toBytes(most) };
  return field === KEY_FIELD ? { selector, term: '' } : { selector: { ...selector, returnTerms: true } };
}

/** Rows come in order, so a bound that is too high costs nothing: reading stops at the first row past the condition. */
function byteBounds({ eq, prefix, gt, gte, lt, lte }: PortableQuery, bytesMax: number): [ByteString, ByteString] {
  const bytes = (term: unknown): ByteString => binaryTerm(term, 'a bound');
  const stem = bytes(prefix ?? '');
  const start = bytes(eq ?? gt ?? gte ?? '');
  const first = gt !== undefined && start.length < bytesMax ? `${start}\0` : start;
  const least = first > stem ? first : stem;
  const end = eq ?? lt ?? lte;
  if (end !== undefined) return [least, bytes(end)];
  let last = stem.length - 1;
  while (stem[last] === '\xff') last -= 1;
  if (last < 0) return [least, '\xff'.repeat(bytesMax)];
  return [least, stem.slice(0, last) + String.fromCharCode(stem.charCodeAt(last) + 1)];
}

/** Riak could misplace a bound as it would a term, so one that it might is widened to one that it does not. */
function integerBounds({ gt, gte, lt, lte }: PortableQuery): [string, string] {
  const shifted = (term: unknown, by: bigint): bigint | undefined =>
    term === undefined ? undefined : BigInt(term as number) + by;
  const least = shifted(gt, 1n) ?? shifted(gte, 0n);
  const most = shifted(lt, -1n) ?? shifted(lte, 0n);
  const nines = '9'.repeat(limits.termBytesMax);
  return [
    least === undefined || least < INTEGER_LEAST
      ? `-${nines.slice(1)}`
      : String(least > INTEGER_MOST ? INTEGER_MOST : least),
    most === undefined || most > INTEGER_MOST ? nines : String(most < INTEGER_LEAST ? INTEGER_LEAST : most),
  ];
}

/**
 * The continuation that Riak gives for a page that ends on this row. A page here can end elsewhere than Riak's did,
 * because rows are read ahead and left out.
 */
export function riakContinuation({ field }: Condition, range: Range, row: Row): Uint8Array {
  const term = range.term === undefined ? decodeTerm(field.kind, termOf(row), true) : undefined;
  return toBytes(encodeContinuation({ term: term as Position['term'], key: toBytes(keyOf(row)) }));
}
