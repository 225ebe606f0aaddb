import { type Address, type BucketId, locate } from '../object/address.js';
import { type NodeName, primariesOf } from '../ring/ring.js';
import type { ByteString } from '../util/bytes.js';
import { assert } from '../util/errors.js';
import type { GroupState, MetadataState, ShardState } from './format.js';
import type { Sequencer } from './sequencer.js';
import { type Copy, newCopy, Shard } from './shard.js';

/** Buckets that have the same n_val and are replicated together. A change of n_val moves buckets to a new group. */
export interface ReplicationGroup {
  readonly id: number;
  readonly nVal: number;
  /** By partition. */
  readonly shards: readonly Shard[];
}

/** Numbers the changes that must be saved. */
export interface Revisions {
  touch(): number;
}

/** Knows where each partition should be, which the ring says, and where it is, which its shards say. */
export class Placement {
  #owners: readonly NodeName[];
  #ringVersion: number;
  #lastGroupId = 0;
  /** The forks that more buckets may join, each with the group that it came from. */
  readonly #openForks = new Map<number, ReplicationGroup>();
  readonly groups = new Map<number, ReplicationGroup>();
  /** The shards that are not healthy. */
  readonly degraded = new Set<Shard>();
  /** Goes up whenever a shard is reviewed, so that cached plans are made anew. */
  version = 0;
  /** Goes up only when a shard's copies or sets change, which `settle()` takes for progress. */
  changes = 0;
  /** The replicator sets this, to hear of each shard that has changed or needs attention. */
  onChange: (shard: Shard) => void = () => {};

  constructor(
    state: MetadataState,
    private readonly sequencer: Sequencer,
    private readonly revisions: Revisions,
  ) {
    this.#owners = Object.freeze([...state.owners]);
    this.#ringVersion = state.ringVersion;
    for (const { id, nVal, shards } of state.lanes) {
      const saved = new Map(shards.map((shard) => [shard.partition, shard]));
      this.#addGroup(id, nVal, (partition) => {
        const shard = saved.has(partition)
          ? restore(id, saved.get(partition)!)
          : this.#healthyShard(id, nVal, partition);
        // After a crash, any write may have reached only some of its replicas.
        if (!state.clean) shard.doubtAllBelow(state.stampFloor);
        return shard;
      });
    }
  }

  get owners(): readonly NodeName[] {
    return this.#owners;
  }

  get ringVersion(): number {
    return this.#ringVersion;
  }

  get ringSize(): number {
    return this.#owners.length;
  }

  /** The n_vals that some bucket has. */
  get nVals(): number[] {
    return [...new Set(Array.from(this.groups.values(), ({ nVal }) => nVal))];
  }

  /** The partitions with acknowledged writes that no store has any more. */
  get lostPartitions(): number[] {
    return partitionsOf([...this.degraded].filter((shard) => shard.isLost));
  }

  addressOf(bucket: BucketId, key: ByteString): Address {
    return { bucket, key, id: bucket + key, partition: locate(bucket, key, this.ringSize) };
  }

  /** Whether a partition is healthy in every replication group. */
  isHealthy(partition: number): boolean {
    return [...this.groups.values()].every(({ shards }) => shards[partition]!.isHealthy);
  }

  *shards(): Generator<Shard> {
    for (const group of this.groups.values()) yield* group.shards;
  }

  /** False once the shard's group has been merged away or emptied. */
  has(shard: Shard): boolean {
    return this.groups.has(shard.groupId);
  }

  /** Call after changing a shard's copies or sets. */
  changed(shard: Shard): void {
    shard.revision = this.revisions.touch();
    this.changes += 1;
    this.review(shard);
  }

  /** Call after changing what a shard keeps only in memory. */
  review(shard: Shard): void {
    const group = this.groups.get(shard.groupId);
    if (!group) return;
    // A fork does not learn of this, so it no longer describes the buckets that stayed.
    for (const [fork, from] of this.#openForks) if (from === group) this.closeFork(fork);
    shard.derive(primariesOf(this.#owners, shard.partition, group.nVal), this.sequencer.take());
    if (shard.isHealthy) this.degraded.delete(shard);
    else this.degraded.add(shard);
    this.advance(shard);
    this.version += 1;
    this.onChange(shard);
  }

  /** Moves a healthy shard's watermark up to its oldest open write. */
  advance(shard: Shard): void {
    if (!shard.isHealthy) return;
    const watermark = this.sequencer.oldestWrite(shard.partition);
    assert(watermark >= shard.watermark, 'a watermark never goes back');
    shard.watermark = watermark;
  }

  setOwners(owners: readonly NodeName[]): void {
    this.#owners = Object.freeze([...owners]);
    this.#ringVersion += 1;
    for (const shard of this.shards()) this.changed(shard);
  }

  /** The partitions with acknowledged writes that this node has, and no other that `counts`. */
  partitionsOnlyOn(node: NodeName, counts: (other: NodeName) => boolean = () => true): number[] {
    const isOnly = (set: readonly Copy[]): boolean =>
      set.some((copy) => copy.node === node) && !set.some((copy) => copy.node !== node && counts(copy.node));
    return partitionsOf([...this.shards()].filter((shard) => shard.sets.some(isOnly)));
  }

  /** Takes a node's copies out of every set. Where it is a primary, it starts again with nothing. */
  loseStore(node: NodeName): void {
    for (const shard of this.shards()) {
      const lost = shard.copies.filter((copy) => copy.node === node);
      for (const copy of lost) shard.release(copy, this.sequencer.take());
      if (lost.length > 0) this.changed(shard);
    }
  }

  /** Forgets a node that owns no vnode. */
  dropNode(node: NodeName): void {
    for (const shard of this.degraded) {
      const gone = shard.copies.filter((copy) => copy.node === node);
      for (const copy of gone) shard.forget(copy);
      if (gone.length > 0) this.changed(shard);
    }
  }

  /** Call before a node that has started answers any message. */
  noteStart(node: NodeName): void {
    for (const shard of this.degraded) {
      if (shard.doubts.noteStart(node, this.sequencer.take())) shard.agreed = undefined;
    }
  }

  /** Returns whether any writes were lost. */
  acceptLosses(): boolean {
    const lost = [...this.degraded].filter(({ isLost }) => isLost);
    for (const shard of lost) {
      shard.acceptLoss(this.sequencer.take());
      this.changed(shard);
    }
    return lost.length > 0;
  }

  /** Lets no write in the group be sent or acknowledged before the control file has what is known now. */
  requireSave({ shards }: ReplicationGroup): void {
    const revision = this.revisions.touch();
    for (const shard of shards) shard.revision = revision;
  }

  /** A group for buckets that hold nothing yet. */
  groupFor(nVal: number): ReplicationGroup {
    const id = this.#lastGroupId + 1;
    const isSound = (group: ReplicationGroup): boolean =>
      group.nVal === nVal && group.shards.every((shard) => shard.isHealthy);
    const existing = [...this.groups.values()].find(isSound);
    if (existing) this.requireSave(existing);
    return existing ?? this.#addGroup(id, nVal, (partition) => this.#healthyShard(id, nVal, partition));
  }

  /**
   * A group that starts with the copies of `from`, and is then copied towards another n_val.
   *
   * An earlier fork serves again while it is open: no shard of `from` has changed since, and its own copying has not
   * begun. Until then it lists every copy that `from` does, and writes can only have made its in-sync sets stricter.
   */
  fork(from: ReplicationGroup, nVal: number): ReplicationGroup {
    for (const [id, origin] of this.#openForks) {
      const group = this.groups.get(id)!;
      if (origin !== from || group.nVal !== nVal) continue;
      this.requireSave(group);
      return group;
    }
    const id = this.#lastGroupId + 1;
    this.#openForks.set(id, from);
    return this.#addGroup(id, nVal, (partition) => from.shards[partition]!.fork(id));
  }

  isOpenFork(group: number): boolean {
    return this.#openForks.has(group);
  }

  /** Call before copying any shard of a group, since a bucket that joined later would miss that work. */
  closeFork(group: number): void {
    this.#openForks.delete(group);
  }

  /** Voids the answers under way, for a group that takes in the buckets of another. */
  voidAnswers(into: ReplicationGroup): void {
    const since = this.sequencer.take();
    for (const shard of into.shards) {
      // Answers from before now may be about the other group's copies, whose history is not kept.
      for (const copy of shard.copies) copy.since = since;
      this.changed(shard);
    }
  }

  dropGroup(group: ReplicationGroup): void {
    this.groups.delete(group.id);
    this.closeFork(group.id);
    this.version += 1;
    for (const shard of group.shards) {
      this.degraded.delete(shard);
      this.onChange(shard);
    }
  }

  snapshot(): GroupState[] {
    const isPlain = ({ copies, primaries, current }: Shard): boolean =>
      copies.length === primaries.length && current.length === copies.length;
    return [...this.groups.values()].map(({ id, nVal, shards }) => ({
      id,
      nVal,
      shards: shards.filter((shard) => !isPlain(shard)).map(describe),
    }));
  }

  #healthyShard(group: number, nVal: number, partition: number): Shard {
    const copies = primariesOf(this.#owners, partition, nVal).map((primary) => newCopy(primary, true, 0));
    return new Shard(group, partition, copies, [[...copies]]);
  }

  #addGroup(id: number, nVal: number, shardOf: (partition: number) => Shard): ReplicationGroup {
    const group = { id, nVal, shards: this.#owners.map((_, partition) => shardOf(partition)) };
    this.groups.set(id, group);
    this.#lastGroupId = Math.max(this.#lastGroupId, id);
    for (const shard of group.shards) this.changed(shard);
    return group;
  }
}

export function partitionsOf(shards: Iterable<Shard>): number[] {
  return [...new Set(Array.from(shards, (shard) => shard.partition))].sort((a, b) => a - b);
}

function describe({ partition, copies, sets }: Shard): ShardState {
  return {
    partition,
    copies: copies.map(({ vnode, node, complete }) => [vnode, node, complete]),
    sets: sets.map((set) => set.map((copy) => copies.indexOf(copy))),
  };
}

function restore(group: number, state: ShardState): Shard {
  const copies = state.copies.map(([vnode, node, complete]) => newCopy({ vnode, node }, complete, 0));
  const sets = state.sets.map((set) => set.map((position) => copies[position]!));
  return new Shard(group, state.partition, copies, sets);
}
