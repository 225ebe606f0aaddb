import type { PreparedWrite } from '../cluster/object-service.js';
import { parseFilter } from '../filter/parse.js';
import { callIndexes, fieldOfEntry, fieldsNamed, parseEntries } from '../index/entries.js';
import { checkTtl } from '../metadata/props.js';
import type { Address } from '../object/address.js';
import type { Context } from '../object/context.js';
import { changeIntent, type EntryChange, type WriteSettings } from '../object/intent.js';
import { type Content, ORIGINS } from '../object/record.js';
import { contentTypeOf, encodeValue } from '../object/value.js';
import { invalidArgument, show } from '../util/errors.js';
import { checkLimit } from '../util/limits.js';
import type { BucketContext } from './bucket-context.js';
import { type Checks, checksLater, isRecord, REQUEST_CHECKS } from './check.js';
import type { Conditions, ContentOptions, Expiry } from './object-types.js';
import { sourcesOf } from './present.js';
import type { Attributes } from './raw.js';
import * as is from './is.js';

export const WRITE_CHECKS: Checks = { ...checksLater(['w', 'dw', 'pw']), ...REQUEST_CHECKS };
export const CONDITION_CHECKS: Checks = { ...checksLater(['context', 'ifUnchanged', 'if']), ifAbsent: is.boolean };
export const CONTENT_CHECKS: Checks = { ...checksLater(['indexes', 'meta']), contentType: is.text, ttlMs: checkTtl };

export function preparePut(
  bucket: BucketContext,
  key: unknown,
  value: unknown,
  options: ContentOptions & Conditions,
  attributes?: Attributes,
): PreparedWrite {
  const address = bucket.address(key);
  const change = changeOf(bucket, address, options, contentOf(bucket, value, options, attributes));
  const intent = changeIntent(address.key, change, parseWriteSettings(bucket, options));
  return { operation: 'put', address, intent, bytes: change.content!.value.length };
}

export function prepareDelete(bucket: BucketContext, key: unknown, options: Conditions): PreparedWrite {
  const address = bucket.address(key);
  const change = changeOf(bucket, address, options, undefined);
  const intent = changeIntent(address.key, change, parseWriteSettings(bucket, options));
  return { operation: 'delete', address, intent, bytes: 0 };
}

export function parseWriteSettings({ encoding }: BucketContext, given: Expiry & Pick<Conditions, 'if'>): WriteSettings {
  if ('if' in given && given.if === undefined)
    throw invalidArgument('if is undefined: give it a filter, or leave it out');
  return {
    ttlMs: given.ttlMs,
    filter: given.if === undefined ? undefined : parseFilter(given.if, 'if', encoding !== 'msgpack'),
    encoding,
  };
}

function changeOf(
  bucket: BucketContext,
  address: Address,
  given: Conditions,
  written: Pick<EntryChange, 'content' | 'request'> | undefined,
): EntryChange {
  const decode = (name: 'context' | 'ifUnchanged'): Context => bucket.decodeContext(address, given[name], name);
  const context = given.context === undefined ? undefined : decode('context');
  if ('ifUnchanged' in given && given.ifUnchanged === undefined) {
    throw invalidArgument(
      'ifUnchanged is undefined, and dropping it could lose an update: for a missing key use ifAbsent',
    );
  }
  const ifUnchanged = given.ifUnchanged === undefined ? undefined : decode('ifUnchanged');
  const { ifAbsent } = given;
  if (ifAbsent && ifUnchanged !== undefined) throw invalidArgument('ifAbsent and ifUnchanged cannot both hold');
  return { content: written?.content, request: written?.request, context, ifAbsent, ifUnchanged };
}

function contentOf(
  bucket: BucketContext,
  given: unknown,
  options: ContentOptions & Conditions,
  attributes: Attributes | undefined,
): Pick<EntryChange, 'content' | 'request'> {
  const value = encodeValue(bucket.encoding, given);
  checkLimit('valueBytesMax', value.length, 'the size of the value');
  const derived = callIndexes(bucket.derive, given);
  const entries = parseEntries(options.indexes, derived);
  const derivedFields = fieldsNamed(derived);
  let origins = '';
  for (const entry of entries) {
    origins +=
      derivedFields.length > 0 && derivedFields.includes(fieldOfEntry(entry)) ? ORIGINS.derived : ORIGINS.given;
  }
  const contentType = contentTypeOf(bucket.encoding, options.contentType);

  return {
    content: { value, entries, origins, contentType, meta: metaOf(options.meta, contentType), attributes },
    request: {
      kind: (options.context ?? options.ifUnchanged) === undefined ? 'put' : 'rewrite',
      named: options.indexes === undefined ? undefined : fieldsNamed(options.indexes),
      deriver: bucket.deriver,
      derivedFields,
      passedBack: sourcesOf(options.indexes),
    },
  };
}

export function metaOf(given: unknown = {}, contentType: string): Content['meta'] {
  if (!isRecord(given)) throw invalidArgument(`meta must be an object of strings, not ${show(given)}`);
  const pairs = Object.entries(given).filter(([, value]) => value !== undefined) as [string, string][];
  let bytes = Buffer.byteLength(contentType);
  for (const [name, value] of pairs) {
    is.text(name, 'a name in meta');
    is.text(value, `meta ${show(name)}`);
    bytes += Buffer.byteLength(name) + Buffer.byteLength(value);
  }
  checkLimit('metaBytesMax', bytes, 'the size of meta and contentType');
  return pairs;
}
