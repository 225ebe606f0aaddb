// Converts what bucket handles give and take to the one form of the history, which shares no memory with the caller.
import { isUtf8 } from 'node:buffer';
import type { Encoding } from '../../api/bucket-types.js';
import { documentOf, isMessagePack } from '../../object/value.js';
import { isPlaceIndex, placeTerms } from '../checker/places.js';
import type { RecordedContent, RecordedIndexes, RecordedTerm } from '../history.js';

/** Bytes become text where they are UTF-8. */
export function canonical<Given>(given: Given): Given {
  if (!(given instanceof Uint8Array)) return given;
  return (isUtf8(given) ? Buffer.from(given).toString() : Buffer.from(given)) as Given;
}

/** A value is recorded as JSON where its bytes are JSON, whatever the handle's encoding. MessagePack is recorded decoded. */
export function canonicalValue(value: unknown, encoding: Encoding = 'json'): unknown {
  if (encoding === 'msgpack') return structuredClone(value);
  const stored = encoding === 'json' ? JSON.stringify(value) : canonical(value);
  try {
    return typeof stored === 'string' ? JSON.parse(stored) : stored;
  } catch {
    return stored;
  }
}

/** The values of the siblings that a row or a change carries. */
export function canonicalValues(
  row: { readonly value?: unknown; readonly siblings?: readonly { value: unknown }[] | undefined },
  encoding?: Encoding,
): unknown[] {
  // A value that cannot be decoded is not enumerable.
  const shown = row.siblings?.map(({ value }) => value) ?? (Object.keys(row).includes('value') ? [row.value] : []);
  return shown.map((value) => canonicalValue(value, encoding));
}

export function canonicalIndexes(given: object | undefined): RecordedIndexes {
  const indexes: Record<string, RecordedTerm[]> = {};
  for (const [name, terms] of Object.entries(given ?? {})) {
    const listed = (Array.isArray(terms) ? terms : [terms]).filter(
      (term) => term !== undefined && term !== null,
    ) as RecordedTerm[];
    (indexes[name.toLowerCase()] ??= []).push(
      ...(isPlaceIndex(name) ? listed.flatMap(placeTerms) : listed.map(canonical)),
    );
  }
  return indexes;
}

export function canonicalContent(
  { value, indexes, contentType }: { value: unknown; indexes: object; contentType: string },
  encoding?: Encoding,
): RecordedContent {
  const unpacked =
    encoding === 'buffer' && isMessagePack(contentType)
      ? documentOf({ value: value as Uint8Array, contentType })
      : undefined;
  return {
    value: unpacked === undefined ? canonicalValue(value, encoding) : unpacked,
    indexes: canonicalIndexes(indexes),
  };
}

/** A copy of plain data, with its bytes made canonical. */
export function canonicalFields<Data>(data: Data): Data {
  if (Array.isArray(data)) return data.map(canonicalFields) as Data;
  if (Object.prototype.toString.call(data) !== '[object Object]') return canonical(data);
  return Object.fromEntries(
    Object.entries(data as object).map(([name, value]) => [name, canonicalFields(value)]),
  ) as Data;
}
