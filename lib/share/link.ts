import type { Socket } from 'node:net';
import { type ErrorCode, RingdexError, withOutcome } from '../util/errors.js';
import { TIMER_MS_MAX } from '../util/limits.js';
import { abortListeners } from '../util/signal.js';
import { Channel } from './channel.js';
import { fromPlain, restore } from './cloning.js';
import type { Call, FromOwner, Greeting, Question, ToOwner } from './messages.js';

/** The owner ends a call that is aborted or out of time. If it has not done so this much later, it has stalled. */
export const GRACE_MS = 1000;

/** One call to the owner, and how to wait for it. */
export interface Outgoing {
  readonly call: Omit<Call, 'id'>;
  readonly isWrite: boolean;
  readonly signal?: AbortSignal | undefined;
  readonly timeoutMs?: number | undefined;
  readonly onProgress?: ((progress: unknown) => void) | undefined;
}

export type Outcome = { readonly id: number } & ({ readonly result: unknown } | { readonly question: Question });

interface Pending extends Outgoing {
  resolve(outcome: Outcome): void;
  reject(error: RingdexError): void;
}

/** The client's end of an attachment. It keeps the process alive only while a call is under way. */
export class Link {
  /** Rejects if the connection ends first. */
  readonly greeting: Promise<Greeting>;
  readonly #channel: Channel<Greeting | FromOwner, ToOwner>;
  readonly #pending = new Map<number, Pending>();
  #lastId = 0;
  #endedBecause: string | undefined;

  constructor(socket: Socket) {
    let greet: (greeting: Greeting) => void;
    this.greeting = new Promise((resolve, reject) => {
      greet = resolve;
      socket.once('error', reject).once('close', () => reject(new Error('the connection was closed')));
    });
    this.#channel = new Channel(socket, (message) => ('id' in message ? this.#take(message) : greet(message)));
    socket.on('close', () => this.end('the process that had the cluster open has closed it, or has ended'));
    void this.greeting.then(
      () => socket.unref(),
      () => {},
    );
  }

  send(outgoing: Outgoing): Promise<Outcome> {
    const { call, signal, timeoutMs } = outgoing;
    if (this.#endedBecause) return Promise.reject(failed('CLOSED', this.#endedBecause, outgoing, false));
    const id = ++this.#lastId;
    const timers: NodeJS.Timeout[] = [];
    const giveUp = (ms: number, code: ErrorCode, message: string): void => {
      // After a stall of this process, the answer may be next in line.
      const fail = (): void => void setImmediate(() => this.#fail(id, code, message));
      timers.push(setTimeout(fail, Math.min(ms + GRACE_MS, TIMER_MS_MAX)));
    };
    const onAbort = (): void => {
      this.abort(typeof call.target === 'number' ? call.target : id);
      giveUp(0, 'ABORTED', 'the call was aborted');
    };
    return new Promise<Outcome>((resolve, reject) => {
      this.#channel.send({ ...call, id, signal: signal && (signal.aborted ? 'aborted' : 'given') });
      this.#pending.set(id, { ...outgoing, resolve, reject });
      this.#channel.socket.ref();
      if (timeoutMs !== undefined)
        giveUp(timeoutMs, 'TIMEOUT', `the owner of the cluster did not answer within ${timeoutMs} ms`);
      if (signal?.aborted) onAbort();
      else if (signal) abortListeners(signal).add(onAbort);
    }).finally(() => {
      for (const timer of timers) clearTimeout(timer);
      if (signal) abortListeners(signal).delete(onAbort);
      if (this.#pending.size === 0 && !this.#endedBecause) this.#channel.socket.unref();
    });
  }

  abort(id: number): void {
    this.#channel.send({ abort: id });
  }

  /** Closes what a call has left open. */
  release(id: number): void {
    this.#channel.send({ release: id });
  }

  /** Fails every call that is under way, and all later ones. */
  end(because: string): void {
    this.#endedBecause ??= because;
    this.#channel.socket.destroy();
    for (const id of this.#pending.keys()) this.#fail(id, 'CLOSED', this.#endedBecause);
  }

  #take(message: FromOwner): void {
    const { id } = message;
    const pending = this.#pending.get(id);
    if ('progress' in message) return pending?.onProgress?.(message.progress);
    this.#pending.delete(id);
    if ('error' in message) pending?.reject(withReason(fromPlain(message.error), pending.signal));
    else if (!pending) this.release(id);
    else pending.resolve('result' in message ? { id, result: restore(message.result) } : message);
  }

  #fail(id: number, code: ErrorCode, message: string): void {
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    pending?.reject(failed(code, message, pending, true));
  }
}

function failed(code: ErrorCode, message: string, { isWrite }: Outgoing, wasSent: boolean): RingdexError {
  const error = new RingdexError(code, message);
  return isWrite ? (withOutcome(error, wasSent) as RingdexError) : error;
}

/** The owner knows only that a call was aborted. The reason is the caller's own, or the failure of its `onProgress`. */
function withReason(error: RingdexError, signal: AbortSignal | undefined): RingdexError {
  if (error.code !== 'ABORTED' || !signal?.aborted) return error;
  const reason: unknown = signal.reason;
  return Object.assign(
    error,
    reason instanceof RingdexError ? { message: reason.message, cause: reason.cause } : { cause: reason },
  );
}
