import { isRecord, parseKey } from '../../api/check.js';
import type {
  PortableDeleteOptions,
  PortablePutOptions,
  PortablePutResult,
  PortableWriteOptions,
} from '../../api/portable-types.js';
import type { Attributes, RawPutOptions } from '../../api/raw.js';
import { metaOf } from '../../api/writes.js';
import { callIndexes, checkEntryBytes, type Entry, fieldOfEntry, parseEntries } from '../../index/entries.js';
import { kindOf } from '../../index/term.js';
import { contentTypeOf, encodeValue } from '../../object/value.js';
import { type ByteString, toBytes, toText } from '../../util/bytes.js';
import { RingdexError, show } from '../../util/errors.js';
import { checkLimit } from '../../util/limits.js';
import { NO_BYTES, toPbContent } from '../pb/convert.js';
import type { Decoded, Encodable } from '../pb/schema.js';
import { toContent } from '../service/content.js';
import { encodeQuorum } from './options.js';
import { lastModifiedOf } from './present.js';
import type { RemoteContext } from './remote.js';
import { checkIndexName, checkStorable, termToWire } from './terms.js';
import type { CallTimer } from './timer.js';

/** A put whose input has been checked and copied. */
export interface PreparedPut {
  readonly key: ByteString;
  readonly content: Encodable<'Content'>;
  readonly vclock: Uint8Array | undefined;
  /** The caller read the object and named no indexes, so it may not know that it would erase some. */
  readonly guardsEntries: boolean;
}

export function preparePut(
  remote: RemoteContext,
  givenKey: unknown,
  given: unknown,
  options: PortablePutOptions,
  raw?: RawPutOptions,
): PreparedPut {
  const key = parseKey(givenKey);
  const value = encodeValue(remote.encoding, given);
  checkLimit('valueBytesMax', value.length, 'the size of the value');
  const derived = callIndexes(remote.derive, given);
  for (const named of [options.indexes, derived]) if (isRecord(named)) Object.keys(named).forEach(checkIndexName);
  const entries = parseEntries(options.indexes, derived);
  checkEntryBytes(entries, key);
  const indexes = entries.map(pairOf);
  const { context } = options;
  return {
    key,
    content: { ...describe(remote, options, raw?.attributes), value, indexes },
    vclock: context === undefined ? undefined : remote.vclockOf(key, context),
    guardsEntries: context !== undefined && options.indexes === undefined && !remote.derive,
  };
}

function pairOf(entry: Entry): Encodable<'Pair'> {
  const field = fieldOfEntry(entry);
  const term = entry.slice(field.length + 1);
  const kind = kindOf(field)!;
  checkStorable(kind, term, toText(field));
  return { key: toBytes(field), value: termToWire(kind, term) };
}

/** Builds a content that has everything but the value and the index entries. */
function describe(
  remote: RemoteContext,
  options: PortablePutOptions,
  attributes: Attributes = [],
): Encodable<'Content'> {
  const contentType = contentTypeOf(remote.encoding, options.contentType);
  const meta = Object.fromEntries(metaOf(options.meta, contentType));
  const sibling = { value: NO_BYTES, indexes: {}, meta, contentType, lastModified: 0, raw: { seqNo: 0, attributes } };
  return toPbContent(toContent(sibling));
}

function quorumsOf({ w, dw, pw }: PortableWriteOptions): Pick<Encodable<'Put'>, 'w' | 'dw' | 'pw'> {
  return { w: encodeQuorum(w), dw: encodeQuorum(dw), pw: encodeQuorum(pw) };
}

async function checkErasesNothing(remote: RemoteContext, key: ByteString, timer: CallTimer): Promise<void> {
  const { contents } = await remote.fetch(key, timer, { head: true });
  if (contents.every(({ indexes }) => indexes.length === 0)) return;
  const advice = 'pass the indexes to keep, or indexes: {} to clear them';
  throw new RingdexError('INVALID_INDEX', `this put names no indexes and would erase the object's entries: ${advice}`);
}

/** Without `returnHead`, the reply is empty. */
export async function sendPut(
  remote: RemoteContext,
  { key, content, vclock, guardsEntries }: PreparedPut,
  options: PortableWriteOptions,
  returnHead?: true,
): Promise<Decoded<'PutReply'>> {
  const timer = remote.pool.startTimer(options);
  const message = Object.assign({ key: toBytes(key), vclock, content, returnHead }, remote.where, quorumsOf(options));
  if (content.indexes?.length) await remote.checkIndexed(timer);
  if (guardsEntries) await checkErasesNothing(remote, key, timer);
  return remote.pool.call('Put', message, timer);
}

/** Riak's vclock also covers any siblings that the put left. The writer has not seen those, so it gets no vclock. */
export function presentWritten(remote: RemoteContext, key: ByteString, reply: Decoded<'PutReply'>): PortablePutResult {
  const live = reply.content.filter(({ deleted }) => !deleted);
  return {
    context: remote.contextOf(key, live.length > 1 ? undefined : reply.vclock),
    lastModified: live.length > 0 ? lastModifiedOf(live) : Date.now(),
  };
}

export async function sendDelete(remote: RemoteContext, given: unknown, options: PortableDeleteOptions): Promise<void> {
  const key = parseKey(given);
  const vclock = options.context === undefined ? undefined : remote.vclockOf(key, options.context);
  if (options.context !== undefined && !vclock) {
    const message = `the context of key ${show(toText(key))} is from a put that left siblings: get the key first`;
    throw new RingdexError('CONFLICT', message);
  }
  const message = { ...remote.where, key: toBytes(key), vclock, ...quorumsOf(options) };
  await remote.pool.call('Delete', message, remote.pool.startTimer(options));
}
