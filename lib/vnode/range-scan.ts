// Answers one chunk of a query by value on one vnode. It reads the plan's ranges, and keeps the best rows that they lead
// to. Where a range is ordered, it stops as soon as no unread entry could do better.
import { addValue, type Aggregation, type Groups, inputPaths } from '../document/aggregate.js';
import { viewOf } from '../document/field-index.js';
import { entriesFor, type IndexRange, isBackwards, rowsLeft } from '../document/ranges.js';
import { isKeyField, keyOf } from '../index/term.js';
import { sizeOf } from '../object/change.js';
import type { MaybeObject, StoredObject } from '../object/record.js';
import { decodeView, objectOfView } from '../object/view.js';
import { isRanked, isTally } from '../protocol/scan.js';
import { type ByteString, isEmpty, roughBytes, type Span, widest } from '../util/bytes.js';
import { allEnded } from '../util/mutex.js';
import { BestRows } from './best-rows.js';
import type { ChunkReader, Found } from './chunk-reader.js';
import { FETCH_COUNT } from './fold.js';
import type { RecentWrites } from './intersect.js';
import { type Match, matchOf, matchOfView } from './match.js';

/** What is kept with a row for the output, if anything: its object, its view, or the value to aggregate. */
interface Payload {
  readonly object?: StoredObject;
  readonly view?: ByteString;
  readonly value?: unknown;
}

const BARE: Payload = {};

/** An object weighs this many entries in the race between two routes. */
const OBJECT_COST = 4;
const READ_COUNT_MAX = 1024;
const READS_AT_ONCE = 16;
/** From this many keys in a row, reading their objects in stored order costs less than fetching each. */
const IN_ORDER_MIN = 32;
/** A chunk that has got somewhere ends after this much work, so that a query which finds little can still be stopped. */
const CHUNK_COST_MAX = 8192;
/** A small object that had to be read is sent along with a small chunk. Any other is fetched once its row is given out. */
const [CARRIED_BYTES_MAX, CARRYING_COUNT_MAX] = [4096, 1024];

export async function scanRanges(reader: ChunkReader, recentWrites: RecentWrites): Promise<Found> {
  const { bucket, keys = [] } = reader.spec.selection;
  const { vnode, partitions } = reader.part;
  const [pass, changed] = await recentWrites.during(() => race(reader));
  // An entry that moved while the ranges were read may have been in none of the reads.
  const moved = changed.filter(([on, , , , id]) => on === vnode && id.startsWith(bucket));
  const others = [...keys, ...moved.map(([, partition, , , id]) => [id.slice(bucket.length), partition] as const)];
  await pass.visit(others.filter(([, partition]) => partitions.includes(partition)));
  return pass.finish();
}

/** Returns the first pass to have a chunk. The rival gets as much work as the other has had beyond its head start. */
async function race(reader: ChunkReader): Promise<Pass> {
  const { ranges, rival } = reader.spec.access!;
  const headStart = rival ? Math.max(rival.headStart, 8 * reader.part.countMax) : Infinity;
  const main = new Pass(reader, ranges, headStart);
  let other: Pass | undefined;
  const isOver = (pass: Pass): boolean => pass.isDone || (!rival && pass.hasDoneEnough);
  for (let pass = main; !isOver(pass); ) {
    pass = main.cost > headStart + (other?.cost ?? 0) ? (other ??= new Pass(reader, rival!.ranges, 0)) : main;
    await pass.step();
  }
  return other?.isDone ? other : main;
}

/** A range that is being read. */
interface Cursor {
  readonly range: IndexRange;
  unread: Span;
  /** Where the rows of its unread entries can lie. */
  rest: Span;
  countMax: number;
}

/** One reading of a route's ranges. */
class Pass {
  cost = 0;
  #cursors: Cursor[];
  readonly #best: BestRows<Payload>;
  readonly #isRanked: boolean;
  #inputPaths: ReturnType<typeof inputPaths> | undefined;

  /** A range in no order is read to its end, in reads of `firstCount` entries at first. */
  constructor(
    private readonly reader: ChunkReader,
    ranges: readonly IndexRange[],
    firstCount: number,
  ) {
    const { part, spec } = reader;
    this.#best = new BestRows(part, spec.selection.reverse);
    this.#isRanked = isRanked(spec.selection);
    const share = Math.ceil(part.countMax / Math.max(1, ranges.filter(({ order }) => order).length));
    const cursors = ranges.map((range) => {
      // Where entries can tie, only the next one shows that a tie has ended.
      const count = range.order ? share + Number(!range.order.isTotal) : Math.max(share, firstCount);
      return {
        range,
        unread: entriesFor(range, part.span),
        rest: part.span,
        countMax: Math.min(READ_COUNT_MAX, count),
      };
    });
    this.#cursors = cursors.filter(({ unread }) => !isEmpty(unread));
  }

  get isDone(): boolean {
    return !this.#cursors.some((cursor) => this.#matters(cursor));
  }

  get hasDoneEnough(): boolean {
    return this.cost > CHUNK_COST_MAX && this.#cursors.every((cursor) => this.#hasMoved(cursor));
  }

  /** Reads on in the ranges that are furthest behind. */
  async step(): Promise<void> {
    const { reader } = this;
    const before = reader.entriesRead + OBJECT_COST * reader.objectsRead;
    const lag = ({ rest }: Cursor): ByteString => (reader.spec.selection.reverse ? rest.lt : rest.gte);
    const sign = reader.spec.selection.reverse ? -1 : 1;
    const due = this.#cursors.filter((cursor) => this.#matters(cursor));
    due.sort((one, other) => sign * (Number(lag(one) > lag(other)) - Number(lag(one) < lag(other))));
    await allEnded(due.slice(0, READS_AT_ONCE).map((cursor) => this.#read(cursor)));
    this.#cursors = this.#cursors.filter(({ unread, rest }) => !isEmpty(unread) && !isEmpty(rest));
    this.cost += reader.entriesRead + OBJECT_COST * reader.objectsRead - before;
    await reader.yieldIfBusy();
  }

  /** Reads objects, and offers the rows that they have. */
  async visit(keys: readonly (readonly [key: ByteString, partition: number])[]): Promise<void> {
    const { reader } = this;
    for (const waiting = [...new Map(keys)].reverse(); waiting.length > 0; await reader.yieldIfBusy()) {
      const some = waiting.splice(-FETCH_COUNT).filter(([key]) => this.#wants(key));
      for (const [at, object] of (await reader.objects(some)).entries()) this.#offerObject(some[at]![0], object);
    }
  }

  finish(): Found {
    const { spec } = this.reader;
    const { rows, payloads, rest } = this.#best.finish(
      widest(this.#cursors.map((cursor) => cursor.rest)),
      !isTally(spec),
    );
    if (spec.output === 'objects')
      return { rows, rest, objects: payloads.map(({ object, view }) => (view ? objectOfView(view) : object)) };
    if (!spec.aggregation) return { rows, rest };
    const groups: Groups = new Map();
    for (const { value } of payloads) addValue(groups, spec.aggregation, value);
    return { rows, rest, groups };
  }

  #hasMoved({ rest }: Cursor): boolean {
    const { span } = this.reader.part;
    return rest.gte !== span.gte || rest.lt !== span.lt;
  }

  #matters(cursor: Cursor): boolean {
    return !this.#hasMoved(cursor) || this.#best.couldTake(cursor.rest);
  }

  /** In the order of keys, a row's place is known before its value is. */
  #wants(key: ByteString): boolean {
    return this.#isRanked || this.#best.wants(`\0${key}`);
  }

  async #read(cursor: Cursor): Promise<void> {
    const { range, unread, countMax } = cursor;
    const { selection } = this.reader.spec;
    const backwards = isBackwards(range, selection.reverse);
    const { rows, partitions, views, rest } = await this.reader.entries(range.condition, unread, countMax, backwards);
    const undecided: [ByteString, number][] = [];
    for (const [at, row] of rows.entries()) {
      const key = keyOf(row);
      if (!this.#wants(key)) continue;
      const view = range.view === 'nothing' ? undefined : views?.[at];
      if (view === undefined) undecided.push([key, partitions[at]!]);
      else this.#offerView(key, view, range);
    }
    const isDense = isKeyField(range.condition.field) && range.condition.regex === undefined;
    await (isDense && undecided.length >= IN_ORDER_MIN ? this.#visitInOrder(undecided) : this.visit(undecided));
    cursor.unread = rest ?? NOTHING;
    if (rest) cursor.rest = rowsLeft(range, cursor.rest, rest, selection.reverse);
    cursor.countMax = Math.min(READ_COUNT_MAX, countMax * 2);
  }

  /** Like `visit`, for a run of keys with no live ones between them. */
  async #visitInOrder(keys: readonly (readonly [key: ByteString, partition: number])[]): Promise<void> {
    const unread = new Map(keys);
    for (const partition of this.reader.part.partitions) {
      const own = keys.filter(([, its]) => its === partition).map(([key]) => key);
      if (own.length === 0) continue;
      for await (const found of this.reader.objectsInOrder(partition, own)) {
        for (const [key, object] of found) {
          unread.delete(key);
          this.#offerObject(key, object);
        }
        await this.reader.yieldIfBusy();
      }
    }
    await this.visit([...unread]);
  }

  #offerObject(key: ByteString, object: MaybeObject): void {
    const { spec, part } = this.reader;
    const match = object && matchOf(spec.selection, key, object);
    if (!match) return;
    if (spec.aggregation) return this.#offerValue(match, spec.aggregation);
    const bytes = sizeOf(object.siblings);
    const isCarried = spec.output === 'objects' && part.countMax <= CARRYING_COUNT_MAX && bytes <= CARRIED_BYTES_MAX;
    if (isCarried) this.#best.offer(match.rows[0]!, { object }, bytes);
    else this.#best.offer(match.rows[0]!, BARE);
  }

  #offerView(key: ByteString, view: ByteString, range: IndexRange): void {
    const { selection, output, aggregation } = this.reader.spec;
    const match = matchOfView(selection, key, decodeView(view));
    if (!match) return;
    if (aggregation) this.#best.offer(match.rows[0]!, { value: match.value }, view.length);
    else if (output === 'objects' && range.view === 'values') this.#best.offer(match.rows[0]!, { view }, view.length);
    else this.#best.offer(match.rows[0]!, BARE);
  }

  #offerValue({ rows, value }: Match, aggregation: Aggregation): void {
    const inputs = viewOf(value, (this.#inputPaths ??= inputPaths(aggregation)));
    this.#best.offer(rows[0]!, { value: inputs }, roughBytes(inputs));
  }
}

const NOTHING: Span = { gte: '', lt: '' };
