// Reads a query's rows in the form in which they are printed.
import { isRecord } from '../api/check.js';
import type { AnyRow } from '../api/rows.js';
import type { AnyQuery, Bucket, Sibling } from '../ringdex.js';
import { RingdexError } from '../util/errors.js';
import type { TableRow } from './table.js';
import {
  decodedValue,
  type Described,
  descriptionOf,
  type Fields,
  JsonText,
  nameOf,
  siblingsOf,
  storedValue,
} from './values.js';

/** Two handles on one bucket. The first gives values as they are stored, and the second decodes JSON and MessagePack. */
export interface Handles {
  readonly stored: Pick<Handle, 'get' | 'stream'>;
  readonly decoded: Handle;
}

/** A query that comes from JSON has no static shape to pick an overload of `stream` by. */
interface Handle extends Pick<Bucket<unknown, Uint8Array>, 'get' | 'count' | 'aggregate' | 'explain'> {
  stream(query: AnyQuery): AsyncIterable<AnyRow>;
}

type AnySibling = Sibling<unknown, Uint8Array>;

/** Each row has `key`, `value` or `siblings`, and whichever of `term`, `meters` and `metadata` the query gives. */
export async function* rowsOf({ stored, decoded }: Handles, query: AnyQuery): AsyncGenerator<Fields, void> {
  const { values = true, metadata = false } = query;
  // Stored bytes lose nothing, but only a handle that decodes them can apply a filter or pick paths.
  const isDecoded = query.filter !== undefined || Array.isArray(values);
  const asked = { ...query, values, metadata: metadata || (values === true && !isDecoded) };
  for await (const row of (isDecoded ? decoded : stored).stream(asked)) {
    const siblings = row.siblings as AnySibling[] | undefined;
    let contents: Fields = {};
    if (values && !isDecoded) contents = storedContents(siblings ?? [{ ...row.metadata!, value: row.value } as never]);
    else if (values) {
      contents =
        decodedContents(row, siblings) ??
        // A value that cannot be shown so is read again, as it is stored.
        storedContents((await stored.get(row.key, { signal: query.signal }))?.siblings ?? []);
    }
    yield {
      key: nameOf(row.key),
      term: values ? undefined : nameOf(row.term),
      meters: row.meters,
      ...contents,
      metadata: metadata
        ? { ...descriptionOf(row.metadata as Described), generation: row.metadata!.generation }
        : undefined,
    };
  }
}

function storedContents(siblings: readonly AnySibling[]): Fields {
  const valueOf = ({ value, contentType }: AnySibling): JsonText => storedValue(value as Uint8Array, contentType);
  return siblings.length === 1 ? { value: valueOf(siblings[0]!) } : { siblings: siblingsOf(siblings, valueOf) };
}

/** Undefined if a value cannot be decoded, or is nested too deeply to be written out again. */
function decodedContents(row: AnyRow, siblings: readonly AnySibling[] | undefined): Fields | undefined {
  // A value such as a number has none of the paths that were asked for.
  const valueOf = ({ value }: { readonly value?: unknown }): JsonText => decodedValue(value ?? null);
  try {
    return siblings ? { siblings: siblingsOf(siblings, valueOf) } : { value: valueOf(row) };
  } catch (error) {
    if (error instanceof RingdexError || error instanceof RangeError) return undefined;
    throw error;
  }
}

const OWN_COLUMNS = /^(key|term|meters|siblings|metadata|value(\..*)?)$/s;

/** Gives each field of the value a column. A field named like one of the row's own columns has `value.` before it. */
export function columnsOf({ value, metadata, ...rest }: Fields): TableRow {
  const exact = value instanceof JsonText ? value.exact() : undefined;
  const fields = isRecord(exact) && !isTag(exact) ? Object.entries(exact) : [];
  const named = fields.map(([name, field]) => [OWN_COLUMNS.test(name) ? `value.${name}` : name, field] as const);
  return [
    ...Object.entries(rest),
    ...(named.length > 0 ? named : [['value', exact ?? value] as const]),
    ['metadata', metadata],
  ];
}

function isTag(fields: object): boolean {
  return /^\$(base64|date|bigint|number)$/.test(Object.keys(fields).join());
}
