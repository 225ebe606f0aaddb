// Checks a filter in MongoDB's syntax, and turns it into plain JSON.
import { types } from 'node:util';
import { compileRegex } from '../index/regex.js';
import { invalidArgument, show } from '../util/errors.js';
import { hiddenFieldOf } from '../util/hidden-fields.js';
import { checkLimit } from '../util/limits.js';
import { checkPath } from './path.js';
import { compileRegExp } from './regexp.js';
import { tagOf } from './tagged.js';

/**
 * A filter that has been checked. It is plain JSON: a `Pattern` has replaced every regex, and what JSON lacks is tagged.
 * Unfinished jobs store it and continuations hash it, so a filter must parse to the same JSON in every release.
 */
export type Filter = Readonly<Record<string, unknown>>;

/** `$matches` is a source, after its flags in the form `(?ims)`. It is RE2's syntax, or with `$jsFlags` JavaScript's. */
export type Pattern = Readonly<{ $matches: string; $jsFlags?: string }>;

const ROOTS = ['key', 'value', 'indexes', 'meta', 'contentType', 'generation', 'lastModified', 'expiresAt', 'siblings'];
const NUMERIC_ROOTS = ['generation', 'lastModified', 'expiresAt'];
const LOGICAL = ['$and', '$or', '$nor'];
const TYPES = ['string', 'number', 'int', 'double', 'bool', 'boolean', 'array', 'object', 'null'];
const MSGPACK_TYPES = ['binData', 'date', 'long'];
const TYPE_CODES = new Map<unknown, string>([
  [1, 'double'],
  [2, 'string'],
  [3, 'object'],
  [4, 'array'],
  [5, 'binData'],
  [8, 'bool'],
  [9, 'date'],
  [10, 'null'],
  [16, 'int'],
  [18, 'long'],
]);
const OPERATORS = '$eq $ne $gt $gte $lt $lte $in $nin $all $exists $type $size $mod $regex $options $elemMatch $not';

export function isPlain(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** Whether it is an object of operators that test a value, rather than a literal or a filter of paths. */
export function isOperatorTest(given: unknown): given is Filter {
  return isPlain(given) && Object.keys(given).some((name) => /^\$(?!(and|or|nor|comment)$)/.test(name));
}

/**
 * A path's key in a parsed filter has no escapes. If a name has a dot in it, the key is a dot, with which no path
 * starts, and then the steps as JSON.
 */
function keyOf(steps: readonly string[]): string {
  return steps.some((step) => step.includes('.')) ? `.${JSON.stringify(steps)}` : steps.join('.');
}

export function stepsOfKey(key: string): string[] {
  return key.startsWith('.') ? (JSON.parse(key.slice(1)) as string[]) : key.split('.');
}

/** Checks a filter in MongoDB's syntax. Nothing that it lets through can run code. `subject` names it in errors. */
export function parseFilter(given: unknown, subject: string, isJson = true): Filter {
  return new Parser(subject, isJson, false).filter(given, 0, '');
}

/** Checks a `where`, whose paths start inside the value. The result is the filter that has `value` before each. */
export function parseWhere(given: unknown, subject: string, isJson: boolean): Filter {
  return new Parser(subject, isJson, true).filter(given, 0, '');
}

/** The steps of every path that a filter tests. */
export function pathsOf(filter: Filter): string[][] {
  return Object.entries(filter).flatMap(([key, parts]) =>
    key.startsWith('$') ? (parts as Filter[]).flatMap(pathsOf) : [stepsOfKey(key)],
  );
}

class Parser {
  #size = 0;

  /** With `isJson`, the values to be tested are JSON, so an operand that could never equal one is refused. */
  constructor(
    private readonly subject: string,
    private readonly isJson: boolean,
    private readonly isInValue: boolean,
  ) {}

  /** Under `$elemMatch`, `prefix` is the path of the array and a dot. */
  filter(given: unknown, depth: number, prefix: string): Filter {
    const isRooted = prefix === '';
    this.#visit(depth);
    if (!isPlain(given)) throw this.#refusal(`must be an object of paths and tests, not ${show(given)}`);
    this.#checkVisible(given);
    const parsed: Record<string, unknown> = {};
    for (const [path, test] of Object.entries(given)) {
      if (LOGICAL.includes(path)) {
        if (!Array.isArray(test) || test.length === 0)
          throw this.#refusal(`needs an array of one or more filters for ${path}`);
        parsed[path] = Array.from(test, (part) => this.filter(part, depth + 1, prefix));
        continue;
      }
      if (path === '$comment') continue;
      if (path.startsWith('$'))
        throw this.#refusal(`has the unknown operator ${show(path)}; beside paths it takes ${LOGICAL.join(', ')}`);
      const steps = checkPath(path, this.subject);
      if (isRooted && this.isInValue) steps.unshift('value');
      const [root] = steps;
      if (isRooted && !ROOTS.includes(root!)) {
        throw this.#refusal(
          `has the unknown root ${show(root)}, perhaps for ${show(`value.${path}`)}; the roots are ${ROOTS.join(', ')}`,
        );
      }
      const key = keyOf(isRooted && root === 'indexes' ? steps.map((step) => step.toLowerCase()) : steps);
      parsed[key] = this.#test(prefix + path, test, depth + 1);
    }
    return parsed;
  }

  #test(path: string, given: unknown, depth: number): Filter {
    this.#visit(depth);
    if (isPlain(given)) this.#checkVisible(given);
    const names = isPlain(given) ? Object.keys(given) : [];
    if (names.length > 0 && names.every((name) => /^(eq|ne|gte?|lte?|n?in)$/.test(name))) {
      throw this.#refusal(`has ${names[0]} on ${path}: write $${names[0]}, or put the whole object under $eq`);
    }
    if (types.isRegExp(given)) return this.#pattern(given);
    if (!isPlain(given) || !Object.keys(given).some((name) => name.startsWith('$')))
      return { $eq: this.#literal(path, given, depth) };
    const { $regex, $options, ...others } = given;
    const parsed: Record<string, unknown> =
      '$regex' in given || '$options' in given ? { ...this.#pattern($regex, $options) } : {};
    for (const [operator, operand] of Object.entries(others))
      parsed[operator] = this.#operand(path, operator, operand, depth + 1);
    return parsed;
  }

  #operand(path: string, operator: string, operand: unknown, depth: number): unknown {
    const need = (isRight: boolean, what: string): void => {
      if (!isRight) throw this.#refusal(`needs ${what} for ${operator} of ${path}, not ${show(operand)}`);
    };
    switch (operator) {
      case '$eq':
      case '$ne':
      case '$gt':
      case '$gte':
      case '$lt':
      case '$lte':
        return this.#literal(path, operand, depth);
      case '$in':
      case '$nin':
      case '$all':
        need(Array.isArray(operand), 'an array');
        return this.#list(path, operator, operand as unknown[], depth);
      case '$exists':
        need(typeof operand === 'boolean' || operand === null || Number.isFinite(operand), 'true or false');
        return Boolean(operand);
      case '$type': {
        const known = this.isJson ? TYPES : [...TYPES, ...MSGPACK_TYPES];
        const names = [operand].flat().map((type) => TYPE_CODES.get(type) ?? type);
        const areKnown = names.length > 0 && names.every((name) => known.includes(name as string));
        need(areKnown, `one or more of ${known.join(', ')}`);
        return Array.isArray(operand) ? [...new Set(names)] : names[0];
      }
      case '$size':
        need(Number.isInteger(operand) && (operand as number) >= 0, 'an integer of 0 or more');
        return operand;
      case '$mod': {
        const pair: unknown[] = Array.isArray(operand) ? Array.from(operand) : [];
        need(pair.length === 2 && pair.every(Number.isFinite), '[divisor, remainder]');
        if (Math.trunc(pair[0] as number) === 0) throw this.#refusal(`has a divisor of 0 for $mod of ${path}`);
        return pair;
      }
      case '$not':
        return this.#test(path, operand, depth);
      case '$elemMatch':
        return isOperatorTest(operand) ? this.#test(path, operand, depth) : this.filter(operand, depth, `${path}.`);
      default:
        throw this.#refusal(`has the unknown operator ${show(operator)} on ${path}; the operators are ${OPERATORS}`);
    }
  }

  /** Parses a list of values and regexes. The list of `$all` may instead hold nothing but `$elemMatch` tests. */
  #list(path: string, operator: string, items: readonly unknown[], depth: number): unknown[] {
    this.#visit(depth);
    const isItemTest = (item: unknown): boolean => isPlain(item) && Object.keys(item).join() === '$elemMatch';
    const hasItemTests = operator === '$all' && items.some(isItemTest);
    return Array.from(items, (item) => {
      if (hasItemTests && !isItemTest(item)) throw this.#refusal(`mixes $elemMatch with values in $all of ${path}`);
      return hasItemTests || types.isRegExp(item)
        ? this.#test(path, item, depth + 1)
        : this.#literal(path, item, depth + 1);
    });
  }

  /** Checks a literal and returns a copy, so that the caller may go on to change the original. */
  #literal(path: string, given: unknown, depth: number): unknown {
    this.#visit(depth);
    if (typeof given === 'string' && !this.isInValue && NUMERIC_ROOTS.includes(path)) {
      throw this.#refusal(`compares ${path}, a number, with the string ${show(given)}`);
    }
    if (given === null || typeof given === 'string' || typeof given === 'boolean' || Number.isFinite(given))
      return given;
    const isOfValue = this.isInValue || path.startsWith('value');
    if (types.isDate(given) && !isOfValue && /(^|\.)(lastModified|expiresAt)$/.test(path))
      return this.#literal(path, given.getTime(), depth);
    const tag = isOfValue ? tagOf(given) : undefined;
    if (tag?.$bigint) checkLimit('termBytesMax', tag.$bigint.length, `the number of digits in an operand of ${path}`);
    if (tag && (!this.isJson || typeof given === 'bigint')) return tag;
    if (types.isDate(given) && !tagOf(given)) throw this.#refusal(`compares ${path} with an invalid Date`);
    if (Array.isArray(given)) return Array.from(given, (item) => this.#literal(path, item, depth + 1));
    if (!isPlain(given)) {
      const advice = tag ? ": compare with the form that is stored, or use encoding 'msgpack'" : '';
      const problem = this.isJson ? `which is not a JSON value${advice}` : 'which no stored value can be';
      throw this.#refusal(`compares ${path} with ${show(given)}, ${problem}`);
    }
    const stray = Object.keys(given).find((name) => name.startsWith('$') || name === '__proto__');
    if (stray) throw this.#refusal(`has ${show(stray)} inside a value of ${path}`);
    return Object.fromEntries(
      Object.entries(given).map(([name, item]) => [name, this.#literal(path, item, depth + 1)]),
    );
  }

  /** A test that was passed over would let the filter match more than its author meant. */
  #checkVisible(given: object): void {
    const hidden = hiddenFieldOf(given);
    if (hidden) throw this.#refusal(`has ${hidden}: write each test as an own field, with a string as its key`);
  }

  #pattern(regex: unknown, options?: unknown): Pattern {
    const isRegExp = types.isRegExp(regex);
    const source = isRegExp ? regex.source : regex;
    if (typeof source !== 'string') throw this.#refusal(`needs a string or a RegExp for $regex, not ${show(regex)}`);
    // The flags d and g make no difference to whether there is a match.
    const own = isRegExp ? regex.flags.replace(/[dgu]/g, '') : '';
    const added = options ?? '';
    for (const given of [own, added]) {
      if (typeof given !== 'string' || !/^[ims]*$/.test(given))
        throw this.#refusal(`has the regex flags ${show(given)}; it takes i, m and s`);
    }
    const flags = [...new Set(`${added as string}${own}`)].join('');
    const $matches = flags ? `(?${flags})${source}` : source;
    const subject = `the regex in ${this.subject}`;
    if (!isRegExp) {
      compileRegex($matches, subject);
      return { $matches };
    }
    const $jsFlags = regex.unicode ? `${flags}u` : flags;
    compileRegExp(source, $jsFlags, subject);
    return { $matches, $jsFlags };
  }

  #visit(depth: number): void {
    checkLimit('queryDepthMax', depth, `the nesting of ${this.subject}`);
    checkLimit('filterSizeMax', ++this.#size, `the number of parts in ${this.subject}`);
  }

  #refusal(problem: string): Error {
    return invalidArgument(`${this.subject} ${problem}`);
  }
}
