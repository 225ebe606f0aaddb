import type { Condition } from '../index/condition.js';
import { rowTest } from '../index/expression.js';
import type { Row } from '../index/term.js';
import type { ObjectId } from '../object/address.js';
import { byWallClock, decodeRecord, hasExpired, latestPastExpiry, liveAt, type MaybeObject } from '../object/record.js';
import type { Candidates, ScanChunk, ScanPart, ScanSpec } from '../protocol/scan.js';
import { chunksOf, type Store } from '../runtime/store.js';
import { beyond, type ByteString, encodeShort, prefixed, type Span } from '../util/bytes.js';
import { checked } from './apply.js';
import type { IndexCache } from './index-cache.js';
import type { KeyRange } from './key-ranges.js';
import { checkEntry, entryExpiry, entryPartition, entryView, objectKey } from './keys.js';
import type { StoredNames } from './stored-names.js';

/** What a vnode has found for one chunk. */
export type Found = Pick<ScanChunk, 'rows' | 'rest' | 'objects' | 'isHeavy' | 'groups'>;

interface EntryRead {
  readonly countMax: number;
  readonly reverse: boolean;
  /** Other queries will use the rows, so those of other partitions and expired ones are kept too. */
  readonly isShared: boolean;
}

/** Does the reads for one chunk of a query on one vnode, and counts what they cost. */
export class ChunkReader {
  entriesRead = 0;
  objectsRead = 0;
  objectBytes = 0;
  expiredAt = 0;
  hasProbed = false;

  constructor(
    private readonly store: Store,
    private readonly cache: IndexCache,
    private readonly names: StoredNames,
    readonly spec: ScanSpec,
    readonly part: ScanPart,
    /** Lets other work run, if the node has kept it waiting. Reads from memory would otherwise never do so. */
    readonly yieldIfBusy: () => Promise<void> | undefined,
  ) {}

  /** Reads an index's next entries from one view, and keeps the part's own. From the cache, it answers at once. */
  entries(
    condition: Condition,
    span: Span,
    countMax: number,
    reverse = this.spec.selection.reverse,
  ): Candidates | Promise<Candidates> {
    return this.#collect(condition, span, { countMax, reverse, isShared: false });
  }

  /** Like `entries`, but it returns undefined where that would read the store. */
  cachedEntries(condition: Condition, span: Span, countMax: number): Candidates | undefined {
    return this.#fromMemory(condition, span, { countMax, reverse: this.spec.selection.reverse, isShared: false });
  }

  /** The keys that the node has cached for a condition's range on this vnode. */
  rangeOf(condition: Condition): KeyRange {
    const { index } = this.names.of(condition);
    return this.cache.ranges.open(index + encodeShort(this.part.vnode), condition);
  }

  /** Reads about `countMax` more entries into a range. */
  async extend(range: KeyRange, condition: Condition, countMax: number): Promise<void> {
    const [before, { reverse }] = [this.entriesRead, this.spec.selection];
    const countEach = Math.ceil(countMax / Math.sqrt(range.spans.length));
    await Promise.all(
      range.unread.map(async (span, at) => {
        if (!span) return;
        const read = await this.#collect(condition, span, { countMax: countEach, reverse, isShared: true });
        for (const [index, row] of read.rows.entries()) range.add(row, read.partitions[index]!);
        // Another query may have read this span meanwhile.
        if (range.unread[at] === span || !read.rest) range.unread[at] = read.rest;
      }),
    );
    this.cache.ranges.noteRead(range, this.entriesRead - before);
  }

  #collect(condition: Condition, span: Span, read: EntryRead): Candidates | Promise<Candidates> {
    return this.#fromMemory(condition, span, read) ?? this.#fromStore(condition, span, read);
  }

  #fromMemory(condition: Condition, span: Span, { countMax, reverse, isShared }: EntryRead): Candidates | undefined {
    const { vnode, bytesMax } = this.part;
    const { index, termHash } = this.names.of(condition);
    if (termHash !== undefined && !this.cache.mayHave(termHash, vnode)) return NO_CANDIDATES;
    const [cached, { entriesRead }] = [this.cache.indexAt(index), this];
    if (!cached) return undefined;
    const collector = new RowCollector(this, condition, isShared);
    let bytes = 0;
    const more = cached.scan(vnode, span, reverse, countMax, (row, partition, expiresAt, view) => {
      collector.offer(row, partition, expiresAt, view);
      return (bytes += row.length + (view?.length ?? 0)) <= bytesMax;
    });
    if (more === undefined) {
      // The cache had only the start of the range, and the store will be read for all of it.
      this.entriesRead = entriesRead;
      return undefined;
    }
    this.cache.pool.hits += 1;
    return collector.end(span, more, reverse);
  }

  async #fromStore(condition: Condition, span: Span, { countMax, reverse, isShared }: EntryRead): Promise<Candidates> {
    const { vnode, bytesMax } = this.part;
    const { index } = this.names.of(condition);
    this.cache.pool.misses += 1;
    const collector = new RowCollector(this, condition, isShared);
    const prefix = index + encodeShort(vnode);
    const { pairs, more } = await this.store.readText(prefixed(prefix, span), { countMax, bytesMax, reverse });
    for (const [key, value] of pairs) {
      const row = key.slice(prefix.length);
      checkEntry(row, value);
      collector.offer(row, entryPartition(value), entryExpiry(value), entryView(value));
    }
    collector.end(span, more, reverse);
    this.cache.demand.noteMiss(index, vnode, span, collector.rest, reverse);
    return collector;
  }

  /** Reads the live objects for some keys. Ask for only a few at once, because their sizes are not known. */
  async objects(keys: readonly (readonly [key: ByteString, partition: number])[]): Promise<MaybeObject[]> {
    const { vnode } = this.part;
    const ids = keys.map(([key]) => this.spec.selection.bucket + key);
    const records = await this.store.getMany(
      keys.map(([, partition], at) => objectKey({ vnode, partition }, ids[at]!)),
    );
    return records.map((record, index) => this.#decode(ids[index]!, record));
  }

  /**
   * Reads the live objects for keys of one partition, a batch at a time in their stored order. It stops early where most
   * records are of other keys, as tombstones are.
   */
  async *objectsInOrder(
    partition: number,
    keys: readonly ByteString[],
  ): AsyncGenerator<[ByteString, MaybeObject][], void> {
    const { bucket } = this.spec.selection;
    const prefix = objectKey({ vnode: this.part.vnode, partition }, bucket);
    const [sorted, wanted] = [keys.toSorted(), new Set(keys)];
    const span = { gte: prefix + sorted[0]!, lt: `${prefix}${sorted.at(-1)!}\0` };
    const bounds = { countMax: keys.length, bytesMax: IN_ORDER_BYTES_MAX };
    for await (const pairs of chunksOf(span, (rest) => this.store.readBytes(rest, bounds))) {
      const found: [ByteString, MaybeObject][] = [];
      for (const [stored, record] of pairs) {
        const key = stored.slice(prefix.length);
        if (wanted.has(key)) found.push([key, this.#decode(bucket + key, record)]);
      }
      yield found;
      if (2 * found.length < pairs.length) return;
    }
  }

  #decode(id: ObjectId, record: Uint8Array | undefined): MaybeObject {
    this.objectsRead += 1;
    this.objectBytes += record?.length ?? 0;
    const { now, timeOffset = 0 } = this.spec;
    const object = record && decodeRecord(checked(id, record));
    const live = liveAt(object, now);
    if (live !== object) this.expiredAt = Math.max(this.expiredAt, latestPastExpiry(object, now));
    const shown = this.spec.selection.isOfFeed ? (live ?? object) : live;
    return shown && byWallClock(shown, timeOffset);
  }
}

const IN_ORDER_BYTES_MAX = 64 << 10;
const NO_CANDIDATES: Candidates = { rows: [], partitions: [], rest: undefined };

/** Keeps the entries of one read that the query wants. */
class RowCollector implements Candidates {
  readonly rows: Row[] = [];
  readonly partitions: number[] = [];
  views: (ByteString | undefined)[] | undefined;
  rest: Span | undefined;
  readonly #test: ((row: Row) => boolean) | undefined;
  #last: Row = '';

  constructor(
    private readonly reader: ChunkReader,
    condition: Condition,
    private readonly isShared: boolean,
  ) {
    // A region's cells show only that it may hold the point, so the exact test is left to the recheck.
    this.#test = condition.place?.test.op === 'contains' ? undefined : rowTest(condition);
  }

  offer(row: Row, partition: number, expiresAt: number, view: ByteString | undefined): void {
    const reader = this.reader;
    reader.entriesRead += 1;
    this.#last = row;
    if (!this.isShared && !reader.part.partitions.includes(partition)) return;
    if (!this.isShared && hasExpired(expiresAt, reader.spec.now))
      return void (reader.expiredAt = Math.max(reader.expiredAt, expiresAt));
    if (this.#test && !this.#test(row)) return;
    if (view !== undefined) (this.views ??= [])[this.rows.length] = view;
    this.rows.push(row);
    this.partitions.push(partition);
  }

  end(span: Span, more: boolean, reverse: boolean): this {
    if (more) this.rest = beyond(span, this.#last, reverse);
    return this;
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
