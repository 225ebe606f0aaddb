import type { Row } from '../index/term.js';
import type { ScanSpec } from '../protocol/scan.js';
import type { Span } from '../util/bytes.js';
import type { QueryContext, RowSource } from './context.js';
import { wholeSpan } from './continuation.js';
import { CoverageScan } from './coverage-scan.js';

/** Where the scan stands. The ring is cut into segments of `width` partitions, counting from partition `origin`. */
interface SegmentPosition {
  readonly origin: number;
  readonly width: number;
  readonly segment: number;
}

interface Segment {
  readonly segment: number;
  readonly scan: CoverageScan;
  rows: Row[];
}

/** How many vnodes are asked at once, at most, and how fast that grows while they find nothing. */
const FAN_OUT_MAX = 32;
const WIDENING = 4;

/**
 * Reads the ring one vnode's partitions after another, for `order: 'any'`. It asks one vnode first, and then as many
 * at once as the rows seen so far suggest that the page needs. A position is one segment and one row, whatever the plan.
 */
export class UnorderedScan implements RowSource {
  readonly #from: SegmentPosition;
  readonly #spans: { readonly first: Span; readonly others: Span };
  /** The segments that have yet to be begun, last first. */
  readonly #waiting: (readonly [segment: number, partitions: number[]])[];
  readonly #begun: Segment[] = [];
  #segmentsBegun = 0;
  mark = '';

  /** `mark` and `first` say in which segment to begin, and what is left of it. */
  constructor(
    private readonly query: QueryContext,
    private readonly spec: ScanSpec,
    mark: string | undefined,
    first: Span,
  ) {
    const { offset, planner } = query;
    const { nVal, shards } = planner.groupOf(spec.selection.bucket);
    const ringSize = shards.length;
    const [origin = (offset * nVal) % ringSize, width = nVal, begun = 0] = mark?.split(',').map(Number) ?? [];
    const from = (this.#from = { origin, width, segment: begun });
    this.#spans = { first, others: wholeSpan(spec.selection) };
    const segments = new Map<number, number[]>();
    for (const partition of spec.selection.partitions ?? Array.from({ length: ringSize }, (_, at) => at)) {
      const segment = Math.floor(((partition - from.origin + ringSize) % ringSize) / from.width);
      if (segment >= from.segment && !segments.get(segment)?.push(partition)) segments.set(segment, [partition]);
    }
    this.#waiting = [...segments].sort(([a], [b]) => b - a);
  }

  get isDone(): boolean {
    return this.#begun.length + this.#waiting.length === 0;
  }

  async next(wanted: number): Promise<Row[]> {
    if (this.#begun.length === 0) await this.#widen(wanted);
    const open = this.#begun[0]!;
    if (open.rows.length === 0 && !open.scan.isDone) open.rows = await open.scan.next(wanted);
    const rows = open.rows.splice(0, wanted);
    if (open.rows.length === 0 && open.scan.isDone) this.#begun.shift();
    this.mark = [this.#from.origin, this.#from.width, open.segment].join();
    return rows;
  }

  async #widen(wanted: number): Promise<void> {
    const rowsPerSegment = this.query.results.count / this.#segmentsBegun;
    const guess = rowsPerSegment > 0 ? Math.ceil(wanted / rowsPerSegment) : Math.max(1, this.#segmentsBegun * WIDENING);
    const segments = this.#waiting.splice(-Math.min(guess, FAN_OUT_MAX)).reverse();
    this.#segmentsBegun += segments.length;
    for (const [segment, partitions] of segments) {
      const span = segment === this.#from.segment ? this.#spans.first : this.#spans.others;
      const scan = new CoverageScan(this.query, this.spec, { partitions, span, peers: segments.length });
      this.#begun.push({ segment, scan, rows: [] });
    }
    await Promise.all(this.#begun.map(async (open) => (open.rows = await open.scan.next(wanted))));
  }
}
