// What a query means: the rows that it has for one object. Every plan ends here, so no plan can change an answer.
import { sortTerm } from '../document/keys.js';
import { checkRoot } from '../filter/path.js';
import type { Condition } from '../index/condition.js';
import { matches, rowsOf } from '../index/expression.js';
import { nearestTerm } from '../index/nearest.js';
import type { Row } from '../index/term.js';
import { feedEntries } from '../object/feed-mark.js';
import { compileFilter, compileWhere } from '../object/match.js';
import { entriesIn, type StoredObject } from '../object/record.js';
import { documentOf } from '../object/value.js';
import { type Selection, valuePaths, type ValueQuery } from '../protocol/scan.js';
import { type ByteString, toText } from '../util/bytes.js';
import { RingdexError, show } from '../util/errors.js';

export interface Match {
  /** Never empty. */
  readonly rows: readonly Row[];
  /** For a query by value, the value of the latest sibling that passes its `where`. */
  readonly value?: unknown;
}

export function matchOf(selection: Selection, key: ByteString, object: StoredObject): Match | undefined {
  const { where, byKey, byValue, distinct, reverse, filter, encoding, nearest } = selection;
  const entries = selection.isOfFeed ? feedEntries(object) : entriesIn(object);
  const rows = byKey ? (matches(where, entries, key) ? [`\0${key}`] : []) : rowsOf(where as Condition, entries, key);
  if (rows.length === 0 || (filter && !compileFilter(filter)(key, object, encoding))) return undefined;
  const values = byValue && object.siblings.map(documentOf).filter((value) => passes(byValue, value));
  if (values?.length === 0) return undefined;
  const value = values?.at(-1);
  if (nearest) return { rows: [`${nearestTerm(nearest, entries)}\0${key}`], value };
  // Siblings are placed by whichever of them sorts first.
  if (byValue && byKey) return { rows: [values!.map((one) => rowOf(byValue, key, one)).reduce(least)], value };
  // With `distinct`, only a key's first row in the whole query is kept, so no page need remember earlier keys.
  return { rows: distinct ? [rows.at(reverse ? -1 : 0)!] : rows, value };
}

/** The same, from a view that has every path that the query tests or sorts by. Its conditions may be only on `$key`. */
export function matchOfView(selection: Selection, key: ByteString, value: unknown): Match | undefined {
  const { where, byValue, filter } = selection;
  if (!matches(where, [], key) || (filter && !compileWhere(filter, false)(value))) return undefined;
  if (byValue && !passes(byValue, value)) return undefined;
  return { rows: [byValue ? rowOf(byValue, key, value) : `\0${key}`], value };
}

function least(one: Row, other: Row): Row {
  return other < one ? other : one;
}

function passes(query: ValueQuery, value: unknown): boolean {
  for (const steps of suspectsOf(query)) checkRoot(value, steps);
  return !query.where || compileWhere(query.where, query.caseless)(value);
}

const suspects = new WeakMap<ValueQuery, (readonly string[])[]>();

/** The paths that start with `value`, as a filter's would. */
function suspectsOf(query: ValueQuery): (readonly string[])[] {
  let paths = suspects.get(query);
  if (!paths) suspects.set(query, (paths = valuePaths(query).filter(([first]) => first === 'value')));
  return paths;
}

function rowOf({ sort, caseless }: ValueQuery, key: ByteString, value: unknown): Row {
  try {
    return `${sortTerm(value, sort, caseless)}\0${key}`;
  } catch (error) {
    if (!(error instanceof RingdexError)) throw error;
    throw new RingdexError(error.code, `key ${show(toText(key))} cannot be sorted: ${error.message}`);
  }
}
