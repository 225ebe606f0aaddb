// Checks the arguments of `createIndex` and `dropIndex`.
import { isDeepStrictEqual } from 'node:util';
import { nameOf } from '../document/field-index.js';
import { checkFieldPath, parseKeys } from '../document/keys.js';
import { parseWhere } from '../filter/parse.js';
import { checkPath } from '../filter/path.js';
import type { FieldIndex, IndexDeclaration } from '../index/declaration.js';
import { type Field, hiddenField, kindOf, parseField } from '../index/term.js';
import type { IndexRequest } from '../indexing/manager.js';
import type { ByteString } from '../util/bytes.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import type { BucketContext } from './bucket-context.js';
import type { IndexOptions } from './bucket-types.js';
import type { Checks } from './check.js';
import type { FieldIndexOptions } from './document-types.js';
import { checkJobOptions } from './updates.js';
import * as is from './is.js';

const KIND_CHECKS: Checks = { lookup: is.boolean, unique: is.boolean, resident: is.boolean };
const PATH_CHECKS: Checks = { path: (given) => checkPath(given, 'path'), ...KIND_CHECKS };
const FIELD_CHECKS: Checks = {
  name: is.text,
  include: is.suchThat('an array of paths', Array.isArray),
  where: is.checkedLater,
  caseless: is.boolean,
  ...KIND_CHECKS,
};

type AnyOptions = IndexOptions & FieldIndexOptions;

/** `given` is the name of a Riak-style index, or the keys of a field index. */
export function parseIndex(bucket: BucketContext, given: unknown, options: AnyOptions): [Field, IndexRequest] {
  const isOnFields = typeof given === 'object' && given !== null;
  const named = isOnFields ? undefined : parseField(given);
  checkJobOptions('createIndex', options, named ? PATH_CHECKS : FIELD_CHECKS);
  const { unique = false, lookup = unique, resident, recordsPerSecond, signal } = options;
  if (unique && !lookup) throw invalidArgument('a unique index is a lookup index, so lookup cannot be false');
  if (lookup && named?.kind === 'geo') throw invalidArgument('a _geo index cannot be a lookup or unique index');
  const common = { path: options.path ?? null, lookup, unique, resident, recordsPerSecond, signal };
  if (named) return [named, { ...common, deriver: bucket.deriver }];
  const fields = parseFields(bucket, given, options);
  return [fieldNamed(options.name ?? nameOf(fields.keys)), { ...common, fields, deriver: undefined }];
}

/** The field of the index that `dropIndex` is given: by either kind of name, or by its keys. */
export function parseDropped(given: unknown, declared: readonly IndexDeclaration[]): ByteString {
  if (typeof given !== 'object' || given === null)
    return (typeof given === 'string' && !kindOf(given.toLowerCase()) ? fieldNamed(given) : parseField(given)).bytes;
  const keys = parseKeys(given, 'dropIndex');
  const found = declared.filter(({ fields }) => isDeepStrictEqual(fields?.keys, keys));
  if (found.length <= 1) return found[0]?.field ?? '';
  throw invalidArgument(
    `the indexes ${found.map(({ name }) => name).join(' and ')} have these keys: drop one by its name`,
  );
}

function parseFields({ encoding }: BucketContext, given: unknown, options: FieldIndexOptions): FieldIndex {
  const { include = [], caseless = false } = options;
  const keys = parseKeys(given, 'createIndex');
  if (keys.length === 0) throw invalidArgument('createIndex needs at least one path, as in { origin: 1 }');
  checkLimit('conditionsMax', include.length, 'the number of paths in include');
  const where = options.where === undefined ? {} : parseWhere(options.where, 'where', encoding === 'json');
  const included = Array.from(include, (path) => checkFieldPath(path, 'include'));
  return { keys, include: included, where: Object.keys(where).length > 0 ? where : undefined, caseless };
}

function fieldNamed(name: string): Field {
  if (name === '' || name.includes('\0') || !name.isWellFormed())
    throw new RingdexError('INVALID_INDEX', `an index name must be well-formed text without NUL, not ${show(name)}`);
  if (kindOf(name.toLowerCase()))
    throw new RingdexError(
      'INVALID_INDEX',
      `a field index cannot be named ${show(name)}: _bin, _int and _geo are for Riak-style indexes`,
    );
  checkLimit('nameBytesMax', Buffer.byteLength(name), 'the size of an index name');
  return hiddenField(name);
}
