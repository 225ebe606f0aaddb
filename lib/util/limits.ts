import { RingdexError } from './errors.js';

const KiB = 1024;
const MiB = 1024 * KiB;

/** Input past any of these is refused with `LIMIT_EXCEEDED` before anything is written. */
export const limits = Object.freeze({
  keyBytesMax: 64 * KiB,
  termBytesMax: 8 * KiB,
  valueBytesMax: 50 * MiB,
  /** Index entries in one write. */
  entriesMax: 10_000,
  /**
   * The terms of one write, with the key counted once for each, because each entry repeats it. On their way to three
   * replicas, entries take some 25 times their size in memory.
   */
  entryBytesMax: 16 * MiB,
  siblingsMax: 100,
  /** An object's siblings together, with their meta and terms. */
  objectBytesMax: 256 * MiB,
  /** The names and values in `meta`, with the content type. */
  metaBytesMax: 1 * MiB,
  /** A bucket, bucket type or index name. */
  nameBytesMax: 1 * KiB,
  regexLengthMax: 4 * KiB,
  /** A Protocol Buffers frame: the largest value, and room for what goes with it. */
  frameBytesMax: 64 * MiB,
  /** The request line and headers of one HTTP request. */
  headerBytesMax: 512 * KiB,
  /** Open connections on each of a server's ports. */
  connectionsMax: 1024,
  /** How deep a query's conditions, a filter or a path may nest. */
  queryDepthMax: 32,
  /** The conditions in one query, and the paths in its `values`. */
  conditionsMax: 1024,
  /** The tests and values in one filter. */
  filterSizeMax: 100_000,
  queryKeysMax: 100_000,
  /** The paths of one sort, field index or `groupBy`. */
  orderedPathsMax: 32,
  /** The fields that one `aggregate` computes, and the groups that it finds. */
  measuresMax: 64,
  groupsMax: 100_000,
  /** The keys that one transaction reads or writes, and the keys, values, terms and meta that it writes. */
  transactionKeysMax: 10_000,
  transactionBytesMax: 64 * MiB,
  /** Declared indexes in one bucket. */
  indexesMax: 1024,
  /** The positions in one polygon or multipolygon. */
  positionsMax: 250_000,
  nodesMax: 256,
  /** The calls in one seeded run, and the virtual time of any run: two days. */
  simulatedOperationsMax: 100_000,
  simulatedMsMax: 172_800_000,
});

/** The longest delay that a timer takes. */
export const TIMER_MS_MAX = 2 ** 31 - 1;

export function checkLimit(name: keyof typeof limits, size: number, subject: string): void {
  if (size <= limits[name]) return;
  throw new RingdexError('LIMIT_EXCEEDED', `${subject} is ${size}, over the limit of ${limits[name]} (${name})`);
}
