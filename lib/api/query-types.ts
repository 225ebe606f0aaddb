import type { GeoJson, Point, Position, Region } from '../index/geo/types.js';
import type { Consistency } from '../metadata/types.js';
import type { QueryStats } from '../query/types.js';
import type { CheckedPath, Measure, Projected, ValueOptions } from './document-types.js';
import type { GeoIndexName, IntTerm, Key, RequestOptions, Sibling, StoredIndexes } from './object-types.js';
import type { Condition } from './portable-types.js';

export type { Condition, TermOf } from './portable-types.js';

/** A condition on a `_geo` index. Like a compound, it finds each key once, in key order. Edges count as inside. */
export type PlaceCondition = { readonly index: GeoIndexName } & (
  | { readonly within?: GeoJson<Region> }
  | { readonly near: Position | GeoJson<Point>; readonly meters: number }
  | { readonly contains: Position | GeoJson<Point> }
);

/** The points of a `_geo` index, closest first. Each key comes once, with the distance of its nearest point. */
export interface NearestCondition {
  readonly index: GeoIndexName;
  readonly nearest: Position | GeoJson<Point>;
  /** Leave out what is further away than this. */
  readonly meters?: number | undefined;
}

/** Several conditions joined into one query, which finds each key once, in key order. */
export type Compound<Index extends string = string> =
  | { readonly and: readonly Expression<Index>[] }
  | { readonly or: readonly Expression<Index>[] }
  | { readonly not: Expression<Index> };
export type Expression<Index extends string = string> = EachCondition<Index> | PlaceCondition | Compound<Index>;
/** A condition on any one of these indexes, with the terms that suit it. */
type EachCondition<Index extends string> = Index extends unknown ? Condition<Index> : never;
/** A `nearest`, alone or among other conditions. */
export type NearestSelector<Index extends string = string> =
  | NearestCondition
  | {
      readonly and:
        | readonly [NearestCondition, ...Expression<Index>[]]
        | readonly [...Expression<Index>[], NearestCondition];
    };

/** MongoDB's query syntax, over what `get` returns: `{ 'value.plan': 'pro', generation: { $gt: 1 } }`. */
export type Filter = Readonly<Record<string, unknown>>;

/** Narrows any query. Without a condition, it scans the bucket. */
export interface Restrictions<Value = unknown, Path extends string = string> extends ValueOptions<Value, Path> {
  readonly filter?: Filter | undefined;
  readonly partitions?: readonly number[] | undefined;
  readonly keys?: readonly Key[] | undefined;
}

/** Whole values, or the parts that dotted paths name. */
export type ValuesOption = boolean | readonly string[] | undefined;

type CheckedValues<Value, Values> = Values extends readonly (infer Path extends string)[]
  ? readonly CheckedPath<Value, Path>[]
  : unknown;

export interface StreamOptions<
  Values extends ValuesOption = ValuesOption,
  Metadata extends boolean | undefined = boolean | undefined,
  Value = unknown,
  Path extends string = string,
> extends Restrictions<Value, Path>,
    RequestOptions {
  readonly limit?: number | undefined;
  /** From the previous page of the same query. Null or undefined starts at the beginning. */
  readonly continuation?: string | null | undefined;
  readonly reverse?: boolean | undefined;
  /** `'any'` gives up the order, so that a small `limit` asks only a few vnodes. */
  readonly order?: 'sorted' | 'any' | undefined;
  /** Each key once, across pages too: at its first matching term. */
  readonly distinct?: boolean | undefined;
  readonly values?: Values & CheckedValues<Value, Values>;
  readonly metadata?: Metadata;
  readonly recordsPerSecond?: number | undefined;
  readonly consistency?: Consistency | undefined;
  /** Picks among equally small plans, for tests. */
  readonly planOffset?: number | undefined;
}

export interface QueryOptions<
  Values extends ValuesOption = ValuesOption,
  Metadata extends boolean | undefined = boolean | undefined,
  Value = unknown,
  Path extends string = string,
> extends StreamOptions<Values, Metadata, Value, Path> {
  /** Return what can be reached, and list the rest in `missingPartitions`. */
  readonly allowPartial?: boolean | undefined;
}

/** What a query matches: a condition, several joined, or restrictions alone. */
export type Selector<Index extends string = string> =
  | Condition<Index>
  | PlaceCondition
  | NearestSelector<Index>
  | Compound<Index>
  | ({ readonly index?: never } & (
      | { readonly filter: Filter }
      | { readonly keys: readonly Key[] }
      | { readonly partitions: readonly number[] }
      | { readonly sort: unknown }
      | { readonly where: unknown }
    ));

/** A query on one index. */
export type Query<Index extends string = string> = Condition<Index> & Omit<QueryOptions, 'sort'>;
export type StreamQuery<Index extends string = string> = Condition<Index> & Omit<StreamOptions, 'sort'>;
/** A query of any shape. */
export type AnyQuery = Selector & QueryOptions;

/** What `aggregate` takes beside `groupBy` and `compute`. With no condition and no `where`, it takes in every object. */
export type AggregateOptions<Value = unknown, Index extends string = string, Path extends string = string> = (
  | Selector<Index>
  | { readonly index?: never }
) &
  Omit<Restrictions<Value, Path>, 'sort'> &
  RequestOptions &
  Pick<StreamOptions, 'consistency' | 'recordsPerSecond' | 'planOffset'>;

/** An aggregate of any shape. */
export type AggregateQuery = AggregateOptions & {
  readonly groupBy?: readonly string[] | undefined;
  readonly compute: Readonly<Record<string, Measure>>;
};

export interface KeyRow<Text extends Key = string> {
  readonly key: Text;
}

export interface NearestRow<Text extends Key = string> extends KeyRow<Text> {
  readonly meters: number;
}

export interface Row<Term = string | IntTerm, Text extends Key = string> extends KeyRow<Text> {
  readonly term: Term;
}

/** With several siblings, `indexes` is their union, and the rest is the latest one's. */
export interface RowMetadata<Text extends Key = string> {
  readonly generation: number;
  readonly lastModified: number;
  readonly expiresAt: number | undefined;
  readonly contentType: string;
  readonly meta: Record<string, string>;
  readonly indexes: StoredIndexes<Text>;
}

/** Where there are several siblings, reading `value` throws `CONFLICT`. */
export interface RowValue<Value, Text extends Key = string> {
  readonly value: Value;
  /** Present only where there are several. */
  readonly siblings?: Sibling<Value, Text>[];
}

/** What a row gains from `values` and `metadata`. */
export type RowExtras<Value, Text extends Key, Values extends ValuesOption, Metadata extends boolean | undefined> = ([
  Values,
] extends [true]
  ? RowValue<Value, Text>
  : [Values] extends [readonly (infer Path extends string)[]]
    ? RowValue<
        number extends (Values & readonly string[])['length']
          ? Partial<Projected<Value, Path>>
          : Projected<Value, Path>,
        Text
      >
    : unknown) &
  ([Metadata] extends [true] ? { readonly metadata: RowMetadata<Text> } : unknown);

export interface Page<Found extends { readonly key: Key } = Row> {
  /** For one condition they are in (term, key) order, and a key appears once for each of its matching terms. */
  readonly rows: Found[];
  readonly keys: Found['key'][];
  /** Present only when more rows exist. */
  readonly continuation?: string;
  readonly stats: QueryStats;
  /** Present with `allowPartial`: the partitions whose rows may be missing. */
  readonly missingPartitions?: number[];
}

export interface StatsOptions extends RequestOptions {
  readonly consistency?: Consistency | undefined;
}

export interface ActiveQuery {
  readonly id: number;
  readonly type: string;
  readonly bucket: string;
  readonly query: AnyQuery;
  /** Epoch milliseconds. */
  readonly startedAt: number;
  /** Rows found so far. */
  readonly rows: number;
  /** Makes the query fail with `ABORTED`. */
  abort(): void;
}
