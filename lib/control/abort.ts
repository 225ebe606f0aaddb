import { RingdexError } from '../errors.js';

type Listener = () => void;

const listeners = new WeakMap<AbortSignal, Set<Listener>>();

/** Those to call when a signal aborts. Many calls may share a signal, so it gets one real listener for them all. */
export function abortListeners(signal: AbortSignal): Set<Listener> {
  const known = listeners.get(signal);
  if (known) return known;
  const created = new Set<Listener>();
  const abort = (): void => {
    for (const listener of created) listener();
  };
  signal.addEventListener('abort', abort, { once: true });
  listeners.set(signal, created);
  return created;
}

export function abortError(signal: AbortSignal | undefined): RingdexError {
  return new RingdexError('ABORTED', 'the call was aborted', { cause: signal?.reason });
}
