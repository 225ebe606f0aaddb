import { checkTtl, resolveQuorum } from '../metadata/props.js';
import { invalidArgument, show } from '../util/errors.js';
import { parseFilter } from '../filter/parse.js';
import { callIndexes } from '../index/deriver.js';
import { fieldOfEntry, fieldsNamed, parseEntries } from '../index/entries.js';
import type { Address } from '../object/address.js';
import { BulkWriter } from '../kv/bulk.js';
import { changeIntent, type EntryChange, type WriteSettings } from '../object/intent.js';
import type { Durability } from '../kv/quorum-write.js';
import { writeObject } from '../kv/write.js';
import { checkLimit } from '../util/limits.js';
import { type Context, decodeContext } from '../object/context.js';
import { ORIGINS } from '../object/origins.js';
import type { Content, StoredObject } from '../object/record.js';
import { CONTENT_TYPES, encodeValue } from '../object/value.js';
import { boolean, type Checks, isRecord, later, REQUEST_CHECKS, text } from './check.js';
import type { Conditions, ContentOptions, Expiry, WriteOptions } from './object-types.js';
import { sourcesOf } from './passed-back.js';
import type { Scope } from './bucket-context.js';
import { WIRE, type WirePutOptions } from './wire.js';

export const WRITE_CHECKS: Checks = { w: later, dw: later, pw: later, ...REQUEST_CHECKS };
export const CONDITION_CHECKS: Checks = { context: later, ifAbsent: boolean, ifUnchanged: later, if: later };
export const CONTENT_CHECKS: Checks = { indexes: later, meta: later, contentType: text, ttlMs: checkTtl };

const BULK = Symbol('bulk');

interface InBulk {
  readonly [BULK]?: BulkWriter;
}

/** For the simulator, which records a `putMany` as its puts: those that are given the result share their messages. */
export function inBulk<Options extends WriteOptions>(options: Options): Options & InBulk {
  return { ...options, [BULK]: new BulkWriter() };
}

/** A write whose input has been checked and copied. */
export interface PreparedWrite {
  readonly address: Address;
  readonly change: EntryChange;
  readonly terms: WriteSettings;
}

export function preparePut(
  scope: Scope,
  key: unknown,
  value: unknown,
  options: ContentOptions & Conditions,
): PreparedWrite {
  const address = scope.address(key);
  return {
    address,
    change: changeOf(scope, address, options, contentOf(scope, value, options)),
    terms: termsOf(scope, options),
  };
}

export function prepareDelete(scope: Scope, key: unknown, options: Conditions): PreparedWrite {
  const address = scope.address(key);
  return { address, change: changeOf(scope, address, options, undefined), terms: termsOf(scope, options) };
}

export function submit(
  scope: Scope,
  { address, change, terms }: PreparedWrite,
  options: WriteOptions & InBulk,
  bulk: BulkWriter | undefined = options[BULK],
): Promise<StoredObject> {
  const durability = durabilityOf(scope, options);
  return scope.request(change.content ? 'put' : 'delete', options, (call) => {
    const intent = changeIntent(call, address, change, terms);
    return bulk ? bulk.write(call, address, intent, durability) : writeObject(call, address, intent, durability);
  }) as Promise<StoredObject>;
}

export function termsOf({ encoding }: Scope, given: Expiry & Pick<Conditions, 'if'>): WriteSettings {
  if ('if' in given && given.if === undefined)
    throw invalidArgument('if is undefined: give it a filter, or leave it out');
  return { ttlMs: given.ttlMs, filter: given.if === undefined ? undefined : parseFilter(given.if, 'if'), encoding };
}

export function durabilityOf(scope: Scope, options: WriteOptions): Durability {
  const { props } = scope;
  const { w = props.w, dw = props.dw, pw = props.pw } = options;
  const durable = resolveQuorum('dw', dw, props.nVal);
  return {
    w: Math.max(resolveQuorum('w', w, props.nVal), durable),
    pw: resolveQuorum('pw', pw, props.nVal),
    sync: scope.engine.control.settings.sync || durable > 0,
  };
}

function changeOf(
  scope: Scope,
  { id }: Address,
  given: Conditions,
  written: Pick<EntryChange, 'content' | 'request'> | undefined,
): EntryChange {
  const decode = (name: 'context' | 'ifUnchanged'): Context =>
    decodeContext(scope.engine.control.clusterId, id, given[name], name);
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
  scope: Scope,
  given: unknown,
  options: ContentOptions & Conditions,
): Pick<EntryChange, 'content' | 'request'> {
  const value = encodeValue(scope.encoding, given);
  checkLimit('valueBytesMax', value.length, 'the size of the value');
  const derived = callIndexes(scope.derive, given);
  const entries = parseEntries(options.indexes, derived);
  const derivedFields = fieldsNamed(derived);
  let origins = '';
  for (const entry of entries) {
    origins +=
      derivedFields.length > 0 && derivedFields.includes(fieldOfEntry(entry)) ? ORIGINS.derived : ORIGINS.given;
  }
  const contentType = options.contentType ?? CONTENT_TYPES[scope.encoding];
  const attributes = (options as WirePutOptions)[WIRE]?.attributes;
  return {
    content: { value, entries, origins, contentType, meta: metaOf(options.meta, contentType), attributes },
    request: {
      kind: (options.context ?? options.ifUnchanged) === undefined ? 'put' : 'rewrite',
      named: options.indexes === undefined ? undefined : fieldsNamed(options.indexes),
      deriver: scope.deriver,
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
    text(name, 'a name in meta');
    text(value, `meta ${show(name)}`);
    bytes += Buffer.byteLength(name) + Buffer.byteLength(value);
  }
  checkLimit('metaBytesMax', bytes, 'the size of meta and contentType');
  return pairs;
}
