// A range of an index, and how the order of its entries bears on the order of a query's rows.
// A row is its sort term, a zero byte and its key, whatever index finds it. So a position outlasts any change of plan.
import type { Condition } from '../index/condition.js';
import { AFTER, beyond, type ByteString, overlap, prefixed, type Span, startingWith } from '../util/bytes.js';
import { flip, headOf } from './tuple.js';

export interface IndexRange {
  readonly condition: Condition;
  /** What an entry's view shows: not enough, whether and where its object has a row, or that and the values too. */
  readonly view: 'nothing' | 'row' | 'values';
  /** Undefined if the entries come in no useful order. */
  readonly order?: RangeOrder | undefined;
}

/** After `prefix`, each entry starts with the first `columns` components of its row, or with `isFlipped`, their reverse. */
export interface RangeOrder {
  readonly prefix: ByteString;
  readonly columns: number;
  readonly isFlipped: boolean;
  /** What follows the prefix is the whole row. Otherwise entries that tie on the columns come in any order. */
  readonly isTotal: boolean;
}

/** The entries to read for the rows of a span. */
export function entriesFor({ condition, order }: IndexRange, rows: Span): Span {
  if (!order) return condition.span;
  const { prefix, columns, isFlipped, isTotal } = order;
  const [low, high] = [headOf(rows.gte, columns), headOf(rows.lt, columns)];
  const ties = isFlipped ? { gte: flip(high), lt: flip(low) + AFTER } : { gte: low, lt: high + AFTER };
  return overlap(condition.span, prefixed(prefix, isTotal ? rows : ties));
}

/** Whether a range is read from its end, for a query in this direction. */
export function isBackwards({ order }: IndexRange, reverse: boolean): boolean {
  return reverse !== (order?.isFlipped ?? false);
}

/** The part of a span of rows that the entries which are still `unread` can add to. */
export function rowsLeft(range: IndexRange, rows: Span, unread: Span, reverse: boolean): Span {
  const { order } = range;
  if (!order) return rows;
  const last = isBackwards(range, reverse) ? unread.lt : unread.gte.slice(0, -1);
  const tail = last.slice(order.prefix.length);
  if (order.isTotal) return beyond(rows, tail, reverse);
  const head = headOf(tail, order.columns);
  const ties = startingWith(order.isFlipped ? flip(head) : head);
  return overlap(rows, reverse ? { gte: '', lt: ties.lt } : { gte: ties.gte, lt: AFTER });
}
