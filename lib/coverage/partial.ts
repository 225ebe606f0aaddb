import { cutCircle, modulo, pointsOf } from './circle.js';
import type { CoveragePlan } from './plan.js';

export interface PartialCoverage {
  readonly ringSize: number;
  /** The partitions wanted, in any order. */
  readonly partitions: readonly number[];
  /** The vnodes that can answer for a partition. Called once for each. */
  readonly holders: (partition: number) => readonly number[];
  /** Picks among equally small plans. */
  readonly offset: number;
}

interface Wanted {
  readonly partition: number;
  readonly holders: readonly number[];
}

/**
 * Covers some partitions when vnodes may be able to answer for only part of what they store.
 *
 * The plan is the smallest possible whenever each vnode's partitions are neighbours among those wanted, as they are when
 * only whole vnodes are missing. Otherwise it is valid, and no vnode can be dropped from it.
 */
export function coverPartitions({ ringSize, partitions, holders, offset }: PartialCoverage): CoveragePlan {
  const isWanted = new Uint8Array(ringSize);
  for (const partition of partitions) isWanted[partition] = 1;
  const wanted: Wanted[] = [];
  const uncovered: number[] = [];
  for (let partition = 0; partition < ringSize; partition++) {
    if (isWanted[partition] === 0) continue;
    const vnodes = holders(partition);
    if (vnodes.length === 0) uncovered.push(partition);
    else wanted.push({ partition, holders: vnodes });
  }

  const { reach, vnodes } = longestRuns(wanted, ringSize, offset);
  const shares = new Map<number, Wanted[]>();
  for (const arc of cutCircle(reach, offset)) {
    const vnode = vnodes[arc.start]!;
    const points = pointsOf(arc, wanted);
    shares.set(vnode, shares.get(vnode)?.concat(points) ?? points);
  }
  dropNeedless(shares);

  const scans = Array.from(shares, ([vnode, share]) => ({
    vnode,
    partitions: share.map(({ partition }) => partition).toSorted((a, b) => a - b),
  }));
  return { scans: scans.toSorted((a, b) => a.vnode - b.vnode), uncovered };
}

/** For each wanted partition, the vnode that holds the longest run of partitions from there, and that run's length. */
function longestRuns(
  wanted: readonly Wanted[],
  ringSize: number,
  offset: number,
): { reach: Int32Array; vnodes: Int32Array } {
  const reach = new Int32Array(wanted.length);
  const vnodes = new Int32Array(wanted.length);
  const runStart = new Int32Array(ringSize).fill(-1);
  const runLength = new Int32Array(ringSize);
  // Two laps backwards, so that the second sees the runs that cross the wrap.
  for (let step = 2 * wanted.length - 1; step >= 0; step--) {
    const at = step % wanted.length;
    const { holders } = wanted[at]!;
    const favourite = modulo(offset, holders.length);
    reach[at] = 0;
    for (let turn = 0; turn < holders.length; turn++) {
      const vnode = holders[(favourite + turn) % holders.length]!;
      if (runStart[vnode] === step) continue;
      const length = runStart[vnode] === step + 1 ? Math.min(runLength[vnode]! + 1, wanted.length) : 1;
      runStart[vnode] = step;
      runLength[vnode] = length;
      if (length <= reach[at]) continue;
      reach[at] = length;
      vnodes[at] = vnode;
    }
  }
  return { reach, vnodes };
}

/** Drops each vnode whose share the others can take over. That happens since runs ignore what lies beyond a gap. */
function dropNeedless(shares: Map<number, Wanted[]>): void {
  for (const [vnode, share] of shares) {
    const isHeir = (holder: number): boolean => holder !== vnode && shares.has(holder);
    if (!share.every(({ holders }) => holders.some(isHeir))) continue;
    for (const point of share) shares.get(point.holders.find(isHeir)!)!.push(point);
    shares.delete(vnode);
  }
}
