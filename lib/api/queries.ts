import type { CheckedQuery, QueryService } from '../cluster/query-service.js';
import { parseAggregation } from '../document/aggregate.js';
import type { Condition } from '../index/condition.js';
import { decodeTerm, isKeyField, type Row, type Term } from '../index/term.js';
import { isRanked, type Selection, unranked } from '../protocol/scan.js';
import type { QueryCursor } from '../query/cursor.js';
import type { Explanation, IndexStats } from '../query/types.js';
import { invalidArgument } from '../util/errors.js';
import type { BucketContext } from './bucket-context.js';
import { checkOptions, type Checks, checksLater, isRecord, REQUEST_CHECKS } from './check.js';
import type { AggregateQuery, AnyQuery, Page, StatsOptions } from './query-types.js';
import type { RawQueryOptions } from './raw.js';
import { type AnyRow, rowPresenter } from './rows.js';
import { parseProjection, parseSelection, QUERY_CHECKS, SELECTION_CHECKS, STREAM_CHECKS } from './selection.js';
import * as is from './is.js';

const AGGREGATE_CHECKS: Checks = {
  ...SELECTION_CHECKS,
  ...checksLater(['groupBy', 'compute']),
  recordsPerSecond: is.rate,
  consistency: is.consistency,
  planOffset: is.integer(0),
  ...REQUEST_CHECKS,
};

type RowQuery = CheckedQuery & { readonly presenterOf: (cursor: QueryCursor) => (row: Row) => AnyRow };

/** The queries of one bucket handle. Each method checks a query, and presents what it finds. */
export class BucketQueries {
  constructor(
    private readonly service: QueryService,
    private readonly bucket: BucketContext,
  ) {}

  page(query: AnyQuery, raw: RawQueryOptions | undefined): Promise<Page<AnyRow>> {
    const checked = this.#check('query', query, QUERY_CHECKS);
    const { allowPartial, limit = Infinity } = query;
    return this.service.run(this.bucket, checked, async (cursor) => {
      const present = checked.presenterOf(cursor);
      const rows: AnyRow[] = [];
      const continuation = await cursor.page(limit, raw?.pageBytes ?? Infinity, (row) => rows.push(present(row)));
      return {
        rows,
        keys: rows.map((row) => row.key),
        ...(continuation && { continuation }),
        stats: cursor.stats,
        ...(allowPartial && { missingPartitions: cursor.missingPartitions }),
      };
    });
  }

  stream(query: AnyQuery, raw: RawQueryOptions | undefined): AsyncGenerator<AnyRow | Row[], void> {
    return this.service.stream<AnyRow | Row[]>(this.bucket, () => {
      const checked = this.#check('a streamed query', query, STREAM_CHECKS, raw?.after);
      return {
        ...checked,
        itemsOf: (cursor) => (raw?.inEncodedBatches ? (rows) => [rows] : eachBy(checked.presenterOf(cursor))),
      };
    });
  }

  /** How many rows the query would return, so `limit` caps it. */
  count(query: AnyQuery): Promise<number> {
    const { selection } = this.#check('count', query, STREAM_CHECKS);
    // The order matters only to where a continuation resumes.
    const counted = isRanked(selection) && !query.continuation ? unranked(selection) : selection;
    const checked = { given: query, selection: counted, output: 'count' } as const;
    return this.service.run(this.bucket, checked, (cursor) => cursor.count(query.limit ?? Infinity));
  }

  async countByTerm(query: AnyQuery): Promise<{ term: Term; count: number }[]> {
    const { limit: _, distinct: __, ...checks } = STREAM_CHECKS;
    const checked = { ...this.#check('countByTerm', query, checks), output: 'terms' } as const;
    const { where, byKey } = checked.selection;
    const { field } = where as Condition;
    if (byKey || isKeyField(field)) throw invalidArgument('countByTerm needs one condition, on a _bin or _int index');
    const terms = await this.service.run(this.bucket, checked, (cursor) => cursor.countByTerm());
    return terms.map(([term, count]) => ({ term: decodeTerm(field.kind, term, this.bucket.binary), count }));
  }

  aggregate(query: AggregateQuery): Promise<Record<string, unknown>[]> {
    return this.service.run(this.bucket, this.#checkAggregate('aggregate', query), (cursor) => cursor.aggregate());
  }

  indexStats(index: string, options: StatsOptions): Promise<IndexStats> {
    checkOptions('indexStats', options, { consistency: is.consistency, ...REQUEST_CHECKS });
    const checked = this.#check('indexStats', { index, ...options }, QUERY_CHECKS);
    if (checked.selection.byKey)
      throw invalidArgument('indexStats is for _bin and _int indexes: count a _geo index with count');
    return this.service.run(this.bucket, checked, (cursor) => cursor.indexStats());
  }

  async explain(query: AnyQuery | AggregateQuery): Promise<Explanation> {
    const isAggregate = isRecord(query) && Object.hasOwn(query, 'compute');
    const checked = isAggregate
      ? this.#checkAggregate('explain', query as AggregateQuery)
      : this.#check('explain', query as AnyQuery, QUERY_CHECKS);
    const { route, drivingIndex, ...rest } = await this.service.explain(checked);
    return { route, drivingIndex, order: orderOf(query as AnyQuery, checked.selection), ...rest };
  }

  #checkAggregate(subject: string, query: AggregateQuery): CheckedQuery {
    checkOptions(subject, query, AGGREGATE_CHECKS);
    const aggregation = parseAggregation(query.groupBy, query.compute, query.caseless ?? false);
    const found = unranked(parseSelection(this.bucket, { ...query, where: query.where ?? {} } as AnyQuery));
    // An aggregate looks at values even where it tests none.
    const selection = { ...found, byValue: found.byValue ?? { sort: [], caseless: false } };
    return { given: query, selection, output: 'groups', aggregation };
  }

  #check(subject: string, query: AnyQuery, checks: Checks, after?: RawQueryOptions['after']): RowQuery {
    checkOptions(subject, query, checks);
    const paths = parseProjection(this.bucket, query);
    return {
      given: query,
      selection: parseSelection(this.bucket, query, after),
      output: query.values || query.metadata ? 'objects' : 'rows',
      paths: query.metadata ? undefined : paths,
      presenterOf: (cursor) => rowPresenter(this.bucket, query, paths, cursor),
    };
  }
}

/** Presents a batch's rows only as they are asked for, since a decoded value takes more memory than a stored one. */
function eachBy(present: (row: Row) => AnyRow): (rows: Row[]) => Iterable<AnyRow> {
  return function* (rows) {
    for (const row of rows) yield present(row);
  };
}

function orderOf(query: AnyQuery, selection: Selection): Explanation['order'] {
  if (isRanked(selection)) return selection.nearest ? 'distance, key' : 'sort, key';
  return query.order === 'any' ? 'any' : selection.byKey || !('index' in query) ? 'key' : 'term, key';
}
