// The queries of a history. Like the rest of it, this file imports nothing from the store.
import type { RecordedCall, RecordedKey, RecordedTerm } from './history.js';

export interface RecordedCondition {
  readonly index: string;
  readonly eq?: RecordedTerm;
  readonly prefix?: RecordedTerm;
  readonly gt?: RecordedTerm;
  readonly gte?: RecordedTerm;
  readonly lt?: RecordedTerm;
  readonly lte?: RecordedTerm;
  readonly termRegex?: string;
}

/** A query as it was given. */
export interface RecordedQueryShape extends Partial<RecordedCondition> {
  /** The conditions on a `_geo` index, as GeoJSON or positions. */
  readonly within?: unknown;
  readonly near?: unknown;
  readonly meters?: number;
  readonly contains?: unknown;
  readonly and?: readonly RecordedQueryShape[];
  readonly or?: readonly RecordedQueryShape[];
  readonly not?: RecordedQueryShape;
  readonly filter?: Readonly<Record<string, unknown>>;
  readonly keys?: readonly RecordedKey[];
  readonly partitions?: readonly number[];
  readonly distinct?: boolean;
  readonly values?: boolean | readonly string[];
  readonly order?: 'sorted' | 'any';
  readonly reverse?: boolean;
  readonly limit?: number;
}

export interface RecordedRow {
  /** Absent where the query joins conditions. */
  readonly term?: RecordedTerm;
  readonly key: RecordedKey;
  /** With `values`, those of its siblings, whole or projected. */
  readonly values?: readonly unknown[];
}

/** A page, a count, or what a stream gave before it ended. */
export interface RecordedQuery extends RecordedCall {
  readonly kind: 'query';
  readonly query: RecordedQueryShape;
  /** For a count, in place of `rows`. */
  readonly count?: number;
  /** For `countByTerm`, the parts of `count`. */
  readonly termCounts?: readonly { readonly term: RecordedTerm; readonly count: number }[];
  /** For `indexStats`, whose entries are in `count`. */
  readonly distinctTerms?: number;
  /** The id of the page whose continuation it carried. */
  readonly continues?: number;
  /** Absent if the call failed before any row. */
  readonly rows?: readonly RecordedRow[];
  /** False if it claims to have reached the end. If true, it vouches only for the rows up to its last. */
  readonly hasMore?: boolean;
  /** It was allowed to leave rows out, and said that it might have. */
  readonly isPartial?: boolean;
  readonly vnodes?: readonly number[];
}
