// The plain data that a query's messages carry.
import type { Access } from '../document/access.js';
import type { Aggregation, Groups } from '../document/aggregate.js';
import { type Filter, pathsOf } from '../filter/parse.js';
import type { Condition } from '../index/condition.js';
import type { OrderedPath } from '../index/declaration.js';
import { type Expression, isByKey } from '../index/expression.js';
import type { Nearest } from '../index/nearest.js';
import type { Field, Row } from '../index/term.js';
import type { BucketId } from '../object/address.js';
import type { StoredObject } from '../object/record.js';
import type { Encoding } from '../object/value.js';
import type { ByteString, Span } from '../util/bytes.js';
import type { ErrorCode } from '../util/errors.js';

/** All that decides which rows a query has. It is plain data. */
export interface Selection {
  readonly bucket: BucketId;
  readonly where: Expression;
  /** Whether each key is returned once, as a row whose term is empty unless `isRanked`. It is false only for a single condition. */
  readonly byKey: boolean;
  readonly distinct: boolean;
  readonly reverse: boolean;
  readonly filter?: Filter | undefined;
  /** What the query's `where`, `sort` and `caseless` ask of values. */
  readonly byValue?: ValueQuery | undefined;
  readonly nearest?: Nearest | undefined;
  /** The condition is on an index of the change feed, whose rows are of tombstones and expired objects too. */
  readonly isOfFeed?: boolean | undefined;
  /** How the filter reads values. */
  readonly encoding: Encoding;
  /** The partitions to read, ascending. Undefined for the whole ring. */
  readonly partitions?: readonly number[] | undefined;
  readonly keys?: readonly (readonly [key: ByteString, partition: number])[] | undefined;
}

export interface ValueQuery {
  readonly where?: Filter | undefined;
  /** Empty for the order of keys. */
  readonly sort: readonly OrderedPath[];
  readonly caseless: boolean;
}

/** The paths that a query tests or sorts by, each starting inside the value. */
export function valuePaths({ where = {}, sort }: ValueQuery): (readonly string[])[] {
  return [...pathsOf(where).map((steps) => steps.slice(1)), ...sort.map(({ steps }) => steps)];
}

/** Whether the rows are in an order of the query's own. A row's term is then its sort term, or its distance. */
export function isRanked({ byValue, nearest }: Selection): boolean {
  return nearest !== undefined || (byValue !== undefined && byValue.sort.length > 0);
}

/** The same objects, each once, in the order of keys. */
export function unranked(selection: Selection): Selection {
  return {
    ...selection,
    byKey: true,
    byValue: selection.byValue && { ...selection.byValue, sort: [] },
    nearest: undefined,
  };
}

export function plainSelection(bucket: BucketId, where: Condition): Selection {
  return { bucket, where, byKey: isByKey(where), distinct: false, reverse: false, encoding: 'json' };
}

/** The rows of one of a change feed's two indexes. */
export function feedSelection(bucket: BucketId, field: Field, span: Span): Selection {
  return {
    ...plainSelection(bucket, { index: field.name, field, span, regex: undefined, onlyTerm: undefined }),
    isOfFeed: true,
  };
}

/** What a query asks of every vnode. */
export interface ScanSpec {
  readonly selection: Selection;
  /** The rows, the rows with their objects, how many there are, how many for each term, or the groups of `aggregation`. */
  readonly output: 'rows' | 'objects' | 'count' | 'terms' | 'groups';
  readonly aggregation?: Aggregation | undefined;
  /** The ranges to read, in place of the selection's own conditions. A chunk may then lack some of its rows' objects. */
  readonly access?: Access | undefined;
  /** Rows that have been found already, in order and with their partitions. Only these are checked and returned. */
  readonly listed?: readonly (readonly [row: Row, partition: number])[] | undefined;
  /** What has expired by this time is left out. */
  readonly now: number;
  /** How far `now` is ahead of the wall clock, by which filters and callers see expiries. */
  readonly timeOffset?: number;
}

export function isTally({ output }: Pick<ScanSpec, 'output'>): boolean {
  return output !== 'rows' && output !== 'objects';
}

/** What one vnode is to read for its next chunk of a query. */
export interface ScanPart {
  readonly vnode: number;
  readonly partitions: readonly number[];
  readonly span: Span;
  /** Bounds on what is read, matching or not. */
  readonly countMax: number;
  readonly bytesMax: number;
  /** In a query by key, the most entries to spend on each condition. With 0, ranges are not tried. */
  readonly probeMax: number;
}

/** Rows that may match, in the query's order. No other row before `rest` does. */
export interface Candidates {
  readonly rows: Row[];
  /** The partition of each row. */
  readonly partitions: number[];
  /** The view of each row that has one. */
  readonly views?: (ByteString | undefined)[] | undefined;
  /** The part of the span still unread. Undefined at its end. */
  readonly rest: Span | undefined;
}

export interface ScanChunk {
  /** Empty if the output is a tally. */
  readonly rows: Row[];
  readonly rest: Span | undefined;
  /** `rest` starts at a row whose object is likely to be large. Ask for it only when it is the next row of the query. */
  readonly isHeavy?: boolean | undefined;
  readonly count: number;
  readonly objects?: (StoredObject | undefined)[];
  readonly groups?: Groups;
  /** The query has met a value that it cannot go past, and must fail so. */
  readonly refusal?: { readonly code: ErrorCode; readonly message: string };
  readonly terms?: ReadonlyMap<ByteString, number>;
  readonly entriesRead: number;
  readonly objectsRead: number;
  /** The latest expiry among what was left out for having expired, or 0. */
  readonly expiredAt: number;
  /** Whether some range has been read completely, or still may be, so that further probes are worthwhile. */
  readonly hasProbed: boolean;
}
