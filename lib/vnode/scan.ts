// Answers a query on one node: finds each vnode's candidate rows, and rechecks them against their objects.
import type { Condition } from '../index/condition.js';
import { rowsOf } from '../index/expression.js';
import { keyOf, type Row, termOf } from '../index/term.js';
import { entriesIn } from '../object/record.js';
import { type Candidates, isTally, type ScanChunk, type ScanPart, type ScanSpec } from '../protocol/scan.js';
import type { Store } from '../runtime/store.js';
import type { ByteString } from '../util/bytes.js';
import { contains, type Span } from '../util/span.js';
import { ChunkReader, ordered } from './chunk-reader.js';
import { FETCH_COUNT } from './fold.js';
import type { IndexCache } from './index-cache.js';
import { intersect } from './intersect.js';
import type { RecentWrites } from './recent-writes.js';
import { type Found, recheck } from './recheck.js';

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
  const { spec } = reader;
  const { entriesRead, objectsRead, expiredAt, hasProbed } = reader;
  const terms = spec.output === 'terms' ? tally(rows) : undefined;
  const sent = isTally(spec) ? [] : rows;
  return {
    rows: sent,
    rest,
    isHeavy,
    count: rows.length,
    objects,
    terms,
    entriesRead,
    objectsRead,
    expiredAt,
    hasProbed,
  };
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
