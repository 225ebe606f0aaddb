import { type ByteString, encodeShort } from '../bytes.js';
import type { Condition } from '../index/condition.js';
import { rowTest } from '../index/expression.js';
import { beyond, prefixed, type Row, type Span } from '../index/span.js';
import { hasExpired, liveAt } from '../object/expiry.js';
import { decodeRecord, type StoredObject } from '../object/record.js';
import { type Store, StoreError } from '../runtime/store.js';
import { checked } from './apply.js';
import { entryExpiry, entryPartition, isEntryIntact } from './entry.js';
import { indexPrefix, objectKey } from './keys.js';
import type { Candidates, ScanPart, ScanSpec } from './spec.js';

/** The reads of one chunk of a query on one vnode, with what they have cost. */
export class Reading {
  readonly spec: ScanSpec;
  readonly part: ScanPart;
  readonly #store: Store;
  entriesRead = 0;
  objectsRead = 0;
  objectBytes = 0;
  hasProbed = false;

  constructor(store: Store, spec: ScanSpec, part: ScanPart) {
    this.#store = store;
    this.spec = spec;
    this.part = part;
  }

  /** The rows of the part's partitions among the next entries of an index, from one view of the store. */
  async entries(condition: Condition, span: Span, countMax: number): Promise<Candidates> {
    const { bucket, reverse } = this.spec.selection;
    const { vnode, bytesMax, partitions: wanted } = this.part;
    const prefix = indexPrefix(bucket, condition.field.bytes) + encodeShort(vnode);
    const { pairs, more } = await this.#store.readText(prefixed(prefix, span), { countMax, bytesMax, reverse });
    // A region's cells say only that it may hold the point.
    const test = condition.place?.test.op === 'contains' ? undefined : rowTest(condition);
    const { now } = this.spec;
    const rows: Row[] = [];
    const partitions: number[] = [];
    let row = '';
    for (const [key, value] of pairs) {
      row = key.slice(prefix.length);
      if (!isEntryIntact(row, value)) throw new StoreError('damaged', 'an index entry fails its checksum');
      const partition = entryPartition(value);
      if (!wanted.includes(partition) || hasExpired(entryExpiry(value), now) || (test && !test(row))) continue;
      rows.push(row);
      partitions.push(partition);
    }
    this.entriesRead += pairs.length;
    return { rows, partitions, rest: more ? beyond(span, row, reverse) : undefined };
  }

  /** The live objects for some keys. Ask for only a few at once, because their sizes are not known. */
  async objects(
    keys: readonly (readonly [key: ByteString, partition: number])[],
  ): Promise<(StoredObject | undefined)[]> {
    const { vnode } = this.part;
    const ids = keys.map(([key]) => this.spec.selection.bucket + key);
    const records = await this.#store.getMany(
      keys.map(([, partition], at) => objectKey({ vnode, partition }, ids[at]!)),
    );
    this.objectsRead += records.length;
    return records.map((record, index) => {
      this.objectBytes += record?.length ?? 0;
      return liveAt(record && decodeRecord(checked(ids[index]!, record)), this.spec.now);
    });
  }
}

/** Puts rows and their partitions in the query's order, and keeps the first `countMax`. */
export function ordered(
  found: ReadonlyMap<Row, number>,
  span: Span,
  rest: Span | undefined,
  reverse: boolean,
  countMax: number,
): Candidates {
  const all = [...found.keys()].sort();
  if (reverse) all.reverse();
  const rows = all.slice(0, countMax);
  const partitions = rows.map((row) => found.get(row)!);
  return { rows, partitions, rest: rows.length < all.length ? beyond(span, rows.at(-1)!, reverse) : rest };
}
