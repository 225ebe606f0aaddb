import type { RequestContext } from '../rpc/request.js';
import { withOutcome } from '../util/errors.js';
import { Signal } from '../util/signal.js';
import { endedError, type Workspace } from './workspace.js';

/** How often a run looks at what its function is doing. A stalled process therefore uses up little of its time. */
const SLICE_MS = 50;
/** A run gives up its locks once its function has waited this long for things other than the store. */
export const HOLD_MS_MAX = 500;

/** One call of a transaction's function, with the calls that it makes through `tx`. */
export class TransactionRun {
  readonly #ended = new Signal();
  readonly #calls = new Set<Promise<unknown>>();
  /** Whether the function is running, and so may use `tx`. */
  isOpen = true;
  /** How long the function has waited for things other than the store. */
  idleMs = 0;

  constructor(readonly workspace: Workspace) {}

  /** Makes one of the function's calls. Whatever `work` throws becomes a rejection. */
  call<Result>(work: (workspace: Workspace) => Promise<Result>): Promise<Result> {
    const attempt = async (): Promise<Result> => {
      if (!this.isOpen) throw endedError();
      return work(this.workspace);
    };
    const wasOpen = this.isOpen;
    const call: Promise<Result> = attempt()
      .finally(() => this.#calls.delete(call))
      .catch((error: unknown) => {
        // Such a failure is the transaction's to deal with, even if the function has not awaited the call.
        if (wasOpen && (!this.isOpen || this.workspace.hasLost)) call.catch(() => {});
        throw withOutcome(error, false);
      });
    this.#calls.add(call);
    return call;
  }

  /** Runs the function to its end. It throws, without waiting for that, if the request ends or the function idles too long. */
  async play<Result>(
    request: RequestContext,
    idleMsMax: number,
    work: () => Result,
  ): Promise<PromiseSettledResult<Awaited<Result>>> {
    let outcome: PromiseSettledResult<Awaited<Result>> | undefined;
    void Promise.allSettled([this.#finish(work)]).then(([settled]) => {
      outcome = settled;
      this.#ended.notify();
    });
    try {
      for (const sliceMs = Math.min(SLICE_MS, request.timeoutMs / 10); ; ) {
        await request.rest(this.#ended, sliceMs);
        request.checkAborted();
        if (outcome) return outcome;
        if (!this.workspace.isReading) this.#noteIdle(request, sliceMs);
        if (request.leftMs <= 0 || this.idleMs >= idleMsMax)
          throw request.timeout("the transaction's function did not return");
      }
    } finally {
      this.isOpen = false;
    }
  }

  /** Calls that are still under way when the function returns are part of the transaction, and must succeed too. */
  async #finish<Result>(work: () => Result): Promise<Awaited<Result>> {
    let result: Awaited<Result>;
    try {
      result = await work();
    } finally {
      this.isOpen = false;
    }
    if (this.#calls.size > 0) await Promise.all(this.#calls);
    return result;
  }

  #noteIdle(request: RequestContext, ms: number): void {
    request.checkOpen('the cluster was closed during the transaction');
    this.idleMs += ms;
    if (this.idleMs >= HOLD_MS_MAX) this.workspace.holds.release();
  }
}
