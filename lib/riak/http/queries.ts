// Index queries and listings. Even an unstreamed answer is written a batch at a time, and never held whole.
import { isUtf8 } from 'node:buffer';
import { type ByteString, fromBytes, isAscii, toBytes, toText } from '../../util/bytes.js';
import { refusalOf } from '../service/refusal.js';
import type { IndexAnswer, IndexRow } from '../service/types.js';
import { HttpError, JSON_TYPE, jsonReply, type Reply, type Request } from './exchange.js';
import { newBoundary } from './objects.js';
import { flagOf, maxResultsOf, timeoutsOf } from './target.js';

type Chunks = AsyncGenerator<string, void>;

const BUCKETS_PER_BATCH = 1000;

export async function getIndex(request: Request): Promise<Reply> {
  const { service, type, parameters } = request;
  const [bucket, index, first, last, stray] = request.names;
  if (first === undefined || stray !== undefined) {
    throw new HttpError(400, 'Invalid query: give one term, or the two ends of a range\n');
  }
  // Rows are always sorted, so this flag is checked and then ignored.
  flagOf(request, 'pagination_sort');
  const regex = parameters.get('term_regex');
  const answer = await service.query(
    { type, bucket: bucket! },
    {
      index: index!,
      match: last === undefined ? { eq: first } : { min: first, max: last },
      returnTerms: flagOf(request, 'return_terms'),
      maxResults: maxResultsOf(request),
      // Base64 has no blanks, so one can only be a `+` that the client did not escape.
      continuation: parameters.get('continuation')?.replaceAll(' ', '+'),
      termRegex: regex === undefined ? undefined : toBytes(regex),
      ...timeoutsOf(request),
    },
  );
  if (parameters.get('stream') !== 'true') return { status: 200, headers: [JSON_TYPE], body: asOneObject(answer) };
  const boundary = newBoundary();
  const headers = [['Content-Type', `multipart/mixed;boundary=${boundary}`]] as const;
  return { status: 200, headers, body: asParts(answer, boundary), isStream: true };
}

export async function getKeys(request: Request): Promise<Reply> {
  const { service, type, parameters } = request;
  const location = { type, bucket: request.names[0]! };
  const timeouts = timeoutsOf(request);
  const props = await service.props(location);
  const wantsProps = (parameters.get('props') ?? String(request.isOldForm)) === 'true';
  const mode = parameters.get('keys');
  if (mode !== 'true' && mode !== 'stream') return jsonReply(wantsProps ? { props } : {});
  const answer = await service.listKeys(location, timeouts);
  const member = `"props":${JSON.stringify(props)}`;
  if (mode === 'true') {
    return { status: 200, headers: [JSON_TYPE], body: asOneObject(answer, wantsProps ? `${member},` : '') };
  }
  async function* objects(): Chunks {
    if (wantsProps) yield `{${member}}`;
    for await (const batch of answer.batches) yield `{"keys":[${rowsText(batch, false)}]}`;
    yield '{"keys":[]}';
  }
  return { status: 200, headers: [JSON_TYPE], body: endingInAnyError(objects()), isStream: true };
}

export async function getBuckets(request: Request): Promise<Reply> {
  const { service, type, parameters } = request;
  const timeouts = timeoutsOf(request);
  await service.typeProps(type);
  const mode = parameters.get('buckets');
  if (mode !== 'true' && mode !== 'stream') return jsonReply({ buckets: [] });
  const isStream = mode === 'stream';
  async function* chunks(): Chunks {
    const names = await service.listBuckets(type, timeouts);
    if (!isStream) yield '{"buckets":[';
    for (let at = 0; at < names.length; at += BUCKETS_PER_BATCH) {
      const batch = names.slice(at, at + BUCKETS_PER_BATCH).map((name) => quote(fromBytes(name)));
      yield isStream ? `{"buckets":[${batch.join()}]}` : (at > 0 ? ',' : '') + batch.join();
    }
    yield isStream ? '{"buckets":[]}' : ']}';
  }
  return { status: 200, headers: [JSON_TYPE], body: isStream ? endingInAnyError(chunks()) : chunks(), isStream };
}

async function* asOneObject(answer: IndexAnswer, otherMembers = ''): Chunks {
  yield `{${otherMembers}"${answer.withTerms ? 'results' : 'keys'}":[`;
  let separator = '';
  for await (const batch of answer.batches) {
    yield separator + rowsText(batch, answer.withTerms);
    separator = ',';
  }
  const continuation = answer.continuation();
  yield continuation === undefined ? ']}' : `],"continuation":"${continuation}"}`;
}

async function* asParts(answer: IndexAnswer, boundary: string): Chunks {
  async function* objects(): Chunks {
    const member = answer.withTerms ? 'results' : 'keys';
    for await (const batch of answer.batches) yield `{"${member}":[${rowsText(batch, answer.withTerms)}]}`;
    const continuation = answer.continuation();
    if (continuation !== undefined) yield JSON.stringify({ continuation });
  }
  for await (const object of endingInAnyError(objects())) {
    yield `\r\n--${boundary}\r\nContent-Type: application/json\r\n\r\n${object}`;
  }
  yield `\r\n--${boundary}--\r\n`;
}

/** A stream's status has been sent, so a failure becomes its last object. */
async function* endingInAnyError(objects: Chunks): Chunks {
  try {
    yield* objects;
  } catch (error) {
    const { reason, message } = refusalOf(error);
    const hasRiakWord = reason.kind === 'timeout' || reason.kind === 'insufficient_vnodes_available';
    yield JSON.stringify({ error: hasRiakWord ? reason.kind : message });
  }
}

function rowsText(rows: readonly IndexRow[], withTerms: boolean): string {
  return rows.map(({ term, key }) => (withTerms ? `{${quote(term)}:${quote(key)}}` : quote(key))).join();
}

/** In a name that is not UTF-8, each high byte becomes a lone surrogate from U+DC80, so that no two names look alike. */
function quote(name: ByteString): string {
  if (isAscii(name) || isUtf8(toBytes(name))) return JSON.stringify(toText(name));
  const toSurrogate = (byte: string): string => String.fromCharCode(0xdc00 + byte.charCodeAt(0));
  return JSON.stringify(name.replace(/[\x80-\xff]/g, toSurrogate));
}
