import { DEFAULT_PROPS, RIAK_PREFIX } from '../metadata/props.js';
import type { BucketProps } from '../metadata/types.js';
import { type ByteString, fromBytes, fromText } from '../util/bytes.js';
import { invalidArgument, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import * as is from './is.js';

export type Checks = Readonly<Record<string, is.Check>>;

export const WAIT_CHECKS: Checks = {
  timeoutMs: is.duration,
  signal: is.suchThat('an AbortSignal', (value) => value instanceof AbortSignal),
};
export const REQUEST_CHECKS: Checks = { via: is.text, ...WAIT_CHECKS };

/** Options whose values are checked where they are parsed. */
export function checksLater(names: readonly string[]): Checks {
  return Object.fromEntries(names.map((name) => [name, is.checkedLater]));
}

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
  is.text(name, subject);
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

const PROP_CHECKS: Checks = checksLater([...Object.keys(DEFAULT_PROPS), 'ttlMs', 'keepChangesMs']);

/** The catalog checks the values, since they must suit one another. */
export function parseProps(subject: string, given: Partial<BucketProps>, extra?: unknown[]): Partial<BucketProps> {
  refuseExtra(subject, extra ?? []);
  const named = isRecord(given) && Object.entries(given).filter(([name]) => !name.startsWith(RIAK_PREFIX));
  checkOptions(subject, named ? Object.fromEntries(named) : given, PROP_CHECKS);
  return withoutUndefined(given);
}
