// Node's timer functions, on a virtual clock. A library of fake timers keeps a queue of its own, whereas an application's
// timers must take their turns among the cluster's.
import { types } from 'node:util';
import { AsyncResource } from 'node:async_hooks';
import type { TimerOptions } from 'node:timers';
import { TIMER_MS_MAX } from '../util/limits.js';
import type { Timer } from './runtime.js';
import type { VirtualClock } from './virtual-clock.js';

/** The shortest wait, so that a loop of `setImmediate` or `sleep(0)` lets time pass. */
export const WAIT_MS_MIN = 0.125;

type Callback = (...given: unknown[]) => unknown;

/** Node takes any delay that is not from 1 to 2^31 - 1 as 1. */
function delayOf(ms: unknown): number {
  return Number(ms) >= 1 && Number(ms) <= TIMER_MS_MAX ? Math.trunc(Number(ms)) : 1;
}

/** What `setTimeout`, `setInterval` and `setImmediate` return. */
export class VirtualTimeout {
  #timer: Timer | undefined;
  #isCleared = false;
  #hasRef = true;

  constructor(
    private readonly clock: VirtualClock,
    private readonly pending: Map<number, VirtualTimeout>,
    private readonly id: number,
    private readonly ms: number,
    private readonly fire: () => void,
  ) {}

  refresh(): this {
    if (this.#isCleared) return this;
    this.#timer?.cancel();
    this.pending.set(this.id, this);
    this.#timer = this.clock.after(this.ms, () => {
      this.pending.delete(this.id);
      this.fire();
    });
    return this;
  }

  close(): this {
    this.#isCleared = true;
    this.#timer?.cancel();
    this.pending.delete(this.id);
    return this;
  }

  ref(): this {
    this.#hasRef = true;
    return this;
  }

  unref(): this {
    this.#hasRef = false;
    return this;
  }

  hasRef(): boolean {
    return this.#hasRef;
  }

  [Symbol.toPrimitive](): number {
    return this.id;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

/** The timers of one simulated application. */
export class VirtualTimers {
  readonly #pending = new Map<number, VirtualTimeout>();
  /** It starts high, so that no virtual timer has the number of a real one. */
  #lastId = 2 ** 40;
  #isStopped = false;
  /** When a timer that would keep a real process running last fired, by `clock.elapsed`. */
  wokeAtMs = 0;
  firings = 0;

  /** What a callback throws goes to `onError`. */
  constructor(
    private readonly clock: VirtualClock,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Whether a timer is pending that would keep a real process running. */
  get isWaiting(): boolean {
    return [...this.#pending.values()].some((timeout) => timeout.hasRef());
  }

  /** No timer fires after this, even one that is set later. */
  stop(): void {
    this.#isStopped = true;
  }

  setTimeout(callback: Callback, ms?: number, ...given: unknown[]): VirtualTimeout {
    return this.#set(delayOf(ms), false, callback, given);
  }

  setInterval(callback: Callback, ms?: number, ...given: unknown[]): VirtualTimeout {
    return this.#set(delayOf(ms), true, callback, given);
  }

  setImmediate(callback: Callback, ...given: unknown[]): VirtualTimeout {
    return this.#set(WAIT_MS_MIN, false, callback, given);
  }

  /** Clears a timer, given it or its number. Returns false if it is not a virtual one. */
  clear(timer: unknown): boolean {
    const found = timer instanceof VirtualTimeout ? timer : this.#pending.get(Number(timer));
    return found?.close() !== undefined;
  }

  /** Waits for exactly `ms`, which may be a fraction. It rejects as `node:timers/promises` does if the signal aborts. */
  sleep<Value>(ms: number, value?: Value, { signal, ref = true }: TimerOptions = {}): Promise<Value | undefined> {
    return new Promise((resolve, reject) => {
      const abort = (): void => {
        timeout.close();
        const error = new Error('The operation was aborted', { cause: signal!.reason });
        reject(Object.assign(error, { name: 'AbortError', code: 'ABORT_ERR' }));
      };
      const wake = (): void => {
        signal?.removeEventListener('abort', abort);
        resolve(value);
      };
      const timeout = this.#set(Math.max(ms, WAIT_MS_MIN), false, wake, []);
      if (!ref) timeout.unref();
      if (signal?.aborted) abort();
      else signal?.addEventListener('abort', abort, { once: true });
    });
  }

  /** The `setTimeout` of `node:timers/promises`. */
  delay<Value>(ms?: number, value?: Value, options?: TimerOptions): Promise<Value | undefined> {
    return this.sleep(delayOf(ms), value, options);
  }

  /** The `setInterval` of `node:timers/promises`. Ticks that fall due while its reader is busy come at once afterwards. */
  async *ticks<Value>(ms?: number, value?: Value, options?: TimerOptions): AsyncGenerator<Value | undefined> {
    for (let dueMs = this.clock.elapsed() + delayOf(ms); ; dueMs += delayOf(ms))
      yield await this.sleep(dueMs - this.clock.elapsed(), value, options);
  }

  /** `AbortSignal.timeout`. */
  timeoutSignal(ms: number): AbortSignal {
    const controller = new AbortController();
    const reason = new DOMException('The operation was aborted due to timeout', 'TimeoutError');
    this.setTimeout(() => controller.abort(reason), ms).unref();
    return controller.signal;
  }

  #set(ms: number, repeats: boolean, callback: Callback, given: unknown[]): VirtualTimeout {
    // The callback sees the `AsyncLocalStorage` of the code that set it, as a real timer's does.
    const bound = AsyncResource.bind(callback);
    const timeout: VirtualTimeout = new VirtualTimeout(this.clock, this.#pending, ++this.#lastId, ms, () => {
      if (this.#isStopped) return;
      if (timeout.hasRef()) this.wokeAtMs = this.clock.elapsed();
      this.firings += 1;
      if (repeats) timeout.refresh();
      try {
        const result: unknown = bound.apply(timeout, given);
        if (types.isPromise(result)) result.catch(this.onError);
      } catch (error) {
        this.onError(error);
      }
    });
    return timeout.refresh();
  }
}
