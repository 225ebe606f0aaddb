export type NodeName = string;

/** One copy of a partition. */
export interface Replica {
  readonly vnode: number;
  readonly node: NodeName;
}

export interface Preference extends Replica {
  /** False for a fallback, which stands in for the vnode's owner while that is down. */
  readonly primary: boolean;
}

/** The `nVal` vnodes from `partition` on, round the ring. `owners[v]` owns vnode v. `nVal` is at most the ring size. */
export function primariesOf(owners: readonly NodeName[], partition: number, nVal: number): Replica[] {
  const replicas: Replica[] = [];
  for (let step = 0; step < nVal; step++) {
    const vnode = (partition + step) % owners.length;
    replicas.push({ vnode, node: owners[vnode]! });
  }
  return replicas;
}

/**
 * Where a write goes, in the order of the primaries. A primary that is down gets a fallback with the same vnode number,
 * on the next node after the primaries that is up and not yet listed. Without such a node it is left out.
 */
export function preferenceList(
  owners: readonly NodeName[],
  partition: number,
  nVal: number,
  isUp: (node: NodeName) => boolean,
): Preference[] {
  const primaries = primariesOf(owners, partition, nVal);
  const list: Preference[] = [];
  let passed: Set<NodeName> | undefined;
  let step = nVal;
  for (const { vnode, node } of primaries) {
    if (isUp(node)) {
      list.push({ vnode, node, primary: true });
      continue;
    }
    passed ??= new Set(primaries.map((primary) => primary.node));
    while (step < owners.length) {
      const candidate = owners[(partition + step++) % owners.length]!;
      if (passed.has(candidate)) continue;
      passed.add(candidate);
      if (!isUp(candidate)) continue;
      list.push({ vnode, node: candidate, primary: false });
      break;
    }
  }
  return list;
}

/** The partitions that have two primaries on one node, ascending. */
export function crowdedPartitions(owners: readonly NodeName[], nVal: number): number[] {
  return [...owners.keys()].filter(
    (partition) => new Set(primariesOf(owners, partition, nVal).map(({ node }) => node)).size < nVal,
  );
}
