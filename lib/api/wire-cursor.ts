import type { Condition } from '../index/condition.js';
import { binaryTerm, encodeTerm } from '../index/term.js';
import { WIRE, type WireQueryOptions } from './wire.js';

/** The condition, less its rows up to the one that a protocol's own continuation names. */
export function startingAfter(condition: Condition, options: WireQueryOptions): Condition {
  const after = options[WIRE]?.after;
  if (!after) return condition;
  const { field, span } = condition;
  const term = field.name === '$key' ? '' : encodeTerm(field.kind, after.term, 'the continuation');
  const gte = `${term}\0${binaryTerm(after.key, 'the continuation')}\0`;
  return gte > span.gte ? { ...condition, span: { gte, lt: span.lt } } : condition;
}
