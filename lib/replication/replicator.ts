import type { Shard } from '../metadata/shard.js';
import type { Control } from '../metadata/store.js';
import type { NodeName } from '../ring/ring.js';
import { RetryableError } from '../rpc/background.js';
import type { Timer } from '../runtime/runtime.js';
import { RingdexError } from '../util/errors.js';
import { recordAgreement, sync } from './copier.js';
import { Pacer } from './pacer.js';
import { planRound, type Round } from './plan.js';
import { nextSurplus, retire } from './retire.js';
import { Transfers } from './transfers.js';

/** How many shards heal at once. Those that a request is waiting for get as many places again. */
const TASKS_MAX = 4;
const RETRY_DOUBLINGS_MAX = 6;
/** A new lane waits this long to be healed, so that the buckets whose n_val changes next can share the work. */
const GATHERING_MS = 250;

/** Thrown within a long copy so that the shard's more pressing needs are looked at. */
class Yield extends Error {}

/** Works in the background until every shard is whole, or as near as the running nodes allow. */
export class Replicator {
  readonly transfers: Transfers;
  readonly #control: Control;
  readonly #pacer: Pacer;
  /** Shards that may need work. */
  readonly #due = new Set<Shard>();
  readonly #tasks = new Map<Shard, Promise<void>>();
  readonly #retries = new Map<Shard, Timer>();
  readonly #setbacks = new WeakMap<Shard, number>();
  readonly #hasGathered = new WeakSet<Shard>();
  #isScheduled = false;
  /** Goes up whenever data has moved. */
  progress = 0;
  lastSetback: string | undefined;

  constructor(control: Control) {
    this.#control = control;
    this.#pacer = new Pacer(control);
    this.transfers = new Transfers(control, this.#pacer);
  }

  /** Whether nothing more can be done until something changes. */
  get isIdle(): boolean {
    return this.#due.size + this.#tasks.size + this.#retries.size === 0;
  }

  /** Looks at a shard soon. One that has had a setback, or whose lane is new, waits out its pause, unless a request wants it. */
  consider(shard: Shard): void {
    const { placement, closing } = this.#control;
    if (placement.isOpenFork(shard.groupId) && !this.#hasGathered.has(shard) && !closing) {
      this.#hasGathered.add(shard);
      this.#postpone(shard, GATHERING_MS, true);
    }
    if (this.#control.wanted.has(shard)) this.#endPause(shard);
    if (!shard.isHealthy && !this.#retries.has(shard)) this.#due.add(shard);
    this.#schedule();
  }

  /** Looks at every shard that is not whole, without delay. */
  considerAll(): void {
    for (const shard of this.#control.placement.degraded) {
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

  #endPause(shard: Shard): void {
    this.#retries.get(shard)?.cancel();
    this.#retries.delete(shard);
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    queueMicrotask(() => {
      this.#isScheduled = false;
      this.#startTasks();
      this.#control.changes.notify();
    });
  }

  #startTasks(): void {
    const { wanted, closing } = this.#control;
    if (closing) return;
    for (const shard of wanted) {
      if (!this.#due.has(shard) && !this.#tasks.has(shard)) wanted.delete(shard);
      else if (this.#tasks.size < 2 * TASKS_MAX) this.#start(shard);
    }
    for (const shard of this.#due) {
      if (this.#tasks.size >= TASKS_MAX) break;
      this.#start(shard);
    }
  }

  #start(shard: Shard): void {
    if (this.#tasks.has(shard)) return;
    this.#due.delete(shard);
    this.#control.wanted.delete(shard);
    const work = this.#nextWork(shard);
    if (!work) return;
    this.#control.placement.closeFork(shard.groupId);
    const task = work().then(
      () => {
        this.#setbacks.delete(shard);
        this.#due.add(shard);
      },
      (error: unknown) => this.#pause(shard, error),
    );
    const end = (): void => {
      this.#tasks.delete(shard);
      this.#schedule();
    };
    this.#tasks.set(shard, task.finally(end));
  }

  #nextWork(shard: Shard): (() => Promise<void>) | undefined {
    const control = this.#control;
    const { detector, placement } = control;
    if (shard.isHealthy || !placement.has(shard)) return;
    const linked = (one: NodeName, other: NodeName): boolean =>
      detector.reaches(one, other) && detector.reaches(other, one) && detector.reaches(other, other);
    const round = planRound(shard, linked);
    if (round.among || round.steps.length > 0) return () => this.#runRound(shard, round);
    const surplus = nextSurplus(control, shard);
    return surplus && ((): Promise<void> => retire(control, shard, surplus, this.#pacer));
  }

  async #runRound(shard: Shard, { steps, among }: Round): Promise<void> {
    const control = this.#control;
    const below = await control.sequencer.drain(shard.partition);
    for (const step of steps) {
      const progress = await this.transfers.begin(shard, step);
      await sync(control, shard, step, below, ({ sent, kept, isResumable }) => {
        progress.advance(sent);
        // Going over old ground after a setback is no progress.
        if (kept > 0 || !this.#setbacks.has(shard)) this.progress += 1;
        if (isResumable && !among && control.wanted.has(shard)) throw new Yield();
        return this.#pacer.rest(Math.max(sent, kept));
      });
      progress.finish();
    }
    if (among) await recordAgreement(control, shard, among, below);
    control.placement.review(shard);
    this.transfers.prune();
  }

  #pause(shard: Shard, error: unknown): void {
    if (error instanceof Yield) return void this.#due.add(shard);
    if (!(error instanceof RetryableError || error instanceof RingdexError)) throw error;
    this.lastSetback = error.message;
    const setbacks = this.#setbacks.get(shard) ?? 0;
    this.#setbacks.set(shard, setbacks + 1);
    const pauseMs = (this.#control.network.attemptMs / 16) * 2 ** Math.min(setbacks, RETRY_DOUBLINGS_MAX);
    this.#postpone(shard, pauseMs, false);
  }

  #postpone(shard: Shard, pauseMs: number, keepsAlive: boolean): void {
    const retry = (): void => {
      this.#endPause(shard);
      this.consider(shard);
    };
    this.#due.delete(shard);
    this.#endPause(shard);
    this.#retries.set(shard, this.#control.runtime.clock.after(pauseMs, retry, keepsAlive));
  }
}
