import type { Consistency } from '../control/options.js';
import type { BinIndexName, BinTerm, IntIndexName, IntTerm, Key, RequestOptions } from './object-types.js';

/** The terms of an index, as its name tells them. `Text` is the form of its `_bin` terms. */
export type TermOf<Index extends string, Text = BinTerm> = string extends Index
  ? Text | IntTerm
  : Lowercase<Index> extends `${string}_int`
    ? IntTerm
    : Text;

type IndexName<Index extends string> = string extends Index ? string : BinIndexName | IntIndexName | '$key' | '$bucket';

/** `eq`, or `prefix`, or a range, or with none of them the whole index. */
export interface Condition<Index extends string = string> {
  /** A name that ends in `_bin` or `_int`. `$key` indexes the keys, and `$bucket` lists them all. */
  readonly index: Index & IndexName<Index>;
  readonly eq?: TermOf<Index>;
  readonly prefix?: Exclude<TermOf<Index>, IntTerm>;
  readonly gt?: TermOf<Index> | undefined;
  readonly gte?: TermOf<Index> | undefined;
  readonly lt?: TermOf<Index> | undefined;
  readonly lte?: TermOf<Index> | undefined;
  /** RE2 syntax, unanchored. Not for `_int` indexes. */
  readonly termRegex?: string | undefined;
}

export interface StreamOptions extends RequestOptions {
  readonly limit?: number | undefined;
  /** From the previous page of the same query. Null or undefined starts at the beginning. */
  readonly continuation?: string | null | undefined;
  readonly reverse?: boolean | undefined;
  readonly consistency?: Consistency | undefined;
  /** Picks among equally small plans, for tests. */
  readonly planOffset?: number | undefined;
}

export interface QueryOptions extends StreamOptions {
  /** Return what can be reached, and list the rest in `missingPartitions`. */
  readonly allowPartial?: boolean | undefined;
}

export type Query<Index extends string = string> = Condition<Index> & QueryOptions;
export type StreamQuery<Index extends string = string> = Condition<Index> & StreamOptions;

export interface Row<Term = string | IntTerm, Text extends Key = string> {
  readonly term: Term;
  readonly key: Text;
}

export interface QueryStats {
  /** The vnodes that were asked, ascending, and their nodes. */
  readonly vnodes: number[];
  readonly nodes: string[];
  /** Index entries that the vnodes read, matching or not. */
  readonly entriesRead: number;
  /** How many times part of the plan failed and was made again. */
  readonly replans: number;
}

export interface Page<Found extends Row<unknown, Key> = Row> {
  /** In (term, key) order. A key appears once for each of its matching terms. */
  readonly rows: Found[];
  readonly keys: Found['key'][];
  /** Present only when more rows exist. */
  readonly continuation?: string;
  readonly stats: QueryStats;
  /** Present with `allowPartial`: the partitions whose rows may be missing. */
  readonly missingPartitions?: number[];
}
