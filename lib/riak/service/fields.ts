// Index fields and terms as Riak's protocols carry them: bytes, with integers as decimal text.
import { isUtf8 } from 'node:buffer';
import { asBuffer, fromBytes } from '../../util/bytes.js';
import { checkLimit } from '../../util/limits.js';
import { type IndexFault, Refusal } from './refusal.js';
import type { IndexRow, Pair } from './types.js';

export type Term = IndexRow['term'];

export interface Field {
  readonly name: string;
  readonly kind: 'bin' | 'int' | '$key' | '$bucket';
}

const FAULTS_MAX = 100;

export function parseField(bytes: Uint8Array): Field | undefined {
  checkLimit('nameBytesMax', bytes.length, 'the size of an index name');
  if (!isUtf8(bytes)) return undefined;
  const name = asBuffer(bytes).toString().toLowerCase();
  if (name === '$key' || name === '$bucket') return { name, kind: name };
  const kind = /._(bin|int)$/s.exec(name)?.[1] as 'bin' | 'int' | undefined;
  return kind && { name, kind };
}

/** Undefined if the field holds integers and this is not one. */
export function parseTerm({ kind }: Field, bytes: Uint8Array): Term | undefined {
  if (kind !== 'int') return bytes;
  checkLimit('termBytesMax', bytes.length, 'the number of digits in a term');
  const text = fromBytes(bytes);
  return /^[+-]?\d+$/.test(text) ? BigInt(text) : undefined;
}

export function termBytes(term: Term): Uint8Array {
  return term instanceof Uint8Array ? term : Buffer.from(String(term));
}

/** Entries that name `$key` or `$bucket` are dropped: Riak takes them too, and never reads them. */
export function parseIndexes(pairs: readonly Pair[]): Record<string, Term[]> {
  const indexes: Record<string, Term[]> = {};
  const faults: IndexFault[] = [];
  for (const { key, value } of pairs) {
    const field = parseField(key);
    const term = field && parseTerm(field, value);
    if (!field) faults.push({ kind: 'unknown_field_type', field: key });
    else if (term === undefined) faults.push({ kind: 'field_parsing_failed', field: Buffer.from(field.name), value });
    else if (field.kind === 'bin' || field.kind === 'int') (indexes[field.name] ??= []).push(term);
    if (faults.length === FAULTS_MAX) break;
  }
  if (faults.length > 0) throw new Refusal({ kind: 'precommit_fail', faults });
  return indexes;
}
