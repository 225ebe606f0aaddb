import type { Condition } from '../index/condition.js';
import { matches, rowsOf } from '../index/expression.js';
import { keyOf, type Row } from '../index/term.js';
import { compileFilter } from '../object/match.js';
import { entriesIn, type StoredObject } from '../object/record.js';
import type { Candidates, ScanChunk, Selection } from '../protocol/scan.js';
import type { ByteString } from '../util/bytes.js';
import { assert } from '../util/errors.js';
import { beyond, from } from '../util/span.js';
import type { ChunkReader } from './chunk-reader.js';
import { FETCH_COUNT } from './fold.js';

export type Found = Pick<ScanChunk, 'rows' | 'rest' | 'objects' | 'isHeavy'>;

/** An object this many times a chunk's size is held back, or the merge would hold one for every vnode. */
const HEAVY_CHUNKS = 8;

/** An object, and the rows that it confirms. */
interface Rechecked {
  readonly object: StoredObject | undefined;
  readonly rows: ReadonlySet<Row>;
}

/** Keeps the candidate rows that their objects confirm. Each is read once, so a returned value matches its row. */
export async function recheck(reader: ChunkReader, candidates: Candidates): Promise<Found> {
  const { selection, output } = reader.spec;
  const keys = candidates.rows.map(keyOf);
  const unread = [...new Map(keys.map((key, at) => [key, candidates.partitions[at]!]))].reverse();
  const rechecked = new Map<ByteString, Rechecked>();
  const rows: Row[] = [];
  const objects: StoredObject[] | undefined = output === 'objects' ? [] : undefined;
  const { span, bytesMax } = reader.part;
  const { reverse } = selection;
  let [sentBytes, isHeavy] = [0, false];
  for (const [at, row] of candidates.rows.entries()) {
    if (isHeavy) return { rows, objects, rest: from(span, row, reverse), isHeavy };
    const isRechecked = rechecked.has(keys[at]!);
    // A query of named keys that returns no objects goes on, as the next chunk would read all of them again.
    const hasReadEnough = !isRechecked && (objects || !selection.keys) && reader.objectBytes > bytesMax;
    if (hasReadEnough || sentBytes > bytesMax) {
      assert(at > 0, 'a chunk gets past at least one candidate');
      return { rows, objects, rest: beyond(span, candidates.rows[at - 1]!, reverse) };
    }
    if (!isRechecked) await recheckKeys(reader, unread.splice(-fetchCount(reader, rechecked.size)), rechecked);
    const { object, rows: confirmed } = rechecked.get(keys[at]!)!;
    if (!confirmed.has(row)) continue;
    if (objects) {
      const bytes = object!.siblings.reduce((sum, { value }) => sum + value.length, 0);
      isHeavy = bytes > HEAVY_CHUNKS * bytesMax;
      const rest = isHeavy && from(span, row, reverse);
      if (rest && (rest.gte !== span.gte || rest.lt !== span.lt)) return { rows, objects, rest, isHeavy };
      sentBytes += bytes;
      objects.push(object!);
    }
    rows.push(row);
  }
  return { rows, objects, rest: candidates.rest };
}

/** How many more objects are likely to fit in the chunk, going by the sizes of those read so far. */
function fetchCount({ objectBytes, part }: ChunkReader, read: number): number {
  const likely = read === 0 ? 1 : Math.ceil(((part.bytesMax - objectBytes) * read) / (objectBytes + 1));
  return Math.max(1, Math.min(FETCH_COUNT, likely));
}

async function recheckKeys(
  reader: ChunkReader,
  keys: readonly (readonly [key: ByteString, partition: number])[],
  rechecked: Map<ByteString, Rechecked>,
): Promise<void> {
  const { selection, output } = reader.spec;
  for (const [at, object] of (await reader.objects(keys)).entries()) {
    const [key] = keys[at]!;
    const rows = new Set(object && confirmedRows(selection, key, object));
    rechecked.set(key, { object: output === 'objects' ? object : undefined, rows });
  }
}

function confirmedRows(selection: Selection, key: ByteString, object: StoredObject): Row[] {
  const { where, byKey, distinct, reverse, filter, encoding } = selection;
  const entries = entriesIn(object);
  const rows = byKey ? (matches(where, entries, key) ? [`\0${key}`] : []) : rowsOf(where as Condition, entries, key);
  if (rows.length === 0 || (filter && !compileFilter(filter)(key, object, encoding))) return [];
  // With `distinct`, only a key's first row in the whole query is kept, so no page need remember earlier keys.
  return distinct ? [rows.at(reverse ? -1 : 0)!] : rows;
}
