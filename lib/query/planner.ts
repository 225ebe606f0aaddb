import { LRUCache } from 'lru-cache';
import { coverPartitions } from '../coverage/partial.js';
import type { Catalog } from '../metadata/catalog.js';
import type { Placement, ReplicationGroup } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { Copy } from '../metadata/shard.js';
import type { Consistency } from '../metadata/types.js';
import type { BucketId } from '../object/address.js';
import type { SeqNo } from '../object/record.js';
import type { Replica } from '../ring/ring.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import type { RequestContext, Usable } from '../rpc/request.js';
import type { Attempt, Router } from '../rpc/router.js';
import type { Counters } from '../runtime/telemetry.js';
import type { ByteString } from '../util/bytes.js';
import { assert } from '../util/errors.js';

/** A replica, and the partitions that it answers for in one plan. */
export interface Assignment extends Replica {
  readonly partitions: readonly number[];
}

/** Undefined stands for the whole ring. */
type Partitions = readonly number[] | undefined;

/** How a query wants its replicas chosen. */
export interface PlanOptions {
  readonly consistency: Consistency;
  /** Chooses among plans that are equally small. */
  readonly offset: number;
  readonly allowPartial: boolean;
}

/** Replicas that between them answer for the partitions that were asked for. */
export interface Cover {
  readonly assignments: readonly (readonly [ReplicationGroup, Assignment])[];
  /** With `allowPartial`, the partitions that no replica answers for. */
  readonly missing: readonly number[];
  /** The next sequence number when the plan was made. A replica counts while it keeps what it held then. */
  readonly plannedAt: SeqNo;
}

/** Plans take turns among this many ties. It is a multiple of every usual n_val, so all vnodes share the load. */
const ROTATION = 12;

/** Turns what is known of the replicas into covering plans, and keeps those until that knowledge changes. */
export class Planner {
  readonly #cache = new LRUCache<string, Attempt<Cover['assignments']>>({ max: 64 });
  #turn = 0;
  #areStoresLarge = false;

  constructor(
    private readonly catalog: Catalog,
    private readonly placement: Pick<Placement, 'version'>,
    private readonly sequencer: Pick<Sequencer, 'next'>,
    private readonly detector: Pick<FailureDetector, 'version'>,
    private readonly router: Router,
    private readonly counters: Pick<Counters, 'replans'>,
  ) {}

  /**
   * On large stores exact queries keep to one plan, which leaves the other replicas out of the caches. Eventual ones
   * still take turns, since they are there to show how replicas differ.
   */
  nextOffset(consistency: Consistency): number {
    return this.#areStoresLarge && consistency === 'current' ? 0 : this.#turn++ % ROTATION;
  }

  /** Says whether some store is several times its share of the memory. */
  noteStoreSizes(areLarge: boolean): void {
    this.#areStoresLarge = areLarge;
  }

  groupOf(bucket: BucketId): ReplicationGroup {
    return this.catalog.settings(bucket).group;
  }

  /** Covers these partitions of a bucket, or without any, the whole ring. */
  coverBucket(request: RequestContext, bucket: BucketId, partitions: Partitions, options: PlanOptions): Promise<Cover> {
    return this.#cover(request, () => [this.groupOf(bucket)], partitions, options);
  }

  /** Covers every bucket of a type. `isSound` says whether the answers that have come so far count. */
  async coverType(
    request: RequestContext,
    type: ByteString,
    consistency: Consistency,
  ): Promise<Cover & { readonly isSound: () => boolean }> {
    let moves = 0;
    const groups = (): ReplicationGroup[] => {
      moves = this.catalog.moves;
      return this.catalog.groupsOf(type);
    };
    const cover = await this.#cover(request, groups, undefined, { consistency, offset: 0, allowPartial: false });
    const isSound = (): boolean =>
      this.catalog.moves === moves && cover.assignments.every(([group, one]) => hasKept(group, one, cover.plannedAt));
    return { ...cover, isSound };
  }

  /** Call when part of a plan has failed, and is to be made again. */
  noteReplan(): void {
    this.counters.replans += 1;
  }

  async #cover(
    request: RequestContext,
    groups: () => ReplicationGroup[],
    partitions: Partitions,
    options: PlanOptions,
  ): Promise<Cover> {
    const { consistency, offset, allowPartial } = options;
    let plannedAt = 0;
    const attempt = (usable: Usable, wary: boolean): Attempt<Cover['assignments']> => {
      plannedAt = this.sequencer.next;
      const plans = groups().map((group) => {
        if (!wary || !request.isUntroubled || partitions) return planCover(group, partitions, options, usable);
        const key = `${this.placement.version} ${this.detector.version} ${group.id} ${offset} ${consistency} ${request.coordinator}`;
        return this.#cache.get(key) ?? this.#cache.set(key, planCover(group, partitions, options, usable)).get(key)!;
      });
      if (plans.length === 1) return plans[0]!;
      return { plan: plans.flatMap(({ plan }) => plan), blocked: plans.flatMap(({ blocked }) => blocked) };
    };
    const reserveMs = allowPartial ? request.timeoutMs / 2 : 0;
    const awaitsRecovery = consistency === 'current';
    const { plan, blocked } = await this.router.find(request, { attempt, awaitsRecovery, reserveMs });
    if (blocked.length > 0 && !allowPartial) throw this.router.unanswerable(request, blocked);
    return { assignments: plan, missing: blocked.map(({ partition }) => partition), plannedAt };
  }
}

function planCover(
  group: ReplicationGroup,
  wanted: Partitions,
  { consistency, offset }: PlanOptions,
  usable: Usable,
): Attempt<Cover['assignments']> {
  const { shards } = group;
  const partitions = wanted ?? [...shards.keys()];
  const candidates = (partition: number): Copy[] =>
    (consistency === 'current' ? shards[partition]!.current : shards[partition]!.primaries).filter(usable);
  const holders = (partition: number): number[] => candidates(partition).map((copy) => copy.vnode);
  const { scans, uncovered } = coverPartitions({ ringSize: shards.length, partitions, holders, offset });
  const count = scans.reduce((sum, scan) => sum + scan.partitions.length, uncovered.length);
  assert(count === partitions.length, 'a plan accounts for each partition once');
  const plan = scans.flatMap(({ vnode, partitions: covered }) => {
    // In a handoff, a vnode's new owner may have only some of its partitions yet.
    const byNode = new Map<string, number[]>();
    for (const partition of covered) {
      const { node } = candidates(partition).find((copy) => copy.vnode === vnode)!;
      byNode.set(node, [...(byNode.get(node) ?? []), partition]);
    }
    return Array.from(byNode, ([node, own]) => [group, { vnode, node, partitions: own }] as const);
  });
  return { plan, blocked: uncovered.map((partition) => shards[partition]!) };
}

/** Whether a replica's answer still counts. One that was cleared or lost meanwhile looks as if it had no more rows. */
export function hasKept({ shards }: ReplicationGroup, assignment: Assignment, plannedAt: SeqNo): boolean {
  for (const partition of assignment.partitions) if (!shards[partition]!.hasKept(assignment, plannedAt)) return false;
  return true;
}
