import type { Placement } from '../metadata/placement.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { Shard } from '../metadata/shard.js';
import type { FailureDetector } from '../rpc/failure-detector.js';
import { RetryableError } from '../rpc/network.js';
import type { Clock, Timer } from '../runtime/runtime.js';
import { RingdexError } from '../util/errors.js';
import type { Shutdown, Signal } from '../util/signal.js';
import { queueTask } from '../util/fake-timers.js';
import type { ShardCopier } from './copier.js';
import type { Pacer } from './pacer.js';
import { type Linked, nextSurplus, planRound, type Round } from './plan.js';
import type { Transfers } from './transfers.js';

/** How many shards are worked on at once. Those that a request is waiting for get as many places again. */
const TASKS_MAX = 4;
const RETRY_DOUBLINGS_MAX = 6;
/** A new replication group waits this long, so that the buckets whose n_val changes next can share its work. */
const GATHERING_MS = 250;

/** Thrown within a long transfer, so that the needs of a request that is waiting for the shard are looked at. */
class Preempted extends Error {}

/**
 * Works in the background until every shard is healthy, or as near as the running nodes allow. It decides when a shard is
 * worked on; plan.ts decides what that work is, and the copier does it.
 */
export class Replicator {
  /** The shards that may need work, those being worked on, and those that wait out a pause. */
  readonly #due = new Set<Shard>();
  readonly #tasks = new Map<Shard, Promise<void>>();
  readonly #retries = new Map<Shard, Timer>();
  /** The shards that a request is waiting for. */
  readonly #urgent = new Set<Shard>();
  readonly #failures = new WeakMap<Shard, number>();
  readonly #hasGathered = new WeakSet<Shard>();
  #isScheduled = false;
  /** Goes up whenever data has moved. */
  progress = 0;
  lastFailure: string | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly shutdown: Shutdown,
    private readonly changes: Signal,
    private readonly placement: Placement,
    private readonly sequencer: Sequencer,
    private readonly detector: FailureDetector,
    private readonly copier: ShardCopier,
    private readonly transfers: Transfers,
    private readonly pacer: Pacer,
    /** The pause after a shard's first failure. It doubles with each further one. */
    private readonly retryMs: number,
  ) {}

  /** Whether nothing more can be done until something changes. */
  get isIdle(): boolean {
    return this.#due.size + this.#tasks.size + this.#retries.size === 0;
  }

  get hasUrgent(): boolean {
    return this.#urgent.size > 0;
  }

  /** From now on, it looks at a shard whenever that changes, and at all of them whenever a node's health does. */
  start(): void {
    this.placement.onChange = (shard): void => this.#consider(shard);
    this.detector.onChange = (): void => this.considerAll();
    this.considerAll();
  }

  /** Puts a shard ahead of the others, because a request is waiting for it. */
  prioritize(shard: Shard): void {
    if (this.#urgent.has(shard) || shard.isHealthy) return;
    this.#urgent.add(shard);
    this.#consider(shard);
  }

  /** Looks at every degraded shard, without delay. */
  considerAll(): void {
    for (const shard of this.placement.degraded) {
      this.#endPause(shard);
      this.#due.add(shard);
    }
    this.#schedule();
  }

  /** Call once the network is closed. */
  async stop(): Promise<void> {
    await Promise.all(this.#tasks.values());
    for (const shard of this.#retries.keys()) this.#endPause(shard);
  }

  /** Looks at a shard soon. One that has failed lately, or whose group is new, waits out its pause unless it is urgent. */
  #consider(shard: Shard): void {
    if (this.placement.isOpenFork(shard.groupId) && !this.#hasGathered.has(shard) && !this.shutdown.hasBegun) {
      this.#hasGathered.add(shard);
      this.#postpone(shard, GATHERING_MS, true);
    }
    if (this.#urgent.has(shard)) this.#endPause(shard);
    if (!shard.isHealthy && !this.#retries.has(shard)) this.#due.add(shard);
    this.#schedule();
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    queueTask(() => {
      this.#isScheduled = false;
      this.#startTasks();
      this.changes.notify();
    });
  }

  #startTasks(): void {
    if (this.shutdown.hasBegun) return;
    for (const shard of this.#urgent) {
      if (!this.#due.has(shard) && !this.#tasks.has(shard)) this.#urgent.delete(shard);
      else if (this.#tasks.size < 2 * TASKS_MAX) this.#startTask(shard);
    }
    for (const shard of this.#due) {
      if (this.#tasks.size >= TASKS_MAX) break;
      this.#startTask(shard);
    }
  }

  #startTask(shard: Shard): void {
    if (this.#tasks.has(shard)) return;
    this.#due.delete(shard);
    this.#urgent.delete(shard);
    const work = this.#nextWork(shard);
    if (!work) return;
    this.placement.closeFork(shard.groupId);
    const onSuccess = (): void => {
      this.#failures.delete(shard);
      this.#due.add(shard);
    };
    const end = (): void => {
      this.#tasks.delete(shard);
      this.#schedule();
    };
    const task = work().then(onSuccess, (error: unknown) => this.#pause(shard, error));
    this.#tasks.set(shard, task.finally(end));
  }

  /** Copying comes first. A surplus copy is retired only once there is nothing to copy. */
  #nextWork(shard: Shard): (() => Promise<void>) | undefined {
    if (shard.isHealthy || !this.placement.has(shard)) return;
    const linked: Linked = (one, other) =>
      this.detector.reaches(one, other) && this.detector.reaches(other, one) && this.detector.reaches(other, other);
    const round = planRound(shard, linked);
    if (round.resolvesAmong || round.steps.length > 0) return () => this.#runRound(shard, round);
    const surplus = nextSurplus(
      shard,
      (node) => this.detector.isRunning(node),
      (copy) => this.copier.isClearable(copy),
    );
    return surplus && ((): Promise<void> => this.copier.retire(shard, surplus));
  }

  async #runRound(shard: Shard, { steps, resolvesAmong }: Round): Promise<void> {
    const below = await this.sequencer.drain(shard.partition);
    for (const step of steps) {
      const progress = await this.transfers.begin(shard, step);
      await this.copier.transfer(shard, step, below, ({ sent, kept, isResumable }) => {
        progress.advance(sent);
        // Going over old ground after a failure is no progress.
        if (kept > 0 || !this.#failures.has(shard)) this.progress += 1;
        if (isResumable && !resolvesAmong && this.#urgent.has(shard)) throw new Preempted();
        return this.pacer.rest(Math.max(sent, kept));
      });
      progress.finish();
    }
    if (resolvesAmong) {
      await this.#awaitEarlierReaders(shard);
      await this.copier.recordAgreement(shard, resolvesAmong, below);
    }
    this.placement.review(shard);
    this.transfers.prune();
  }

  /**
   * A write may be based on a read from before the copying, and so replace a version that it never saw. That version must
   * stay in doubt until such writes have ended. The reads that are still under way are made again.
   */
  async #awaitEarlierReaders(shard: Shard): Promise<void> {
    shard.doubts.changedAt = this.sequencer.take();
    // A read that has just been answered opens its write within this turn of the event loop.
    await this.clock.yield();
    await this.sequencer.drain(shard.partition);
  }

  #pause(shard: Shard, error: unknown): void {
    if (error instanceof Preempted) return void this.#due.add(shard);
    if (!(error instanceof RetryableError || error instanceof RingdexError)) throw error;
    this.lastFailure = error.message;
    const failures = this.#failures.get(shard) ?? 0;
    this.#failures.set(shard, failures + 1);
    this.#postpone(shard, this.retryMs * 2 ** Math.min(failures, RETRY_DOUBLINGS_MAX), false);
  }

  #postpone(shard: Shard, pauseMs: number, keepsAlive: boolean): void {
    const retry = (): void => {
      this.#endPause(shard);
      this.#consider(shard);
    };
    this.#due.delete(shard);
    this.#endPause(shard);
    this.#retries.set(shard, this.clock.after(pauseMs, retry, keepsAlive));
  }

  #endPause(shard: Shard): void {
    this.#retries.get(shard)?.cancel();
    this.#retries.delete(shard);
  }
}
