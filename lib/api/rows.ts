import { checkRoot, pathOf, project } from '../filter/path.js';
import { decodeEntries } from '../index/entries.js';
import { isCondition } from '../index/expression.js';
import { distanceOf } from '../index/nearest.js';
import { decodeTerm, isKeyField, keyOf, type Row } from '../index/term.js';
import { entriesIn, type StoredObject } from '../object/record.js';
import { decodeValue } from '../object/value.js';
import type { Selection } from '../protocol/scan.js';
import type { QueryCursor } from '../query/cursor.js';
import type { ByteString } from '../util/bytes.js';
import { RingdexError } from '../util/errors.js';
import type { BucketContext } from './bucket-context.js';
import type { Key } from './object-types.js';
import { conflict, hasFailed, presentSibling, setOrFail } from './present.js';
import type { AnyQuery, RowMetadata } from './query-types.js';

export interface AnyRow {
  key: Key;
  term?: unknown;
  meters?: number;
  value?: unknown;
  siblings?: unknown;
  metadata?: RowMetadata<Key>;
  /** From a raw handle, with JSON values that are not cut down to paths: each sibling's value as it is stored. */
  raw?: readonly Uint8Array[];
}

/** Turns encoded rows into what the caller asked for. */
export function rowPresenter(
  bucket: BucketContext,
  query: AnyQuery,
  paths: string[][] | undefined,
  cursor: QueryCursor,
): (row: Row) => AnyRow {
  const bare = barePresenter(bucket, cursor.selection, 'index' in query);
  if (!query.values && !query.metadata) return bare;
  const addContents = contentsPresenter(bucket, query, paths);
  return (row) => addContents(bare(row), keyOf(row), cursor.takeObject(row));
}

/** Adds to a row or a change what `values` and `metadata` ask for. */
export function contentsPresenter(
  bucket: BucketContext,
  query: Pick<AnyQuery, 'values' | 'metadata'>,
  paths: string[][] | undefined,
): (presented: AnyRow, key: ByteString, object: StoredObject) => AnyRow {
  const narrow = paths && narrower(paths);
  return (presented, key, object) => {
    const { siblings } = object;
    if (query.metadata) presented.metadata = metadataOf(bucket, object);
    if (!query.values) return presented;
    if (bucket.isRaw && bucket.encoding === 'json' && !paths) presented.raw = siblings.map(({ value }) => value);
    if (siblings.length === 1) {
      setOrFail(presented, 'value', () => decodeValue(bucket.encoding, siblings[0]!));
      narrow?.(presented);
      return presented;
    }
    const all = siblings.map((sibling) => presentSibling(bucket, sibling));
    if (narrow) all.forEach(narrow);
    presented.siblings = all;
    return setOrFail(presented, 'value', () => conflict(key, siblings.length));
  };
}

/** Cuts a holder's value down to the paths. A value that could not be decoded is left to throw when it is read. */
function narrower(paths: readonly string[][]): (holder: { value?: unknown }) => void {
  // A caller who asks for both `value.title` and `title` has values of both shapes, and has made no mistake.
  const asked = new Set(paths.map(pathOf));
  const suspect = paths.filter(([first, ...rest]) => first === 'value' && !asked.has(pathOf(rest)));
  return (holder) => {
    if (hasFailed(holder, 'value')) return;
    for (const steps of suspect) checkRoot(holder.value, steps);
    const { value } = holder;
    setOrFail(holder, 'value', () => projected(value, paths));
  };
}

function projected(value: unknown, paths: readonly string[][]): unknown {
  try {
    return project(value, paths);
  } catch (cause) {
    throw new RingdexError('LIMIT_EXCEEDED', 'the value is nested too deeply to pick paths from: ask for all of it', {
      cause,
    });
  }
}

function barePresenter(
  bucket: BucketContext,
  { where, byKey, nearest }: Selection,
  hasTerms: boolean,
): (row: Row) => AnyRow {
  if (nearest) return (row) => ({ key: bucket.present(keyOf(row)), meters: distanceOf(row) });
  if (byKey || !hasTerms || !isCondition(where)) return (row) => ({ key: bucket.present(keyOf(row)) });
  const { field, index } = where;
  return (row) => {
    const termEnd = row.indexOf('\0');
    const key = bucket.present(row.slice(termEnd + 1));
    if (isKeyField(field)) return { term: index === '$bucket' ? bucket.present(bucket.name) : key, key };
    return setOrFail({ term: '', key }, 'term', () => decodeTerm(field.kind, row.slice(0, termEnd), bucket.binary));
  };
}

function metadataOf(bucket: BucketContext, object: StoredObject): RowMetadata<Key> {
  const { lastModified, expiresAt, contentType, meta } = object.siblings.at(-1)!;
  const metadata = {
    generation: object.generation,
    lastModified,
    expiresAt: expiresAt || undefined,
    contentType,
    meta: Object.fromEntries(meta),
    indexes: {},
  };
  return setOrFail(metadata, 'indexes', () => decodeEntries(entriesIn(object), bucket.binary));
}
