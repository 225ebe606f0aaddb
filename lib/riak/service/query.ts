// A Riak index query, as a stream from the library.
import type { RawBucket, RawQueryOptions } from '../../api/raw.js';
import { compileRegex } from '../../index/regex.js';
import { integerText, keyOf, type Row, termOf, unescapeTerm } from '../../index/term.js';
import { asBuffer, fromBytes, toBytes } from '../../util/bytes.js';
import { messageOf } from '../../util/errors.js';
import { TIMER_MS_MAX } from '../../util/limits.js';
import { type Field, parseField, parseTerm, type Term } from './content.js';
import { badContinuation, decodeContinuation, encodeContinuation, type Position } from './continuation.js';
import { Refusal, refusalOf } from './refusal.js';
import type { IndexAnswer, IndexQuery, IndexRow, Timeouts } from './types.js';

type Bounds = { readonly eq?: Term; readonly gte?: Term; readonly lte?: Term } & RawQueryOptions;

const BATCH_ROWS_MAX = 1000;
const BATCH_BYTES_MAX = 64 << 10;

/** Throws at once if the query is malformed. `onRows` is given the size of each batch. */
export function answerQuery(bucket: RawBucket, query: IndexQuery, onRows: (count: number) => void): IndexAnswer {
  const field = parseField(query.index);
  if (!field) throw new Refusal({ kind: 'bad_query', problem: { kind: 'unknown_field_type', field: query.index } });
  const { after, ...bounds } = resumed(field, boundsOf(field, query.match), query.continuation);
  const matcher = termMatcherOf(field, query.termRegex);
  const limit = query.maxResults || undefined;
  const rowsHaveTerms = 'min' in query.match && (field.kind === 'bin' || field.kind === 'int');
  let continuation: string | undefined;

  async function* batches(): AsyncGenerator<IndexRow[], void> {
    let count = 0;
    for await (const batch of readBatches(bucket, field!, { ...bounds, limit }, after, matcher, query)) {
      count += batch.length;
      onRows(batch.length);
      if (count === limit)
        continuation = encodeContinuation(positionOf(batch.at(-1)!, rowsHaveTerms ? field : undefined));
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
export function timeoutOf({ timeoutMs }: Timeouts): number | undefined {
  return timeoutMs ? Math.min(timeoutMs, TIMER_MS_MAX) : undefined;
}

function boundsOf(field: Field, match: IndexQuery['match']): Bounds {
  if (field.kind === '$bucket') return {};
  const parse = (value: Uint8Array): Term => {
    const term = parseTerm(field, value);
    if (term !== undefined) return term;
    const problem = { kind: 'field_parsing_failed', field: Buffer.from(field.name), value } as const;
    throw new Refusal({ kind: 'bad_query', problem });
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
  field: Field,
  query: Omit<Bounds, 'after'> & { readonly limit: number | undefined },
  after: RawQueryOptions['after'],
  { termRegex, accepts }: TermMatcher,
  timeouts: Timeouts,
): AsyncGenerator<IndexRow[], void> {
  const timeoutMs = timeoutOf(timeouts);
  const stop = new AbortController();
  const leave = (): void => stop.abort(new Refusal({ kind: 'unavailable' }, 'the client has left'));
  const expire = (): void => stop.abort(new Refusal({ kind: 'timeout' }, `no answer within ${timeoutMs} ms`));
  const timer = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs).unref();
  if (timeouts.signal?.aborted) leave();
  timeouts.signal?.addEventListener('abort', leave);
  try {
    let batch: IndexRow[] = [];
    let bytes = 0;
    let left = query.limit ?? Infinity;
    const limit = accepts ? undefined : query.limit;
    const asked = { index: field.name, ...query, termRegex, limit, timeoutMs, via: timeouts.via, signal: stop.signal };
    for await (const rows of bucket.stream(asked, { after, inEncodedBatches: true })) {
      for (let at = 0; at < rows.length && left > 0; at++) {
        const row = decodeRow(field, rows[at]!);
        if (accepts && !accepts(row)) continue;
        batch.push(row);
        left -= 1;
        bytes += row.key.length + row.term.length;
        if (batch.length < BATCH_ROWS_MAX && bytes < BATCH_BYTES_MAX) continue;
        yield batch;
        stop.signal.throwIfAborted();
        batch = [];
        bytes = 0;
      }
      if (left === 0) break;
    }
    if (batch.length > 0) yield batch;
  } catch (error) {
    throw refusalOf(stop.signal.aborted ? stop.signal.reason : error);
  } finally {
    clearTimeout(timer);
    timeouts.signal?.removeEventListener('abort', leave);
  }
}

function decodeRow({ kind }: Field, row: Row): IndexRow {
  const key = keyOf(row);
  if (kind === 'int') return { term: integerText(termOf(row)), key };
  return { term: kind === 'bin' ? unescapeTerm(termOf(row)) : key, key };
}

/** Without a field, the position is a key alone. */
function positionOf({ term, key }: IndexRow, field: Field | undefined): Position {
  return { term: field && (field.kind === 'int' ? BigInt(term) : toBytes(term)), key: toBytes(key) };
}

/** Riak matches a `term_regex` against a term's bytes, whereas the library's `termRegex` matches its text. */
interface TermMatcher {
  /** Set if the library can match the pattern, so that its vnodes send only the rows that match. */
  readonly termRegex?: string;
  /** Set otherwise, for the server to test each row of the range. */
  readonly accepts?: (row: IndexRow) => boolean;
}

/** Only `.*` in such a pattern can match beyond ASCII, so it finds the same terms in text as in bytes. */
const ASCII_ONLY = /^(?!.*(?:\(\?|[[:]\^))(?:\.\*|\\[bdsw]|\\[ -/:-@[-`{-~]|(?![.\\])[ -~])*$/;

function termMatcherOf(field: Field, bytes: Uint8Array | undefined): TermMatcher {
  if (bytes === undefined || field.kind === '$bucket') return {};
  if (field.kind === 'int') throw new Refusal({ kind: 'regex_on_integer' });
  const pattern = fromBytes(bytes);
  try {
    const matches = compileRegex(pattern);
    if (ASCII_ONLY.test(pattern)) return { termRegex: pattern };
    return { accepts: ({ term }) => matches(term) };
  } catch (error) {
    throw new Refusal({ kind: 'bad_regex', regex: asBuffer(bytes).toString('utf8', 0, 256) }, messageOf(error));
  }
}
