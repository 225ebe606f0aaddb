import type { Address, ObjectId } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { NodeName } from '../ring/ring.js';

/** Past this many, failed writes share a range with their neighbours. That costs only needless rewrites. */
const RANGES_MAX = 256;

/**
 * The sequence numbers of one shard's writes that are in doubt: some copies may have them and others not, so they may yet
 * vanish. A read must resolve such a write before it shows it.
 */
export class Doubts {
  #ranges: { first: SeqNo; last: SeqNo }[] = [];
  /** After a crash, nothing says which writes were under way, so all those below this sequence number are in doubt. */
  #crashedAt: SeqNo = 0;
  /** Set while the running copies agree on the writes before the crash. It names the nodes that have the others. */
  #absent: readonly NodeName[] | undefined;
  /** The keys of those writes, in buckets that have a change feed. A reader of the feed resolves them, and takes them out. */
  keys = new Map<ObjectId, Address>();
  /** When writes last spread, left doubt or came back into it. An answer from before then says nothing certain. */
  changedAt: SeqNo = 0;
  /** When a node last started that may bring writes from before the crash. */
  reopenedAt: SeqNo = 0;

  get hasCrashed(): boolean {
    return this.#crashedAt > 0;
  }

  add(seqNo: SeqNo): void {
    const latest = this.#ranges.at(-1);
    if (!latest || this.#ranges.length < RANGES_MAX) this.#ranges.push({ first: seqNo, last: seqNo });
    else [latest.first, latest.last] = [Math.min(latest.first, seqNo), Math.max(latest.last, seqNo)];
  }

  addAllBelow(seqNo: SeqNo): void {
    this.#crashedAt = seqNo;
  }

  includes(seqNo: SeqNo): boolean {
    if (seqNo < this.#crashedAt && !this.#absent) return true;
    return this.#ranges.some(({ first, last }) => first <= seqNo && seqNo <= last);
  }

  /** Whether some copy, running or not, may hold a write in doubt that is later than this sequence number. */
  hasAnyAbove(seqNo: SeqNo): boolean {
    return seqNo < this.#crashedAt || this.#ranges.some(({ last }) => seqNo < last);
  }

  /** The current copies agree on the writes before the crash, and no copy on these stopped nodes is current. */
  agreeWithout(absent: readonly NodeName[], at: SeqNo): void {
    this.#absent = absent;
    this.changedAt = at;
  }

  /** A node that returns may bring writes that the others never saw. Returns whether they must agree anew. */
  noteStart(node: NodeName, at: SeqNo): boolean {
    const wasAmongThoseAgreed = this.#absent !== undefined && !this.#absent.includes(node);
    if (!this.hasCrashed || wasAmongThoseAgreed) return false;
    this.#absent = undefined;
    this.changedAt = this.reopenedAt = at;
    return true;
  }

  /** Every copy agrees. */
  clear(at: SeqNo): void {
    [this.#ranges, this.#crashedAt, this.#absent] = [[], 0, undefined];
    this.keys.clear();
    this.changedAt = at;
  }

  clone(): Doubts {
    const twin = new Doubts();
    twin.keys = new Map(this.keys);
    twin.#ranges = this.#ranges.map((range) => ({ ...range }));
    [twin.#crashedAt, twin.#absent, twin.changedAt] = [this.#crashedAt, this.#absent, this.changedAt];
    return twin;
  }
}
