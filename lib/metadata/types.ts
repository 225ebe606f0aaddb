// Types that users see too. This file imports nothing, so that their compilers need none of ours.

/** `'current'` reads only replicas that have every acknowledged write. `'eventual'` reads any primary, as Riak does. */
export type Consistency = 'current' | 'eventual';

/** A number of replicas. `'quorum'` is a majority of n_val. */
export type Quorum = number | 'one' | 'quorum' | 'all';

export interface BucketProps {
  /** How many replicas each object has. */
  readonly nVal: number;
  /** Keep concurrent writes as siblings. Otherwise the later write wins. */
  readonly allowMult: boolean;
  /** How many replicas a get reads. One is enough for an exact answer. */
  readonly r: Quorum;
  /** How many of those must be primaries. */
  readonly pr: Quorum;
  /** How many nodes must store a write. */
  readonly w: Quorum;
  /** How many nodes must store a write durably. */
  readonly dw: Quorum;
  /** How many nodes must store a write as primaries. */
  readonly pw: Quorum;
  /** How long an object lasts, if its write does not say. Absent or null for ever. */
  readonly ttlMs?: number | null;
  /** Turns the change feed on, and says how long it remembers a delete. Absent or null for no feed. */
  readonly keepChangesMs?: number | null;
  /** A prop that a Riak client has set and the library has no name for, such as `riak.rw`. Its value is JSON text. */
  readonly [name: `riak.${string}`]: string | undefined;
}
