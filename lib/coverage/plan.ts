import { invalidArgument, show } from '../util/errors.js';
import { cutCircle, pointsOf } from './circle.js';

/** One vnode to ask, and the partitions to ask it for, ascending. */
export interface Scan {
  vnode: number;
  partitions: number[];
}

/** Each partition appears once: in one scan, or in `uncovered`. */
export interface CoveragePlan {
  /** Ascending by vnode. */
  scans: Scan[];
  /** The partitions that no usable vnode holds, ascending. */
  uncovered: number[];
}

export interface CoverageOptions {
  /** The number of partitions, and of vnodes: 1 to 65,536. */
  readonly ringSize: number;
  /** Partition p lives on vnodes p to p + nVal - 1, modulo the ring size. */
  readonly nVal: number;
  /** The vnodes that cannot be asked. */
  readonly offline?: readonly number[] | undefined;
  /**
   * Any integer; picks among equally small plans, and defaults to 0. Over `ringSize` offsets in a row,
   * every vnode that belongs to some smallest plan is used.
   */
  readonly offset?: number | undefined;
}

const RING_SIZE_MAX = 65_536;
const OPTION_NAMES = ['ringSize', 'nVal', 'offline', 'offset'];

/**
 * The fewest vnodes that together hold every partition that can be reached, in time linear in the ring size.
 *
 * @example
 * planCoverage({ ringSize: 64, nVal: 3, offline: [4, 9] }).scans.length; // 22
 */
export function planCoverage(options: CoverageOptions): CoveragePlan {
  checkOptions(options);
  const { ringSize, offline = [], offset = 0 } = options;
  const nVal = Math.min(options.nVal, ringSize);
  const isOffline = new Uint8Array(ringSize);
  for (const vnode of offline) isOffline[vnode] = 1;

  // A partition's last usable vnode is the one that holds most of the partitions after it.
  const covered: number[] = [];
  const reach: number[] = [];
  const uncovered: number[] = [];
  let lastUsable = -1;
  let next = 0;
  for (let partition = 0; partition < ringSize; partition++) {
    for (; next < partition + nVal; next++) if (isOffline[next % ringSize] === 0) lastUsable = next;
    if (lastUsable < partition) {
      uncovered.push(partition);
    } else {
      covered.push(partition);
      reach.push(lastUsable - partition + 1);
    }
  }

  const scans = cutCircle(reach, offset).map((arc) => ({
    vnode: (covered[arc.start]! + reach[arc.start]! - 1) % ringSize,
    partitions: pointsOf(arc, covered),
  }));
  return { scans: scans.toSorted((a, b) => a.vnode - b.vnode), uncovered };
}

function checkOptions(options: CoverageOptions): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw invalidArgument(`planCoverage takes an object with ringSize and nVal, not ${show(options)}`);
  }
  for (const name of Object.keys(options)) {
    if (OPTION_NAMES.includes(name)) continue;
    throw invalidArgument(`unknown option ${show(name)}; planCoverage takes ${OPTION_NAMES.join(', ')}`);
  }
  const { ringSize, nVal, offline = [], offset = 0 } = options;
  checkInteger('ringSize', ringSize, 1, RING_SIZE_MAX);
  if (!Number.isSafeInteger(nVal) || nVal < 1) {
    throw invalidArgument(`nVal must be a positive integer, not ${show(nVal)}`);
  }
  if (!Number.isSafeInteger(offset)) throw invalidArgument(`offset must be a safe integer, not ${show(offset)}`);
  if (!Array.isArray(offline)) throw invalidArgument(`offline must be an array of vnodes, not ${show(offline)}`);
  for (const vnode of offline) checkInteger('each vnode in offline', vnode, 0, ringSize - 1);
}

function checkInteger(subject: string, value: number, min: number, max: number): void {
  if (Number.isInteger(value) && value >= min && value <= max) return;
  throw invalidArgument(`${subject} must be an integer from ${min} to ${max}, not ${show(value)}`);
}
