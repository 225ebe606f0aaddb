import type { Row } from '../index/term.js';
import type { ScanPart } from '../protocol/scan.js';
import { contains, from, isEmpty, overlap, type Span, widest } from '../util/bytes.js';

/** About what a row takes beyond its text. */
const ROW_BYTES = 64;
/** Trimming takes a sort, so it waits until there is this much more than is to be kept. */
const SLACK = 1.5;

/** Keeps the first rows of a span, within a chunk's bounds, out of any number that are offered in any order. */
export class BestRows<Payload> {
  #held = new Map<Row, { readonly payload: Payload; readonly bytes: number }>();
  #bytes = 0;
  /** Where a row must lie to be kept. It closes in on the rows that are held, once there are enough. */
  #open: Span;
  #hasDropped = false;

  constructor(
    private readonly part: Pick<ScanPart, 'span' | 'countMax' | 'bytesMax'>,
    private readonly reverse: boolean,
  ) {
    this.#open = part.span;
  }

  /** Whether a row is worth offering. One that is turned away for lack of room is left to a later chunk. */
  wants(row: Row): boolean {
    if (contains(this.#open, row)) return !this.#held.has(row);
    this.#hasDropped ||= contains(this.part.span, row);
    return false;
  }

  offer(row: Row, payload: Payload, payloadBytes = 0): void {
    if (!this.wants(row)) return;
    const bytes = ROW_BYTES + row.length + payloadBytes;
    this.#held.set(row, { payload, bytes });
    this.#bytes += bytes;
    if (this.#exceeds(SLACK)) this.#trim();
  }

  /** Whether any row of a span could still be kept. */
  couldTake(span: Span): boolean {
    if (this.#exceeds(1)) this.#trim();
    return !isEmpty(overlap(this.#open, span));
  }

  /** The chunk: the rows in order, up to `unknown`, where rows that were never offered may lie. */
  finish(unknown: Span | undefined, isSorted = true): { rows: Row[]; payloads: Payload[]; rest: Span | undefined } {
    if (this.#exceeds(1)) this.#trim();
    const { span } = this.part;
    const closed = this.reverse ? { gte: span.gte, lt: this.#open.gte } : { gte: this.#open.lt, lt: span.lt };
    const rest = widest([unknown, this.#hasDropped ? closed : undefined]);
    const rows = (isSorted ? this.#sorted() : [...this.#held.keys()]).filter((row) => !rest || !contains(rest, row));
    return { rows, payloads: rows.map((row) => this.#held.get(row)!.payload), rest };
  }

  #exceeds(times: number): boolean {
    return this.#held.size >= this.part.countMax * times || this.#bytes >= this.part.bytesMax * times;
  }

  #sorted(): Row[] {
    const rows = [...this.#held.keys()].sort();
    return this.reverse ? rows.reverse() : rows;
  }

  #trim(): void {
    const [rows, all] = [this.#sorted(), this.#held];
    [this.#held, this.#bytes] = [new Map(), 0];
    for (let at = 0; !this.#exceeds(1); at++) {
      const one = all.get(rows[at]!)!;
      this.#held.set(rows[at]!, one);
      this.#bytes += one.bytes;
    }
    this.#hasDropped ||= this.#held.size < rows.length;
    const last = rows[this.#held.size - 1]!;
    this.#open = from(this.part.span, last, !this.reverse);
  }
}
