import { resultsOf } from '../document/aggregate.js';
import type { Condition } from '../index/condition.js';
import { type EncodedTerm, isKeyField, type Row, termOf } from '../index/term.js';
import type { Renewals } from '../kv/renewals.js';
import { sizeOf } from '../object/change.js';
import type { StoredObject } from '../object/record.js';
import type { Selection } from '../protocol/scan.js';
import type { SharedQuota } from '../rpc/quota.js';
import type { RequestContext } from '../rpc/request.js';
import type { Throttle } from '../runtime/throttle.js';
import { assert } from '../util/errors.js';
import type { QueryContext, RowSource, ScanResults } from './context.js';
import { continuationAfter, type Sequence } from './continuation.js';
import type { Readiness } from './readiness.js';
import type { IndexStats, QueryStats } from './types.js';

/** A throttled query reads about this many seconds' worth of rows at a time. */
const BATCH_SECONDS = 0.1;

/** An open query. Pages, streams, counts and jobs all take their rows from `next`. It holds nothing open between calls. */
export class QueryCursor {
  readonly request: RequestContext;
  private readonly results: ScanResults;
  readonly selection: Selection;
  readonly #batchMax: number;
  #isPaidFor = false;
  /** How many rows have been found so far. */
  rowCount = 0;

  constructor(
    private readonly context: QueryContext,
    private readonly sequence: Sequence,
    private readonly source: RowSource,
    private readonly isTally: boolean,
    private readonly readiness: Readiness | undefined,
    private readonly renewals: Renewals,
    private readonly throttle: Throttle | undefined,
    private readonly quota: SharedQuota | undefined,
  ) {
    this.request = context.request;
    this.results = context.results;
    this.selection = sequence.selection;
    const perSecond = Math.min(throttle?.perSecond ?? Infinity, quota?.readsPerSecond ?? Infinity);
    this.#batchMax = Math.ceil(BATCH_SECONDS * perSecond);
  }

  get isDone(): boolean {
    return this.source.isDone;
  }

  get stats(): QueryStats {
    return this.results.stats;
  }

  get missingPartitions(): number[] {
    return [...this.results.missing].sort((a, b) => a - b);
  }

  /** The next rows. For a tally there are none, and `results` grows instead. A quota is charged for at most `paidMax`. */
  async next(wanted: number, paidMax: number = wanted): Promise<Row[]> {
    const { request, results, selection } = this;
    const { count: counted, objectsRead } = results;
    const building = this.readiness?.wait();
    if (building) await building;
    await this.renewals.wait(request, this.context.now, selection.bucket);
    const rows = await this.source.next(Math.min(wanted, this.#batchMax));
    this.readiness?.verify();
    const count = this.isTally ? results.count - counted : rows.length;
    this.rowCount += count;
    // The objects that a filter turns down were read all the same.
    const refused =
      (selection.filter ?? selection.byValue) ? results.objectsRead - objectsRead - (results.count - counted) : 0;
    if (this.#batchMax < Infinity) await this.#pace(Math.min(count, paidMax) + Math.max(0, refused));
    request.noteProgress();
    return rows;
  }

  /** The object of a row that `next` has given, if the query asked for objects. Each can be taken once. */
  takeObject(row: Row): StoredObject {
    const { objects } = this.results;
    const object = objects.get(row);
    assert(object, 'each row comes with its object');
    objects.delete(row);
    return object;
  }

  /** Reads until there are `count` rows, or no more. */
  async take(count: number): Promise<Row[]> {
    let rows: Row[] = [];
    while (rows.length < count && !this.isDone) rows = rows.concat(await this.next(count - rows.length));
    return rows;
  }

  /**
   * Reads one page, and passes each row to `onRow`. The page ends at `limit` rows, or with the row that takes it past
   * `bytesMax`. It resolves to a continuation if there are more rows.
   */
  async page(limit: number, bytesMax: number, onRow: (row: Row) => void): Promise<string | undefined> {
    let [count, bytes] = [0, 0];
    let last: readonly [mark: string, row: Row] | undefined;
    while (!this.isDone) {
      // One row past the limit tells whether there is another page.
      const rows = await this.next(bytes < bytesMax ? limit + 1 - count : 1, bytes < bytesMax ? limit - count : 0);
      const { mark } = this.source;
      for (const [at, row] of rows.entries()) {
        if (count === limit || bytes >= bytesMax)
          return continuationAfter(this.sequence, ...(at > 0 ? ([mark, rows[at - 1]!] as const) : last!));
        if (bytesMax < Infinity) bytes += row.length + sizeOf(this.results.objects.get(row)?.siblings ?? []);
        count += 1;
        onRow(row);
      }
      if (rows.length > 0) last = [mark, rows.at(-1)!];
    }
    return undefined;
  }

  /** For a tally: counts rows until there are `limit`, or no more. */
  async count(limit: number): Promise<number> {
    while (!this.isDone && this.rowCount < limit) await this.next(limit - this.rowCount);
    return Math.min(limit, this.rowCount);
  }

  /** For a tally of terms: how many rows each has, in the query's order. */
  async countByTerm(): Promise<[term: EncodedTerm, count: number][]> {
    await this.count(Infinity);
    const terms = [...this.results.terms].sort(([a], [b]) => (a < b ? -1 : 1));
    return this.selection.reverse ? terms.reverse() : terms;
  }

  /** For a tally of groups: the results of its aggregation. */
  async aggregate(): Promise<Record<string, unknown>[]> {
    await this.count(Infinity);
    return resultsOf(this.results.groups, this.results.aggregation!);
  }

  /** Reads one index in order, so that its terms are counted without being remembered. */
  async indexStats(): Promise<IndexStats> {
    const isKeys = isKeyField((this.selection.where as Condition).field);
    let distinctTerms = 0;
    let last: string | undefined;
    while (!this.isDone) {
      for (const row of await this.next(Infinity)) {
        const term = isKeys ? row : termOf(row);
        if (term !== last) distinctTerms += 1;
        last = term;
      }
    }
    return { entries: this.rowCount, distinctTerms, entriesPerTerm: this.rowCount / (distinctTerms || 1) };
  }

  /** A query that finds nothing still costs one read. */
  async #pace(count: number): Promise<void> {
    const charged = this.#isPaidFor || !this.isDone ? count : Math.max(1, count);
    if (charged === 0) return;
    this.#isPaidFor = true;
    await this.request.pause(this.throttle?.book(count) ?? 0);
    await this.quota?.spend('reads', charged, this.request);
  }
}
