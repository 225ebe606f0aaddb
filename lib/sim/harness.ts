import { handleOf } from '../api/assemble.js';
import type { Bucket, BucketOptions } from '../api/bucket-types.js';
import type { ClusterHandle } from '../api/cluster.js';
import type { Cluster } from '../api/cluster-types.js';
import type { Modules } from '../cluster/assemble.js';
import type { ClusterSettings, ClusterShape } from '../cluster/types.js';
import type { VirtualClock } from '../runtime/virtual-clock.js';
import { messageOf, RingdexError } from '../util/errors.js';
import type { ProcessEnd } from './fault-specs.js';
import type { Anomaly, AnomalyKind } from './history.js';
import type { Media } from './media.js';
import { type Inventory, recordCluster } from './recording/cluster.js';
import { HistoryRecorder } from './recording/recorder.js';
import { followJob } from './recording/updates.js';
import type { Rng } from './rng.js';
import { type DiskProfile, World } from './world.js';

/** One simulated process, from its opening of the cluster to its end. */
interface Process {
  readonly modules: Modules;
  readonly cluster: Cluster;
  readonly handles: Map<string, Bucket>;
  /** Every write of an earlier process has a lower sequence number than this. */
  readonly firstSeqNo: number;
  /** The callbacks to run if the process is killed. */
  readonly onKill: Set<() => void>;
}

/** A recorded cluster in a simulated world, through any number of restarts. */
export class Harness {
  readonly world: World;
  readonly recorder: HistoryRecorder;
  readonly inventory: Inventory = { faults: [], buckets: new Map() };
  /** The anomalies that the simulator found itself, and that the history does not show. */
  readonly anomalies: Anomaly[] = [];
  readonly #processes: Process[] = [];
  #restarting: Promise<void> | undefined;

  constructor(
    rng: Rng,
    readonly options: ClusterShape & ClusterSettings,
    diskProfile?: DiskProfile,
  ) {
    this.world = new World(rng, diskProfile);
    this.recorder = new HistoryRecorder(() => this.clock.elapsed());
  }

  get cluster(): Cluster {
    return this.#processes.at(-1)!.cluster;
  }

  get modules(): Modules {
    return this.#processes.at(-1)!.modules;
  }

  get firstSeqNo(): number {
    return this.#processes.at(-1)!.firstSeqNo;
  }

  /** A new handle on the cluster, whose calls stay out of the history. */
  get unrecorded(): ClusterHandle {
    return handleOf(this.modules);
  }

  /** The world's clock. Unlike `modules.clock`, its timers outlive a kill. */
  get clock(): VirtualClock {
    return this.world.clock;
  }

  get media(): Media {
    return this.world.media;
  }

  /** Whether a call or a job is under way. A live feed that waits for changes does not count, since it need never end. */
  get isBusy(): boolean {
    const { gate, jobs } = this.modules;
    return gate.size > this.recorder.listeners.size || jobs.size > 0;
  }

  /** The store's counters, summed over the processes. */
  get paths(): Record<string, number> {
    const paths: Record<string, number> = {};
    for (const { modules } of this.#processes) {
      for (const [name, count] of Object.entries(modules.counters)) paths[name] = (paths[name] ?? 0) + count;
    }
    return paths;
  }

  /** A handle, in this process, on a bucket that has been opened before. */
  bucket(recordedName: string, options?: BucketOptions): Bucket {
    const { cluster, handles } = this.#processes.at(-1)!;
    const [name, type] = this.inventory.buckets.get(recordedName)!;
    if (options) return cluster.bucket(name, { type, ...options }) as Bucket;
    if (!handles.has(recordedName)) handles.set(recordedName, cluster.bucket(name, { type }));
    return handles.get(recordedName)!;
  }

  async open(): Promise<void> {
    const modules = await this.world.open(this.options);
    const cluster = recordCluster(handleOf(modules), this.recorder, this.inventory);
    for (const job of cluster.jobs()) followJob(this.recorder, job, true);
    this.#processes.push({
      modules,
      cluster,
      firstSeqNo: modules.sequencer.next,
      handles: new Map(),
      onKill: new Set(),
    });
  }

  /** Runs `work` once a process is up. Resolves when the work ends or that process is killed. */
  async inProcess(work: () => Promise<unknown>): Promise<void> {
    while (this.#restarting) await this.#restarting;
    const { onKill } = this.#processes.at(-1)!;
    await new Promise<void>((resolve, reject) => {
      onKill.add(resolve);
      void work()
        .then(() => resolve(), reject)
        .finally(() => onKill.delete(resolve));
    });
  }

  /** `meanwhile` runs while there is no process. If a restart is under way, this joins it and `meanwhile` does not run. */
  restart(how: ProcessEnd, meanwhile?: () => void): Promise<void> {
    return (this.#restarting ??= this.#restart(how, meanwhile).finally(() => {
      this.#restarting = undefined;
    }));
  }

  async #restart(how: ProcessEnd, meanwhile?: () => void): Promise<void> {
    const { cluster, onKill } = this.#processes.at(-1)!;
    this.recorder.event({ topic: 'cluster', label: `${how} and reopen`, nodes: [] });
    // On a timer of its own, a kill comes between the process's steps and not within one.
    await (how === 'close' ? cluster.close() : this.clock.sleep(0));
    this.world.kill(how === 'power cut');
    this.recorder.cutOff(false);
    for (const release of onKill) release();
    meanwhile?.();
    if (!this.media.isControlWritable) await this.#expectOpenToFail();
    await this.open().catch((error: unknown) => {
      this.report('unavailable', `the cluster did not open again: ${messageOf(error)}`);
      throw error;
    });
    const { detector, members, supervisor } = this.modules;
    // A node that finds damage as it starts is out until its store has been replaced.
    if (!supervisor.isIdle) await supervisor.idle();
    for (const name of members.keys())
      if (!detector.isRunning(name)) this.report('unavailable', `${name} did not start with the cluster`);
  }

  /** An opening that cannot write the control file must be refused, and must leave files that the next one can open. */
  async #expectOpenToFail(): Promise<void> {
    await this.world.open(this.options).then(
      () => this.report('broken-promise', 'the cluster opened although its control file could not be written'),
      (error: unknown) => {
        if (!(error instanceof RingdexError && error.code === 'IO_ERROR')) throw error;
      },
    );
    this.world.kill(false);
    this.media.isControlWritable = true;
  }

  report(kind: AnomalyKind, message: string, calls: readonly number[] = []): void {
    this.anomalies.push({ kind, message, calls, vnodes: [] });
  }

  /** Reports a `broken-promise` anomaly with the message `otherwise`, unless the condition `holds`. */
  expect(holds: boolean, otherwise: string): void {
    if (!holds) this.report('broken-promise', otherwise);
  }

  /** Records a fault that was done to the files directly, and not through `cluster.faults`. */
  noteHarm(name: string, nodes: string[], hits: number): void {
    const event = this.recorder.event({ topic: 'fault', label: [name, ...nodes].join(' '), nodes });
    this.inventory.faults.push({ name, fault: this.modules.injector.spent(hits), event });
  }
}
