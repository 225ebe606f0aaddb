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
  /** Ends the random faults for good, heals all others, starts every node, and waits until the cluster has settled. */
  readonly heal: () => Promise<void>;
}

/** Your code, which fails by throwing. Its timers, `Date` and `Math.random` are virtual, and it may do no real I/O. */
export type Scenario = (tools: ScenarioTools) => unknown;

export type RandomFaultKind =
  | 'failWrite'
  | 'drop'
  | 'delay'
  | 'duplicate'
  | 'partition'
  | 'pause'
  | 'stall'
  | 'disk'
  | 'crash'
  | 'stop'
  | 'join'
  | 'leave'
  | 'replace';

/** A random fault that ran beside a scenario. */
export interface FaultStep {
  /** The number of the scenario's call at which it began, from 1. */
  readonly number: number;
  readonly text: string;
}

export interface SimulateOptions {
  /** From 0 to 2^32 - 1. It decides everything that is not given here. */
  readonly seed: number;
  /** How many calls the clients make. The default is 500. */
  readonly operations?: number | undefined;
  readonly consistency?: Consistency | undefined;
  readonly cluster?: (ClusterShape & Omit<ClusterSettings, 'seed' | 'consistency'>) | undefined;
  /** Runs instead of the seeded workload and faults. */
  readonly scenario?: Scenario | undefined;
  /** With `'random'`, the seed's faults run beside the scenario until it calls `heal`. */
  readonly faults?: 'random' | 'none' | undefined;
  /** The kinds that random faults are drawn from. The default is all of them. */
  readonly faultKinds?: readonly RandomFaultKind[] | undefined;
  /** Run only these steps of the seed's script, or these of a scenario's faults, as `shrink` and `explore` give them. */
  readonly keep?: readonly number[] | undefined;
  /** The file whose default export is the scenario. It is not read: only the command that replays the run names it. */
  readonly file?: string | undefined;
  /** The virtual time in which a scenario must end. The default is 48 hours, or one under random faults. */
  readonly limitMs?: number | undefined;
}

export interface ExploreOptions extends Omit<SimulateOptions, 'seed' | 'operations' | 'scenario' | 'keep'> {
  readonly scenario: Scenario;
  /** The first seed. The default is 1. */
  readonly seed?: number | undefined;
  /** How many seeds to try, counting up. The default is 100. */
  readonly runs?: number | undefined;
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

/** Percentiles by nearest rank. */
export interface Percentiles {
  readonly p50: number;
  readonly p90: number;
  readonly p99: number;
  readonly max: number;
}

/** One figure for each kind of call. It is undefined if there was no call to take it from. */
export type ByCall<Figure> = Readonly<Record<'gets' | 'writes' | 'queries', Figure | undefined>>;

/** How well the cluster served the calls that began before it was healed. */
export interface Measures {
  /** The share of calls that were answered. A refusal, such as of an unmet condition, is an answer. */
  readonly availability: ByCall<number>;
  /** The share of answered gets and queries that the checker found out of date or otherwise wrong. */
  readonly staleness: Omit<ByCall<number>, 'writes'>;
  /** How many vnodes each answered query asked. */
  readonly coverSize: Percentiles | undefined;
  /** In virtual milliseconds, failed calls included. */
  readonly latencyMs: ByCall<Percentiles>;
}

export interface Run {
  readonly seed: number;
  readonly consistency: Consistency;
  readonly anomalies: readonly Anomaly[];
  /** What the scenario threw and where, in words, if it did. */
  readonly thrown: string | undefined;
  /** A hash of the history. The same options give the same digest. */
  readonly digest: string;
  /** A shell command that gives the same digest. */
  readonly command: string;
  readonly history: History;
  readonly counts: RunCounts;
  readonly measures: Measures;
  /** `faultHits`, by the name of the method that made the fault. */
  readonly faults: Readonly<Record<string, number>>;
  /** How often the store took each of its rarer paths. */
  readonly paths: Readonly<Record<string, number>>;
}

export interface Shrunk {
  readonly seed: number;
  /** The steps that still fail, for `keep`, and each in words. */
  readonly keep: readonly number[];
  readonly steps: readonly string[];
  /** What the scenario threw. It is undefined if the failure is only in `run.anomalies`. */
  readonly error: unknown;
  readonly run: Run;
  /** A shell command that replays it. */
  readonly command: string;
}
