import type { AccessPlan } from '../document/access.js';
import type { Row } from '../index/term.js';
import type { SeqNo } from '../object/record.js';
import { isTally, type ScanChunk, type ScanSpec } from '../protocol/scan.js';
import type { NodeName } from '../ring/ring.js';
import type { Span } from '../util/bytes.js';
import { assert } from '../util/errors.js';
import type { QueryContext, RowSource } from './context.js';
import { leaderOf, type Run, takeMerged } from './merge.js';
import { type Assignment, hasKept } from './planner.js';
import {
  type ChunkSize,
  costlyChunk,
  firstCount,
  firstProbe,
  largestChunk,
  nextProbe,
  streamFirstRows,
} from './sizing.js';

export interface ScanRange {
  /** Undefined for the whole ring. */
  readonly partitions: readonly number[] | undefined;
  readonly span: Span;
  /** How many scans of the same query read at once, and so share its memory. */
  readonly peers?: number;
}

/** One replica of the plan, with the rows that it has sent. */
interface Source extends Run {
  readonly assignment: Assignment;
  /** The next sequence number when it was chosen. It counts for as long as it has kept what it held then. */
  readonly plannedAt: SeqNo;
  countMax: number;
  probeMax: number;
  /** How many rows its latest chunk had. */
  lastCount?: number;
  isHeavy?: boolean | undefined;
}

/** Partitions that have no replica yet, and what is left to read of them. */
interface Gap {
  readonly partitions: readonly number[] | undefined;
  readonly span: Span;
}

/** The usual way to read a query: it asks a covering set of vnodes in rounds, and merges their rows into order. */
export class CoverageScan implements RowSource {
  readonly mark = '';

  #sources: Source[] = [];
  #gaps: Gap[];
  #wanted = 0;
  #lastRow: Row | undefined;
  /** The indexes that this round reads. */
  #plan: Pick<AccessPlan, 'access' | 'indexes'> | undefined;

  constructor(
    private readonly query: QueryContext,
    private readonly spec: ScanSpec,
    private readonly range: ScanRange,
  ) {
    this.#gaps = [range];
  }

  get isDone(): boolean {
    return this.#gaps.length === 0 && this.#sources.length === 0;
  }

  async next(wanted: number): Promise<Row[]> {
    const { request, results, rounds } = this.query;
    this.#wanted = wanted;
    await rounds.enter(request);
    try {
      do {
        request.checkAborted();
        request.checkOpen('the cluster was closed during the query');
        this.#plan = this.query.accessPlanner?.planFor(this.spec);
        await this.#fillGaps();
        await (this.#plan?.access.isCostly ? this.query.sortMemory.lend((bytes) => this.#fetch(bytes)) : this.#fetch());
      } while (this.#gaps.length > 0);
    } finally {
      rounds.leave(request.progressAt);
    }
    const securing = request.secureExpiry(results.expiredAt);
    if (securing) await securing;
    const rows = takeMerged(this.#sources, this.spec.selection.reverse, wanted);
    this.#checkOrder(rows);
    this.#sources = this.#sources.filter((source) => source.rest || source.rows.length > 0);
    return rows;
  }

  #checkOrder(rows: readonly Row[]): void {
    const { reverse } = this.spec.selection;
    const [last, next] = [this.#lastRow, rows[0]];
    const goesOn = last === undefined || next === undefined || (reverse ? next < last : next > last);
    assert(goesOn, 'each batch of a merge begins after the one before');
    this.#lastRow = rows.at(-1) ?? last;
  }

  /** A stream begins with a small round, so that its first row comes early, and soon makes up for it. */
  get #growth(): number {
    return this.#readsAll ? 64 : this.query.readAhead || this.#plan ? 8 : 2;
  }

  /** Whether a small chunk costs as much as a large one, since either takes a pass over all of its ranges. */
  get #readsAll(): boolean {
    const access = this.#plan?.access;
    return access !== undefined && access.isCostly && !access.rival && access.ranges.every(({ order }) => !order);
  }

  get #reserveMs(): number {
    const { allowPartial, request } = this.query;
    return allowPartial ? request.timeoutMs / 2 : 0;
  }

  /** Plans replicas for the partitions that have none. */
  async #fillGaps(): Promise<void> {
    const { planner, readAhead, request, results } = this.query;
    const { bucket, where } = this.spec.selection;
    for (const { partitions, span } of this.#gaps.splice(0)) {
      const { assignments, missing, plannedAt } = await planner.coverBucket(request, bucket, partitions, this.query);
      for (const partition of missing) results.missing.add(partition);
      const { nVal, shards } = planner.groupOf(bucket);
      const wanted =
        readAhead && !this.#readsAll ? Math.min(this.#wanted, streamFirstRows(readAhead.renew())) : this.#wanted;
      const countMax = firstCount(wanted, nVal / (this.range.partitions ?? shards).length);
      const probeMax = firstProbe(where);
      for (const [, assignment] of assignments) {
        this.#sources.push({ assignment, plannedAt, rows: [], rest: span, countMax, probeMax });
        results.asked.push(assignment);
      }
    }
  }

  /** Tops up the sources that are running low, with one message to each node. */
  async #fetch(lentBytes?: number): Promise<void> {
    const { request } = this.query;
    const share = this.query.readAhead?.renew() ?? 1;
    const largest = this.#largestChunk(share, lentBytes);
    const byNode = new Map<NodeName, Source[]>();
    const leader = this.#sources.some(({ isHeavy }) => isHeavy) && leaderOf(this.#sources, this.spec.selection.reverse);
    for (const source of this.#sources) {
      if (source.isHeavy && source !== leader) continue;
      source.countMax = Math.min(source.countMax, largest.countMax);
      if (!source.rest || !this.#isLow(source, largest.bytesMax, share)) continue;
      const { node } = source.assignment;
      if (!byNode.get(node)?.push(source)) byNode.set(node, [source]);
    }
    if (byNode.size === 0) return;
    if (request.leftMs <= 0) {
      const partitions = [...byNode.values()].flat().flatMap(({ assignment }) => assignment.partitions);
      partitions.sort((a, b) => a - b);
      throw request.timeout('the query did not finish', partitions);
    }
    request.replaceStoppedCoordinator();
    const failed = await Promise.all([...byNode].map(([node, sources]) => this.#ask(node, sources, largest.bytesMax)));
    if (failed.some(({ length }) => length > 0)) this.#abandon(failed.flat());
  }

  #largestChunk(share: number, lentBytes: number | undefined): ChunkSize {
    const vnodes = this.#sources.length * (this.range.peers ?? 1);
    if (lentBytes === undefined) return largestChunk(vnodes, share);
    const nodes = new Set(this.#sources.map(({ assignment }) => assignment.node)).size;
    return costlyChunk(lentBytes, isTally(this.spec) ? nodes : vnodes, isTally(this.spec), share);
  }

  #isLow({ rows, countMax, lastCount = 0 }: Source, bytesMax: number, share: number): boolean {
    if (this.#plan?.access.isCostly) return rows.length === 0;
    if (this.spec.output !== 'objects') {
      return rows.length * 4 <= countMax && rows.reduce((bytes, row) => bytes + row.length, 0) < bytesMax;
    }
    // Objects are costly to hold, so a source usually runs dry first. That takes a round for each chunk, which is too
    // many when a small share makes the chunks small. Half of a chunk's rows are within its bytes, whatever their sizes.
    return rows.length <= (share < 1 ? Math.min(lastCount, countMax) / 2 : 0);
  }

  /** Returns the sources that gave no answer to trust. */
  async #ask(node: NodeName, sources: readonly Source[], bytesMax: number): Promise<Source[]> {
    const { request } = this.query;
    const parts = sources.map(({ assignment: { vnode, partitions }, rest, countMax, probeMax }) => {
      return { vnode, partitions, span: rest!, countMax, bytesMax, probeMax };
    });
    const leftMs = Math.max(request.leftMs - this.#reserveMs, Math.min(request.leftMs, request.timeoutMs / 10));
    const vnodes = parts.map(({ vnode }) => vnode);
    const plan = this.#plan;
    const spec = plan ? { ...this.spec, access: plan.access } : this.spec;
    const reply = await request.send(node, 'scan', vnodes, { op: 'scan', spec, parts }, leftMs);
    // An index was dropped meanwhile. The next round asks these replicas again, by another plan.
    if (reply.ok && plan && !this.query.accessPlanner!.isSound(plan)) return [];
    return sources.filter((source, at) => !(reply.ok && this.#accept(source, reply.body[at]!)));
  }

  #accept(source: Source, chunk: ScanChunk): boolean {
    const { planner, results } = this.query;
    if (!hasKept(planner.groupOf(this.spec.selection.bucket), source.assignment, source.plannedAt)) return false;
    results.add(chunk);
    source.probeMax = nextProbe(source.probeMax, chunk.hasProbed);
    source.rows = source.rows.length === 0 ? chunk.rows : source.rows.concat(chunk.rows);
    source.lastCount = chunk.rows.length;
    source.rest = chunk.rest;
    source.isHeavy = chunk.isHeavy;
    // A tally keeps no rows, so only its caller's pace holds it back.
    source.countMax = isTally(this.spec)
      ? firstCount(this.#wanted, 1 / this.#sources.length)
      : source.countMax * this.#growth;
    return true;
  }

  /** What these sources have sent stands. Other replicas take over from where each stopped. */
  #abandon(failed: readonly Source[]): void {
    const { planner, results } = this.query;
    results.replans += 1;
    planner.noteReplan();
    const bySpan = new Map<Span, number[]>();
    for (const source of failed) {
      bySpan.set(source.rest!, [...(bySpan.get(source.rest!) ?? []), ...source.assignment.partitions]);
      source.rest = undefined;
    }
    this.#gaps = Array.from(bySpan, ([span, partitions]) => ({ partitions, span }));
  }
}
