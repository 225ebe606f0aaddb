import type { Row, Span } from '../index/span.js';
import type { ScanSpec } from '../vnode/spec.js';
import type { Inquiry, RowSource } from './harvest.js';
import { Scatter } from './scatter.js';

/** Where a sweep stands. The ring is cut into groups of `width` partitions, counting from partition `origin`. */
export interface SweepPosition {
  readonly origin: number;
  readonly width: number;
  readonly group: number;
}

interface Leg {
  readonly group: number;
  readonly scatter: Scatter;
  rows: Row[];
}

/** How many vnodes are asked at once, at most, and how fast that grows while they find nothing. */
const FAN_OUT_MAX = 32;
const WIDENING = 4;

/**
 * Reads the ring one vnode's partitions after another, for `order: 'any'`. It asks one vnode first, and then as many
 * at once as the rows seen so far suggest that the page needs. A position is one group and one row, whatever the plan.
 */
export class Sweep implements RowSource {
  readonly #inquiry: Inquiry;
  readonly #spec: ScanSpec;
  readonly #from: SweepPosition;
  readonly #spans: { readonly first: Span; readonly others: Span };
  /** The groups that have yet to be begun, last first. */
  readonly #waiting: (readonly [group: number, partitions: number[]])[];
  readonly #legs: Leg[] = [];
  #groupsBegun = 0;
  mark = '';

  constructor(inquiry: Inquiry, spec: ScanSpec, from: SweepPosition, spans: { first: Span; others: Span }) {
    this.#inquiry = inquiry;
    this.#spec = spec;
    this.#from = from;
    this.#spans = spans;
    const { ringSize } = inquiry.call.control.placement;
    const groups = new Map<number, number[]>();
    for (const partition of spec.selection.partitions ?? Array.from({ length: ringSize }, (_, at) => at)) {
      const group = Math.floor(((partition - from.origin + ringSize) % ringSize) / from.width);
      if (group >= from.group && !groups.get(group)?.push(partition)) groups.set(group, [partition]);
    }
    this.#waiting = [...groups].sort(([a], [b]) => b - a);
  }

  get isDone(): boolean {
    return this.#legs.length + this.#waiting.length === 0;
  }

  async next(wanted: number): Promise<Row[]> {
    if (this.#legs.length === 0) await this.#widen(wanted);
    const leg = this.#legs[0]!;
    if (leg.rows.length === 0 && !leg.scatter.isDone) leg.rows = await leg.scatter.next(wanted);
    const rows = leg.rows.splice(0, wanted);
    if (leg.rows.length === 0 && leg.scatter.isDone) this.#legs.shift();
    this.mark = [this.#from.origin, this.#from.width, leg.group].join();
    return rows;
  }

  async #widen(wanted: number): Promise<void> {
    const rowsPerGroup = this.#inquiry.harvest.count / this.#groupsBegun;
    const guess = rowsPerGroup > 0 ? Math.ceil(wanted / rowsPerGroup) : Math.max(1, this.#groupsBegun * WIDENING);
    const groups = this.#waiting.splice(-Math.min(guess, FAN_OUT_MAX)).reverse();
    this.#groupsBegun += groups.length;
    for (const [group, partitions] of groups) {
      const span = group === this.#from.group ? this.#spans.first : this.#spans.others;
      const scatter = new Scatter(this.#inquiry, this.#spec, { partitions, span, peers: groups.length });
      this.#legs.push({ group, scatter, rows: [] });
    }
    await Promise.all(this.#legs.map(async (leg) => (leg.rows = await leg.scatter.next(wanted))));
  }
}
