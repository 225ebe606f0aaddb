import { withOutcome } from '../util/errors.js';
import { Mutex } from '../util/mutex.js';
import type { Shutdown } from '../util/signal.js';

/** Admits the calls of a cluster's handles. It knows which are under way, so that closing can wait for them. */
export class CallGate {
  readonly #turns = new Mutex();
  #calls = 0;
  #onIdle: (() => void) | undefined;

  constructor(private readonly shutdown: Shutdown) {}

  /** How many calls are under way. */
  get size(): number {
    return this.#calls;
  }

  /** Runs a call, unless the cluster is closing. Whatever `work` throws becomes a rejection. */
  async run<Result>(work: () => Promise<Result> | Result, isWrite = false): Promise<Result> {
    this.#calls += 1;
    try {
      this.shutdown.check();
      return await work();
    } catch (error) {
      throw isWrite ? withOutcome(error, false) : error;
    } finally {
      if (--this.#calls === 0) this.#onIdle?.();
    }
  }

  /** Like `run`, for a call that writes. An error that does not say what became of the write came before any was sent. */
  write<Result>(work: () => Promise<Result> | Result): Promise<Result> {
    return this.run(work, true);
  }

  /** Like `run`, for changes to nodes. They take effect in the order in which they were asked for, awaited or not. */
  inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.run(() => this.#turns.run(work));
  }

  /** Resolves once the changes that have been asked for so far have ended. */
  turnsEnded(): Promise<void> {
    return this.#turns.idle();
  }

  /** Call once, when the cluster has begun to close. */
  async drain(): Promise<void> {
    if (this.#calls > 0) await new Promise<void>((resolve) => (this.#onIdle = resolve));
  }
}
