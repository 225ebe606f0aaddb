import { addGroups, type Aggregation, type Groups } from '../document/aggregate.js';
import type { Row } from '../index/term.js';
import type { StoredObject } from '../object/record.js';
import type { ScanChunk } from '../protocol/scan.js';
import type { RequestContext } from '../rpc/request.js';
import type { ByteString } from '../util/bytes.js';
import { RingdexError } from '../util/errors.js';
import type { Semaphore } from '../util/semaphore.js';
import type { AccessPlanner } from './access-planner.js';
import type { Assignment, Planner, PlanOptions } from './planner.js';
import type { ReadAheadShare, SortMemory } from './sizing.js';
import type { QueryStats } from './types.js';

/** What all the reads of one query share. */
export interface QueryContext extends PlanOptions {
  readonly request: RequestContext;
  readonly planner: Planner;
  /** Bounds the rounds that are under way, over all queries. */
  readonly rounds: Semaphore;
  readonly results: ScanResults;
  /** The one time by which the whole query judges expiry. */
  readonly now: number;
  /** Only a query that field and path indexes might serve has one. */
  readonly accessPlanner?: AccessPlanner | undefined;
  readonly sortMemory: SortMemory;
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

/** What the vnodes have sent a query besides its rows: objects, tallies and statistics. */
export class ScanResults {
  readonly asked: Assignment[] = [];
  readonly missing = new Set<number>();
  /** The objects of the rows that have yet to be given out. */
  readonly objects = new Map<Row, StoredObject>();
  readonly terms = new Map<ByteString, number>();
  readonly groups: Groups = new Map();
  count = 0;
  entriesRead = 0;
  objectsRead = 0;
  replans = 0;
  /** The latest expiry among what was left out. */
  expiredAt = 0;

  constructor(readonly aggregation: Aggregation | undefined) {}

  get stats(): QueryStats {
    const { asked, entriesRead, objectsRead, replans } = this;
    const vnodes = asked.map(({ vnode }) => vnode);
    // One plan lists each of its vnodes once, in order.
    const isOnePlan = vnodes.every((vnode, at) => at === 0 || vnodes[at - 1]! < vnode);
    return {
      vnodes: isOnePlan ? vnodes : [...new Set(vnodes)].sort((a, b) => a - b),
      nodes: [...new Set(asked.map(({ node }) => node))].sort(),
      entriesRead,
      objectsRead,
      replans,
    };
  }

  add(chunk: ScanChunk): void {
    if (chunk.refusal) throw new RingdexError(chunk.refusal.code, chunk.refusal.message);
    if (chunk.groups) addGroups(this.groups, this.aggregation!, chunk.groups);
    this.count += chunk.count;
    this.entriesRead += chunk.entriesRead;
    this.objectsRead += chunk.objectsRead;
    if (chunk.expiredAt > this.expiredAt) this.expiredAt = chunk.expiredAt;
    if (chunk.objects)
      for (const [at, object] of chunk.objects.entries()) if (object) this.objects.set(chunk.rows[at]!, object);
    if (chunk.terms) for (const [term, count] of chunk.terms) this.terms.set(term, (this.terms.get(term) ?? 0) + count);
  }
}
