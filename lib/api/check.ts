import { DEFAULT_PROPS, RIAK_PREFIX } from '../metadata/props.js';
import type { BucketProps } from '../metadata/types.js';
import { type ByteString, fromBytes, fromText } from '../util/bytes.js';
import { invalidArgument, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';

/** Throws unless a defined value suits the option. */
export type Check = (value: unknown, name: string) => void;
export type Checks = Readonly<Record<string, Check>>;

export function must(expected: string, test: (value: unknown) => boolean): Check {
  return (value, name) => {
    if (!test(value)) throw invalidArgument(`${name} must be ${expected}, not ${show(value)}`);
  };
}

export function integer(least: number, most: number = Number.MAX_SAFE_INTEGER): Check {
  const expected =
    most === Number.MAX_SAFE_INTEGER ? `an integer from ${least}` : `an integer from ${least} to ${most}`;
  return must(expected, (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= most);
}

export function oneOf(...choices: readonly unknown[]): Check {
  return must(`one of ${choices.map(show).join(', ')}`, (value) => choices.includes(value));
}

/** For an option that is checked where it is used. */
export const checkedLater: Check = () => {};
export const boolean = must('true or false', (value) => typeof value === 'boolean');
export const callable = must('a function', (value) => typeof value === 'function');
export const text = must('a well-formed string', (value) => typeof value === 'string' && value.isWellFormed());
export const path = must('a path', (value) => typeof value === 'string' && value !== '');
export const consistency = oneOf('current', 'eventual');
/** Timers take no more than 31 bits. */
export const duration = must(
  'a positive number of milliseconds, below 2^31',
  (value) => typeof value === 'number' && value > 0 && value < 2 ** 31,
);

export const rate = must('a positive number', (value) => Number.isFinite(value) && (value as number) > 0);

export const WAIT_CHECKS: Checks = {
  timeoutMs: duration,
  signal: must('an AbortSignal', (value) => value instanceof AbortSignal),
};
export const REQUEST_CHECKS: Checks = { via: text, ...WAIT_CHECKS };

export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** Refuses unknown options, and known ones of the wrong kind. An undefined value counts as left out. */
export function checkOptions(subject: string, given: unknown, checks: Checks): void {
  if (!isRecord(given)) throw invalidArgument(`${subject} takes an object of options, not ${show(given)}`);
  for (const name of Object.keys(given)) {
    if (!Object.hasOwn(checks, name)) {
      throw invalidArgument(`${subject} has no option ${show(name)}; it takes ${Object.keys(checks).join(', ')}`);
    }
    if (given[name] !== undefined) checks[name]!(given[name], name);
  }
}

/** For calls that look as if they might take `dryRun`. What `Array.map` passes starts with a number. */
export function refuseExtra(subject: string, [extra]: readonly unknown[]): void {
  if (extra !== undefined && typeof extra !== 'number')
    throw invalidArgument(`${subject} takes no further argument, and was given ${show(extra)}`);
}

export function withoutUndefined<Given extends object>(given: Given): Given {
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)) as Given;
}

export function parseKey(key: unknown): ByteString {
  if (typeof key !== 'string' && !(key instanceof Uint8Array)) {
    throw invalidArgument(`a key must be a string or bytes, not ${show(key)}`);
  }
  if (key.length === 0) throw invalidArgument('a key must not be empty');
  if (typeof key === 'string' && !key.isWellFormed()) {
    throw invalidArgument(`the key ${show(key)} is ill-formed: it has a lone surrogate`);
  }
  const bytes = typeof key === 'string' ? fromText(key) : fromBytes(key);
  checkLimit('keyBytesMax', bytes.length, 'the size of the key');
  return bytes;
}

export function parseName(name: unknown, subject: string): ByteString {
  text(name, subject);
  if (name === '') throw invalidArgument(`${subject} must not be empty`);
  const bytes = fromText(name as string);
  checkLimit('nameBytesMax', bytes.length, `the size of ${subject}`);
  return bytes;
}

export function checkIterable(given: unknown, subject: string, allowAsync: boolean): void {
  const isList = typeof given === 'object' && given !== null && !(given instanceof Uint8Array);
  if (isList && (Symbol.iterator in given || (allowAsync && Symbol.asyncIterator in given))) return;
  throw invalidArgument(`${subject} must be an array or another iterable, not ${show(given)}`);
}

const PROP_CHECKS: Checks = Object.fromEntries(
  [...Object.keys(DEFAULT_PROPS), 'ttlMs'].map((name) => [name, checkedLater]),
);

/** The catalog checks the values, since they must suit one another. */
export function parseProps(
  subject: string,
  given: Partial<BucketProps>,
  extra: readonly unknown[] = [],
): Partial<BucketProps> {
  refuseExtra(subject, extra);
  const named = isRecord(given) && Object.entries(given).filter(([name]) => !name.startsWith(RIAK_PREFIX));
  checkOptions(subject, named ? Object.fromEntries(named) : given, PROP_CHECKS);
  return withoutUndefined(given);
}
