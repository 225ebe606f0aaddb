// A Riak index query, as a stream from the library.
import type { RawBucket, RawQueryOptions } from '../../api/raw.js';
import type { StreamQuery } from '../../ringdex.js';
import { badContinuation, decodeContinuation, encodeContinuation } from './continuation.js';
import { type Field, parseField, parseTerm, type Term } from './fields.js';
import { Refusal, refusalOf } from './refusal.js';
import { type TermFilter, termFilterOf } from './term-regex.js';
import type { IndexAnswer, IndexQuery, IndexRow, Patience } from './types.js';

type Bounds = { readonly eq?: Term; readonly gte?: Term; readonly lte?: Term } & RawQueryOptions;

const BATCH_ROWS_MAX = 1000;
const BATCH_BYTES_MAX = 64 << 10;

/** Throws at once if the query is malformed. `onRows` hears the size of each batch. */
export function answerQuery(bucket: RawBucket, query: IndexQuery, onRows: (count: number) => void): IndexAnswer {
  const field = parseField(query.index);
  if (!field) throw new Refusal({ kind: 'bad_query', fault: { kind: 'unknown_field_type', field: query.index } });
  const { after, ...bounds } = resumed(field, boundsOf(field, query.match), query.continuation);
  const filter = termFilterOf(field, query.termRegex);
  const limit = query.maxResults || undefined;
  const rowsHaveTerms = 'min' in query.match && (field.kind === 'bin' || field.kind === 'int');
  let continuation: string | undefined;

  async function* batches(): AsyncGenerator<IndexRow[], void> {
    let count = 0;
    for await (const batch of readBatches(bucket, { index: field!.name, ...bounds, limit }, after, filter, query)) {
      count += batch.length;
      onRows(batch.length);
      const { term, key } = batch.at(-1)!;
      if (count === limit) continuation = encodeContinuation(rowsHaveTerms ? { term, key } : { key });
      yield batch;
    }
  }
  return {
    withTerms: rowsHaveTerms && query.returnTerms === true,
    batches: batches(),
    continuation: () => continuation,
  };
}

/** The library's timers take no more than 31 bits. */
export function timeoutOf({ timeoutMs }: Patience): number | undefined {
  return timeoutMs ? Math.min(timeoutMs, 2 ** 31 - 1) : undefined;
}

function boundsOf(field: Field, match: IndexQuery['match']): Bounds {
  if (field.kind === '$bucket') return {};
  const parse = (value: Uint8Array): Term => {
    const term = parseTerm(field, value);
    if (term !== undefined) return term;
    const fault = { kind: 'field_parsing_failed', field: Buffer.from(field.name), value } as const;
    throw new Refusal({ kind: 'bad_query', fault });
  };
  return 'eq' in match ? { eq: parse(match.eq) } : { gte: parse(match.min), lte: parse(match.max) };
}

/** As in Riak, a continuation is not tied to its query, and takes the place of the lower bound. */
function resumed(field: Field, bounds: Bounds, continuation: string | undefined): Bounds {
  if (!continuation) return bounds;
  const position = decodeContinuation(continuation);
  const { gte, ...rest } = bounds;
  const isVirtual = field.kind === '$key' || field.kind === '$bucket';
  const term = isVirtual ? position.key : (position.term ?? bounds.eq ?? gte!);
  if (term instanceof Uint8Array === (field.kind === 'int')) throw badContinuation();
  return { ...rest, after: { term, key: position.key } };
}

/** Riak's timeout is for the whole query, and a stream's is for each step, so the deadline is kept here. */
async function* readBatches(
  bucket: RawBucket,
  query: StreamQuery,
  after: RawQueryOptions['after'],
  { termRegex, accepts }: TermFilter,
  patience: Patience,
): AsyncGenerator<IndexRow[], void> {
  const timeoutMs = timeoutOf(patience);
  const stop = new AbortController();
  const leave = (): void => stop.abort(new Refusal({ kind: 'unavailable' }, 'the client has left'));
  const expire = (): void => stop.abort(new Refusal({ kind: 'timeout' }, `no answer within ${timeoutMs} ms`));
  const timer = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs).unref();
  if (patience.signal?.aborted) leave();
  patience.signal?.addEventListener('abort', leave);
  try {
    let batch: IndexRow[] = [];
    let bytes = 0;
    let left = query.limit ?? Infinity;
    const limit = accepts ? undefined : query.limit;
    for await (const row of bucket.stream({ ...query, termRegex, limit, timeoutMs, signal: stop.signal }, { after })) {
      if (accepts && !accepts(row)) continue;
      batch.push(row);
      if (--left === 0) break;
      bytes += row.key.length + (row.term instanceof Uint8Array ? row.term.length : String(row.term).length);
      if (batch.length < BATCH_ROWS_MAX && bytes < BATCH_BYTES_MAX) continue;
      yield batch;
      batch = [];
      bytes = 0;
    }
    if (batch.length > 0) yield batch;
  } catch (error) {
    throw refusalOf(stop.signal.aborted ? stop.signal.reason : error);
  } finally {
    clearTimeout(timer);
    patience.signal?.removeEventListener('abort', leave);
  }
}
