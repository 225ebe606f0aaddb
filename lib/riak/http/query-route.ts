// The library's query object, over HTTP. The answer is read a page at a time, as the client takes it.
import { isUtf8 } from 'node:buffer';
import { isRecord } from '../../api/check.js';
import type { RawBucket } from '../../api/raw.js';
import type { AnyRow } from '../../api/rows.js';
import { untagged } from '../../filter/tagged.js';
import { type Encoding, ENCODINGS } from '../../object/value.js';
import type { AnyQuery, Page, QueryStats } from '../../ringdex.js';
import { toText } from '../../util/bytes.js';
import { invalidArgument, messageOf, RingdexError, show } from '../../util/errors.js';
import { checkLimit } from '../../util/limits.js';
import { JSON_TYPE, JsonError, jsonReply, mediaTypeOf, type Reply, type Request } from './exchange.js';
import { toJsonError } from './json-errors.js';
import { rowText } from './json-rows.js';
import * as is from '../../api/is.js';

const QUERY_BYTES_MAX = 8 << 20;
/** Each page is sized by the rows of the last, to come to about this much text. */
const PAGE_LENGTH = 4 << 20;
/** Rows can be far larger than those before them, so a page also ends once its stored bytes come to this. */
const PAGE_BOUND = { pageBytes: 2 * PAGE_LENGTH };
const PAGE_ROWS = { bare: { first: 1000, most: 8000 }, withObjects: { first: 16, most: 1000 } };
const PAGE_GROWTH_MAX = 4;

export async function postQuery(request: Request): Promise<Reply> {
  const { service, type, names, headers, signal, via } = request;
  // A web page can post a form to any address without a CORS preflight, but it cannot post JSON.
  if (mediaTypeOf(headers['content-type']) !== 'application/json') {
    throw new JsonError(415, { code: 'INVALID_ARGUMENT', message: 'a query needs Content-Type: application/json' });
  }
  try {
    const { isCount, encoding } = optionsOf(request);
    const query = { via, ...parseQuery(await request.body(QUERY_BYTES_MAX)), signal };
    const bucket = await service.handle({ type, bucket: names[0]! }, encoding);
    if (isCount) return jsonReply({ count: await bucket.count(query) });
    return { status: 200, headers: [JSON_TYPE], body: answerText(bucket, query) };
  } catch (error) {
    throw toJsonError(error);
  }
}

function optionsOf({ parameters }: Request): { isCount: boolean; encoding: Encoding } {
  const stray = [...parameters.keys()].find((name) => name !== 'count' && name !== 'encoding');
  if (stray !== undefined) {
    throw invalidArgument(`the URL takes count and encoding, not ${show(toText(stray))}: options go in the body`);
  }
  const count = parameters.get('count') ?? 'false';
  const encoding = parameters.get('encoding') ?? 'json';
  is.oneOf('true', 'false')(count, 'count');
  is.oneOf(...ENCODINGS)(encoding, 'encoding');
  return { isCount: count === 'true', encoding: encoding as Encoding };
}

async function* answerText(bucket: RawBucket, query: AnyQuery): AsyncGenerator<string, void> {
  const { first, most } = query.values || query.metadata ? PAGE_ROWS.withObjects : PAGE_ROWS.bare;
  let { continuation, limit: left = Infinity } = query;
  let stats: QueryStats = { vnodes: [], nodes: [], entriesRead: 0, objectsRead: 0, replans: 0 };
  let missing: number[] = [];
  let size = first;
  let separator = '';
  yield '{"rows":[';
  try {
    do {
      // A bad limit is passed on unchanged, for the library to refuse.
      const limit = query.limit === undefined || Number.isSafeInteger(left) ? Math.min(left, size) : left;
      const page: Page<AnyRow> = await bucket.query({ ...query, continuation, limit }, PAGE_BOUND);
      let length = 0;
      for (const text of chunksOf(page.rows)) {
        length += text.length;
        yield separator + text;
        separator = ',';
      }
      size = Math.min(most, size * PAGE_GROWTH_MAX, Math.ceil((page.rows.length * PAGE_LENGTH) / length) || size);
      left -= page.rows.length;
      continuation = page.continuation;
      stats = sumOf(stats, page.stats);
      missing = unionOf(missing, page.missingPartitions ?? []);
    } while (continuation !== undefined && left > 0);
  } catch (error) {
    throw toJsonError(error);
  }
  const rest = { continuation, stats, missingPartitions: query.allowPartial ? missing : undefined };
  yield `],${JSON.stringify(rest).slice(1)}`;
}

/** A page of large values could be longer than a string may be. */
function* chunksOf(rows: readonly AnyRow[]): Generator<string, void> {
  let chunk = '';
  for (const row of rows) {
    chunk += (chunk === '' ? '' : ',') + rowText(row);
    if (chunk.length < 64 << 10) continue;
    yield chunk;
    chunk = '';
  }
  if (chunk !== '') yield chunk;
}

function sumOf(one: QueryStats, other: QueryStats): QueryStats {
  return {
    vnodes: unionOf(one.vnodes, other.vnodes),
    nodes: [...new Set([...one.nodes, ...other.nodes])].sort(),
    entriesRead: one.entriesRead + other.entriesRead,
    objectsRead: one.objectsRead + other.objectsRead,
    replans: one.replans + other.replans,
  };
}

function unionOf(one: readonly number[], other: readonly number[]): number[] {
  return [...new Set([...one, ...other])].sort((a, b) => a - b);
}

// The JSON form of a query. What JSON lacks is tagged, as filter/tagged.ts describes.

const TERM_OPTIONS = new Set(['eq', 'prefix', 'gt', 'gte', 'lt', 'lte']);

/** Parses the body and undoes the tags. The library checks the rest, as it does for any caller. */
function parseQuery(body: Buffer): AnyQuery {
  if (!isUtf8(body)) throw invalidArgument('the body is not UTF-8');
  let given: unknown;
  try {
    given = JSON.parse(body.toString());
  } catch (error) {
    throw invalidArgument(`the body is not JSON: ${messageOf(error)}`);
  }
  if (!isRecord(given)) throw invalidArgument(`a query must be a JSON object, not ${show(given)}`);
  if ('query_list' in given) {
    const message = "ringdex does not support OpenRiak's query API (query_list): this route takes ringdex's own query";
    throw new RingdexError('UNSUPPORTED', message);
  }
  if ('signal' in given) throw invalidArgument('a query over HTTP has no signal: close the connection to cancel it');
  return revived(given, 0) as AnyQuery;
}

function revived(part: unknown, depth: number): unknown {
  if (!isRecord(part)) return part;
  checkLimit('queryDepthMax', depth, 'the nesting of and, or and not');
  const revive = (name: string, value: unknown): unknown => {
    if (TERM_OPTIONS.has(name)) return readName(value);
    if (name === 'where' || name === 'filter') return untagged(value);
    if (name === 'not') return revived(value, depth + 1);
    if (!Array.isArray(value)) return value;
    if (name === 'keys') return value.map(readName);
    return name === 'and' || name === 'or' ? value.map((one) => revived(one, depth + 1)) : value;
  };
  return Object.fromEntries(Object.entries(part).map(([name, value]) => [name, revive(name, value)]));
}

function readName(given: unknown): unknown {
  const read = untagged(given);
  if (!isRecord(given) || typeof read === 'bigint' || read instanceof Uint8Array) return isRecord(given) ? read : given;
  throw invalidArgument('an object as a term or key must be {"$bigint":"digits"} or {"$base64":"padded base64"}');
}
