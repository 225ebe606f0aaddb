import { type Expression, isCondition } from '../index/expression.js';
import type { Row } from '../util/span.js';
import { binaryTerm, encodeTerm } from '../index/term.js';
import { sizeOf } from '../object/change.js';
import type { StoredObject } from '../object/record.js';
import { WIRE, type WireQueryOptions } from './wire.js';

/** The condition, less its rows up to the one that a protocol's own continuation names. */
export function startingAfter(condition: Expression, options: WireQueryOptions): Expression {
  const after = options[WIRE]?.after;
  if (!after || !isCondition(condition)) return condition;
  const { field, span } = condition;
  const term = field.name === '$key' ? '' : encodeTerm(field.kind, after.term, 'the continuation');
  const gte = `${term}\0${binaryTerm(after.key, 'the continuation')}\0`;
  return gte > span.gte ? { ...condition, span: { gte, lt: span.lt } } : condition;
}

/**
 * Measures a page against its `pageBytes`, a batch of rows at a time. The function that it returns says how many rows of
 * a batch fill the page, or Infinity if there is room for more. The row that crosses the bound is kept, so that no page
 * is empty.
 */
export function pageGauge(options: object, objects: ReadonlyMap<Row, StoredObject>): (rows: readonly Row[]) => number {
  let left = (options as WireQueryOptions)[WIRE]?.pageBytes ?? Infinity;
  return (rows) => {
    if (left === Infinity) return Infinity;
    for (const [at, row] of rows.entries()) {
      if (left <= 0) return at;
      left -= row.length + sizeOf(objects.get(row)?.siblings ?? []);
    }
    return left <= 0 ? rows.length : Infinity;
  };
}
