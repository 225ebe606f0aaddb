import { RequestContext } from '../rpc/request.js';
import type { Control } from '../metadata/store.js';
import type { RepairResult } from '../runtime/telemetry.js';
import { RingdexError } from '../util/errors.js';
import type { Timer } from '../runtime/runtime.js';
import { repairAll, SlowRepair } from '../replication/anti-entropy.js';
import { Replicator } from '../replication/replicator.js';
import { claimDirectories, dismissLeavers } from './ring-plan.js';
import { awaitHealing, checkNothingLost, checkStuck } from './settle.js';
import { Supervisor } from './supervisor.js';

const TICK_MS = 1000;

/** Keeps a cluster going from open to close: its nodes, its healing and its housekeeping. */
export class Maintenance {
  readonly supervisor: Supervisor;
  readonly replicator: Replicator;
  readonly #control: Control;
  readonly #slowRepair: SlowRepair;
  #tick: Timer | undefined;
  #batchesSeen = 0;
  #chores: Promise<void> = Promise.resolve();

  constructor(control: Control) {
    this.#control = control;
    this.supervisor = new Supervisor(control);
    this.replicator = new Replicator(control);
    this.#slowRepair = new SlowRepair(control);
  }

  /** Starts the nodes. After a crash, it also waits until the replicas agree on the writes that were under way. */
  async open(): Promise<void> {
    const control = this.#control;
    if (control.isNew) await claimDirectories(control, [...control.members.keys()]);
    await this.supervisor.startAll().catch((error: unknown) => {
      // To a write, metadata that cannot be saved is a quorum that cannot be met. Here it is only the disk.
      if (!(error instanceof RingdexError) || error.code !== 'QUORUM_UNMET') throw error;
      throw new RingdexError('IO_ERROR', error.message, { cause: error.cause });
    });
    control.placement.onChange = (shard): void => this.replicator.consider(shard);
    control.detector.onChange = (): void => this.replicator.considerAll();
    this.replicator.considerAll();
    const call = new RequestContext(control, {});
    const isUnsettled = (): boolean => [...control.placement.degraded].some((shard) => shard.lastDoubtAt > 0);
    for (let seen = 0; isUnsettled() && !this.replicator.isIdle && call.leftMs > 0; seen = this.replicator.progress) {
      await call.awaitChange(call.leftMs);
      if (this.replicator.progress !== seen) call.renew();
    }
    await this.#weigh();
    this.#scheduleTick();
    void control.runtime.clock.yield().then(() => control.events.release());
  }

  async settle(call: RequestContext): Promise<void> {
    const wait = (work: Promise<void>): Promise<void> => call.race(work, 'the cluster did not settle');
    do {
      // A node whose store is being replaced only looks stopped.
      do {
        await wait(this.supervisor.idle());
        await awaitHealing(call, this.replicator);
      } while (!this.supervisor.isIdle);
      checkStuck(this.#control, this.supervisor.failedStores);
      this.supervisor.reviewDamaged();
      await wait(this.#doChores(false));
      // Housekeeping may have come upon a damaged store.
      await wait(this.supervisor.idle());
    } while (!this.replicator.isIdle);
  }

  async repair(call: RequestContext): Promise<RepairResult> {
    const { failedStores } = this.supervisor;
    const prepare = async (): Promise<void> => {
      await this.#doChores(false);
      // The tables go first, since reading a damaged one could abort the process.
      await Promise.all(this.supervisor.nodes.map((node) => node.scrubAll()));
      await this.supervisor.idle();
    };
    await call.race(prepare(), 'the repair did not begin');
    const result = await repairAll(call);
    for (const node of this.#control.detector.coordinators) failedStores.damaged.delete(node);
    checkNothingLost(this.#control, failedStores);
    return result;
  }

  compact(): Promise<void> {
    return this.#doChores(true);
  }

  /** Call with `closing` set, once no request is under way. */
  async close(): Promise<void> {
    this.#tick?.cancel();
    this.#control.network.close();
    await this.replicator.stop();
    await this.#slowRepair.idle();
    await this.supervisor.stopAll();
    await this.#chores;
  }

  async #weigh(): Promise<void> {
    this.#control.isLarge = (await Promise.all(this.supervisor.nodes.map((node) => node.isLarge()))).includes(true);
  }

  /** Whether something has changed that no write waits to have saved. */
  #isSaveDue(): boolean {
    const { members, metadataHosts, placement, time } = this.#control;
    const batches = [...members.values()].reduce((sum, member) => sum + member.batches, 0);
    // Where a write goes to one node, no other store witnesses it, so the metadata keeps the count.
    const isUnwitnessed = members.size === 1 || [...placement.groups.values()].some(({ nVal }) => nVal === 1);
    const hasUnwitnessedWrites = isUnwitnessed && batches !== this.#batchesSeen;
    this.#batchesSeen = batches;
    return time.tick() || hasUnwitnessedWrites || metadataHosts.failures.size > 0;
  }

  #scheduleTick(): void {
    const tick = (): void => {
      if (this.#control.settings.antiEntropy) this.#slowRepair.tick();
      for (const node of this.supervisor.nodes) node.scrubStep();
      if (this.#isSaveDue()) this.#control.saver.touch();
      this.supervisor.reviewDamaged();
      void this.#doChores(false)
        .catch((error: unknown) => {
          // The control file could not be written. The next tick tries again.
          if (!(error instanceof RingdexError)) throw error;
        })
        .then(() => this.#scheduleTick());
    };
    if (!this.#control.closing) this.#tick = this.#control.runtime.clock.after(TICK_MS, tick, false);
  }

  #doChores(compact: boolean): Promise<void> {
    const done = this.#chores.then(async () => {
      const { catalog, placement, saver, closing } = this.#control;
      if (closing) return;
      await dismissLeavers(this.#control, this.supervisor);
      catalog.mergeGroups();
      // A write that ended before an older one did not move its shard's watermark past itself.
      for (const shard of placement.shards()) placement.advance(shard);
      if (await this.#control.runtime.disk.isControlMissing?.()) saver.touch();
      await saver.save(saver.revision);
      await Promise.all(this.supervisor.nodes.map((node) => node.tidy(compact)));
      await this.#weigh();
    });
    this.#chores = done.catch(() => {});
    return done;
  }
}
