import { invalidArgument, show } from '../util/errors.js';

/**
 * Cuts the ring into `parts` disjoint runs of partitions, as even as can be, for parallel workers to pass as
 * `partitions`. Neighbours share vnodes, so each run needs few.
 */
export function splitPartitions(ringSize: number, parts: number): number[][] {
  if (!Number.isInteger(ringSize) || ringSize < 1 || ringSize > 65_536) {
    throw invalidArgument(`ringSize must be an integer from 1 to 65536, not ${show(ringSize)}`);
  }
  if (!Number.isInteger(parts) || parts < 1 || parts > ringSize) {
    throw invalidArgument(
      `the number of parts must be an integer from 1 to the ring size, ${ringSize}, not ${show(parts)}`,
    );
  }
  const startOf = (part: number): number => Math.floor((part * ringSize) / parts);
  return Array.from({ length: parts }, (_, part) =>
    Array.from({ length: startOf(part + 1) - startOf(part) }, (_, at) => startOf(part) + at),
  );
}
