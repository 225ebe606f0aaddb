import { AFTER, type ByteString, overlap, type Span, startingWith } from '../util/bytes.js';
import { invalidArgument, RingdexError } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import { parsePlace, type Place, PLACE_OPTIONS } from './place.js';
import { compileRegex } from './regex.js';
import { binaryTerm, encodeTerm, type Field, KEY_FIELD, parseField } from './term.js';

/** The rows of one index that a query wants. */
export interface Condition {
  /** The name that the query used, in lower case. It differs from the field's only for `$bucket`. */
  readonly index: string;
  readonly field: Field;
  readonly span: Span;
  readonly regex: string | undefined;
  /** The encoded term that all the rows share, as under `eq`. The rows are then in key order. */
  readonly onlyTerm: ByteString | undefined;
  /** The geographic test, which a _geo index uses in place of `span`. */
  readonly place?: Place;
}

export const EVERY_KEY: Condition = {
  index: '$key',
  field: KEY_FIELD,
  span: startingWith(''),
  regex: undefined,
  onlyTerm: '',
};

/** A condition that no object meets. */
export const NO_KEY: Condition = { ...EVERY_KEY, span: { gte: '\0', lt: '\0' } };

export const CONDITION_OPTIONS = [
  'index',
  'eq',
  'prefix',
  'gt',
  'gte',
  'lt',
  'lte',
  'termRegex',
  ...PLACE_OPTIONS,
] as const;
type Given = Readonly<Partial<Record<(typeof CONDITION_OPTIONS)[number], unknown>>>;

const BOUNDS = ['eq', 'prefix', 'gt', 'gte', 'lt', 'lte'] as const;

export function parseCondition(given: Given): Condition {
  if (typeof given.index !== 'string')
    throw invalidArgument(
      "a query needs index, the name of the index to read, or else where, sort, and, or, not or filter; '$key' is the whole bucket",
    );
  const index = given.index.toLowerCase();
  const field = index === '$key' || index === '$bucket' ? KEY_FIELD : parseField(given.index);
  const bounds = checkBounds(given);
  const misfit =
    field.kind === 'geo'
      ? [...bounds, 'termRegex'].find((name) => name in given)
      : PLACE_OPTIONS.find((name) => name in given);
  if (misfit)
    throw invalidArgument(
      `${misfit} does not apply to ${index}: within, near, nearest and contains are for _geo indexes, and only they`,
    );
  if (field.kind === 'geo')
    return { index, field, span: startingWith(''), regex: undefined, onlyTerm: undefined, place: parsePlace(given) };
  if (index === '$bucket') {
    // Riak's clients must send some `eq` here, and Riak ignores it.
    const stray = [...bounds, given.termRegex === undefined ? 'eq' : 'termRegex'].find((name) => name !== 'eq');
    if (stray) throw invalidArgument(`$bucket lists every key and takes no ${stray}: use $key`);
    return { ...EVERY_KEY, index };
  }
  const span = spanOf(field, given);
  const onlyTerm = field === KEY_FIELD ? '' : given.eq === undefined ? undefined : span.gte;
  return { index, field, span, regex: regexOf(field, given.termRegex), onlyTerm };
}

function checkBounds(given: Given): string[] {
  for (const name of BOUNDS) {
    const required = (name === 'eq' || name === 'prefix') && name in given;
    if (given[name] === null || (required && given[name] === undefined)) {
      throw invalidArgument(`${name} is ${String(given[name])}: give it a term, or leave it out to read without it`);
    }
  }
  const bounds = BOUNDS.filter((name) => given[name] !== undefined);
  const clash = [
    given.eq === undefined ? [] : bounds,
    bounds.filter((name) => name[0] === 'g'),
    bounds.filter((name) => name[0] === 'l'),
  ].find((names) => names.length > 1);
  if (clash) throw invalidArgument(`${clash.join(' and ')} cannot be used together`);
  return bounds;
}

function spanOf(field: Field, { eq, prefix, gt, gte, lt, lte }: Given): Span {
  const start = (term: unknown): ByteString =>
    field === KEY_FIELD ? keyBound(term) : encodeTerm(field.kind, term, field.name);
  const end = (term: unknown): ByteString => start(term) + (field === KEY_FIELD ? '\0' : '\x01');
  if (eq !== undefined) return { gte: start(eq), lt: end(eq) };
  if (prefix !== undefined && field.kind === 'int') {
    throw invalidArgument(`prefix needs a _bin index, and ${field.name} holds integers`);
  }
  const range = {
    gte: gt !== undefined ? end(gt) : gte !== undefined ? start(gte) : '',
    lt: lt !== undefined ? start(lt) : lte !== undefined ? end(lte) : AFTER,
  };
  return prefix === undefined ? range : overlap(range, startingWith(start(prefix)));
}

function keyBound(term: unknown): ByteString {
  const key = binaryTerm(term, KEY_FIELD.name);
  checkLimit('keyBytesMax', key.length, 'the size of a bound on $key');
  return `\0${key}`;
}

function regexOf(field: Field, pattern: unknown): string | undefined {
  if (pattern === undefined) return undefined;
  if (typeof pattern !== 'string') throw invalidArgument('termRegex must be a string, such as regex.source');
  if (field.kind === 'int') {
    throw new RingdexError('INVALID_ARGUMENT', `termRegex needs a _bin index, and ${field.name} holds integers`);
  }
  compileRegex(pattern, 'termRegex');
  return pattern;
}
