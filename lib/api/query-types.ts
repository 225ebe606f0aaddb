import type { GeoJson, Point, Position, Region } from '../index/geo/types.js';
import type { Consistency } from '../metadata/types.js';
import type { QueryStats } from '../query/types.js';
import type { GeoIndexName, IntTerm, Key, RequestOptions, Sibling, StoredIndexes } from './object-types.js';
import type { Condition } from './portable-types.js';

export type { Condition, TermOf } from './portable-types.js';

/** A condition on a `_geo` index. Like a compound, it finds each key once, in key order. Edges count as inside. */
export type PlaceCondition = { readonly index: GeoIndexName } & (
  | { readonly within?: GeoJson<Region> }
  | { readonly near: Position | GeoJson<Point>; readonly meters: number }
  | { readonly contains: Position | GeoJson<Point> }
);

/** Several conditions joined into one query, which finds each key once, in key order. */
export type Compound =
  { readonly and: readonly Expression[] } | { readonly or: readonly Expression[] } | { readonly not: Expression };
export type Expression = Condition | PlaceCondition | Compound;

/** MongoDB's query syntax, over what `get` returns: `{ 'value.plan': 'pro', generation: { $gt: 1 } }`. */
export type Filter = Readonly<Record<string, unknown>>;

/** Narrows any query. Without a condition, it scans the bucket. */
export interface Restrictions {
  readonly filter?: Filter | undefined;
  readonly partitions?: readonly number[] | undefined;
  readonly keys?: readonly Key[] | undefined;
}

/** Whole values, or the parts that dotted paths name. */
export type ValuesOption = boolean | readonly string[] | undefined;

export interface StreamOptions<
  Values extends ValuesOption = ValuesOption,
  Metadata extends boolean | undefined = boolean | undefined,
> extends Restrictions,
    RequestOptions {
  readonly limit?: number | undefined;
  /** From the previous page of the same query. Null or undefined starts at the beginning. */
  readonly continuation?: string | null | undefined;
  readonly reverse?: boolean | undefined;
  /** `'any'` gives up the order, so that a small `limit` asks only a few vnodes. */
  readonly order?: 'sorted' | 'any' | undefined;
  /** Each key once, across pages too: at its first matching term. */
  readonly distinct?: boolean | undefined;
  readonly values?: Values;
  readonly metadata?: Metadata;
  readonly recordsPerSecond?: number | undefined;
  readonly consistency?: Consistency | undefined;
  /** Picks among equally small plans, for tests. */
  readonly planOffset?: number | undefined;
}

export interface QueryOptions<
  Values extends ValuesOption = ValuesOption,
  Metadata extends boolean | undefined = boolean | undefined,
> extends StreamOptions<Values, Metadata> {
  /** Return what can be reached, and list the rest in `missingPartitions`. */
  readonly allowPartial?: boolean | undefined;
}

/** What a query matches: a condition, several joined, or restrictions alone. */
export type Selector<Index extends string = string> =
  | Condition<Index>
  | PlaceCondition
  | Compound
  | ({ readonly index?: never } & (
      | { readonly filter: Filter }
      | { readonly keys: readonly Key[] }
      | { readonly partitions: readonly number[] }
    ));

/** A query on one index. */
export type Query<Index extends string = string> = Condition<Index> & QueryOptions;
export type StreamQuery<Index extends string = string> = Condition<Index> & StreamOptions;
/** A query of any shape. */
export type AnyQuery = Selector & QueryOptions;

export interface KeyRow<Text extends Key = string> {
  readonly key: Text;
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

/** A path's first name, and then the rest if it has more. `\.` is a dot within a name. */
type Split<Path extends string, Start extends string = ''> = Path extends `${infer Name}.${infer Tail}`
  ? Name extends `${infer Part}\\`
    ? Split<Tail, `${Start}${Part}.`>
    : [`${Start}${Name}`, Tail]
  : [`${Start}${Path}`];
type Tails<Steps, Name> = Steps extends [Name, infer Tail extends string] ? Tail : never;

/** The parts of `Value` that the dotted paths name. */
export type Projected<Value, Path extends string> = unknown extends Value
  ? unknown
  : Value extends readonly (infer Item)[]
    ? Projected<Item, Path>[]
    : Value extends object
      ? string extends Path
        ? { [Name in keyof Value]?: unknown }
        : {
            [Name in keyof Value as Name & Split<Path>[0]]: [Name] extends Split<Path>
              ? Value[Name]
              : Projected<Value[Name], Tails<Split<Path>, Name>>;
          }
      : undefined;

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
