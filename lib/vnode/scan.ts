import type { ByteString } from '../bytes.js';
import { compileFilter } from '../filter/match.js';
import type { Condition } from '../index/condition.js';
import { matches, rowsOf } from '../index/expression.js';
import { beyond, contains, keyOf, type Row, termOf } from '../index/span.js';
import { entriesIn, type StoredObject } from '../object/record.js';
import type { Store } from '../runtime/store.js';
import type { ChangeFeed } from './changes.js';
import { narrow } from './narrow.js';
import { ordered, Reading } from './reading.js';
import { type Candidates, isTally, type ScanChunk, type ScanPart, type ScanSpec, type Selection } from './spec.js';

type Found = Pick<ScanChunk, 'rows' | 'rest' | 'objects'>;

/** One vnode's next chunk of a query. An object's entries are all here, so the whole query is worked out here. */
export async function scanVnode(store: Store, changes: ChangeFeed, spec: ScanSpec, part: ScanPart): Promise<ScanChunk> {
  const { selection, output } = spec;
  const { where, byKey, keys, filter, distinct } = selection;
  const reading = new Reading(store, spec, part);
  const candidates = await (keys
    ? amongKeys(reading)
    : byKey
      ? narrow(reading, changes)
      : reading.entries(where as Condition, part.span, part.countMax));
  const needsObjects = Boolean(byKey || keys || filter || distinct) || output === 'objects';
  const { rows, rest, objects }: Found = needsObjects ? await testObjects(reading, candidates) : candidates;
  const { entriesRead, objectsRead, hasProbed } = reading;
  const terms = output === 'terms' ? tally(rows) : undefined;
  const sent = isTally(spec) ? [] : rows;
  return { rows: sent, rest, count: rows.length, objects, terms, entriesRead, objectsRead, hasProbed };
}

/** The rows that the named keys would have. No index is read. */
async function amongKeys(reading: Reading): Promise<Candidates> {
  const { where, byKey, keys, reverse } = reading.spec.selection;
  const { span, countMax } = reading.part;
  const own = keys!.filter(([, partition]) => reading.part.partitions.includes(partition));
  const [names, partitions] = [own.map(([key]) => key), own.map(([, partition]) => partition)];
  const term = byKey ? '' : (where as Condition).onlyTerm;
  const found = new Map<Row, number>();
  for (let at = 0; at < own.length; ) {
    const rowsByKey =
      term === undefined
        ? (await reading.objects(names, partitions, at)).map(
            (object, index) => object && rowsOf(where as Condition, entriesIn(object), names[at + index]!),
          )
        : [[`${term}\0${names[at]}`]];
    for (const rows of rowsByKey) {
      for (const row of rows ?? []) if (contains(span, row)) found.set(row, partitions[at]!);
      at += 1;
    }
  }
  reading.objectBytes = 0;
  return ordered(found, span, undefined, reverse, Math.max(countMax, own.length));
}

/** Keeps the rows that their objects bear out. So a value that is returned has the term that found it. */
async function testObjects(reading: Reading, candidates: Candidates): Promise<Found> {
  const { selection, output } = reading.spec;
  const keys = candidates.rows.map(keyOf);
  const judge = judgeOf(selection);
  const rows: Row[] = [];
  const objects: StoredObject[] | undefined = output === 'objects' ? [] : undefined;
  for (let at = 0; at < keys.length; ) {
    if (reading.objectBytes > reading.part.bytesMax) {
      return { rows, objects, rest: beyond(reading.part.span, candidates.rows[at - 1]!, selection.reverse) };
    }
    for (const object of await reading.objects(keys, candidates.partitions, at)) {
      const row = candidates.rows[at]!;
      if (object && judge(row, keys[at]!, object)) {
        rows.push(row);
        objects?.push(object);
      }
      at += 1;
    }
  }
  return { rows, objects, rest: candidates.rest };
}

function judgeOf(selection: Selection): (row: Row, key: ByteString, object: StoredObject) => boolean {
  const { where, byKey, distinct, reverse, filter, encoding } = selection;
  const passes = filter && compileFilter(filter);
  const hasRow = (row: Row, key: ByteString, object: StoredObject): boolean => {
    if (byKey) return matches(where, entriesIn(object), key);
    const rows = rowsOf(where as Condition, entriesIn(object), key);
    // A key's first row in the whole query stands for it, so no page need remember the keys of earlier ones.
    return distinct ? rows.at(reverse ? -1 : 0) === row : rows.includes(row);
  };
  return (row, key, object) => hasRow(row, key, object) && (!passes || passes(key, object, encoding));
}

function tally(rows: readonly Row[]): Map<ByteString, number> {
  const counts = new Map<ByteString, number>();
  for (const term of rows.map(termOf)) counts.set(term, (counts.get(term) ?? 0) + 1);
  return counts;
}
