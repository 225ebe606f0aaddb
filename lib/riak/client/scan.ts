import { mapBounded } from '../../api/bulk.js';
import type { PortableQuery } from '../../api/portable-types.js';
import { type Condition, parseCondition } from '../../index/condition.js';
import { KEY_FIELD } from '../../index/field.js';
import { compileRegex } from '../../index/regex.js';
import { keyOf, type Row, termOf, unescapeTerm } from '../../index/term.js';
import { plainSelection } from '../../protocol/scan.js';
import { continuationAfter, resume, type Sequence } from '../../query/continuation.js';
import { fromBytes, toText } from '../../util/bytes.js';
import { RingdexError } from '../../util/errors.js';
import type { Span } from '../../util/span.js';
import { type Decoded, encodeFrame } from '../pb/schema.js';
import type { Deadline } from './deadline.js';
import { type Range, rangeOf, riakContinuation } from './range.js';
import type { Remote } from './remote.js';
import { checkIndexName, termFromWire } from './terms.js';

const BATCH_ROWS_MAX = 1000;

/**
 * One query, read as a series of Riak's pages. Each is a request of its own, so a failed one can be repeated on any
 * host, and a slow consumer holds no connection.
 */
export class Scan {
  readonly condition: Condition;
  readonly deadline: Deadline;
  isDone: boolean;
  readonly #remote: Remote;
  readonly #sequence: Sequence;
  readonly #span: Span;
  readonly #range: Range;
  /** The last row that Riak sent, wanted or not. */
  #after: Row | undefined;
  /** Doubles with each page, so that rows that are left out cannot keep the pages small. */
  #batchRowsMin = 1;

  constructor(remote: Remote, query: PortableQuery) {
    checkIndexName(query.index);
    this.condition = parseCondition(query);
    this.deadline = remote.pool.deadline(query);
    this.#remote = remote;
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

  /** The next rows in order: perhaps none, and perhaps more than are wanted. */
  async next(wanted: number): Promise<Row[]> {
    const rows = await this.nextWithDeleted(wanted);
    if (this.condition.field !== KEY_FIELD) return rows;
    // Riak lists a deleted key until its tombstone is reaped, which may be never.
    const heads = await mapBounded(rows, (row) => this.#remote.fetch(keyOf(row), this.deadline, { head: true }));
    return rows.filter((_, at) => heads[at]!.contents.length > 0);
  }

  async nextWithDeleted(wanted: number): Promise<Row[]> {
    const { condition, deadline } = this;
    if (condition.field !== KEY_FIELD) await this.#remote.checkIndexed(deadline);
    const maxResults = Math.min(Math.max(wanted, this.#batchRowsMin), BATCH_ROWS_MAX);
    this.#batchRowsMin = 2 * maxResults;
    const after = this.#after;
    const continuation = after === undefined ? undefined : riakContinuation(condition, this.#range, after);
    const paging = { maxResults, continuation, paginationSort: true, stream: true };
    const message = { ...this.#remote.where, ...this.#range.selector, ...paging };
    const frame = (timeout: number): Buffer => encodeFrame('Index', { ...message, timeout });
    const replies = await this.#remote.pool.send({ frame, reply: 'IndexReply', isStreamed: true }, deadline);
    const rows = replies.flatMap((reply) => this.#rowsOf(reply));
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

  #rowsOf({ keys, results }: Decoded<'IndexReply'>): Row[] {
    const { term } = this.#range;
    const { kind, name } = this.condition.field;
    if ((term === undefined ? keys : results).length > 0) {
      throw new RingdexError('CORRUPT', `Riak sent the rows of ${name} in another form than was asked for`);
    }
    if (term !== undefined) return keys.map((key) => `${term}\0${fromBytes(key)}`);
    return results.map(({ key, value }) => `${termFromWire(kind, key, name)}\0${value ? fromBytes(value) : ''}`);
  }

  /** The pattern is matched here, because Riak would read it as PCRE over bytes and not as RE2 over text. */
  #wants(row: Row): boolean {
    const { field, regex } = this.condition;
    if (row < this.#span.gte || row >= this.#span.lt) return false;
    if (regex === undefined) return true;
    return compileRegex(regex)(toText(field === KEY_FIELD ? keyOf(row) : unescapeTerm(termOf(row))));
  }
}
