// The types of `bucket.changes`.
import type * as objects from './object-types.js';
import type * as queries from './query-types.js';

export interface ChangesOptions<Values = queries.ValuesOption, Metadata = boolean | undefined>
  extends objects.RequestOptions {
  /** The cursor of the last change that was dealt with. Null or undefined begins with every live object. */
  readonly since?: string | null | undefined;
  /** Wait for more changes, through outages too, until the signal aborts or the loop is left. */
  readonly live?: boolean | undefined;
  /** As in a query: true for whole values, or the paths to keep. */
  readonly values?: Values;
  readonly metadata?: Metadata;
  /** Is given a fresh cursor when all changes so far have been yielded, and again in each long silence. It is awaited. */
  readonly onCaughtUp?: ((cursor: string) => unknown) | undefined;
  /** End after this many changes. */
  readonly limit?: number | undefined;
}

/** What `changes({ values: true })` yields. */
export type Change<Value = unknown, Text extends objects.Key = string> = ChangeWith<
  queries.RowExtras<Value, Text, true, undefined>,
  Text
>;

/** A key's latest state. `Extras` are what `values` and `metadata` add to a query's row. */
export type ChangeWith<Extras = object, Text extends objects.Key = string> = {
  readonly key: Text;
  readonly cursor: string;
} & (
  | ({ readonly deleted: false } & Extras)
  | ({ readonly deleted: true } & { readonly [Name in keyof Extras]?: undefined })
);
