import type { ByteString } from '../util/bytes.js';
import type { RequestContext } from '../rpc/request.js';
import type { Consistency } from '../metadata/types.js';
import type { Row } from '../util/span.js';
import type { StoredObject } from '../object/record.js';
import type { ScanChunk } from '../protocol/scan.js';
import type { Assignment, Planner } from './planner.js';
import type { ReadAheadShare } from './sizing.js';

/** What all the reads of one query share. */
export interface QueryContext {
  readonly call: RequestContext;
  readonly planner: Planner;
  readonly results: ScanResults;
  readonly consistency: Consistency;
  readonly offset: number;
  readonly allowPartial: boolean;
  /** The one time by which the whole query judges expiry. */
  readonly now: number;
  /** Only a stream has one. */
  readonly readAhead?: ReadAheadShare | undefined;
}

/** Gives out a query's rows, a batch at a time. Between batches it holds nothing open. */
export interface RowSource {
  readonly isDone: boolean;
  /** What a continuation needs, besides the row, to go on from within the latest batch. */
  readonly mark: string;
  /** The next rows, at most `wanted`. There may be none although the scan has moved on. */
  next(wanted: number): Promise<Row[]>;
}

/** What the vnodes have sent besides rows. */
export class ScanResults {
  readonly asked: Assignment[] = [];
  readonly missing = new Set<number>();
  /** The objects of the rows that have yet to be given out. */
  readonly objects = new Map<Row, StoredObject>();
  readonly terms = new Map<ByteString, number>();
  count = 0;
  entriesRead = 0;
  objectsRead = 0;
  replans = 0;
  /** The latest expiry among what was left out. */
  expiredAt = 0;

  add(chunk: ScanChunk): void {
    this.count += chunk.count;
    this.entriesRead += chunk.entriesRead;
    this.objectsRead += chunk.objectsRead;
    if (chunk.expiredAt > this.expiredAt) this.expiredAt = chunk.expiredAt;
    if (chunk.objects) for (const [at, object] of chunk.objects.entries()) this.objects.set(chunk.rows[at]!, object);
    if (chunk.terms) for (const [term, count] of chunk.terms) this.terms.set(term, (this.terms.get(term) ?? 0) + count);
  }

  takeObject(row: Row): StoredObject | undefined {
    const object = this.objects.get(row);
    this.objects.delete(row);
    return object;
  }
}
