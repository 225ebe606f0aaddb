// Answers each Protocol Buffers request through the service.
import type { Sibling } from '../../api/object-types.js';
import { show } from '../../util/errors.js';
import { checkLimit, limits } from '../../util/limits.js';
import { toContent } from '../service/content.js';
import { placesOf } from '../service/objects.js';
import { timeoutOf } from '../service/query.js';
import { resolveQuorums } from '../service/quorums.js';
import { invalid, Refusal, unsupported } from '../service/refusal.js';
import type { Service } from '../service/service.js';
import type * as riak from '../service/types.js';
import { decodeQuorum, fromPbContent, fromPbProps, NO_BYTES, toPbContent, toPbProps } from './convert.js';
import { type Frame, HEADER_BYTES } from './frames.js';
import type { Extras } from './messages.js';
import { encodeRows } from './rows.js';
import {
  decodeBody,
  type Decoded,
  type Encodable,
  encodeFrame,
  type MessageName,
  nameOfCode,
  QUERY_TYPES,
  QUORUM_CODES,
} from './schema.js';

/** What the requests of one connection share. */
export interface Session {
  readonly service: Service;
  /** Aborted once the client has left. It cancels queries and listings; a write that was received runs to its end. */
  readonly signal: AbortSignal;
  /** The id is kept only for `GetClientId`, since vclocks here do not name clients. */
  clientId: Uint8Array;
}

/** Yields frames of data, each made only when it is asked for, and returns the frame that ends the stream. */
export type FrameStream = AsyncGenerator<Buffer, Buffer>;

export type Reply = Buffer | Promise<Buffer> | FrameStream;

type Handler<Name extends MessageName> = (request: Decoded<Name>, session: Session) => Reply;

/** An index entry takes three fields, which leaves room for some 20,000 links and meta pairs beside the most entries. */
const FIELDS_MAX = 10 * limits.entriesMax;

const HANDLERS: { readonly [Name in MessageName]?: Handler<Name> } = {
  Ping: () => encodeFrame('PingReply', {}),
  ServerInfo: (_, { service: { info } }) =>
    encodeFrame('ServerInfoReply', { node: Buffer.from(info.node), serverVersion: Buffer.from(info.version) }),
  GetClientId: (_, { clientId }) => encodeFrame('GetClientIdReply', { clientId }),
  SetClientId: ({ clientId }, session) => {
    checkLimit('nameBytesMax', clientId.length, 'the size of a client id');
    session.clientId = Uint8Array.from(clientId);
    return encodeFrame('SetClientIdReply', {});
  },
  Get: getObject,
  GetWhole: getWhole,
  Put: putObject,
  Delete: deleteObject,
  Preflist: preflist,
  Index: queryIndex,
  ListKeys: listKeys,
  ListBuckets: listBuckets,
  GetProps: async (location, { service }) =>
    encodeFrame('GetPropsReply', { props: toPbProps(await service.props(location), location.type) }),
  GetTypeProps: async ({ type }, { service }) =>
    encodeFrame('GetPropsReply', { props: toPbProps(await service.typeProps(type), type) }),
  SetProps: async (request, { service }) => {
    await service.setProps(request, fromPbProps(request.props));
    return encodeFrame('SetPropsReply', {});
  },
  SetTypeProps: async ({ type, props }, { service }) => {
    await service.setTypeProps(type, fromPbProps(props));
    return encodeFrame('SetPropsReply', {});
  },
  ResetProps: async (location, { service }) => {
    await service.resetProps(location);
    return encodeFrame('ResetPropsReply', {});
  },
};

/** The requests that Riak KV takes and ringdex does not. */
const UNSUPPORTED: readonly (readonly [feature: string, codes: readonly number[]])[] = [
  ['MapReduce', [23]],
  ['search', [27, 54, 56, 57, 58, 60]],
  ["Riak CS's bucket folds", [40]],
  ['data types (counters, sets and maps)', [50, 52, 80, 82]],
  ['security (TLS and authentication)', [253, 255]],
];

/** Dispatches a frame to its handler. A refusal may be thrown at once, or later by the reply. */
export function answerFrame({ code, body }: Frame, session: Session): Reply {
  const name = nameOfCode(code);
  const handler = name && (HANDLERS[name] as Handler<MessageName> | undefined);
  if (!name || !handler) throw unhandled(code);
  return handler(decodeBody(name, body, FIELDS_MAX), session);
}

function unhandled(code: number): Refusal {
  const feature = UNSUPPORTED.find(([, codes]) => codes.includes(code))?.[0];
  return feature ? unsupported(feature) : invalid(`Unknown message code: ${code}`);
}

// The handlers that read and write single objects.

const STORED = encodeFrame('PutReply', {});

async function getObject(request: Decoded<'Get'>, { service }: Session): Promise<Buffer> {
  const object = await service.fetch(request, { timeoutMs: request.timeout, ...(await quorumsOf(request, service)) });
  if (object && request.ifModified?.equals(object.vclock)) return encodeFrame('GetReply', { unchanged: true });
  return encodeFrame('GetReply', toPbObject(object, request.head));
}

async function putObject(request: Decoded<'Put'>, { service }: Session): Promise<Buffer> {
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

async function deleteObject(request: Decoded<'Delete'>, { service }: Session): Promise<Buffer> {
  const { vclock, timeout } = request;
  await service.delete(request, { vclock, timeoutMs: timeout, ...(await quorumsOf(request, service)) });
  return encodeFrame('DeleteReply', {});
}

async function preflist(request: Decoded<'Preflist'>, { service }: Session): Promise<Buffer> {
  const entries = await service.preflist(request);
  return encodeFrame('PreflistReply', {
    preflist: entries.map(({ partition, node, primary }) => ({ partition, node: Buffer.from(node), primary })),
  });
}

/** A missing object is an empty reply. */
function toPbObject(object: riak.RiakObject | undefined, headOnly: boolean | undefined): Encodable<'GetReply'> {
  const content = object?.siblings.map((sibling) =>
    Object.assign(toPbContent(sibling), {
      value: headOnly ? NO_BYTES : sibling.value,
      vtag: Buffer.from(sibling.vtag),
      lastMod: Math.floor(sibling.lastModified / 1000),
      lastModUsecs: Math.floor((sibling.lastModified % 1000) * 1000),
    }),
  );
  return { content, vclock: object?.vclock };
}

/** The one request that Riak does not have: a get that also gives each sibling's expiry and places, for a copy. */
async function getWhole(request: Decoded<'GetWhole'>, { service, signal }: Session): Promise<Buffer> {
  const bucket = await service.handle(request, 'buffer');
  const object = await bucket.get(request.key, { timeoutMs: timeoutOf({ timeoutMs: request.timeout }), signal });
  const siblings = object?.siblings ?? [];
  const content = siblings.map((sibling) => toPbContent(toContent(sibling)));
  return encodeFrame('GetWholeReply', { content, extras: siblings.map(extrasOf) });
}

function extrasOf({ expiresAt, indexes }: Sibling<Uint8Array, Uint8Array>): Buffer {
  const extras: Extras = { ttlMs: expiresAt && expiresAt - Date.now(), places: placesOf(indexes) as Extras['places'] };
  return Buffer.from(JSON.stringify(extras));
}

type QuorumFields = { readonly [Name in riak.QuorumName | 'nVal']?: number } & { readonly sloppyQuorum?: boolean };

/** Reads the bucket's props only for the rare request that has `n_val` or turns `sloppy_quorum` off. */
function quorumsOf(
  request: QuorumFields & riak.BucketLocation,
  service: Service,
): riak.Quorums | Promise<riak.Quorums> {
  const given = {
    r: unlessDefault(request.r),
    pr: unlessDefault(request.pr),
    w: unlessDefault(request.w),
    dw: unlessDefault(request.dw),
    pw: unlessDefault(request.pw),
    rw: unlessDefault(request.rw),
    nodeConfirms: unlessDefault(request.nodeConfirms),
  };
  return request.nVal === undefined && request.sloppyQuorum !== false ? given : strictQuorums(given, request, service);
}

function unlessDefault(code: number | undefined): riak.RiakQuorum | undefined {
  return code === undefined || code === QUORUM_CODES.default ? undefined : decodeQuorum(code);
}

/** A strict quorum is one that primaries alone must meet. A lower `n_val` changes nothing: queries need every replica. */
async function strictQuorums(
  given: riak.Quorums,
  request: QuorumFields & riak.BucketLocation,
  service: Service,
): Promise<riak.Quorums> {
  const props = (await service.props(request)) as riak.Quorums & { readonly n_val: number };
  const nVal = props.n_val;
  if (request.nVal === 0 || (request.nVal ?? nVal) > nVal) throw new Refusal({ kind: 'n_val_violation', nVal });
  if (request.sloppyQuorum !== false) return given;
  const { r = given.rw ?? props.r, w = given.rw ?? props.w, pr = props.pr, pw = props.pw } = given;
  const { read, write } = resolveQuorums({ r, w, pr, pw }, { nVal, w: 'quorum' });
  return { ...given, pr: Math.max(read.r ?? 1, read.pr ?? 0), pw: Math.max(write.w ?? 1, write.pw ?? 0) };
}

// Index queries and listings. A stream is frames of rows, never empty, and then one that has `done`.

const BUCKETS_PER_FRAME = 1000;
const BODY_OFFSET = HEADER_BYTES + 1;

function queryIndex(request: Decoded<'Index'>, session: Session): Reply {
  if (request.coverContext) throw unsupported('cover_context');
  const query: riak.IndexQuery = {
    index: request.index,
    match: matchOf(request),
    returnTerms: request.returnTerms,
    maxResults: request.maxResults,
    continuation: request.continuation?.toString('latin1'),
    termRegex: request.termRegex,
    timeoutMs: request.timeout,
    signal: session.signal,
  };
  const ask = (): Promise<riak.IndexAnswer> => session.service.query(request, query);
  return request.stream ? streamRows(ask) : gatherRows(ask);
}

function matchOf({ qtype, key, rangeMin: min, rangeMax: max }: Decoded<'Index'>): riak.IndexQuery['match'] {
  if (qtype === QUERY_TYPES.eq) {
    if (key === undefined) throw invalid('Invalid equality query undefined');
    return { eq: key };
  }
  if (qtype !== QUERY_TYPES.range) throw invalid(`Invalid query type ${qtype}: it must be 0 (eq) or 1 (range)`);
  if (min && max) return { min, max };
  const print = (bound: Buffer | undefined): string =>
    bound ? `<<${show(bound.toString('utf8', 0, 256))}>>` : 'undefined';
  throw invalid(`Invalid range query: ${print(min)} -> ${print(max)}`);
}

async function* streamRows(ask: () => Promise<riak.IndexAnswer>): FrameStream {
  const answer = await ask();
  for await (const rows of answer.batches) yield encodeRows('IndexReply', rows, answer.withTerms);
  return encodeFrame('IndexReply', { ...continuationOf(answer), done: true });
}

/** Concatenated Protocol Buffers messages decode as one, so rows are held in their encoded form, a batch at a time. */
async function gatherRows(ask: () => Promise<riak.IndexAnswer>): Promise<Buffer> {
  const answer = await ask();
  const parts = [encodeFrame('IndexReply', {})];
  let length = 1;
  const append = (frame: Buffer): void => {
    parts.push(frame.subarray(BODY_OFFSET));
    length += frame.length - BODY_OFFSET;
    if (length <= limits.frameBytesMax) return;
    const message = `The answer is over the ${limits.frameBytesMax} bytes of one frame: set stream or max_results`;
    throw new Refusal({ kind: 'too_large' }, message);
  };
  for await (const rows of answer.batches) append(encodeRows('IndexReply', rows, answer.withTerms));
  append(encodeFrame('IndexReply', continuationOf(answer)));
  const frame = Buffer.concat(parts);
  frame.writeUInt32BE(length);
  return frame;
}

function continuationOf(answer: riak.IndexAnswer): Encodable<'IndexReply'> {
  const continuation = answer.continuation();
  return continuation === undefined ? {} : { continuation: Buffer.from(continuation) };
}

async function* listKeys(request: Decoded<'ListKeys'>, { service, signal }: Session): FrameStream {
  const { batches } = await service.listKeys(request, { timeoutMs: request.timeout, signal });
  for await (const rows of batches) yield encodeRows('ListKeysReply', rows, false);
  return encodeFrame('ListKeysReply', { done: true });
}

function listBuckets({ type, timeout, stream }: Decoded<'ListBuckets'>, { service, signal }: Session): Reply {
  const ask = (): Promise<Uint8Array[]> => service.listBuckets(type, { timeoutMs: timeout, signal });
  return stream ? streamBuckets(ask) : ask().then((buckets) => encodeFrame('ListBucketsReply', { buckets }));
}

async function* streamBuckets(ask: () => Promise<Uint8Array[]>): FrameStream {
  const buckets = await ask();
  for (let at = 0; at < buckets.length; at += BUCKETS_PER_FRAME) {
    yield encodeFrame('ListBucketsReply', { buckets: buckets.slice(at, at + BUCKETS_PER_FRAME) });
  }
  return encodeFrame('ListBucketsReply', { done: true });
}
