// What must come before what, among calls that each take effect at one moment.
import { CannotJudge } from './operators.js';

/** The moment at which a call takes effect. Its bounds begin as the call's own, and narrow as more is learned. */
export class Moment {
  readonly later: Moment[] = [];
  readonly earlier: Moment[] = [];

  constructor(
    public earliest: number,
    public latest: number,
  ) {}
}

const WORK_MAX = 50_000_000;

/** A partial order of moments. Real time needs no edges, since the bounds express it. */
export class Precedence {
  #workLeft = WORK_MAX;

  /** Whether `one` is known to come before `other`. */
  isBefore(one: Moment, other: Moment): boolean {
    this.charge(1);
    if (one.latest < other.earliest) return true;
    // Bounds never fall along an edge, so only the moments between these two can be on a path.
    const mayLead = ({ earliest, latest }: Moment): boolean => earliest <= other.earliest && latest <= other.latest;
    if (!mayLead(one)) return false;
    const reached = new Set([one]);
    for (const { later } of reached) {
      this.charge(later.length);
      if (later.includes(other)) return true;
      for (const next of later) if (mayLead(next)) reached.add(next);
    }
    return false;
  }

  /** Puts `one` before `other`. Returns false, and changes nothing, if the opposite is known. */
  order(one: Moment, other: Moment): boolean {
    if (this.isBefore(other, one)) return false;
    if (this.isBefore(one, other)) return true;
    one.later.push(other);
    other.earlier.push(one);
    for (const stack = [other]; stack.length > 0; ) {
      const moment = stack.pop()!;
      if (moment.earliest >= one.earliest) continue;
      moment.earliest = one.earliest;
      stack.push(...moment.later);
    }
    for (const stack = [one]; stack.length > 0; ) {
      const moment = stack.pop()!;
      if (moment.latest <= other.latest) continue;
      moment.latest = other.latest;
      stack.push(...moment.earlier);
    }
    return true;
  }

  charge(work: number): void {
    this.#workLeft -= work;
    if (this.#workLeft < 0) throw new CannotJudge('too many calls on the keys of transactions');
  }
}
