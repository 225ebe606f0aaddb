import type { RequestContext, Usable } from '../rpc/request.js';
import type { Consistency } from '../metadata/types.js';
import type { ReplicationGroup } from '../metadata/placement.js';
import type { Attempt } from '../rpc/router.js';
import type { Copy } from '../metadata/shard.js';
import { coverPartitions } from '../coverage/partial.js';
import type { SeqNo } from '../object/record.js';
import type { Replica } from '../ring/ring.js';

/** A replica, and the partitions that it answers for in one plan. */
export interface Assignment extends Replica {
  readonly partitions: readonly number[];
}

export interface PlanRequest {
  readonly group: ReplicationGroup;
  /** Undefined for the whole ring. */
  readonly partitions: readonly number[] | undefined;
  readonly consistency: Consistency;
  readonly offset: number;
}

/** Plans take turns among this many ties. It is a multiple of every usual n_val, so all vnodes share the load. */
const ROTATION = 12;
const CACHED_MAX = 64;

/** Turns the control plane's knowledge into covering plans, and keeps them until that changes. */
export class Planner {
  readonly #cache = new Map<string, Attempt<Assignment[]>>();
  #cachedAt = -1;
  #turn = 0;

  /**
   * On large stores exact queries keep to one plan, which leaves the other replicas out of the caches. Eventual ones
   * still take turns, since they are there to show how replicas differ.
   */
  nextOffset(isLarge: boolean, consistency: Consistency): number {
    return isLarge && consistency === 'current' ? 0 : this.#turn++ % ROTATION;
  }

  plan(call: RequestContext, request: PlanRequest, usable: Usable, wary: boolean): Attempt<Assignment[]> {
    if (!wary || !call.isUntroubled || request.partitions) return cover(request, usable);
    const { placement, detector } = call.control;
    const version = placement.version + detector.version;
    if (version !== this.#cachedAt || this.#cache.size > CACHED_MAX) this.#cache.clear();
    this.#cachedAt = version;
    const key = `${request.group.id} ${request.offset} ${request.consistency} ${call.coordinator}`;
    let plan = this.#cache.get(key);
    if (!plan) this.#cache.set(key, (plan = cover(request, usable)));
    return plan;
  }
}

function cover({ group, partitions, consistency, offset }: PlanRequest, usable: Usable): Attempt<Assignment[]> {
  const { shards } = group;
  const candidates = (partition: number): Copy[] =>
    (consistency === 'current' ? shards[partition]!.current : shards[partition]!.primaries).filter(usable);
  const { scans, uncovered } = coverPartitions({
    ringSize: shards.length,
    partitions: partitions ?? [...shards.keys()],
    holders: (partition) => candidates(partition).map((copy) => copy.vnode),
    offset,
  });
  const plan = scans.flatMap(({ vnode, partitions: covered }) => {
    // In a handoff, a vnode's new owner may have only some of its partitions yet.
    const byNode = new Map<string, number[]>();
    for (const partition of covered) {
      const { node } = candidates(partition).find((copy) => copy.vnode === vnode)!;
      byNode.set(node, [...(byNode.get(node) ?? []), partition]);
    }
    return Array.from(byNode, ([node, own]) => ({ vnode, node, partitions: own }));
  });
  return { plan, blocked: uncovered.map((partition) => shards[partition]!) };
}

/** Whether a replica's answer still counts. One that was cleared or lost meanwhile looks as if it had no more rows. */
export function hasKept({ shards }: ReplicationGroup, assignment: Assignment, plannedAt: SeqNo): boolean {
  return assignment.partitions.every((partition) => shards[partition]!.hasKept(assignment, plannedAt));
}
