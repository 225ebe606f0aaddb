import { type Expression, isCondition } from '../index/expression.js';
import { binaryTerm, encodeTerm } from '../index/term.js';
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
