import { type ByteString, contains, toText } from '../util/bytes.js';
import { invalidArgument, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import { type Condition, CONDITION_OPTIONS, EVERY_KEY, NO_KEY, parseCondition } from './condition.js';
import type { Entry } from './entries.js';
import { isInPlace } from './place.js';
import { compileRegex } from './regex.js';
import { isKeyField, keyOf, type Row, termOf, unescapeTerm } from './term.js';

/** Which objects a query wants. It is plain data, and none of its lists is empty. */
export type Expression =
  | Condition
  | { readonly and: readonly Expression[] }
  | { readonly or: readonly Expression[] }
  | { readonly not: Expression };

export const OPERATORS = ['and', 'or', 'not'] as const;

/** Reads the condition or the operator of a query, whose other options are the caller's to check. */
export function parseExpression(given: Readonly<Record<string, unknown>>): Expression {
  let conditions = 0;
  const parse = (part: Readonly<Record<string, unknown>>, depth: number): Expression => {
    checkLimit('queryDepthMax', depth, 'the nesting of and, or and not');
    const [operator, other] = OPERATORS.filter((name) => name in part);
    if (operator === undefined) {
      checkLimit('conditionsMax', ++conditions, 'the number of conditions');
      return parseCondition(part);
    }
    const stray = other ?? CONDITION_OPTIONS.find((name) => name in part);
    if (stray) throw invalidArgument(`${operator} and ${stray} cannot be used side by side: list both under and`);
    if (operator === 'not') return { not: parse(checkPart(part.not, operator), depth + 1) };
    const parts = part[operator];
    // An empty `and` would match every object, which is seldom what a list that came out empty was meant to do.
    if (!Array.isArray(parts) || (operator === 'and' && parts.length === 0)) {
      throw invalidArgument(`${operator} must be an array of ${operator === 'and' ? 'one or more ' : ''}conditions`);
    }
    if (parts.length === 0) {
      checkLimit('conditionsMax', ++conditions, 'the number of conditions');
      return { or: [NO_KEY] };
    }
    const parsed = Array.from(parts, (one) => parse(checkPart(one, operator), depth + 1));
    return operator === 'and' ? { and: parsed } : { or: parsed };
  };
  return parse(given, 0);
}

function checkPart(part: unknown, operator: string): Record<string, unknown> {
  if (Object.prototype.toString.call(part) !== '[object Object]') {
    throw invalidArgument(`${operator} takes conditions, not ${show(part)}`);
  }
  const known: readonly string[] = [...CONDITION_OPTIONS, ...OPERATORS];
  const stray = Object.keys(part as object).find((name) => !known.includes(name));
  if (stray)
    throw invalidArgument(`a condition under ${operator} has no option ${show(stray)}; it takes ${known.join(', ')}`);
  return part as Record<string, unknown>;
}

export function isCondition(expression: Expression): expression is Condition {
  return 'index' in expression;
}

/** Whether the expression's rows are keys, each once, rather than (term, key) pairs. */
export function isByKey(expression: Expression): boolean {
  return !isCondition(expression) || expression.place !== undefined;
}

export function conditionsOf(expression: Expression): Condition[] {
  if (isCondition(expression)) return [expression];
  if ('not' in expression) return conditionsOf(expression.not);
  return ('and' in expression ? expression.and : expression.or).flatMap(conditionsOf);
}

/** The test that a row within the condition's span must also pass, if there is one. */
export function rowTest({ field, regex, place }: Condition): ((row: Row) => boolean) | undefined {
  if (place) return (row) => isInPlace(place.test, termOf(row));
  if (regex === undefined) return;
  const test = compileRegex(regex);
  if (isKeyField(field)) return (row) => test(toText(keyOf(row)));
  return (row) => test(toText(unescapeTerm(termOf(row))));
}

/** The rows that a live object with these entries has under a condition, in the entries' order. */
export function rowsOf(condition: Condition, entries: readonly Entry[], key: ByteString): Row[] {
  const { field, span } = condition;
  const prefix = `${field.bytes}\0`;
  const terms = isKeyField(field)
    ? ['']
    : entries.filter((entry) => entry.startsWith(prefix)).map((entry) => entry.slice(prefix.length));
  const test = rowTest(condition);
  return terms.map((term) => `${term}\0${key}`).filter((row) => contains(span, row) && (!test || test(row)));
}

export function matches(expression: Expression, entries: readonly Entry[], key: ByteString): boolean {
  if (expression === EVERY_KEY) return true;
  if (isCondition(expression)) return rowsOf(expression, entries, key).length > 0;
  if ('not' in expression) return !matches(expression.not, entries, key);
  const holds = (part: Expression): boolean => matches(part, entries, key);
  return 'and' in expression ? expression.and.every(holds) : expression.or.some(holds);
}
