import { deepStrictEqual } from 'node:assert';

export const range = (length) => Array.from({ length }, (_, index) => index);

/** Partition p's holders when whole vnodes are offline. */
export const holdersOn = (ringSize, nVal, offline) => (partition) =>
  range(nVal)
    .map((step) => (partition + step) % ringSize)
    .filter((vnode) => !offline.includes(vnode));

/** Every smallest set of vnodes that covers what can be covered, found by trying all sets. */
export function smallestCovers(ringSize, partitions, holders) {
  const needs = partitions.map((partition) => holders(partition).reduce((mask, vnode) => mask | (1 << vnode), 0));
  const covers = range(2 ** ringSize)
    .filter((mask) => needs.every((need) => need === 0 || (need & mask) !== 0))
    .map((mask) => range(ringSize).filter((vnode) => mask & (1 << vnode)));
  const least = Math.min(...covers.map((cover) => cover.length));
  return covers.filter((cover) => cover.length === least);
}

const ascending = (numbers) => numbers.toSorted((a, b) => a - b);

/** Each partition is given once, to a holder, or is uncovered because it has none; and all is in order. */
export function checkPlan({ scans, uncovered }, partitions, holders) {
  const wanted = ascending(partitions);
  deepStrictEqual(
    uncovered,
    wanted.filter((partition) => holders(partition).length === 0),
  );
  deepStrictEqual(ascending([...scans.flatMap((scan) => scan.partitions), ...uncovered]), wanted);
  const vnodes = scans.map(({ vnode }) => vnode);
  deepStrictEqual(vnodes, ascending([...new Set(vnodes)]));
  for (const scan of scans) {
    deepStrictEqual(scan.partitions, ascending(scan.partitions.filter((given) => holders(given).includes(scan.vnode))));
  }
}
