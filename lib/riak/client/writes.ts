import { parseKey } from '../../api/check.js';
import type {
  PortableDeleteOptions,
  PortablePutOptions,
  PortablePutResult,
  PortableWriteOptions,
} from '../../api/portable-types.js';
import type { Attributes, RawPutOptions } from '../../api/raw.js';
import { metaOf } from '../../api/writes.js';
import { callIndexes } from '../../index/deriver.js';
import { checkEntryBytes, type Entry, parseEntries } from '../../index/entries.js';
import { kindOf } from '../../index/field.js';
import { CONTENT_TYPES, encodeValue } from '../../object/value.js';
import { type ByteString, toBytes, toText } from '../../util/bytes.js';
import { RingdexError, show } from '../../util/errors.js';
import { checkLimit } from '../../util/limits.js';
import { type Decoded, type Encodable, encodeFrame } from '../pb/schema.js';
import { toContent } from '../service/content.js';
import type { Deadline } from './deadline.js';
import { encodeQuorum } from './options.js';
import { lastModifiedOf } from './present.js';
import type { Remote } from './remote.js';
import { checkIndexNames, checkStorable, termToWire } from './terms.js';

/** A put whose input has been checked and copied. */
export interface PreparedPut {
  readonly key: ByteString;
  readonly content: Encodable<'Content'>;
  readonly vclock: Uint8Array | undefined;
  /** The caller read the object and named no indexes, so it may not know that it would erase some. */
  readonly guardsEntries: boolean;
}

export function preparePut(
  remote: Remote,
  givenKey: unknown,
  given: unknown,
  options: PortablePutOptions,
  raw?: RawPutOptions,
): PreparedPut {
  const key = parseKey(givenKey);
  const value = encodeValue(remote.encoding, given);
  checkLimit('valueBytesMax', value.length, 'the size of the value');
  const derived = callIndexes(remote.derive, given);
  [options.indexes, derived].forEach(checkIndexNames);
  const entries = parseEntries(options.indexes, derived);
  checkEntryBytes(entries, key);
  const { context } = options;
  return {
    key,
    content: { value, indexes: entries.map(pairOf), ...describe(remote, options, raw?.attributes) },
    vclock: context === undefined ? undefined : remote.vclockOf(key, context),
    guardsEntries: context !== undefined && options.indexes === undefined && !remote.derive,
  };
}

function pairOf(entry: Entry): Encodable<'Pair'> {
  const [field, term] = entry.split('\0') as [ByteString, ByteString];
  const kind = kindOf(field)!;
  checkStorable(kind, term, toText(field));
  return { key: toBytes(field), value: termToWire(kind, term) };
}

/** What goes with the value, other than its entries. */
function describe(
  remote: Remote,
  options: PortablePutOptions,
  attributes: Attributes = [],
): Omit<Encodable<'Content'>, 'value' | 'indexes'> {
  const type = options.contentType ?? CONTENT_TYPES[remote.encoding];

  const sibling = {
    value: new Uint8Array(),
    indexes: {},
    meta: Object.fromEntries(metaOf(options.meta, type)),
    contentType: type,
  };
  const { contentType, charset, contentEncoding, links, meta } = toContent(
    Object.assign(sibling, { lastModified: 0, raw: { seqNo: 0, attributes } }) as never,
  );
  return { contentType, charset, contentEncoding, links, usermeta: meta };
}

function quorumsOf({ w, dw, pw }: PortableWriteOptions): Pick<Encodable<'Put'>, 'w' | 'dw' | 'pw'> {
  return { w: encodeQuorum(w), dw: encodeQuorum(dw), pw: encodeQuorum(pw) };
}

async function checkErasesNothing(remote: Remote, key: ByteString, deadline: Deadline): Promise<void> {
  const { contents } = await remote.fetch(key, deadline, { head: true });
  if (contents.every(({ indexes }) => indexes.length === 0)) return;
  const advice = 'pass the indexes to keep, or indexes: {} to clear them';
  throw new RingdexError('INVALID_INDEX', `this put names no indexes and would erase the object's entries: ${advice}`);
}

/** Without `returnHead`, the reply is empty. */
export async function sendPut(
  remote: Remote,
  { key, content, vclock, guardsEntries }: PreparedPut,
  options: PortableWriteOptions,
  returnHead?: true,
): Promise<Decoded<'PutReply'>> {
  const deadline = remote.pool.deadline(options);
  const message = { ...remote.where, key: toBytes(key), vclock, content, returnHead, ...quorumsOf(options) };
  if (content.indexes?.length) await remote.checkIndexed(deadline);
  if (guardsEntries) await checkErasesNothing(remote, key, deadline);
  const frame = (timeout: number): Buffer => encodeFrame('Put', { ...message, timeout });
  const [reply] = await remote.pool.send({ frame, reply: 'PutReply', isWrite: true }, deadline);
  return reply!;
}

/** Riak's clock also covers the siblings that the put left standing. Its writer has not seen them, so it gets none. */
export function presentWritten(remote: Remote, key: ByteString, reply: Decoded<'PutReply'>): PortablePutResult {
  const live = reply.content.filter(({ deleted }) => !deleted);
  return {
    context: remote.contextOf(key, live.length > 1 ? undefined : reply.vclock),
    lastModified: live.length > 0 ? lastModifiedOf(live) : Date.now(),
  };
}

export async function sendDelete(remote: Remote, givenKey: unknown, options: PortableDeleteOptions): Promise<void> {
  const key = parseKey(givenKey);
  const vclock = options.context === undefined ? undefined : remote.vclockOf(key, options.context);
  if (options.context !== undefined && !vclock) {
    const message = `the context of key ${show(toText(key))} is from a put that left siblings: get the key first`;
    throw new RingdexError('CONFLICT', message);
  }
  const message = { ...remote.where, key: toBytes(key), vclock, ...quorumsOf(options) };
  const frame = (timeout: number): Buffer => encodeFrame('Delete', { ...message, timeout });
  await remote.pool.send({ frame, reply: 'DeleteReply', isWrite: true }, remote.pool.deadline(options));
}
