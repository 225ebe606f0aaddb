import type { SeqNo } from '../object/record.js';
import type { Replica } from '../ring/ring.js';
import { assert } from '../util/errors.js';
import type { Span } from '../util/bytes.js';
import { Doubts } from './doubts.js';

/** A replica that holds, or may hold, some of a shard. */
export interface Copy extends Replica {
  /** It is not necessarily current. The copy has all below the shard's watermark, so the change log is enough to bring it up to date. */
  complete: boolean;
  /** The copy was last emptied at this sequence number, so what it answered earlier no longer counts. */
  since: SeqNo;
  /** The latest write that was sent to it, and the latest that it did not confirm. */
  writtenAt: SeqNo;
  missedAt: SeqNo;
  /** The copy failed to take a write, so writes do not wait for it until a catch-up has got through. */
  lagging: boolean;
  /** The ids that an interrupted handoff to the copy has yet to send. */
  unfolded: Span | undefined;
}

export function newCopy({ vnode, node }: Replica, complete: boolean, since: SeqNo): Copy {
  return { vnode, node, complete, since, writtenAt: 0, missedAt: 0, lagging: false, unfolded: undefined };
}

/**
 * A shard is one partition of one replication group, with the replicas that hold it. It does no I/O.
 *
 * The invariant: for each acknowledged write there is an in-sync set whose every member has that write or a later one.
 * So a copy in every set is current, and copies that together touch every set hold everything. An empty set stands
 * for writes that are lost.
 */
export class Shard {
  /** The replicas that the ring assigns it, in preference order. Each is among `copies`. */
  primaries: Copy[] = [];
  /** The copies that have every acknowledged write. Only these answer reads. */
  current: Copy[] = [];
  /** The shard is healthy when exactly its primaries hold it, and they hold the same. Otherwise it is degraded. */
  isHealthy = false;
  /** The latest failed write, which some copies may have and others not. 0 once they agree again. */
  lastDoubtAt: SeqNo = 0;
  /** Which writes those are. */
  doubts = new Doubts();
  /** The last round of copying after which these copies agreed on every write below a sequence number. */
  agreed: { readonly below: SeqNo; readonly among: readonly Copy[] } | undefined;
  /** Every complete copy has every write below it. It moves only while the shard is healthy. */
  watermark: SeqNo = 0;
  /** The revision of the metadata that must be on disk before anything relies on this shard's copies and sets. */
  revision = 0;

  constructor(
    readonly groupId: number,
    readonly partition: number,
    public copies: Copy[],
    /** The in-sync sets. None contains another, apart from the empty one. */
    public sets: Copy[][],
  ) {}

  find({ vnode, node }: Replica): Copy | undefined {
    for (const copy of this.copies) if (copy.vnode === vnode && copy.node === node) return copy;
    return;
  }

  /** Whether a replica still holds what it held when the next sequence number was `at`. */
  hasKept(replica: Replica, at: SeqNo): boolean {
    return (this.find(replica)?.since ?? Infinity) < at;
  }

  get isLost(): boolean {
    return this.sets.some((set) => set.length === 0);
  }

  /** Whether merging these copies into one of them would make it current. */
  canRecoverFrom(isAtHand: (copy: Copy) => boolean): boolean {
    return this.sets.every((set) => set.some(isAtHand)) && this.copies.some((copy) => copy.complete && isAtHand(copy));
  }

  /** Notes a write that failed after it was sent. */
  doubt(seqNo: SeqNo): void {
    this.lastDoubtAt = Math.max(this.lastDoubtAt, seqNo);
    this.doubts.add(seqNo);
  }

  doubtAllBelow(seqNo: SeqNo): void {
    this.lastDoubtAt = seqNo - 1;
    this.doubts.addAllBelow(seqNo);
  }

  /** Lists a replica before anything is sent to it, so that no stray copy can outlive a tombstone. */
  admit(replica: Replica, since: SeqNo): Copy {
    const known = this.find(replica);
    if (known) return known;
    const copy = newCopy(replica, false, since);
    this.copies.push(copy);
    return copy;
  }

  /** Notes who stored an acknowledged write, and returns whether the sets changed. */
  record(holders: Copy[]): boolean {
    if (this.sets.some((set) => set.length > 0 && isSubset(set, holders))) return false;
    this.sets = [...this.sets.filter((set) => !isSubset(holders, set)), holders];
    return true;
  }

  /** Notes that `to` now has all that `from` has, and returns whether the sets changed. */
  promote(from: Copy, to: Copy): boolean {
    assert(this.copies.includes(to), 'only a listed copy joins an in-sync set');
    const gains = (set: Copy[]): boolean => set.includes(from) && !set.includes(to);
    if (!this.sets.some(gains)) return false;
    this.#setSets(this.sets.map((set) => (gains(set) ? [...set, to] : set)));
    return true;
  }

  /** Stops relying on anything that a copy holds. It stays listed, because late writes may still reach it. */
  release(copy: Copy, since: SeqNo): void {
    copy.unfolded = undefined;
    copy.complete = false;
    copy.since = since;
    this.#setSets(this.sets.map((set) => set.filter((member) => member !== copy)));
  }

  /** Drops a copy that holds nothing any more. */
  forget(copy: Copy): void {
    this.release(copy, Infinity);
    this.copies = this.copies.filter((other) => other !== copy);
  }

  /** Gives up the lost writes. What the survivors hold between them becomes the truth. */
  acceptLoss(at: SeqNo): void {
    if (!this.copies.some((copy) => copy.complete)) {
      this.primaries[0]!.complete = true;
      this.watermark = 0;
    }
    const survivors = this.copies.filter((copy) => copy.complete).map((copy) => [copy]);
    this.#setSets([...this.sets.filter((set) => set.length > 0), ...survivors]);
    this.lastDoubtAt = at;
  }

  /** The same knowledge, for buckets that leave this shard's group. */
  fork(groupId: number): Shard {
    const twins = new Map(this.copies.map((copy) => [copy, { ...copy }]));
    const sets = this.sets.map((set) => set.map((copy) => twins.get(copy)!));
    const shard = new Shard(groupId, this.partition, [...twins.values()], sets);
    shard.lastDoubtAt = this.lastDoubtAt;
    shard.doubts = this.doubts.clone();
    shard.watermark = this.watermark;
    return shard;
  }

  /** Works out the derived fields after any change. Primaries that are new get `since`. */
  derive(primaries: readonly Replica[], since: SeqNo): void {
    this.primaries = primaries.map((primary) => this.admit(primary, since));
    const { agreed, copies } = this;
    if (this.lastDoubtAt > 0 && agreed && agreed.below > this.lastDoubtAt && isSubset(copies, agreed.among)) {
      this.lastDoubtAt = 0;
      this.doubts.clear(since);
    }
    const areListed = this.sets.every((set) => isSubset(set, copies));
    assert(areListed, 'every member of an in-sync set is a listed copy');
    const ranked = [...this.primaries, ...copies.filter((copy) => !this.primaries.includes(copy))];
    this.current = ranked.filter((copy) => copy.complete && this.sets.every((set) => set.includes(copy)));
    this.isHealthy =
      this.lastDoubtAt === 0 && copies.length === primaries.length && this.current.length === copies.length;
  }

  #setSets(sets: Copy[][]): void {
    this.sets = [];
    for (const set of sets) if (set.length > 0) this.record(set);
    if (sets.some((set) => set.length === 0)) this.sets.push([]);
  }
}

export function isSubset(some: readonly Copy[], all: readonly Copy[]): boolean {
  return some.every((copy) => all.includes(copy));
}
