// The plain data that a query's messages carry.
import type { Filter } from '../filter/parse.js';
import type { Condition } from '../index/condition.js';
import { type Expression, isByKey } from '../index/expression.js';
import type { Row } from '../index/term.js';
import type { BucketId } from '../object/address.js';
import type { StoredObject } from '../object/record.js';
import type { Encoding } from '../object/value.js';
import type { ByteString, Span } from '../util/bytes.js';

/** All that decides which rows a query has. It is plain data. */
export interface Selection {
  readonly bucket: BucketId;
  readonly where: Expression;
  /** Whether each key is returned once, as a row with an empty term. It is false only for a single condition. */
  readonly byKey: boolean;
  readonly distinct: boolean;
  readonly reverse: boolean;
  readonly filter?: Filter | undefined;
  /** How the filter reads values. */
  readonly encoding: Encoding;
  /** The partitions to read, ascending. Undefined for the whole ring. */
  readonly partitions?: readonly number[] | undefined;
  readonly keys?: readonly (readonly [key: ByteString, partition: number])[] | undefined;
}

export function plainSelection(bucket: BucketId, where: Condition): Selection {
  return { bucket, where, byKey: isByKey(where), distinct: false, reverse: false, encoding: 'json' };
}

/** What a query asks of every vnode. */
export interface ScanSpec {
  readonly selection: Selection;
  /** The rows, the rows with their objects, how many there are, or how many for each term. */
  readonly output: 'rows' | 'objects' | 'count' | 'terms';
  /** What has expired by this time is left out. */
  readonly now: number;
  /** How far `now` is ahead of the wall clock, by which filters and callers see expiries. */
  readonly timeOffset?: number;
}

export function isTally({ output }: Pick<ScanSpec, 'output'>): boolean {
  return output === 'count' || output === 'terms';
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
  readonly objects?: StoredObject[];
  readonly terms?: ReadonlyMap<ByteString, number>;
  readonly entriesRead: number;
  readonly objectsRead: number;
  /** The latest expiry among what was left out for having expired, or 0. */
  readonly expiredAt: number;
  /** Whether some range has been read completely, or still may be, so that further probes are worthwhile. */
  readonly hasProbed: boolean;
}
