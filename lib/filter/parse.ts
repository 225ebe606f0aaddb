import { types } from 'node:util';
import { invalidArgument, show } from '../errors.js';
import { compileRegex } from '../index/regex.js';
import { checkLimit } from '../limits.js';
import { checkPath } from './path.js';

/** A filter that has been checked. It is plain JSON, in which `$matches` has replaced every regex. */
export type Filter = Readonly<Record<string, unknown>>;

const ROOTS = ['key', 'value', 'indexes', 'meta', 'contentType', 'generation', 'lastModified', 'expiresAt', 'siblings'];
const NUMERIC_ROOTS = ['generation', 'lastModified', 'expiresAt'];
const LOGICAL = ['$and', '$or', '$nor'];
const TYPES = ['string', 'number', 'bool', 'boolean', 'array', 'object', 'null'];
const OPERATORS = '$eq $ne $gt $gte $lt $lte $in $nin $all $exists $type $size $mod $regex $options $elemMatch $not';

function isPlain(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** Checks a filter in MongoDB's syntax. Nothing that it lets through can run code. `subject` names it in errors. */
export function parseFilter(given: unknown, subject: string): Filter {
  return new Parser(subject).filter(given, 0, true);
}

class Parser {
  readonly #subject: string;
  #size = 0;

  constructor(subject: string) {
    this.#subject = subject;
  }

  filter(given: unknown, depth: number, isRooted: boolean): Filter {
    this.#visit(depth);
    if (!isPlain(given)) throw this.#refusal(`must be an object of paths and tests, not ${show(given)}`);
    const parsed: Record<string, unknown> = {};
    for (const [path, test] of Object.entries(given)) {
      if (LOGICAL.includes(path)) {
        if (!Array.isArray(test) || test.length === 0)
          throw this.#refusal(`needs an array of one or more filters for ${path}`);
        parsed[path] = Array.from(test, (part) => this.filter(part, depth + 1, isRooted));
        continue;
      }
      if (path.startsWith('$'))
        throw this.#refusal(`has the unknown operator ${show(path)}; beside paths it takes ${LOGICAL.join(', ')}`);
      const [root] = checkPath(path, this.#subject);
      if (isRooted && !ROOTS.includes(root!)) {
        throw this.#refusal(
          `has the unknown root ${show(root)}, perhaps for ${show(`value.${path}`)}; the roots are ${ROOTS.join(', ')}`,
        );
      }
      parsed[isRooted && root === 'indexes' ? path.toLowerCase() : path] = this.#test(path, test, depth + 1);
    }
    return parsed;
  }

  #test(path: string, given: unknown, depth: number): Filter {
    this.#visit(depth);
    const names = isPlain(given) ? Object.keys(given) : [];
    if (names.length > 0 && names.every((name) => /^(eq|ne|gte?|lte?|n?in)$/.test(name))) {
      throw this.#refusal(`has ${names[0]} on ${path}: write $${names[0]}, or put the whole object under $eq`);
    }
    if (types.isRegExp(given)) return { $matches: this.#pattern(given, undefined) };
    if (!isPlain(given) || !Object.keys(given).some((name) => name.startsWith('$')))
      return { $eq: this.#literal(path, given, depth) };
    const { $regex, $options, ...others } = given;
    const parsed: Record<string, unknown> =
      '$regex' in given || '$options' in given ? { $matches: this.#pattern($regex, $options) } : {};
    for (const [operator, operand] of Object.entries(others))
      parsed[operator] = this.#operand(path, operator, operand, depth + 1);
    return parsed;
  }

  #operand(path: string, operator: string, operand: unknown, depth: number): unknown {
    const need = (isRight: boolean, what: string): unknown => {
      if (!isRight) throw this.#refusal(`needs ${what} for ${operator} of ${path}, not ${show(operand)}`);
      return this.#literal(path, operand, depth);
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
        return need(Array.isArray(operand), 'an array');
      case '$exists':
        return need(typeof operand === 'boolean', 'true or false');
      case '$type':
        return need(TYPES.includes(operand as string), `one of ${TYPES.join(', ')}`);
      case '$size':
        return need(Number.isInteger(operand), 'an integer');
      case '$mod':
        return need(
          Array.isArray(operand) && operand.length === 2 && operand.every(Number.isFinite),
          '[divisor, remainder]',
        );
      case '$not':
        return this.#test(path, operand, depth);
      case '$elemMatch': {
        const isTest =
          isPlain(operand) && Object.keys(operand).some((name) => name.startsWith('$') && !LOGICAL.includes(name));
        return isTest ? this.#test(path, operand, depth) : this.filter(operand, depth, false);
      }
      default:
        throw this.#refusal(`has the unknown operator ${show(operator)} on ${path}; the operators are ${OPERATORS}`);
    }
  }

  /** A copy, so that the caller may change its own. */
  #literal(path: string, given: unknown, depth: number): unknown {
    this.#visit(depth);
    if (typeof given === 'string' && NUMERIC_ROOTS.includes(path) && !TYPES.includes(given)) {
      throw this.#refusal(`compares ${path}, a number, with the string ${show(given)}`);
    }
    if (given === null || typeof given === 'string' || typeof given === 'boolean' || Number.isFinite(given))
      return given;
    if (types.isDate(given) && /(^|\.)(lastModified|expiresAt)$/.test(path) && !path.startsWith('value')) {
      return this.#literal(path, given.getTime(), depth);
    }
    if (Array.isArray(given)) return Array.from(given, (item) => this.#literal(path, item, depth + 1));
    if (!isPlain(given)) throw this.#refusal(`compares ${path} with ${show(given)}, which is not a JSON value`);
    const stray = Object.keys(given).find((name) => name.startsWith('$') || name === '__proto__');
    if (stray) throw this.#refusal(`has ${show(stray)} inside a value of ${path}`);
    return Object.fromEntries(
      Object.entries(given).map(([name, item]) => [name, this.#literal(path, item, depth + 1)]),
    );
  }

  #pattern(regex: unknown, options: unknown): string {
    const source = types.isRegExp(regex) ? regex.source : regex;
    const flags = options ?? (types.isRegExp(regex) ? regex.flags.replace(/[dgu]/g, '') : '');
    if (typeof source !== 'string') throw this.#refusal(`needs a string or a RegExp for $regex, not ${show(regex)}`);
    if (typeof flags !== 'string' || !/^[ims]*$/.test(flags))
      throw this.#refusal(`has the regex flags ${show(flags)}; it takes i, m and s`);
    const pattern = flags ? `(?${flags})${source}` : source;
    compileRegex(pattern, `the regex in ${this.#subject}`);
    return pattern;
  }

  #visit(depth: number): void {
    checkLimit('queryDepthMax', depth, `the nesting of ${this.#subject}`);
    checkLimit('filterSizeMax', ++this.#size, `the number of parts in ${this.#subject}`);
  }

  #refusal(problem: string): Error {
    return invalidArgument(`${this.#subject} ${problem}`);
  }
}
