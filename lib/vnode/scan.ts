// Answers a query on one node: finds each vnode's candidate rows, and rechecks them against their objects.
import type { Condition } from '../index/condition.js';
import { rowsOf } from '../index/expression.js';
import { keyOf, type Row, termOf } from '../index/term.js';
import { entriesIn, type MaybeObject, type StoredObject } from '../object/record.js';
import { type Candidates, isTally, type ScanChunk, type ScanPart, type ScanSpec } from '../protocol/scan.js';
import { beyond, type ByteString, contains, from, type Span } from '../util/bytes.js';
import { assert, RingdexError } from '../util/errors.js';
import { Mutex } from '../util/mutex.js';
import { type ChunkReader, type Found, ordered } from './chunk-reader.js';
import { FETCH_COUNT } from './fold.js';
import { intersect, type RecentWrites } from './intersect.js';
import { matchOf } from './match.js';
import { nearestCandidates } from './nearest.js';
import { scanOrdered } from './ordered-scan.js';
import { scanRanges } from './range-scan.js';

/**
 * Returns each vnode's next chunk of a query. An object's entries are all on its vnode, so the whole query is evaluated
 * there. A chunk that the cache can answer is returned directly, and not as a promise.
 */
export function scanVnodes(
  readerOf: (part: ScanPart) => ChunkReader,
  recentWrites: RecentWrites,
  spec: ScanSpec,
  parts: readonly ScanPart[],
): (ScanChunk | Promise<ScanChunk>)[] {
  const { byKey, byValue, keys, filter, distinct } = spec.selection;
  const needsObjects = Boolean(byKey || byValue || keys || filter || distinct) || spec.output === 'objects';
  // A costly tally holds many rows until it has counted them, so the node's vnodes take turns.
  const turns = spec.access?.isCostly && isTally(spec) ? new Mutex() : undefined;
  return parts.map((part) => {
    const reader = readerOf(part);
    const toChunk = (found: Found): ScanChunk => chunkOf(reader, found);
    const refuse = (error: unknown): ScanChunk => ({
      ...toChunk({ rows: [], rest: undefined }),
      refusal: refusalOf(error),
    });
    if (spec.access) {
      try {
        const found = scanOrdered(reader);
        if (found) return toChunk(found);
      } catch (error) {
        return refuse(error);
      }
      const scan = (): Promise<Found> => scanRanges(reader, recentWrites);
      return (turns?.run(scan) ?? scan()).then(toChunk, refuse);
    }
    const candidates = candidatesOf(reader, recentWrites);
    if (!needsObjects) return candidates instanceof Promise ? candidates.then(toChunk) : toChunk(candidates);
    return Promise.resolve(candidates)
      .then((listed) => recheck(reader, listed))
      .then(toChunk, refuse);
  });
}

function candidatesOf(reader: ChunkReader, recentWrites: RecentWrites): Candidates | Promise<Candidates> {
  const { listed, selection } = reader.spec;
  const { span, countMax, partitions } = reader.part;
  if (listed) {
    const own = listed.filter(([row, partition]) => partitions.includes(partition) && contains(span, row));
    return ordered(new Map(own), span, undefined, selection.reverse, countMax);
  }
  if (selection.keys) return amongKeys(reader);
  if (selection.nearest) return nearestCandidates(reader, selection.nearest);
  return selection.byKey
    ? intersect(reader, recentWrites)
    : reader.entries(selection.where as Condition, span, countMax);
}

/** A stored value can be beyond what a query may sort or group, or be nested too deeply to walk. Any other error goes on. */
function refusalOf(error: unknown): ScanChunk['refusal'] {
  if (error instanceof RingdexError) return { code: error.code, message: error.message };
  if (!(error instanceof RangeError && error.message.includes('call stack'))) throw error;
  return { code: 'LIMIT_EXCEEDED', message: 'a value is nested too deeply for this query' };
}

function chunkOf(reader: ChunkReader, { rows, rest, objects, isHeavy, groups }: Found): ScanChunk {
  const { spec, entriesRead, objectsRead, expiredAt, hasProbed } = reader;
  const terms = spec.output === 'terms' ? tally(rows) : undefined;
  const [sent, count] = [isTally(spec) ? [] : rows, rows.length];
  return { rows: sent, rest, isHeavy, count, objects, terms, groups, entriesRead, objectsRead, expiredAt, hasProbed };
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
    const rows = new Set(object && matchOf(selection, key, object)?.rows);
    rechecked.set(key, { object: output === 'objects' ? object : undefined, rows });
  }
}
