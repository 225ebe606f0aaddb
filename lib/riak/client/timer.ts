import type { PortableRequestOptions } from '../../api/portable-types.js';
import { abortError, abortListeners } from '../../util/signal.js';
import { RingdexError } from '../../util/errors.js';

/** One call's timeout and signal. A caller's own timeout bounds the whole call; the default bounds each request. */
export class CallTimer {
  readonly #signal: AbortSignal | undefined;
  readonly #timeoutMs: number;
  readonly #isDefault: boolean;
  #startedAt = performance.now();

  constructor({ timeoutMs, signal }: PortableRequestOptions, defaultMs: number) {
    this.#signal = signal;
    this.#timeoutMs = timeoutMs ?? defaultMs;
    this.#isDefault = timeoutMs === undefined;
  }

  get remainingMs(): number {
    return this.#startedAt + this.#timeoutMs - performance.now();
  }

  renew(): void {
    this.#startedAt = performance.now();
  }

  /** Restarts the default timeout from the time `at`. A caller's own timeout runs on. */
  noteProgress(at = performance.now()): void {
    if (this.#isDefault) this.#startedAt = Math.max(this.#startedAt, at);
  }

  checkAborted(): void {
    if (this.#signal?.aborted) throw abortError(this.#signal);
  }

  timeout(what: string): RingdexError {
    return new RingdexError('TIMEOUT', `timed out waiting for ${what}, within a timeout of ${this.#timeoutMs} ms`);
  }

  /** Settles as `work` does, unless the signal aborts or this `share` of the remaining time passes first. */
  race<Result>(work: Promise<Result>, what: string, share = 1): Promise<Result> {
    return new Promise((resolve, reject) => {
      const listeners = this.#signal && abortListeners(this.#signal);
      const ending =
        <Outcome>(settle: (outcome: Outcome) => void) =>
        (outcome: Outcome): void => {
          clearTimeout(handle);
          listeners?.delete(abort);
          settle(outcome);
        };
      const fail = ending(reject);
      const abort = (): void => fail(abortError(this.#signal));
      const handle = setTimeout(() => fail(this.timeout(what)), Math.max(1, Math.ceil(this.remainingMs * share)));
      work.then(ending(resolve), fail);
      listeners?.add(abort);
      if (this.#signal?.aborted) abort();
    });
  }
}
