// Evaluates filters in three-valued logic. It shares no code with the store's filters.
import type { RecordedQueryShape } from '../history.js';
import { type Fields, isFields, stepsOf } from './paths.js';
import { selectionOf } from './selection.js';
import { type Bytes, bytesOf, signatureOf, textOf } from './terms.js';
import type { Sibling } from './timeline.js';
import { comparedAt, withoutCase } from './values.js';

/** A RegExp could backtrack for too long on a text that is longer than this. */
const MATCHED_LENGTH_MAX = 16;

/** Whether a sibling passes. Only tests of the key, and of value paths that pass through no array, can be decided. */
export function passesFilter(filter: Fields, key: Bytes, sibling: Sibling): Truth {
  const truths = Object.entries(filter).map(([path, test]): Truth => {
    if (path.startsWith('$')) {
      const parts = (test as Fields[]).map((part) => passesFilter(part, key, sibling));
      return joined(path, parts);
    }
    const [root, ...steps] = stepsOf(path);
    let found: unknown = root === 'key' ? textOf(key) : sibling.content.value;
    if (root !== 'key' && (root !== 'value' || !isFields(found))) return undefined;
    for (const step of steps) {
      if (Array.isArray(found)) return undefined;
      found = isFields(found) && Object.hasOwn(found, step) ? found[step] : undefined;
    }
    return passesTest(found, test);
  });
  return all(truths);
}

/** Whether a sibling passes a query's `where`, under the same limits. */
export function passesWhere(
  { where = {}, caseless }: Pick<RecordedQueryShape, 'where' | 'caseless'>,
  sibling: Sibling,
): Truth {
  const truths = Object.entries(where).map(([path, test]): Truth => {
    if (path === '$comment') return true;
    if (path.startsWith('$'))
      return joined(
        path,
        (test as Fields[]).map((part) => passesWhere({ where: part, caseless }, sibling)),
      );
    const [found, demand] = [
      comparedAt(sibling.content.value, path, caseless),
      caseless ? withoutCase(test) : { data: test },
    ];
    return found.length > 0 && demand ? passesTest(found[0], demand.data) : undefined;
  });
  return all(truths);
}

function joined(operator: string, parts: readonly Truth[]): Truth {
  return operator === '$and' ? all(parts) : operator === '$or' ? any(parts) : not(any(parts));
}

/** Whether a field passes a test, which is an object of operators, a RegExp, or a value to equal. */
function passesTest(found: unknown, test: unknown): Truth {
  if (!isOperators(test)) return applies(found, test instanceof RegExp ? '$regex' : '$eq', test);
  if ('$options' in test) return undefined;
  return all(Object.entries(test).map(([operator, operand]) => applies(found, operator, operand)));
}

function isOperators(test: unknown): test is Readonly<Record<string, unknown>> {
  return isFields(test) && Boolean(Object.keys(test)[0]?.startsWith('$'));
}

function applies(found: unknown, operator: string, operand: unknown): Truth {
  const each = (): Truth[] => (operand as unknown[]).map((one) => passesTest(found, one));
  switch (operator) {
    case '$in':
      return any(each());
    case '$nin':
      return not(any(each()));
    case '$all':
      return (operand as unknown[]).length > 0 && all(each());
    case '$ne':
      return not(applies(found, '$eq', operand));
    case '$not':
      return not(passesTest(found, operand));
    case '$exists':
      return (found !== undefined) === Boolean(operand);
    case '$size':
      return Array.isArray(found) && found.length === operand;
    case '$elemMatch':
      return Array.isArray(found) && any(found.map((item) => matchesItem(item, operand)));
    default:
      // An array passes if it does as a whole, or if one of its items does.
      return any([found, ...(Array.isArray(found) ? found : [])].map((one) => compare(one, operator, operand)));
  }
}

export function matchesItem(item: unknown, test: unknown): Truth {
  if (Array.isArray(item) || !isFields(test)) return undefined;
  const names = Object.keys(test);
  if (names.some((name) => /\.|^\$(and|or|nor)$/.test(name))) return undefined;
  if (isOperators(test)) return passesTest(item, test);
  return (
    isFields(item) &&
    all(names.map((name) => passesTest(Object.hasOwn(item, name) ? item[name] : undefined, test[name])))
  );
}

function compare(found: unknown, operator: string, operand: unknown): Truth {
  if ([found, operand].some((side) => typeof side === 'bigint' || Number.isNaN(side))) return undefined;
  if (operator === '$regex') return typeof found === 'string' && matchesPattern(found, operand);
  if (operator === '$type') return hasType(found, operand);
  if (operator === '$mod') {
    const [divisor, remainder] = (operand as number[]).map(Math.trunc) as [number, number];
    return typeof found === 'number' && Math.trunc(found) % divisor === remainder;
  }
  if (typeof operand === 'object') {
    if (operator !== '$eq' || !(operand === null || isFields(operand) || Array.isArray(operand))) return undefined;
    return signatureOf(found ?? null) === signatureOf(operand);
  }
  const [one, other] = [found, operand].map((side) => (typeof side === 'string' ? bytesOf(side) : side)) as [
    number,
    number,
  ];
  if (typeof one !== typeof other) return /^\$(eq|[gl]te?)$/.test(operator) ? false : undefined;
  return { $eq: one === other, $gt: one > other, $gte: one >= other, $lt: one < other, $lte: one <= other }[operator];
}

function matchesPattern(text: string, pattern: unknown): Truth {
  if (pattern instanceof RegExp) return text.length > MATCHED_LENGTH_MAX ? undefined : text.search(pattern) >= 0;
  return selectionOf({ index: '$key', termRegex: String(pattern) }).matches(bytesOf(text));
}

function hasType(found: unknown, type: unknown): Truth {
  const truths: Record<string, boolean> = {
    string: typeof found === 'string',
    number: typeof found === 'number',
    bool: typeof found === 'boolean',
    array: Array.isArray(found),
    object: isFields(found),
    null: found === null,
  };
  return typeof type === 'string' ? truths[type] : undefined;
}

/** True, false, or undefined where the checker cannot tell. */
export type Truth = boolean | undefined;

export function all(truths: readonly Truth[]): Truth {
  return truths.includes(false) ? false : truths.includes(undefined) ? undefined : true;
}

export function not(truth: Truth): Truth {
  return truth === undefined ? undefined : !truth;
}

export function any(truths: readonly Truth[]): Truth {
  return not(all(truths.map(not)));
}
