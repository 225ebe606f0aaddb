import type { Cluster } from '../api/cluster-types.js';
import type { ClusterSettings, ClusterShape } from '../cluster/types.js';
import type { Consistency } from '../metadata/types.js';
import type { Anomaly, History } from './history.js';

export interface ScenarioTools {
  /** A real cluster on virtual time and simulated disks. Its gets, writes and queries are recorded and checked. */
  readonly cluster: Cluster;
  readonly sleep: (ms: number) => Promise<void>;
  /** Like `Math.random`, but from the seed. */
  readonly random: () => number;
  /** Virtual milliseconds since the run began. */
  readonly now: () => number;
}

export interface SimulateOptions {
  /** From 0 to 2^32 - 1. It decides everything that is not given here. */
  readonly seed: number;
  /** How many calls the clients make. The default is 500. */
  readonly operations?: number | undefined;
  readonly consistency?: Consistency | undefined;
  readonly cluster?: (ClusterShape & Omit<ClusterSettings, 'seed' | 'consistency'>) | undefined;
  /** Runs instead of the seeded workload and faults. It must wait for nothing but the cluster and `sleep`. */
  readonly scenario?: ((tools: ScenarioTools) => unknown) | undefined;
  /** Run only these steps of the seed's script, as `shrink` gives them. */
  readonly keep?: readonly number[] | undefined;
}

/** The simulator's own final reads are not counted. */
export interface RunCounts {
  /** Writes. One whose condition did not hold is in neither count. */
  readonly acknowledged: number;
  readonly failed: number;
  /** Those of the failed writes that ended `'unknown'`. */
  readonly unknown: number;
  /** The reads that the checker could not judge in full. Final reads count here. */
  readonly unjudged: number;
  readonly queriesAnswered: number;
  readonly queriesFailed: number;
  readonly rowsReturned: number;
  readonly faultHits: number;
}

export interface Run {
  readonly seed: number;
  readonly consistency: Consistency;
  readonly anomalies: readonly Anomaly[];
  /** A hash of the history. The same options give the same digest. */
  readonly digest: string;
  readonly history: History;
  readonly counts: RunCounts;
  /** `faultHits`, by the name of the method that made the fault. */
  readonly faults: Readonly<Record<string, number>>;
  /** How often the store took each of its rarer paths. */
  readonly paths: Readonly<Record<string, number>>;
}

export interface Shrunk {
  /** The steps that still fail, for `keep`, and each in words. */
  readonly keep: readonly number[];
  readonly steps: readonly string[];
  readonly run: Run;
  /** A shell command that replays it. */
  readonly command: string;
}
