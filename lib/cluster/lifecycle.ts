import type { FaultInjector } from '../faults/injector.js';
import type { IndexManager } from '../indexing/manager.js';
import { isIndexJob, type JobManager } from '../jobs/manager.js';
import type { WhereJobs } from '../jobs/where.js';
import type { Metadata } from '../metadata/metadata.js';
import type { MetadataStore } from '../metadata/store.js';
import type { AntiEntropy } from '../replication/anti-entropy.js';
import type { Replicator } from '../replication/replicator.js';
import type { Network } from '../rpc/network.js';
import type { Requests } from '../rpc/request.js';
import type { Clock, Disk } from '../runtime/runtime.js';
import type { Events } from '../runtime/telemetry.js';
import { RingdexError } from '../util/errors.js';
import type { Shutdown, Signal } from '../util/signal.js';
import type { CallGate } from './gate.js';
import type { Maintenance } from './maintenance.js';
import type { Membership } from './membership.js';
import type { Supervisor } from './supervisor.js';

export interface LifecycleDeps {
  readonly clock: Clock;
  readonly disk: Pick<Disk, 'close'>;
  readonly injector: Pick<FaultInjector, 'healAll'>;
  readonly shutdown: Shutdown;
  readonly changes: Signal;
  readonly events: Events;
  readonly metadata: Pick<Metadata, 'hasDoubts' | 'jobs' | 'members'>;
  readonly metadataStore: Pick<MetadataStore, 'close'>;
  readonly network: Pick<Network, 'close'>;
  readonly requests: Requests;
  readonly jobManager: JobManager;
  readonly whereJobs: WhereJobs;
  readonly indexManager: IndexManager;
  readonly replicator: Replicator;
  readonly antiEntropy: AntiEntropy;
  readonly supervisor: Supervisor;
  readonly membership: Membership;
  readonly maintenance: Maintenance;
  readonly gate: CallGate;
  /** Whether this opening creates the cluster. */
  readonly isNew: boolean;
}

/** The order in which a cluster's modules start and stop. */
export class Lifecycle {
  #closed: Promise<void> | undefined;

  constructor(private readonly deps: LifecycleDeps) {}

  /** Starts the nodes. After a crash, it also waits until the replicas agree on the writes that were under way. */
  async open(): Promise<void> {
    const { clock, events, isNew, maintenance, membership, metadata, replicator, requests, supervisor } = this.deps;
    if (isNew) await membership.markDirectories([...metadata.members.keys()]);
    await supervisor.startAll(isNew).catch((error: unknown) => {
      // To a write, metadata that cannot be saved is a quorum that cannot be met. Here it is only the disk.
      if (!(error instanceof RingdexError) || error.code !== 'QUORUM_UNMET') throw error;
      throw new RingdexError('IO_ERROR', error.message, { cause: error.cause });
    });
    replicator.start();
    const request = requests.begin();
    for (let seen = 0; metadata.hasDoubts && !replicator.isIdle && request.leftMs > 0; seen = replicator.progress) {
      await request.awaitChange(request.leftMs);
      if (replicator.progress !== seen) request.renew();
    }
    await maintenance.start();
    void clock.yield().then(() => events.release());
  }

  /** Takes up the jobs that were running when the cluster last closed or crashed. */
  resumeJobs(): void {
    const { indexManager, metadata, whereJobs } = this.deps;
    for (const job of metadata.jobs.values()) (isIndexJob(job) ? indexManager : whereJobs).resume(job);
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  async #close(): Promise<void> {
    const { changes, disk, gate, injector, jobManager, metadataStore, network, shutdown } = this.deps;
    const { antiEntropy, maintenance, replicator, supervisor } = this.deps;
    shutdown.begin();
    changes.notify();
    injector.healAll();
    await gate.drain();
    await jobManager.idle();
    try {
      const maintained = maintenance.stop();
      network.close();
      await replicator.stop();
      await antiEntropy.idle();
      await supervisor.stopAll();
      await maintained;
      await metadataStore.close();
    } finally {
      await disk.close();
    }
  }
}
