import { crc32 } from 'node:zlib';
import type { ByteString } from '../util/bytes.js';
import { messageOf, RingdexError } from '../util/errors.js';
import { type Entry, fieldsNamed, parseEntries } from './entries.js';

/** What a handle's `indexes` function returns for one value. It may name a field and give it no term. */
export interface Derived {
  readonly fields: readonly ByteString[];
  readonly entries: readonly Entry[];
}

/** A handle's `indexes` function, for use on values that are stored. */
export interface Deriver {
  /** A hash of the function's source, by which a unique index recognises the function. */
  readonly id: string;
  derive(value: Uint8Array): Derived;
}

type IndexesFunction = (value: unknown) => unknown;

export function idOf(indexes: IndexesFunction): string {
  return crc32(Function.prototype.toString.call(indexes)).toString(36);
}

export function callIndexes(indexes: IndexesFunction | undefined, value: unknown): unknown {
  try {
    return indexes?.(value);
  } catch (cause) {
    throw new RingdexError('INVALID_INDEX', `the handle's indexes function threw: ${messageOf(cause)}`, { cause });
  }
}

export function deriveFrom(indexes: IndexesFunction, value: unknown): Derived {
  const terms = callIndexes(indexes, value);
  return { fields: fieldsNamed(terms), entries: parseEntries(undefined, terms) };
}

/** Undefined if the function cannot read the value, and so cannot have derived its entries. */
export function tryDerive(deriver: Deriver, value: Uint8Array): Derived | undefined {
  try {
    return deriver.derive(value);
  } catch (error) {
    if (!(error instanceof RingdexError)) throw error;
    return undefined;
  }
}
