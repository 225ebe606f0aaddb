// Answers a query on one node: finds each vnode's candidate rows, and rechecks them against their objects.
import type { Condition } from '../index/condition.js';
import { matches, rowsOf } from '../index/expression.js';
import { keyOf, type Row, termOf } from '../index/term.js';
import { compileFilter } from '../object/match.js';
import { entriesIn, type MaybeObject, type StoredObject } from '../object/record.js';
import {
  type Candidates,
  isTally,
  type ScanChunk,
  type ScanPart,
  type ScanSpec,
  type Selection,
} from '../protocol/scan.js';
import type { Store } from '../runtime/store.js';
import { beyond, type ByteString, contains, from, type Span } from '../util/bytes.js';
import { assert } from '../util/errors.js';
import { ChunkReader, ordered } from './chunk-reader.js';
import { FETCH_COUNT } from './fold.js';
import type { IndexCache } from './index-cache.js';
import { intersect, type RecentWrites } from './intersect.js';

/**
 * Returns each vnode's next chunk of a query. An object's entries are all on its vnode, so the whole query is evaluated
 * there. A chunk that the cache can answer is returned directly, and not as a promise.
 */
export function scanVnodes(
  store: Store,
  cache: IndexCache,
  recentWrites: RecentWrites,
  spec: ScanSpec,
  parts: readonly ScanPart[],
): (ScanChunk | Promise<ScanChunk>)[] {
  const { where, byKey, keys, filter, distinct } = spec.selection;
  const needsObjects = Boolean(byKey || keys || filter || distinct) || spec.output === 'objects';
  return parts.map((part) => {
    const reader = new ChunkReader(store, cache, spec, part);
    const candidates = keys
      ? amongKeys(reader)
      : byKey
        ? intersect(reader, recentWrites)
        : reader.entries(where as Condition, part.span, part.countMax);
    const found = needsObjects ? Promise.resolve(candidates).then((listed) => recheck(reader, listed)) : candidates;
    return found instanceof Promise ? found.then((result: Found) => chunkOf(reader, result)) : chunkOf(reader, found);
  });
}

function chunkOf(reader: ChunkReader, { rows, rest, objects, isHeavy }: Found): ScanChunk {
  const { spec, entriesRead, objectsRead, expiredAt, hasProbed } = reader;
  const terms = spec.output === 'terms' ? tally(rows) : undefined;
  const [sent, count] = [isTally(spec) ? [] : rows, rows.length];
  return { rows: sent, rest, isHeavy, count, objects, terms, entriesRead, objectsRead, expiredAt, hasProbed };
}

/** The candidate rows of the keys that a query names. The index is read only to avoid reading many objects twice. */
async function amongKeys(reader: ChunkReader): Promise<Candidates> {
  const { selection, output } = reader.spec;
  const { where, byKey, keys, reverse } = selection;
  const { span, countMax } = reader.part;
  const own = new Map(keys!.filter(([, partition]) => reader.part.partitions.includes(partition)));
  const term = byKey ? '' : (where as Condition).onlyTerm;
  const found = new Map<Row, number>();
  let rest: Span | undefined;
  if (term !== undefined) {
    for (const [key, partition] of own) found.set(`${term}\0${key}`, partition);
  } else if (own.size > FETCH_COUNT * (output === 'objects' ? 1 : 16)) {
    const read = await reader.entries(where as Condition, span, countMax);
    for (const row of read.rows) if (own.has(keyOf(row))) found.set(row, own.get(keyOf(row))!);
    rest = read.rest;
  } else {
    for (const waiting = [...own]; waiting.length > 0; ) {
      const some = waiting.splice(0, FETCH_COUNT);
      for (const [at, object] of (await reader.objects(some)).entries()) {
        const [key, partition] = some[at]!;
        for (const row of object ? rowsOf(where as Condition, entriesIn(object), key) : []) found.set(row, partition);
      }
    }
    reader.objectBytes = 0;
  }
  return ordered(new Map([...found].filter(([row]) => contains(span, row))), span, rest, reverse, countMax);
}

function tally(rows: readonly Row[]): Map<ByteString, number> {
  const counts = new Map<ByteString, number>();
  for (const term of rows.map(termOf)) counts.set(term, (counts.get(term) ?? 0) + 1);
  return counts;
}

type Found = Pick<ScanChunk, 'rows' | 'rest' | 'objects' | 'isHeavy'>;

/** An object this many times a chunk's size is held back, or the merge would hold one for every vnode. */
const HEAVY_CHUNKS = 8;

/** An object, and the rows that it confirms. */
interface Rechecked {
  readonly object: MaybeObject;
  readonly rows: ReadonlySet<Row>;
}

/** Keeps the candidate rows that their objects confirm. Each is read once, so a returned value matches its row. */
async function recheck(reader: ChunkReader, candidates: Candidates): Promise<Found> {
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
