import type { ByteString } from '../bytes.js';
import { compileFilter } from '../filter/match.js';
import type { Condition } from '../index/condition.js';
import { matches, rowsOf } from '../index/expression.js';
import { beyond, contains, from, keyOf, type Row, type Span, termOf } from '../index/span.js';
import { entriesIn, type StoredObject } from '../object/record.js';
import type { Store } from '../runtime/store.js';
import type { ChangeFeed } from './changes.js';
import { FETCH_COUNT } from './fold.js';
import type { Mirror } from './mirror.js';
import { narrow } from './narrow.js';
import { ordered, Reading } from './reading.js';
import { type Candidates, isTally, type ScanChunk, type ScanPart, type ScanSpec, type Selection } from './spec.js';

type Found = Pick<ScanChunk, 'rows' | 'rest' | 'objects' | 'isHeavy'>;

/** An object this many times a chunk's size is held back, or the merge would hold one for every vnode. */
const HEAVY_CHUNKS = 8;

/**
 * Each vnode's next chunk of a query. An object's entries are all on its vnode, so the whole query is worked out there.
 * A chunk that needs no reading of the store is there at once.
 */
export function scanVnodes(
  store: Store,
  mirror: Mirror,
  changes: ChangeFeed,
  spec: ScanSpec,
  parts: readonly ScanPart[],
): (ScanChunk | Promise<ScanChunk>)[] {
  const { where, byKey, keys, filter, distinct } = spec.selection;
  const needsObjects = Boolean(byKey || keys || filter || distinct) || spec.output === 'objects';
  return parts.map((part) => {
    const reading = new Reading(store, mirror, spec, part);
    const candidates = keys
      ? amongKeys(reading)
      : byKey
        ? narrow(reading, changes)
        : reading.entries(where as Condition, part.span, part.countMax);
    const found = needsObjects
      ? Promise.resolve(candidates).then((listed) => testObjects(reading, listed))
      : candidates;
    return found instanceof Promise ? found.then((result: Found) => chunkOf(reading, result)) : chunkOf(reading, found);
  });
}

function chunkOf(reading: Reading, { rows, rest, objects, isHeavy }: Found): ScanChunk {
  const { spec } = reading;
  const { entriesRead, objectsRead, hasProbed } = reading;
  const terms = spec.output === 'terms' ? tally(rows) : undefined;
  const sent = isTally(spec) ? [] : rows;
  return { rows: sent, rest, isHeavy, count: rows.length, objects, terms, entriesRead, objectsRead, hasProbed };
}

/** The rows that the named keys would have. No index is read, unless that spares reading many large objects twice. */
async function amongKeys(reading: Reading): Promise<Candidates> {
  const { selection, output } = reading.spec;
  const { where, byKey, keys, reverse } = selection;
  const { span, countMax } = reading.part;
  const own = new Map(keys!.filter(([, partition]) => reading.part.partitions.includes(partition)));
  const term = byKey ? '' : (where as Condition).onlyTerm;
  const found = new Map<Row, number>();
  let rest: Span | undefined;
  if (term !== undefined) {
    for (const [key, partition] of own) found.set(`${term}\0${key}`, partition);
  } else if (own.size > FETCH_COUNT * (output === 'objects' ? 1 : 16)) {
    const read = await reading.entries(where as Condition, span, countMax);
    for (const row of read.rows) if (own.has(keyOf(row))) found.set(row, own.get(keyOf(row))!);
    rest = read.rest;
  } else {
    for (const waiting = [...own]; waiting.length > 0; ) {
      const some = waiting.splice(0, FETCH_COUNT);
      for (const [at, object] of (await reading.objects(some)).entries()) {
        const [key, partition] = some[at]!;
        for (const row of object ? rowsOf(where as Condition, entriesIn(object), key) : []) found.set(row, partition);
      }
    }
    reading.objectBytes = 0;
  }
  return ordered(new Map([...found].filter(([row]) => contains(span, row))), span, rest, reverse, countMax);
}

/** An object, and the rows that it bears out. */
interface Judged {
  readonly object: StoredObject | undefined;
  readonly rows: ReadonlySet<Row>;
}

/** Keeps the rows that their objects bear out, reading each object once. So a value that is returned has its row's term. */
async function testObjects(reading: Reading, candidates: Candidates): Promise<Found> {
  const { selection, output } = reading.spec;
  const keys = candidates.rows.map(keyOf);
  const unread = [...new Map(keys.map((key, at) => [key, candidates.partitions[at]!]))].reverse();
  const judged = new Map<ByteString, Judged>();
  const rows: Row[] = [];
  const objects: StoredObject[] | undefined = output === 'objects' ? [] : undefined;
  const { span, bytesMax } = reading.part;
  const { reverse } = selection;
  let [sentBytes, isHeavy] = [0, false];
  for (const [at, row] of candidates.rows.entries()) {
    if (isHeavy) return { rows, objects, rest: from(span, row, reverse), isHeavy };
    const isJudged = judged.has(keys[at]!);
    // Another chunk would have to read all the named objects again.
    const hasReadEnough = !isJudged && (objects || !selection.keys) && reading.objectBytes > bytesMax;
    if (hasReadEnough || sentBytes > bytesMax)
      return { rows, objects, rest: beyond(span, candidates.rows[at - 1]!, reverse) };
    if (!isJudged) await judge(reading, unread.splice(-fetchCount(reading, judged.size)), judged);
    const { object, rows: borneOut } = judged.get(keys[at]!)!;
    if (!borneOut.has(row)) continue;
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

/** As many objects as are likely to fit in the chunk, going by those read so far. */
function fetchCount({ objectBytes, part }: Reading, read: number): number {
  const likely = read === 0 ? 1 : Math.ceil(((part.bytesMax - objectBytes) * read) / (objectBytes + 1));
  return Math.max(1, Math.min(FETCH_COUNT, likely));
}

async function judge(
  reading: Reading,
  keys: readonly (readonly [key: ByteString, partition: number])[],
  judged: Map<ByteString, Judged>,
): Promise<void> {
  const { selection, output } = reading.spec;
  for (const [at, object] of (await reading.objects(keys)).entries()) {
    const [key] = keys[at]!;
    const rows = new Set(object && rowsBorneOut(selection, key, object));
    judged.set(key, { object: output === 'objects' ? object : undefined, rows });
  }
}

function rowsBorneOut(selection: Selection, key: ByteString, object: StoredObject): Row[] {
  const { where, byKey, distinct, reverse, filter, encoding } = selection;
  const entries = entriesIn(object);
  const rows = byKey ? (matches(where, entries, key) ? [`\0${key}`] : []) : rowsOf(where as Condition, entries, key);
  if (rows.length === 0 || (filter && !compileFilter(filter)(key, object, encoding))) return [];
  // A key's first row in the whole query stands for it, so no page need remember the keys of earlier ones.
  return distinct ? [rows.at(reverse ? -1 : 0)!] : rows;
}

function tally(rows: readonly Row[]): Map<ByteString, number> {
  const counts = new Map<ByteString, number>();
  for (const term of rows.map(termOf)) counts.set(term, (counts.get(term) ?? 0) + 1);
  return counts;
}
