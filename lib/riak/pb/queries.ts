// Index queries and listings. A stream is frames of rows, never empty, and then one that has `done`.
import { show } from '../../util/errors.js';
import { limits } from '../../util/limits.js';
import { termBytes } from '../service/fields.js';
import { invalid, Refusal, unsupported } from '../service/refusal.js';
import type { IndexAnswer, IndexQuery, IndexRow } from '../service/types.js';
import { HEADER_BYTES } from './frames.js';
import { type Decoded, type Encodable, encodeFrame, QUERY_TYPES } from './schema.js';
import type { FrameStream, Reply, Session } from './session.js';

const BUCKETS_PER_FRAME = 1000;
const BODY_OFFSET = HEADER_BYTES + 1;

export function queryIndex(request: Decoded<'Index'>, session: Session): Reply {
  if (request.coverContext) throw unsupported('cover_context');
  const query: IndexQuery = {
    index: request.index,
    match: matchOf(request),
    returnTerms: request.returnTerms,
    maxResults: request.maxResults,
    continuation: request.continuation?.toString('latin1'),
    termRegex: request.termRegex,
    timeoutMs: request.timeout,
    signal: session.signal,
  };
  const ask = (): Promise<IndexAnswer> => session.service.query(request, query);
  return request.stream ? streamRows(ask) : gatherRows(ask);
}

function matchOf({ qtype, key, rangeMin: min, rangeMax: max }: Decoded<'Index'>): IndexQuery['match'] {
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

async function* streamRows(ask: () => Promise<IndexAnswer>): FrameStream {
  const answer = await ask();
  for await (const rows of answer.batches) yield rowsFrame(rows, answer.withTerms);
  return encodeFrame('IndexReply', { ...continuationOf(answer), done: true });
}

/** Messages laid end to end read as one, so rows are held in their encoded form, a batch at a time. */
async function gatherRows(ask: () => Promise<IndexAnswer>): Promise<Buffer> {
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
  for await (const rows of answer.batches) append(rowsFrame(rows, answer.withTerms));
  append(encodeFrame('IndexReply', continuationOf(answer)));
  const frame = Buffer.concat(parts);
  frame.writeUInt32BE(length);
  return frame;
}

function rowsFrame(rows: readonly IndexRow[], withTerms: boolean): Buffer {
  if (!withTerms) return encodeFrame('IndexReply', { keys: rows.map(({ key }) => key) });
  return encodeFrame('IndexReply', { results: rows.map(({ term, key }) => ({ key: termBytes(term), value: key })) });
}

function continuationOf(answer: IndexAnswer): Encodable<'IndexReply'> {
  const continuation = answer.continuation();
  return continuation === undefined ? {} : { continuation: Buffer.from(continuation) };
}

export async function* listKeys(request: Decoded<'ListKeys'>, { service, signal }: Session): FrameStream {
  const { batches } = await service.listKeys(request, { timeoutMs: request.timeout, signal });
  for await (const rows of batches) yield encodeFrame('ListKeysReply', { keys: rows.map(({ key }) => key) });
  return encodeFrame('ListKeysReply', { done: true });
}

export function listBuckets({ type, timeout, stream }: Decoded<'ListBuckets'>, { service, signal }: Session): Reply {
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
