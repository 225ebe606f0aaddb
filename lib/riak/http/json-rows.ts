// The JSON form of a query's row or a feed's change. What JSON lacks is tagged, as filter/tagged.ts describes.
import { isUtf8 } from 'node:buffer';
import type { AnyRow } from '../../api/rows.js';
import { tagged } from '../../filter/tagged.js';
import type { Sibling } from '../../ringdex.js';
import { asBuffer } from '../../util/bytes.js';
import { RingdexError } from '../../util/errors.js';

type Fields = Record<string, unknown>;

/** Prints a row from a handle with `binary: true`. A value that cannot be decoded is replaced by `error`. */
export function rowText(row: AnyRow, more?: Fields): string {
  const { key, term, meters, metadata } = row;
  const shown: Fields = { term: taggedName(term), key: taggedName(key), meters, ...more };
  if (metadata) shown.metadata = { ...metadata, indexes: taggedIndexes(metadata.indexes) };
  const siblings = row.siblings as Sibling<unknown, Uint8Array>[] | undefined;
  if (!siblings) return withMember(shown, valueMember(row, row.raw?.[0]));
  const texts = siblings.map((sibling, at) => {
    const described = { ...sibling, value: undefined, raw: undefined, indexes: taggedIndexes(sibling.indexes) };
    return withMember(described, valueMember(sibling, row.raw?.[at]));
  });
  return withMember(shown, `"siblings":[${texts.join()}]`);
}

function withMember(fields: Fields, member: string): string {
  return JSON.stringify(fields).slice(0, -1) + (member && `,${member}`) + '}';
}

/** Stored JSON is sent as it is once it has been seen to parse, since its numbers may not fit a double. */
function valueMember(holder: { readonly value?: unknown }, stored: Uint8Array | undefined): string {
  try {
    const { value } = holder;
    if (value === undefined) return '';
    return `"value":${stored ? asBuffer(stored).toString() : JSON.stringify(tagged(value))}`;
  } catch (error) {
    if (!(error instanceof RingdexError)) throw error;
    return `"error":${JSON.stringify({ code: error.code, message: error.message })}`;
  }
}

function taggedName(name: unknown): unknown {
  return name instanceof Uint8Array && isUtf8(name) ? asBuffer(name).toString() : tagged(name);
}

function taggedIndexes(indexes: object): Fields {
  const entries = Object.entries(indexes as Record<string, unknown[]>);
  return Object.fromEntries(entries.map(([index, terms]) => [index, terms.map(taggedName)]));
}
