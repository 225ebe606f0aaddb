import type { Entry } from '../index/entries.js';
import type { Row } from '../index/term.js';
import type { Renewals } from '../kv/renewals.js';
import type { ClusterTime } from '../metadata/time.js';
import type { Consistency } from '../metadata/types.js';
import { isTally, plainSelection, type ScanSpec, type Selection } from '../protocol/scan.js';
import type { SharedQuota } from '../rpc/quota.js';
import type { RequestContext } from '../rpc/request.js';
import type { Clock } from '../runtime/runtime.js';
import { Throttle } from '../runtime/throttle.js';
import { beyond, type ByteString, type Span } from '../util/bytes.js';
import { Semaphore } from '../util/semaphore.js';
import { AccessPlanner, type Output } from './access-planner.js';
import { listBuckets } from './buckets.js';
import { type QueryContext, type RowSource, ScanResults } from './context.js';
import { resume } from './continuation.js';
import { CoverageScan } from './coverage-scan.js';
import { QueryCursor } from './cursor.js';
import { analyse, type Sampler, withAccess } from './explain.js';
import type { Planner, PlanOptions } from './planner.js';
import { Readiness, type ReadinessDeps } from './readiness.js';
import { ReadAhead, type ReadAheadShare, SortMemory } from './sizing.js';
import type { Explanation } from './types.js';
import { UnorderedScan } from './unordered-scan.js';
import { type KeyLookup, ValueScan } from './value-scan.js';

/** How many rounds may be under way at once, over all queries. */
const ROUNDS_AT_ONCE = 32;

/** The options of a query that a client may give. */
export interface RunOptions {
  readonly consistency?: Consistency | undefined;
  readonly planOffset?: number | undefined;
  readonly allowPartial?: boolean | undefined;
  readonly order?: 'sorted' | 'any' | undefined;
  readonly continuation?: unknown;
  readonly recordsPerSecond?: number | undefined;
}

/** What the code that opens a query wants of it. The default output is `'rows'`. */
export interface Purpose extends Partial<Output> {
  /** Begin just after this row. */
  readonly after?: Row | undefined;
  readonly quota?: SharedQuota | undefined;
  /** A stream's share of the read-ahead. */
  readonly readAhead?: ReadAheadShare | undefined;
  /** Read the entries as they are, without waiting for a build, and never through a lookup index. */
  readonly ignoresDeclarations?: boolean;
}

/** The short way to answer an `eq` query on a lookup index. `indexing` provides it. */
export interface LookupRoute {
  /** Whether a lookup index can answer the query. */
  serves(selection: Selection, options: PlanOptions): boolean;
  /** The one partition that holds the term's mappings. Without `entry`, the term is that of the selection's condition. */
  partitionOf(selection: Selection, entry?: Entry): number;
  /** What lists an entry's keys for a query, if its options allow that. */
  keysFor(context: QueryContext, selection: Selection): KeyLookup | undefined;
  open(context: QueryContext, spec: ScanSpec, span: Span): RowSource;
}

export interface QueryExecutorDeps extends ReadinessDeps {
  readonly clock: Clock;
  readonly time: ClusterTime;
  readonly planner: Planner;
  readonly renewals: Renewals;
  readonly lookups: LookupRoute;
  /** The cluster's default. */
  readonly consistency: Consistency;
  readonly memoryBytes: number;
}

/** Opens every query, whether it is for a page, a stream, a count or a job. */
export class QueryExecutor {
  readonly #rounds = new Semaphore(ROUNDS_AT_ONCE);
  readonly #readAhead = new ReadAhead();

  readonly #sortMemory: SortMemory;

  constructor(private readonly deps: QueryExecutorDeps) {
    this.#sortMemory = new SortMemory(deps.memoryBytes);
  }

  /** Picks how the rows are to be read. Nothing is sent until the cursor is asked for them. */
  open(request: RequestContext, selection: Selection, options: RunOptions, purpose: Purpose): QueryCursor {
    const { catalog, clock, lookups, renewals, time } = this.deps;
    const { continuation, recordsPerSecond } = options;
    const { output = 'rows', aggregation, paths, after, quota, ignoresDeclarations } = purpose;
    const accessPlanner = AccessPlanner.of(catalog, selection, { output, aggregation, paths });
    const context = this.#contextOf(request, options, purpose, accessPlanner);
    const sequence = { selection, isUnordered: options.order === 'any' };
    // A feed's rows hold expiries by the cluster's time, so its objects must too.
    const timeOffset = selection.isOfFeed ? 0 : time.offsetMs;
    const spec = { selection, output, aggregation, now: context.now, timeOffset };
    const { span: unread, mark } = resume(sequence, continuation);
    const span = after === undefined ? unread : beyond(unread, after, selection.reverse);
    const hasLookup = !ignoresDeclarations && lookups.serves(selection, context);
    // Pages go on in the order in which they began, whatever has become of the index.
    const isUnordered = sequence.isUnordered && (continuation ? mark !== undefined : !hasLookup);
    const usesLookup = hasLookup && !isUnordered;
    const open = (asked: ScanSpec): RowSource => {
      if (isUnordered) return new UnorderedScan(context, asked, mark, span);
      return usesLookup
        ? lookups.open(context, asked, span)
        : new CoverageScan(context, asked, { partitions: asked.selection.partitions, span });
    };
    const source = accessPlanner ? new ValueScan(context, spec, open, lookups.keysFor(context, selection)) : open(spec);
    const readiness = ignoresDeclarations ? undefined : new Readiness(this.deps, request, selection, usesLookup);
    const throttle = recordsPerSecond ? new Throttle(clock, recordsPerSecond) : undefined;
    return new QueryCursor(context, sequence, source, isTally(spec), readiness, renewals, throttle, quota);
  }

  /** Gives a stream its share of the read-ahead, to pass to `open`. The stream must release it. */
  joinReadAhead(output: 'objects' | 'rows'): ReadAheadShare {
    return this.#readAhead.join(output);
  }

  /** Says how the query would run. It samples the indexes, and reads no object. */
  async explain(
    request: RequestContext,
    selection: Selection,
    how: RunOptions,
    output: Output,
  ): Promise<Omit<Explanation, 'order'>> {
    const { catalog, lookups, planner } = this.deps;
    const context = this.#contextOf(request, how);
    const { bucket } = selection;
    const { consistency, offset: planOffset, allowPartial } = context;
    await new Readiness(this.deps, request, selection, false).wait();
    const accessPlanner = AccessPlanner.of(catalog, selection, output);
    const entry = lookups.keysFor(context, selection) && accessPlanner?.plan?.route.lookup;
    const usesLookup = entry !== undefined || lookups.serves(selection, context);
    const partitions = usesLookup ? [lookups.partitionOf(selection, entry)] : selection.partitions;
    const { assignments } = await planner.coverBucket(request, bucket, partitions, context);
    const sampling = [{ consistency, planOffset, allowPartial }, { ignoresDeclarations: true }] as const;
    const sample: Sampler = (condition, count, within) =>
      this.open(request, { ...plainSelection(bucket, condition), partitions: within }, ...sampling).take(count);
    const plan = assignments.map(([, scan]) => ({ ...scan, partitions: [...scan.partitions] }));
    const analysis = await analyse(selection, usesLookup, sample, planner.groupOf(bucket).shards.length);
    return { plan, ...(accessPlanner && !selection.keys ? withAccess(analysis, accessPlanner) : analysis) };
  }

  listBuckets(request: RequestContext, type: ByteString): Promise<ByteString[]> {
    return listBuckets(this.#contextOf(request, { planOffset: 0 }), type);
  }

  #contextOf(
    request: RequestContext,
    options: RunOptions,
    purpose: Purpose = {},
    accessPlanner?: AccessPlanner,
  ): QueryContext {
    const { planner, time } = this.deps;
    const { aggregation, readAhead } = purpose;
    const { consistency = this.deps.consistency, allowPartial = false } = options;
    const offset = options.planOffset ?? planner.nextOffset(consistency);
    const [results, rounds, sortMemory, now] = [
      new ScanResults(aggregation),
      this.#rounds,
      this.#sortMemory,
      time.now(),
    ];
    return {
      request,
      planner,
      rounds,
      results,
      consistency,
      offset,
      allowPartial,
      now,
      readAhead,
      accessPlanner,
      sortMemory,
    };
  }
}
