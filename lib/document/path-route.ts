// Turns a query's bounds into ranges of a Riak-style index that has a `path`.
import { stepsOf } from '../filter/path.js';
import { parseCondition } from '../index/condition.js';
import type { IndexDeclaration } from '../index/declaration.js';
import { hiddenField, parseField } from '../index/term.js';
import { overlap } from '../util/bytes.js';
import { limits } from '../util/limits.js';
import { type Facts, fewestOf, isSamePath, maySplit } from './bounds.js';
import {
  conditionOn,
  conditionOnTerm,
  type Needs,
  RANGES_MAX,
  type Route,
  routeOfConditions,
  UNIQUE_NARROWNESS,
} from './routes.js';
import { SEVERAL } from './tuple.js';

/** A path index has no entry for a missing field, so it can narrow a query, and cannot sort one. */
export function throughPath(index: IndexDeclaration, facts: Facts, needs: Needs): Route | undefined {
  const [{ kind }, steps] = [parseField(index.name), stepsOf(index.path!)];
  // Where a step is a number, a filter looks at more than the index does.
  if (kind === 'geo' || (kind === 'bin' && facts.caseless) || steps.some((step) => /^\d+$/.test(step)))
    return undefined;
  const bounds = facts.bounds.filter(
    (bound) => isSamePath(bound.steps, steps) && bound.operands.every((one) => isTerm(kind, one)),
  );
  const fewest = fewestOf(bounds);
  if (fewest && fewest.operands.length > 0 && fewest.operands.length <= RANGES_MAX) {
    const terms = [...new Set(fewest.operands)].map((eq) =>
      parseCondition({ index: index.name, eq: kind === 'int' ? wholeOf(eq, 'lte') : eq }),
    );
    const route = routeOfConditions({ or: terms }, needs);
    const lookup = index.lookup && terms.length === 1 ? `${index.field}\0${terms[0]!.onlyTerm}` : undefined;
    return (
      route && { ...route, indexes: [index], lookup, ...(lookup && index.unique && { narrowness: UNIQUE_NARROWNESS }) }
    );
  }
  const spans = bounds.flatMap(({ operator, operands: [operand] }) => {
    if (operator === 'in' || (kind === 'int' && operator === 'prefix')) return [];
    return parseCondition({ index: index.name, [operator]: kind === 'int' ? wholeOf(operand, operator) : operand })
      .span;
  });
  if (spans.length === 0) return undefined;
  const needsMarks = maySplit(bounds) && spans.length > 1;
  const usable = needsMarks && !index.hasMarks ? spans.slice(0, 1) : spans;
  const conditions = [conditionOn(parseField(index.name), usable.reduce(overlap))];
  if (needsMarks && index.hasMarks) conditions.push(conditionOnTerm(hiddenField(index.name), SEVERAL));
  const ranges = conditions.map((condition) => ({ condition, view: 'nothing' }) as const);
  return { ranges, narrowness: 1, isOrdered: false, isTotal: false, indexes: [index] };
}

/** Whether an operand can be turned into a term of a Riak-style index. */
function isTerm(kind: 'bin' | 'int', operand: unknown): boolean {
  if (kind === 'int') return typeof operand === 'bigint' || Number.isFinite(operand);
  return typeof operand === 'string' && operand.isWellFormed() && Buffer.byteLength(operand) <= limits.termBytesMax;
}

/** The integer that bounds integers as the operand does. */
function wholeOf(operand: unknown, operator: string): bigint {
  if (typeof operand === 'bigint') return operand;
  return BigInt((operator === 'gte' || operator === 'lt' ? Math.ceil : Math.floor)(operand as number));
}
