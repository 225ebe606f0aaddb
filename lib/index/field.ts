import { LRUCache } from 'lru-cache';
import { type ByteString, fromText } from '../util/bytes.js';
import { RingdexError, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import type { TermKind } from './term.js';

/** An index name, checked and in lower case. */
export interface Field {
  readonly name: string;
  readonly bytes: ByteString;
  readonly kind: TermKind;
}

/** Every live object has one entry in this index, with an empty term. It answers `$key` and `$bucket`. */
export const KEY_FIELD: Field = { name: '$key', bytes: '$key', kind: 'bin' };

// Parsed names are cached, because every write names the same few indexes.
const parsed = new LRUCache<string, Field>({ max: 1024 });

export function parseField(given: unknown): Field {
  const known = parsed.get(given as string);
  if (known) return known;
  if (typeof given !== 'string' || !given.isWellFormed() || given.includes('\0')) {
    throw new RingdexError('INVALID_INDEX', `an index name must be well-formed text without NUL, not ${show(given)}`);
  }
  const name = given.toLowerCase();
  const kind = kindOf(name);
  if (kind === undefined) {
    throw new RingdexError(
      'INVALID_INDEX',
      `index ${show(given)} must be a name followed by the suffix _bin, _int or _geo`,
    );
  }
  const bytes = fromText(name);
  checkLimit('nameBytesMax', bytes.length, 'the size of an index name');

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
