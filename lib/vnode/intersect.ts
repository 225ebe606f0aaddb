// Finds the candidate keys for an expression, in key order, using whichever conditions prove cheapest on this vnode.
// The order never depends on that choice, so each vnode, and each page, may choose afresh.
import { type Condition, EVERY_KEY } from '../index/condition.js';
import { type Expression, isCondition } from '../index/expression.js';
import type { Row } from '../index/term.js';
import type { ObjectId } from '../object/address.js';
import type { Candidates } from '../protocol/scan.js';
import { beyond, contains, overlap, prefixed, type Span } from '../util/bytes.js';
import { type ChunkReader, ordered } from './chunk-reader.js';

/** The candidates in a stretch of keys: `found` has every matching key before `rest`, with its partition. */
interface Window {
  readonly found: ReadonlyMap<Row, number>;
  readonly rest: Span | undefined;
  /** Whether a key is known not to match, even one within `rest`. */
  readonly excludes?: (row: Row) => boolean;
}

/** Testing this many objects costs less than reading another index. */
const FEW = 8;

export async function intersect(reader: ChunkReader, recentWrites: RecentWrites): Promise<Candidates> {
  const { bucket, where, reverse } = reader.spec.selection;
  const { vnode, partitions, span, countMax } = reader.part;
  const [window, changed] = await recentWrites.during(
    async () => (await windowOf(reader, where)) ?? (await windowOf(reader, EVERY_KEY))!,
  );
  const { rest } = window;
  const found = new Map(window.found);
  // An object that moved from one condition to another between two reads would be in neither.
  for (const [on, partition, , , id] of changed) {
    if (on !== vnode || !partitions.includes(partition) || !id.startsWith(bucket)) continue;
    const row = `\0${id.slice(bucket.length)}`;
    if (contains(span, row) && !(rest && contains(rest, row))) found.set(row, partition);
  }
  return ordered(found, span, rest, reverse, countMax);
}

/** Returns undefined if the indexes cannot bound the expression, or cannot do so within the budget. */
function windowOf(reader: ChunkReader, expression: Expression): Promise<Window | undefined> {
  if ('and' in expression) return windowOfAnd(reader, expression.and);
  if ('or' in expression) return windowOfOr(reader, expression.or);
  if (!isCondition(expression)) return Promise.resolve(undefined);
  return expression.onlyTerm === undefined
    ? windowOfRange(reader, expression)
    : windowOfTerm(reader, expression, expression.onlyTerm);
}

/** One term's entries are in key order already, so any number of them make a window. */
async function windowOfTerm(reader: ChunkReader, condition: Condition, term: string): Promise<Window> {
  const { span, countMax, probeMax } = reader.part;
  const read = await reader.entries(
    condition,
    overlap(prefixed(term, span), condition.span),
    Math.min(countMax, probeMax || countMax),
  );
  const found = new Map(read.rows.map((row, at) => [row.slice(term.length), read.partitions[at]!]));
  if (!read.rest) return { found, rest: undefined };
  const { reverse } = reader.spec.selection;
  const last = reverse ? read.rest.lt : read.rest.gte.slice(0, -1);
  return { found, rest: beyond(span, last.slice(term.length), reverse) };
}

/**
 * A range's entries are in term order, so they make a window only once all of them have been read. Each chunk reads
 * some more, whichever page it is for, and no entry is read twice while the range stays in the cache.
 */
async function windowOfRange(reader: ChunkReader, condition: Condition): Promise<Window | undefined> {
  const { span, probeMax, countMax, partitions } = reader.part;
  const { reverse } = reader.spec.selection;
  if (probeMax === 0) return;
  const range = reader.rangeOf(condition);
  const wasComplete = range.isComplete;
  if (!wasComplete && !range.isTooLarge) await reader.extend(range, condition, probeMax);
  // A range that is still incomplete counts too, so that the next chunk goes on reading it.
  reader.hasProbed ||= !range.isTooLarge;
  if (!range.isComplete) return;
  const { rows, more } = range.first(span, reverse, wasComplete ? countMax : Math.max(countMax, probeMax));
  if (wasComplete) reader.entriesRead += rows.length;
  const pairs = rows.map((row) => [row, range.partitions.get(row)!] as const);
  return {
    found: new Map(pairs.filter(([, partition]) => partitions.includes(partition))),
    rest: more ? beyond(span, rows.at(-1)!, reverse) : undefined,
    excludes: (row) => !range.partitions.has(row),
  };
}

function rulesOut({ found, rest, excludes }: Window, row: Row): boolean {
  return rest && contains(rest, row) ? (excludes?.(row) ?? false) : !found.has(row);
}

/** The part whose window reaches furthest on the same budget is the most selective. The other parts prune it. */
async function windowOfAnd(reader: ChunkReader, parts: readonly Expression[]): Promise<Window | undefined> {
  const isCheap = (part: Expression): number => Number(isCondition(part) && part.onlyTerm !== undefined);
  const windows: Window[] = [];
  for (const part of parts.toSorted((a, b) => isCheap(b) - isCheap(a))) {
    const window = await windowOf(reader, part);
    if (window) windows.push(window);
    if (window && !window.rest && window.found.size <= FEW) break;
  }
  const [best] = windows.sort(byReach);
  if (!best) return;
  const excludes = (row: Row): boolean => windows.some((window) => rulesOut(window, row));
  return { found: new Map([...best.found].filter(([row]) => !excludes(row))), rest: best.rest, excludes };
}

/** The union of the parts' windows, which reaches only as far as the shortest of them. */
async function windowOfOr(reader: ChunkReader, parts: readonly Expression[]): Promise<Window | undefined> {
  const windows: Window[] = [];
  for (const part of parts) {
    const window = await windowOf(reader, part);
    if (!window) return;
    windows.push(window);
  }
  const { rest } = windows.sort(byReach).at(-1)!;
  return {
    found: new Map(windows.flatMap(({ found }) => [...found].filter(([row]) => !(rest && contains(rest, row))))),
    rest,
    excludes: (row) => windows.every((window) => rulesOut(window, row)),
  };
}

/** Sorts the furthest first. Every `rest` has the same far end, so the smaller `rest` has got further. */
function byReach({ rest: one }: Window, { rest: other }: Window): number {
  if (!one || !other) return Number(Boolean(one)) - Number(Boolean(other));
  return Number(one.gte < other.gte || one.lt > other.lt) - Number(one.gte > other.gte || one.lt < other.lt);
}

/** Says that a vnode is storing a version of an object. The journal stores these tuples as they are. */
export type ObjectChange = readonly [vnode: number, partition: number, seqNo: number, deleted: boolean, id: ObjectId];

/** Tells a reader which objects were written while it read, since separate reads of a store share no snapshot. */
export class RecentWrites {
  readonly #watchers = new Set<(readonly ObjectChange[])[]>();
  #latest: readonly ObjectChange[] = [];

  /** Call before each batch is written. */
  announce(changes: readonly ObjectChange[]): void {
    this.#latest = changes;
    for (const seen of this.#watchers) seen.push(changes);
  }

  /** Call once that batch is written and applied to the cache. */
  noteWritten(): void {
    this.#latest = [];
  }

  /** Runs `read`, and also returns the changes that were being written meanwhile. */
  async during<Result>(read: () => Promise<Result>): Promise<[Result, ObjectChange[]]> {
    // The latest batch may still be on its way to the store.
    const seen = [this.#latest];
    this.#watchers.add(seen);
    try {
      return [await read(), seen.flat()];
    } finally {
      this.#watchers.delete(seen);
    }
  }
}
