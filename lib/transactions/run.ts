import type { RequestContext } from '../rpc/request.js';
import { invalidArgument, withOutcome } from '../util/errors.js';
import { Signal } from '../util/signal.js';
import { endedError, type Workspace } from './workspace.js';

/** How often a run looks at what its function is doing. A stalled process therefore uses up little of its time. */
const SLICE_MS = 50;
/** A run gives up its locks once its function has waited this long for things other than the store. */
export const HOLD_MS_MAX = 500;

/** The promise of a call through `tx`. It knows whether the function has looked at it, as `await` does. */
class Call<Result> extends Promise<Result> {
  static override readonly [Symbol.species] = Promise;
  isAwaited = false;

  // oxlint-disable-next-line unicorn/no-thenable -- It is a promise.
  override then<One = Result, Other = never>(
    onResult?: ((result: Result) => One | PromiseLike<One>) | null,
    onError?: ((error: unknown) => Other | PromiseLike<Other>) | null,
  ): Promise<One | Other> {
    this.isAwaited = true;
    return super.then(onResult, onError);
  }
}

/** One call of a transaction's function, with the calls that it makes through `tx`. */
export class TransactionRun {
  readonly #ended = new Signal();
  readonly #failures: { readonly call: Call<unknown>; readonly error: unknown }[] = [];
  #pending = 0;
  /** Whether the function is running, and so may use `tx`. */
  isOpen = true;
  /** How long the function has waited for things other than the store. */
  idleMs = 0;

  constructor(readonly workspace: Workspace) {}

  /** Makes one of the function's calls. Whatever `work` throws becomes a rejection. */
  call<Result>(work: (workspace: Workspace) => Promise<Result>): Promise<Result> {
    if (!this.isOpen) return Promise.reject(withOutcome(endedError(), false));
    this.#pending += 1;
    const working = (async (): Promise<Result> => work(this.workspace))().finally(() => (this.#pending -= 1));
    const call: Call<Result> = new Call((resolve, reject) => {
      working.then(resolve, (cause: unknown) => {
        const error = withOutcome(cause, false);
        this.#failures.push({ call, error });
        // If the function has not awaited the call, the transaction reports this, and the process need not.
        void Promise.prototype.then.call(call, undefined, () => {});
        reject(error);
      });
    });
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

  /** A function that has not awaited its calls may have done only part of its work, so none of that is committed. */
  async #finish<Result>(work: () => Result): Promise<Awaited<Result>> {
    let result: Awaited<Result>;
    try {
      result = await work();
    } finally {
      this.isOpen = false;
    }
    const missed = this.#failures.find(({ call }) => !call.isAwaited);
    if (missed) throw missed.error;
    if (this.#pending > 0)
      throw withOutcome(
        invalidArgument("the transaction's function returned before a call through tx had ended: await each one"),
        false,
      );
    return result;
  }

  #noteIdle(request: RequestContext, ms: number): void {
    request.checkOpen('the cluster was closed during the transaction');
    this.idleMs += ms;
    if (this.idleMs >= HOLD_MS_MAX) this.workspace.holds.release();
  }
}
