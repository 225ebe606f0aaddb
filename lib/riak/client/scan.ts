import pMap from 'p-map';
import type { PortableQuery } from '../../api/portable-types.js';
import { type Condition, parseCondition } from '../../index/condition.js';
import { compileRegex } from '../../index/regex.js';
import {
  binaryTerm,
  decodeTerm,
  type EncodedTerm,
  encodeTerm,
  KEY_FIELD,
  keyOf,
  type Row,
  termOf,
  unescapeTerm,
} from '../../index/term.js';
import { GETS_AT_ONCE } from '../../kv/bulk.js';
import { plainSelection } from '../../protocol/scan.js';
import { continuationAfter, resume, type Sequence } from '../../query/continuation.js';
import { AFTER, type ByteString, type Span, toBytes, toText } from '../../util/bytes.js';
import { RingdexError } from '../../util/errors.js';
import { limits } from '../../util/limits.js';
import { type Decoded, encodeFrame, QUERY_TYPES } from '../pb/schema.js';
import { encodeContinuation, type Position } from '../service/continuation.js';
import type { RemoteContext } from './remote.js';
import { checkIndexName, INTEGER_LEAST, INTEGER_MOST, termFromWire, termToWire } from './terms.js';
import type { CallTimer } from './timer.js';

/** A stream holds one page at a time. A query keeps all of its rows anyway, so it saves trips with larger pages. */
const PAGE_ROWS_MAX = { stream: 1000, query: 16_000 };

/**
 * One query, read as a series of Riak's pages. Each is a request of its own, so a failed one can be repeated on any
 * host, and a slow consumer holds no connection.
 */
export class RemoteScan {
  readonly condition: Condition;
  readonly timer: CallTimer;
  isDone: boolean;
  readonly #sequence: Sequence;
  readonly #span: Span;
  readonly #range: RiakRange;
  /** The last row that Riak sent, wanted or not. */
  #after: Row | undefined;
  /** The least page size doubles each time, so that skipping many unwanted rows does not take many small pages. */
  #batchRowsMin = 1;

  constructor(
    private readonly remote: RemoteContext,
    query: PortableQuery,
    private readonly use: keyof typeof PAGE_ROWS_MAX = 'stream',
  ) {
    checkIndexName(query.index);
    this.condition = parseCondition(query);
    this.timer = remote.pool.startTimer(query);
    this.#sequence = { selection: plainSelection(remote.id, this.condition), isUnordered: false };
    this.#span = resume(this.#sequence, query.continuation).span;
    this.#range = rangeOf(remote.name, this.condition, query);
    // A resumed span starts at the last row and one more byte.
    if (typeof query.continuation === 'string') this.#after = this.#span.gte.slice(0, -1);
    this.isDone = this.#span.gte >= this.#span.lt;
  }

  continuationAfter(row: Row): string {
    return continuationAfter(this.#sequence, '', row);
  }

  /** Reads the next rows in order. There may be none, or more than `wanted`. */
  async next(wanted: number): Promise<Row[]> {
    const rows = await this.nextWithDeleted(wanted);
    if (this.condition.field !== KEY_FIELD) return rows;
    // Riak lists a deleted key until its tombstone is reaped, which may be never.
    const heads = await pMap(rows, (row) => this.remote.fetch(keyOf(row), this.timer, { head: true }), GETS_AT_ONCE);
    return rows.filter((_, at) => heads[at]!.contents.length > 0);
  }

  async nextWithDeleted(wanted: number): Promise<Row[]> {
    const { condition, timer } = this;
    if (condition.field !== KEY_FIELD) await this.remote.checkIndexed(timer);
    const maxResults = Math.min(Math.max(wanted, this.#batchRowsMin), PAGE_ROWS_MAX[this.use]);
    this.#batchRowsMin = 2 * maxResults;
    const after = this.#after;
    const continuation = after === undefined ? undefined : riakContinuation(condition, this.#range, after);
    const paging = { maxResults, continuation, paginationSort: true, stream: true };
    const message = { ...this.remote.where, ...this.#range.selector, ...paging };
    const frame = (timeout: number): Buffer => encodeFrame('Index', { ...message, timeout });
    const replies = await this.remote.pool.send({ frame, reply: 'IndexRowsReply', isStreamed: true }, timer);
    const rows = ([] as Row[]).concat(...replies.map((reply) => this.#rowsOf(reply)));
    for (const row of rows) {
      if (this.#after !== undefined && row <= this.#after) {
        throw new RingdexError('CORRUPT', `Riak sent the rows of ${condition.index} out of order`);
      }
      this.#after = row;
    }
    const hasMore = rows.length > 0 && replies.some((reply) => reply.continuation?.length);
    this.isDone = !hasMore || this.#after! >= this.#span.lt;
    return rows.filter((row) => this.#wants(row));
  }

  #rowsOf({ keys, results }: Decoded<'IndexRowsReply'>): Row[] {
    const { term } = this.#range;
    const { kind, name } = this.condition.field;
    if ((term === undefined ? keys : results).length > 0) {
      throw new RingdexError('CORRUPT', `Riak sent the rows of ${name} in another form than was asked for`);
    }
    if (term !== undefined) return keys.map((key) => `${term}\0${key}`);
    return results.map(({ key, value }) => `${termFromWire(kind, key, name)}\0${value ?? ''}`);
  }

  /** The pattern is matched here, because Riak would read it as PCRE over bytes and not as RE2 over text. */
  #wants(row: Row): boolean {
    const { field, regex } = this.condition;
    if (row < this.#span.gte || row >= this.#span.lt) return false;
    if (regex === undefined) return true;
    return compileRegex(regex)(toText(field === KEY_FIELD ? keyOf(row) : unescapeTerm(termOf(row))));
  }
}

export interface RiakRange {
  /** The fields of the request that select the rows. */
  readonly selector: {
    readonly index: Uint8Array;
    readonly qtype: number;
    readonly key?: Uint8Array;
    readonly rangeMin?: Uint8Array;
    readonly rangeMax?: Uint8Array;
    readonly returnTerms?: boolean;
  };
  /** The term that every row has. It is set for the queries that Riak answers with keys alone. */
  readonly term?: EncodedTerm;
}

/**
 * Expresses a condition as one of Riak's closed ranges, which may hold more than the condition does but never less.
 * The condition was parsed from `query`, so the query's bounds are valid.
 */
function rangeOf(bucket: ByteString, { field, span }: Condition, query: PortableQuery): RiakRange {
  const index = toBytes(field.bytes);
  if (field === KEY_FIELD) {
    if (span.gte === '' && span.lt === AFTER) {
      return { selector: { index: toBytes('$bucket'), qtype: QUERY_TYPES.eq, key: toBytes(bucket) }, term: '' };
    }
  } else if (query.eq !== undefined) {
    const term = encodeTerm(field.kind, query.eq, field.name);
    return { selector: { index, qtype: QUERY_TYPES.eq, key: termToWire(field.kind, term) }, term };
  }
  const bytesMax = field === KEY_FIELD ? limits.keyBytesMax : limits.termBytesMax;
  const [least, most] = field.kind === 'int' ? integerBounds(query) : byteBounds(query, bytesMax);
  const selector = { index, qtype: QUERY_TYPES.range, rangeMin: toBytes(least), rangeMax: toBytes(most) };
  return field === KEY_FIELD ? { selector, term: '' } : { selector: { ...selector, returnTerms: true } };
}

/** Rows come in order, so a bound that is too high costs nothing: reading stops at the first row past the condition. */
function byteBounds({ eq, prefix, gt, gte, lt, lte }: PortableQuery, bytesMax: number): [ByteString, ByteString] {
  const bytes = (term: unknown): ByteString => binaryTerm(term, 'a bound');
  const stem = bytes(prefix ?? '');
  const start = bytes(eq ?? gt ?? gte ?? '');
  const first = gt !== undefined && start.length < bytesMax ? `${start}\0` : start;
  const least = first > stem ? first : stem;
  const end = eq ?? lt ?? lte;
  if (end !== undefined) return [least, bytes(end)];
  let last = stem.length - 1;
  while (stem[last] === '\xff') last -= 1;
  if (last < 0) return [least, '\xff'.repeat(bytesMax)];
  return [least, stem.slice(0, last) + String.fromCharCode(stem.charCodeAt(last) + 1)];
}

/** Riak misorders extreme integers, in bounds as in terms, so such a bound is widened to one that it orders. */
function integerBounds({ gt, gte, lt, lte }: PortableQuery): [string, string] {
  const shifted = (term: unknown, by: bigint): bigint | undefined =>
    term === undefined ? undefined : BigInt(term as number) + by;
  const least = shifted(gt, 1n) ?? shifted(gte, 0n);
  const most = shifted(lt, -1n) ?? shifted(lte, 0n);
  const nines = '9'.repeat(limits.termBytesMax);
  return [
    least === undefined || least < INTEGER_LEAST
      ? `-${nines.slice(1)}`
      : String(least > INTEGER_MOST ? INTEGER_MOST : least),
    most === undefined || most > INTEGER_MOST ? nines : String(most < INTEGER_LEAST ? INTEGER_LEAST : most),
  ];
}

/**
 * The continuation that Riak gives for a page that ends on this row. A page here can end elsewhere than Riak's did,
 * because rows are read ahead and left out.
 */
function riakContinuation({ field }: Condition, range: RiakRange, row: Row): Uint8Array {
  const term = range.term === undefined ? decodeTerm(field.kind, termOf(row), true) : undefined;
  return toBytes(encodeContinuation({ term: term as Position['term'], key: toBytes(keyOf(row)) }));
}
