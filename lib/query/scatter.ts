import type { Call } from '../control/call.js';
import type { Consistency } from '../control/options.js';
import { partitionsOf } from '../control/placement.js';
import { reach, unanswerable } from '../control/reach.js';
import { RingdexError } from '../errors.js';
import type { Row, Span } from '../index/span.js';
import type { Stamp } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';
import type { ScanChunk, ScanSpec } from '../vnode/scan.js';
import { type Run, takeMerged } from './merge.js';
import { type Assignment, hasKept, type Planner } from './planner.js';
import { firstCount, largestChunk } from './sizing.js';

export interface ScatterOptions {
  readonly spec: ScanSpec;
  readonly span: Span;
  readonly consistency: Consistency;
  readonly offset: number;
  readonly allowPartial: boolean;
}

interface Source extends Run {
  readonly assignment: Assignment;
  /** The next stamp when it was chosen. It counts for as long as it has kept what it held then. */
  readonly plannedAt: Stamp;
  countMax: number;
}

/** Partitions that have no replica yet, and what is left to read of them. */
interface Gap {
  readonly partitions: readonly number[] | undefined;
  readonly span: Span;
}

/** Reads a covering set of vnodes in rounds, and gives out their rows in order. Between rounds it holds nothing open. */
export class Scatter {
  readonly #call: Call;
  readonly #planner: Planner;
  readonly #options: ScatterOptions;
  #sources: Source[] = [];
  #gaps: Gap[];
  readonly asked: Assignment[] = [];
  readonly missing: number[] = [];
  entriesRead = 0;
  replans = 0;

  constructor(call: Call, planner: Planner, options: ScatterOptions) {
    this.#call = call;
    this.#planner = planner;
    this.#options = options;
    this.#gaps = [{ partitions: undefined, span: options.span }];
  }

  get isDone(): boolean {
    return this.#gaps.length === 0 && this.#sources.length === 0;
  }

  /** The next rows, at most `wanted`. A filter may leave none although the scan has moved on. */
  async next(wanted: number): Promise<Row[]> {
    const call = this.#call;
    await call.control.scans.enter(call);
    try {
      do {
        call.checkAborted();
        if (call.control.closing) throw new RingdexError('CLOSED', 'the cluster was closed during the query');
        await this.#fillGaps(wanted);
        await this.#fetch();
      } while (this.#gaps.length > 0);
    } finally {
      call.control.scans.leave(call.progressAt);
    }
    const rows = takeMerged(this.#sources, this.#options.spec.reverse, wanted);
    this.#sources = this.#sources.filter((source) => source.rest || source.rows.length > 0);
    return rows;
  }

  get #reserveMs(): number {
    return this.#options.allowPartial ? this.#call.timeoutMs / 2 : 0;
  }

  async #fillGaps(wanted: number): Promise<void> {
    const call = this.#call;
    const { catalog, epochs } = call.control;
    const { spec, consistency, offset, allowPartial } = this.#options;
    for (const { partitions, span } of this.#gaps.splice(0)) {
      let plannedAt = 0;
      const { plan, blocked } = await reach(call, {
        attempt: (usable, wary) => {
          plannedAt = epochs.now;
          const { lane } = catalog.settings(spec.bucket);
          return this.#planner.plan(call, { lane, partitions, consistency, offset }, usable, wary);
        },
        awaitsRecovery: consistency === 'current',
        reserveMs: this.#reserveMs,
      });
      if (blocked.length > 0 && !allowPartial) throw unanswerable(call, blocked);
      this.missing.push(...partitionsOf(blocked));
      const { nVal, shards } = catalog.settings(spec.bucket).lane;
      const countMax = firstCount(wanted, nVal / shards.length);
      for (const assignment of plan) this.#sources.push({ assignment, plannedAt, rows: [], rest: span, countMax });
      this.asked.push(...plan);
    }
  }

  /** Tops up the sources that are running low, with one message to each node. */
  async #fetch(): Promise<void> {
    const call = this.#call;
    const largest = largestChunk(this.#sources.length);
    const byNode = new Map<NodeName, Source[]>();
    for (const source of this.#sources) {
      source.countMax = Math.min(source.countMax, largest.countMax);
      if (!source.rest || !isLow(source, largest.bytesMax)) continue;
      const { node } = source.assignment;
      if (!byNode.get(node)?.push(source)) byNode.set(node, [source]);
    }
    if (byNode.size === 0) return;
    if (call.leftMs <= 0) {
      const partitions = [...byNode.values()].flat().flatMap(({ assignment }) => assignment.partitions);
      throw call.timeout(
        'the query did not finish',
        partitions.sort((a, b) => a - b),
      );
    }
    // A stream may have been idle since its coordinator was chosen.
    if (!call.control.health.isRunning(call.coordinator)) call.route(false, () => true);
    const failed = await Promise.all(
      Array.from(byNode, ([node, sources]) => this.#ask(node, sources, largest.bytesMax)),
    );
    this.#abandon(failed.flat());
  }

  /** Returns the sources that gave no answer to trust. */
  async #ask(node: NodeName, sources: readonly Source[], bytesMax: number): Promise<Source[]> {
    const call = this.#call;
    const parts = sources.map(({ assignment: { vnode, partitions }, rest, countMax }) => ({
      vnode,
      partitions,
      span: rest!,
      countMax,
      bytesMax,
    }));
    const leftMs = Math.max(call.leftMs - this.#reserveMs, Math.min(call.leftMs, call.timeoutMs / 10));
    const vnodes = parts.map(({ vnode }) => vnode);
    const reply = await call.send(node, 'scan', vnodes, { op: 'scan', spec: this.#options.spec, parts }, leftMs);
    return sources.filter((source, at) => !(reply.ok && this.#accept(source, reply.body[at]!)));
  }

  #accept(source: Source, chunk: ScanChunk): boolean {
    const { lane } = this.#call.control.catalog.settings(this.#options.spec.bucket);
    if (!hasKept(lane, source.assignment, source.plannedAt)) return false;
    this.entriesRead += chunk.entriesRead;
    source.rows = source.rows.concat(chunk.rows);
    source.rest = chunk.rest;
    source.countMax *= 2;
    return true;
  }

  /** What these sources have sent stands. Other replicas take over from where each stopped. */
  #abandon(failed: readonly Source[]): void {
    if (failed.length === 0) return;
    this.replans += 1;
    this.#call.control.counters.replans += 1;
    const bySpan = new Map<Span, number[]>();
    for (const source of failed) {
      bySpan.set(source.rest!, [...(bySpan.get(source.rest!) ?? []), ...source.assignment.partitions]);
      source.rest = undefined;
    }
    this.#gaps = Array.from(bySpan, ([span, partitions]) => ({ partitions, span }));
  }
}

function isLow({ rows, countMax }: Source, bytesMax: number): boolean {
  if (rows.length * 4 > countMax) return false;
  return rows.reduce((bytes, row) => bytes + row.length, 0) < bytesMax;
}
