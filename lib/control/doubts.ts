import type { Stamp } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';

/** Past this many, failed writes share a range with their neighbours. That costs only needless settling. */
const RANGES_MAX = 256;

/**
 * The stamps of one shard's writes that are in doubt: some copies may have them and others not, so they may yet
 * vanish. A read must settle such a write before it shows it.
 */
export class Doubts {
  #ranges: { first: Stamp; last: Stamp }[] = [];
  /** After a crash, nothing says which writes were under way, so all those below this stamp are in doubt. */
  #crashedAt: Stamp = 0;
  /** Set while the running copies agree on the writes before the crash. It names the nodes that have the others. */
  #absent: readonly NodeName[] | undefined;
  /** When writes last left doubt, or came back into it. An answer from before then says nothing certain. */
  changedAt: Stamp = 0;

  get hasCrashed(): boolean {
    return this.#crashedAt > 0;
  }

  add(stamp: Stamp): void {
    const latest = this.#ranges.at(-1);
    if (!latest || this.#ranges.length < RANGES_MAX) this.#ranges.push({ first: stamp, last: stamp });
    else [latest.first, latest.last] = [Math.min(latest.first, stamp), Math.max(latest.last, stamp)];
  }

  addAllBelow(stamp: Stamp): void {
    this.#crashedAt = stamp;
  }

  includes(stamp: Stamp): boolean {
    if (stamp < this.#crashedAt && !this.#absent) return true;
    return this.#ranges.some(({ first, last }) => first <= stamp && stamp <= last);
  }

  /** Whether some copy, running or not, may hold a write in doubt that is later than this stamp. */
  hasAnyAbove(stamp: Stamp): boolean {
    return stamp < this.#crashedAt || this.#ranges.some(({ last }) => stamp < last);
  }

  /** The current copies agree on the writes before the crash, and no copy on these stopped nodes is current. */
  agreeWithout(absent: readonly NodeName[], at: Stamp): void {
    this.#absent = absent;
    this.changedAt = at;
  }

  /** A node that returns may bring writes that the others never saw. Returns whether they must agree anew. */
  noteStart(node: NodeName, at: Stamp): boolean {
    const wasAmongThoseAgreed = this.#absent !== undefined && !this.#absent.includes(node);
    if (!this.hasCrashed || wasAmongThoseAgreed) return false;
    this.#absent = undefined;
    this.changedAt = at;
    return true;
  }

  /** Every copy agrees. */
  clear(at: Stamp): void {
    [this.#ranges, this.#crashedAt, this.#absent] = [[], 0, undefined];
    this.changedAt = at;
  }

  clone(): Doubts {
    const twin = new Doubts();
    twin.#ranges = this.#ranges.map((range) => ({ ...range }));
    [twin.#crashedAt, twin.#absent, twin.changedAt] = [this.#crashedAt, this.#absent, this.changedAt];
    return twin;
  }
}
