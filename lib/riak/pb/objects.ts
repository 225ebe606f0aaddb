// Get, put, delete and preflist.
import { unsupported } from '../service/refusal.js';
import type { Content, Pair, RiakObject } from '../service/types.js';
import { quorumsOf } from './quorums.js';
import { type Decoded, type Encodable, encodeFrame } from './schema.js';
import type { Session } from './session.js';

const EMPTY = Buffer.alloc(0);
const STORED = encodeFrame('PutReply', {});

export async function getObject(request: Decoded<'Get'>, { service }: Session): Promise<Buffer> {
  const object = await service.fetch(request, { timeoutMs: request.timeout, ...(await quorumsOf(request, service)) });
  if (object && request.ifModified?.equals(object.vclock)) return encodeFrame('GetReply', { unchanged: true });
  return encodeFrame('GetReply', toPbObject(object, request.head));
}

export async function putObject(request: Decoded<'Put'>, { service }: Session): Promise<Buffer> {
  if (request.asis) throw unsupported('asis: every write advances the vclock');
  const { type, bucket, key, content, vclock, ifNoneMatch, ifNotModified, returnHead } = request;
  const returnBody = request.returnBody || returnHead;
  const quorums = await quorumsOf(request, service);
  const options = { vclock, ifNoneMatch, ifNotModified, returnBody, timeoutMs: request.timeout, ...quorums };
  if (content.deleted) {
    if (key === undefined || ifNoneMatch) throw unsupported('a put of a tombstone with no key, or with if_none_match');
    await service.delete({ type, bucket, key }, options);
    return STORED;
  }
  const stored = await service.store(request, fromPbContent(content), options);
  if (key !== undefined && !returnBody) return STORED;
  const headOnly = returnHead && !request.returnBody;
  return encodeFrame('PutReply', {
    ...toPbObject(stored.object, headOnly),
    key: key === undefined ? stored.key : undefined,
  });
}

export async function deleteObject(request: Decoded<'Delete'>, { service }: Session): Promise<Buffer> {
  const { vclock, timeout } = request;
  await service.delete(request, { vclock, timeoutMs: timeout, ...(await quorumsOf(request, service)) });
  return encodeFrame('DeleteReply', {});
}

export async function preflist(request: Decoded<'Preflist'>, { service }: Session): Promise<Buffer> {
  const entries = await service.preflist(request);
  return encodeFrame('PreflistReply', {
    preflist: entries.map(({ partition, node, primary }) => ({ partition, node: Buffer.from(node), primary })),
  });
}

function fromPbContent(content: Decoded<'Content'>): Content {
  return {
    value: content.value,
    contentType: content.contentType,
    charset: content.charset,
    contentEncoding: content.contentEncoding,
    links: content.links.map(({ bucket = EMPTY, key = EMPTY, tag = EMPTY }) => ({ bucket, key, tag })),
    meta: content.usermeta.map(fromPbPair),
    indexes: content.indexes.map(fromPbPair),
  };
}

function fromPbPair({ key, value = EMPTY }: Decoded<'Pair'>): Pair {
  return { key, value };
}

/** A missing object is an empty reply. */
function toPbObject(object: RiakObject | undefined, headOnly: boolean | undefined): Encodable<'GetReply'> {
  const content = object?.siblings.map((sibling) => ({
    value: headOnly ? EMPTY : sibling.value,
    contentType: sibling.contentType,
    charset: sibling.charset,
    contentEncoding: sibling.contentEncoding,
    vtag: Buffer.from(sibling.vtag),
    links: sibling.links,
    lastMod: Math.floor(sibling.lastModified / 1000),
    lastModUsecs: Math.floor((sibling.lastModified % 1000) * 1000),
    usermeta: sibling.meta,
    indexes: sibling.indexes,
  }));
  return { content, vclock: object?.vclock };
}
