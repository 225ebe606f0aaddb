import { Deadlines, getOrAdd, rank } from './search.js';
import { termsIn } from './selection.js';
import { type Bytes, compareRows, type Row, rowId } from './terms.js';
import { isAcknowledged, type Timeline } from './timeline.js';

interface Stay {
  readonly from: number;
  readonly until: number;
  readonly place: Row & { position: number };
}

/**
 * The rows of one index that an acknowledged put has stored and no write has certainly replaced. A query can owe no
 * others, so its check costs about as much as its answer, however long the history.
 */
export class StandingRows {
  readonly #rows: readonly Row[];
  readonly #deadlines: Deadlines;
  /** The latest first. */
  readonly #coming: Stay[] = [];

  constructor(index: string, timelines: ReadonlyMap<Bytes, Timeline>) {
    const places = new Map<string, Stay['place']>();
    for (const [key, timeline] of timelines) {
      for (const { write, content, replacedBy } of timeline.siblings.filter(isAcknowledged)) {
        for (const term of termsIn(index, key, content)) {
          const place = getOrAdd(places, rowId({ term, key }), () => ({ term, key, position: 0 }));
          this.#coming.push({ from: write.end, until: replacedBy?.end ?? Infinity, place });
        }
      }
    }
    const sorted = [...places.values()].sort(compareRows);
    for (const [position, place] of sorted.entries()) place.position = position;
    this.#rows = sorted;
    this.#deadlines = new Deadlines(sorted.length);
    this.#coming.sort((one, other) => other.from - one.from);
  }

  /** Those between two edges, in order. `time` must never go back from one call to the next. */
  at(time: number, isBelow: (row: Row) => boolean, isAbove: (row: Row) => boolean): Row[] {
    while ((this.#coming.at(-1)?.from ?? Infinity) < time) {
      const { place, until } = this.#coming.pop()!;
      this.#deadlines.extend(place.position, until);
    }
    const end = rank(this.#rows, (row) => !isAbove(row));
    return this.#deadlines.reaching(time, rank(this.#rows, isBelow), end).map((position) => this.#rows[position]!);
  }
}
