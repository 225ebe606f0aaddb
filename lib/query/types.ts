// What queries report besides their rows. Users see these types too, so the file imports nothing.

export interface QueryStats {
  /** The vnodes that were asked, ascending, and their nodes. */
  readonly vnodes: number[];
  readonly nodes: string[];
  /** Index entries and objects that the vnodes read, matching or not. */
  readonly entriesRead: number;
  readonly objectsRead: number;
  /** How many times part of the plan failed and was made again. */
  readonly replans: number;
}

export interface IndexStats {
  readonly entries: number;
  readonly distinctTerms: number;
  /** The mean, or 0 for an empty index. */
  readonly entriesPerTerm: number;
}

export interface Explanation {
  readonly route: 'index' | 'lookup' | 'keys' | 'bucket scan';
  /** The index whose entries should pick the objects to test; several, under `or`. Each vnode decides by its own data. */
  readonly drivingIndex: string | undefined;
  /** For a query by value: whether its index's views hold all that it needs, so that it reads no object. */
  readonly isCovered?: boolean;
  /** The keys to pass to `createIndex`, if the query's `where`, `filter` or `sort` lacks an index. */
  readonly suggestedIndex?: Record<string, 1 | -1>;
  readonly order: 'term, key' | 'key' | 'sort, key' | 'distance, key' | 'any';
  readonly plan: { readonly vnode: number; readonly node: string; readonly partitions: number[] }[];
  /** The rows that each condition has alone in the whole bucket, in the order written. */
  readonly estimates: {
    readonly index: string;
    readonly rows: number;
    readonly basis: 'exact' | 'sampled' | 'at least';
  }[];
  readonly advice: string[];
}
