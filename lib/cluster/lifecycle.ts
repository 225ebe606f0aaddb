import { isIndexJob, isWhereJob } from '../jobs/manager.js';
import { RingdexError } from '../util/errors.js';
import type { Wired } from './assemble.js';

/** The other half of the composition root: the order in which a cluster's modules start and stop. */
export class Lifecycle {
  #closed: Promise<void> | undefined;

  constructor(private readonly modules: Wired) {}

  /** Starts the nodes. After a crash, it also waits until the replicas agree on the writes that were under way, and finishes transactions. */
  async open(): Promise<void> {
    const { clock, events, isNew, maintenance, membership, metadata, replicator, requests, supervisor } = this.modules;
    const recoverTransactions = this.modules.commitLog.reserveUnfinished();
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
    await recoverTransactions();
    await maintenance.start();
    void clock.yield().then(() => events.release());
  }

  /** Takes up the jobs that were running when the cluster last closed or crashed. */
  resumeJobs(): void {
    const { feedJobs, indexManager, metadata, whereJobs } = this.modules;
    for (const job of metadata.jobs.values()) {
      if (isIndexJob(job)) indexManager.resume(job);
      else if (isWhereJob(job)) whereJobs.resume(job);
      else feedJobs.start(job);
    }
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  /** Once `shutdown` has begun, this settles as the close does. */
  get closed(): Promise<void> {
    // `close` has yet to return when those who wait for `shutdown` are told.
    return Promise.resolve().then(() => this.close());
  }

  async #close(): Promise<void> {
    const { changes, disk, gate, injector, jobManager, metadataStore, network, shutdown } = this.modules;
    const { antiEntropy, maintenance, replicator, supervisor } = this.modules;
    shutdown.begin();
    changes.notify();
    injector.healAll();
    await gate.drain();
    await jobManager.idle();
    await this.modules.commitLog.close();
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
