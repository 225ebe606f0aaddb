// Turns a parsed filter into a test of documents, with the meaning that MongoDB gives each operator.
import { compileRegex, type Matcher } from '../index/regex.js';
import { compareValues, foldCase, valueKind } from './compare.js';
import { type Filter, isOperatorTest, type Pattern, stepsOfKey } from './parse.js';
import { isContainer, ownField } from './path.js';
import { compileRegExp } from './regexp.js';
import { untagged } from './tagged.js';

/** Applies a test to the operators' subject: the values at a path, or under `$elemMatch` one item. */
type Subject = (test: ValueTest, arrays: Arrays) => ValueTest;

const ONE_ITEM: Subject = (test) => test;

/** With `caseless`, comparisons ignore case and Unicode normalisation. Regexes do not. */
export function compileMatcher(filter: Filter, caseless = false): ValueTest {
  return compileClauses(untagged(filter) as Filter, caseless);
}

function compileClauses(filter: Filter, caseless: boolean): ValueTest {
  return allOf(Object.entries(filter).map(([key, operand]) => compileClause(key, operand, caseless)));
}

function compileClause(key: string, operand: unknown, caseless: boolean): ValueTest {
  const parts = (): ValueTest[] => (operand as Filter[]).map((part) => compileClauses(part, caseless));
  if (key === '$and') return allOf(parts());
  if (key === '$or') return anyOf(parts());
  if (key === '$nor') return not(anyOf(parts()));
  const steps = stepsOfKey(key);
  return compileOperators(operand as Filter, (test, arrays) => someAt(steps, test, arrays), caseless);
}

/** Each operator looks at the subject afresh, so different items of an array may meet different operators. */
function compileOperators({ $matches, $jsFlags, ...others }: Filter, subject: Subject, caseless: boolean): ValueTest {
  const tests = Object.entries(others).map(([name, operand]) => compileOperator(name, operand, subject, caseless));
  if ($matches !== undefined) tests.push(subject(matching({ $matches, $jsFlags } as Pattern), 'items too'));
  return allOf(tests);
}

function compileOperator(operator: string, operand: unknown, subject: Subject, caseless: boolean): ValueTest {
  const some = (test: ValueTest): ValueTest => subject(test, 'items too');
  const someArray = (test: (items: unknown[]) => boolean): ValueTest =>
    subject((value) => Array.isArray(value) && test(value), 'whole');
  const compared = (accepts: (order: number) => boolean): ValueTest =>
    some((value) => valueKind(value) === valueKind(operand) && accepts(compareValues(value, operand, caseless)));
  switch (operator) {
    case '$eq':
      return some(among([operand], caseless));
    case '$ne':
      return not(some(among([operand], caseless)));
    case '$gt':
      return compared((order) => order > 0);
    case '$gte':
      return compared((order) => order >= 0);
    case '$lt':
      return compared((order) => order < 0);
    case '$lte':
      return compared((order) => order <= 0);
    case '$in':
      return some(among(operand as unknown[], caseless));
    case '$nin':
      return not(some(among(operand as unknown[], caseless)));
    case '$all': {
      const tests = (operand as unknown[]).map((one) =>
        isOperatorTest(one) ? compileOperators(one, subject, caseless) : some(among([one], caseless)),
      );
      return tests.length > 0 ? allOf(tests) : (): boolean => false;
    }
    case '$exists': {
      const exists = some((value) => value !== undefined);
      return operand ? exists : not(exists);
    }
    case '$type':
      return some(anyOf(([operand].flat() as string[]).map(ofType)));
    case '$mod': {
      const [divisor, remainder] = (operand as number[]).map(Math.trunc) as [number, number];
      const remainderOf = (value: unknown): number =>
        typeof value === 'bigint' ? Number(value % BigInt(divisor)) : Math.trunc(value as number) % divisor;
      return some((value) => valueKind(value) === 'number' && remainderOf(value) === remainder);
    }
    case '$size':
      return someArray((items) => items.length === operand);
    case '$elemMatch': {
      const test = compileItemTest(operand as Filter, caseless);
      return someArray((items) => items.some(test));
    }
    case '$not':
      return not(compileOperators(operand as Filter, subject, caseless));
    default:
      throw new Error(`a parsed filter has the unknown operator ${operator}`);
  }
}

/** Operators test the item itself. Paths test an item that has fields, and an array's fields are its positions. */
function compileItemTest(operand: Filter, caseless: boolean): ValueTest {
  if (isOperatorTest(operand)) return compileOperators(operand, ONE_ITEM, caseless);
  const matches = compileClauses(operand, caseless);
  return (item) => isContainer(item) && matches(item);
}

/** Tests for membership of a list. Scalars go in a set, so a long list of them costs one lookup for each value. */
function among(listed: readonly unknown[], caseless: boolean): ValueTest {
  const isScalar = (one: unknown): boolean => typeof one !== 'object' || one === null;
  const scalars = new Set(listed.filter(isScalar).map((one) => canonical(one, caseless)));
  const others = (listed.filter((one) => !isScalar(one)) as object[]).map(
    (one): ValueTest =>
      '$matches' in one ? matching(one as Pattern) : (value): boolean => compareValues(value, one, caseless) === 0,
  );
  return anyOf([(value): boolean => scalars.has(canonical(value, caseless)), ...others]);
}

/** The form in which scalars that compare as equal are identical. */
function canonical(value: unknown, caseless: boolean): unknown {
  if (typeof value === 'bigint' && compareValues(value, Number(value)) === 0) return Number(value);
  return caseless && typeof value === 'string' ? foldCase(value) : (value ?? null);
}

function matching({ $matches, $jsFlags }: Pattern): ValueTest {
  const test: Matcher =
    $jsFlags === undefined ? compileRegex($matches) : compileRegExp($matches.replace(/^\(\?[ims]+\)/, ''), $jsFlags);
  return (value) => typeof value === 'string' && test(value);
}

/** MongoDB's driver for Node stores a whole number that fits 32 bits as an int, and any other as a double. */
function ofType(type: string): ValueTest {
  if (type === 'int' || type === 'double')
    return (value) => typeof value === 'number' && (value === (value | 0)) === (type === 'int');
  if (type === 'long') return (value) => typeof value === 'bigint';
  if (type === 'number') return (value) => typeof value === 'number' || typeof value === 'bigint';
  const kind = type === 'boolean' ? 'bool' : type;
  return (value) => value !== undefined && valueKind(value) === kind;
}

function allOf(tests: readonly ValueTest[]): ValueTest {
  return tests.length === 1 ? tests[0]! : (value): boolean => tests.every((test) => test(value));
}

function anyOf(tests: readonly ValueTest[]): ValueTest {
  return tests.length === 1 ? tests[0]! : (value): boolean => tests.some((test) => test(value));
}

function not(test: ValueTest): ValueTest {
  return (value) => !test(value);
}

/** A test of one value. Undefined stands for a field that is missing. */
export type ValueTest = (value: unknown) => boolean;

/** Whether an array in a path's last field is tested only as a whole, or by each of its items too. */
type Arrays = 'whole' | 'items too';

/** Tests a document: it passes if `test` passes any value that the steps reach in it, by MongoDB's rules. */
export function someAt(steps: readonly string[], test: ValueTest, arrays: Arrays): ValueTest {
  const positions = steps.map((step) => (/^(0|[1-9]\d*)$/.test(step) ? Number(step) : Number.POSITIVE_INFINITY));
  const last = steps.length - 1;

  function inFields(fields: unknown, at: number): boolean {
    const field = ownField(fields, steps[at]!);
    if (at < last) return Array.isArray(field) ? inItems(field, at + 1) : inFields(field, at + 1);
    return test(field) || (arrays === 'items too' && Array.isArray(field) && field.some(test));
  }

  // A step names a field of every item that is an object, and a number names a position as well. Other items, and
  // positions past the end, give nothing to test, not even a missing field.
  function inItems(items: readonly unknown[], at: number): boolean {
    if (items.some((item) => isContainer(item) && !Array.isArray(item) && inFields(item, at))) return true;
    if (positions[at]! >= items.length) return false;
    const item = items[positions[at]!];
    if (at === last) return test(item);
    return Array.isArray(item) ? inItems(item, at + 1) : isContainer(item) && inFields(item, at + 1);
  }

  return (document) => inFields(document, 0);
}
