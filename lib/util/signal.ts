import { messageOf, RingdexError } from './errors.js';

/** Wakes those who wait for something to change. */
export class Signal {
  #waiters = new Set<() => void>();

  /** Calls `waiter` at the next change, unless the returned function is called first. */
  once(waiter: () => void): () => void {
    const waiters = this.#waiters;
    waiters.add(waiter);
    return () => void waiters.delete(waiter);
  }

  notify(): void {
    const waiters = this.#waiters;
    if (waiters.size === 0) return;
    this.#waiters = new Set();
    for (const waiter of waiters) waiter();
  }
}

/** Tells a cluster's modules that it has begun to close. It notifies its waiters once, at that moment. */
export class Shutdown extends Signal {
  #hasBegun = false;

  get hasBegun(): boolean {
    return this.#hasBegun;
  }

  begin(): void {
    this.#hasBegun = true;
    this.notify();
  }

  /** Throws `CLOSED` once the cluster has begun to close. */
  check(message = 'the cluster is closed'): void {
    if (this.#hasBegun) throw new RingdexError('CLOSED', message);
  }
}

type Listener = () => void;

/**
 * Many calls may share a signal, so it gets one real listener for them all. That one is removed whenever nobody is
 * listening, because Node never collects a signal from `AbortSignal.any()` that has a listener.
 */
class AbortListeners {
  readonly #listeners = new Set<Listener>();
  readonly #abort = (): void => {
    for (const listener of this.#listeners) listener();
  };

  constructor(private readonly signal: AbortSignal) {}

  add(listener: Listener): this {
    if (this.#listeners.size === 0) this.signal.addEventListener('abort', this.#abort);
    this.#listeners.add(listener);
    return this;
  }

  delete(listener: Listener): void {
    if (this.#listeners.delete(listener) && this.#listeners.size === 0) {
      this.signal.removeEventListener('abort', this.#abort);
    }
  }
}

const bySignal = new WeakMap<AbortSignal, AbortListeners>();

/** Those to call when a signal aborts. Whoever adds one must delete it. */
export function abortListeners(signal: AbortSignal): AbortListeners {
  let listeners = bySignal.get(signal);
  if (!listeners) bySignal.set(signal, (listeners = new AbortListeners(signal)));
  return listeners;
}

export function abortError(signal: AbortSignal | undefined): RingdexError {
  return new RingdexError('ABORTED', 'the call was aborted', { cause: signal?.reason });
}

/** Calls a caller's `onProgress`, and does not wait for it. If it throws or rejects, `stop` is given the error to end with. */
export function tellProgress<Progress>(
  onProgress: ((progress: Progress) => unknown) | undefined,
  progress: Progress,
  stop: (error: RingdexError) => void,
): void {
  const fail = (cause: unknown): void =>
    stop(new RingdexError('ABORTED', `onProgress threw: ${messageOf(cause)}`, { cause }));
  try {
    Promise.resolve(onProgress?.(progress)).catch(fail);
  } catch (cause) {
    fail(cause);
  }
}
