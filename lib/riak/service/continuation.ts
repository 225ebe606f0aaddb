// Riak's continuation: base64 of the last row in Erlang's external term format, as `{Term, Key}` or the key alone.
import { limits } from '../../util/limits.js';
import type { Term } from './content.js';
import { invalid, type Refusal } from './refusal.js';

export interface Position {
  readonly term?: Term | undefined;
  readonly key: Uint8Array;
}

const VERSION = 0x83;
const SMALL_INTEGER = 0x61;
const INTEGER = 0x62;
const SMALL_TUPLE = 0x68;
const BINARY = 0x6d;
const SMALL_BIG = 0x6e;
const LARGE_BIG = 0x6f;

const LENGTH_MAX = 2 * (limits.keyBytesMax + limits.termBytesMax);

export function encodeContinuation({ term, key }: Position): string {
  const parts = term === undefined ? [] : [Buffer.of(SMALL_TUPLE, 2), encodeTerm(term)];
  return Buffer.concat([Buffer.of(VERSION), ...parts, encodeTerm(key)]).toString('base64');
}

function encodeTerm(term: Term): Buffer {
  if (term instanceof Uint8Array) return Buffer.concat([tagged(BINARY, term.length), term]);
  const integer = BigInt(term);
  if (integer >= 0n && integer < 256n) return Buffer.of(SMALL_INTEGER, Number(integer));
  if (BigInt.asIntN(32, integer) === integer) return tagged(INTEGER, Number(integer));
  const hex = (integer < 0n ? -integer : integer).toString(16);
  const digits = Buffer.from(hex.length % 2 === 0 ? hex : `0${hex}`, 'hex').reverse();
  const head = digits.length < 256 ? Buffer.of(SMALL_BIG, digits.length) : tagged(LARGE_BIG, digits.length);
  return Buffer.concat([head, Buffer.of(integer < 0n ? 1 : 0), digits]);
}

function tagged(tag: number, value: number): Buffer {
  const bytes = Buffer.alloc(5, tag);
  bytes.writeInt32BE(value, 1);
  return bytes;
}

/** Reads only the two shapes that Riak makes. No length in the token is trusted beyond the token's own. */
export function decodeContinuation(text: string): Position {
  if (text.length > LENGTH_MAX) throw badContinuation();
  const bytes = Buffer.from(text, 'base64');
  if (bytes.toString('base64') !== text || bytes[0] !== VERSION) throw badContinuation();
  const isPair = bytes[1] === SMALL_TUPLE && bytes[2] === 2;
  let at = isPair ? 3 : 1;
  const take = (count: number): Buffer => {
    if (count > bytes.length - at) throw badContinuation();
    at += count;
    return bytes.subarray(at - count, at);
  };
  const term = isPair ? decodeTerm(take) : undefined;
  const key = decodeTerm(take);
  if (!(key instanceof Uint8Array) || at < bytes.length) throw badContinuation();
  return { term, key };
}

function decodeTerm(take: (count: number) => Buffer): Term {
  const tag = take(1)[0];
  if (tag === BINARY) return take(take(4).readUInt32BE());
  if (tag === SMALL_INTEGER) return BigInt(take(1).readUInt8());
  if (tag === INTEGER) return BigInt(take(4).readInt32BE());
  if (tag !== SMALL_BIG && tag !== LARGE_BIG) throw badContinuation();
  const length = tag === SMALL_BIG ? take(1).readUInt8() : take(4).readUInt32BE();
  if (length > limits.termBytesMax) throw badContinuation();
  const sign = take(1)[0] === 0 ? 1n : -1n;
  return sign * BigInt(`0x0${Buffer.from(take(length)).reverse().toString('hex')}`);
}

export function badContinuation(): Refusal {
  return invalid('Invalid continuation: send it exactly as a query on this index returned it');
}
