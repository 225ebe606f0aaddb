import type { Clock, DeliveryStatus, Message, Reply, Transport } from '../runtime/runtime.js';
import { type Deadlines, Waiter } from './deadlines.js';

/** How often a message is sent, and when its sender gives up. */
export interface RetryPolicy {
  /** The message is sent again after this long, and a reply to any of the attempts counts. */
  readonly attemptMs: number;
  readonly totalMs: number;
  /** While the node is working on the message, neither of those runs out. This bounds the wait then. */
  readonly workingMsMax: number;
  /** Work that nobody is waiting for does not keep the process alive, and does not by itself condemn a link. */
  readonly background: boolean;
}

/** What an exchange runs on, and who learns from it. */
export interface RpcContext {
  readonly transport: Transport;
  readonly clock: Clock;
  readonly foreground: Deadlines;
  readonly background: Deadlines;
  /** A timer that is later than this shows that the process itself was stalled. */
  readonly stallMs: number;
  /** It is called for late replies too. */
  onReply(exchange: Exchange, reply: Reply): void;
  onSilence(exchange: Exchange, isLast: boolean): void;
  /** A node has been working on a message for a whole attempt. */
  onSlowWork(now: number): void;
}

/** One message, from its first attempt until it is answered or given up. There are four for each write. */
export class Exchange extends Waiter implements DeliveryStatus {
  readonly sentAt: number;
  inProgress = 0;
  /** How long attempts have gone unanswered while the node was not working on them. */
  silentMs = 0;
  #done: ((reply: Reply) => void) | undefined;
  #leftMs: number;
  #hasHadGrace = false;

  constructor(
    private readonly rpc: RpcContext,
    readonly message: Message,
    readonly retry: RetryPolicy,
    readonly detectorVersion: number,
    done: (reply: Reply) => void,
  ) {
    super();
    this.sentAt = rpc.clock.elapsed();
    this.#done = done;
    this.#leftMs = retry.totalMs;
  }

  attempt(now: number = this.sentAt): void {
    const onReply = (reply: Reply): void => {
      this.rpc.onReply(this, reply);
      this.#finish(reply);
    };
    this.rpc.transport.send(this.message, onReply, this);
    this.#wait(now);
  }

  /** Ends the wait at once, as a silence that blames nobody. */
  cancel(): void {
    const { from, to } = this.message;
    const detail = from === to ? `a message within ${to} went unanswered` : `${to} did not answer ${from}`;
    this.#finish({ ok: false, reason: 'silent', detail });
  }

  expire(): void {
    const now = this.rpc.clock.elapsed();
    if (this.inProgress > 0) return this.#awaitWork(now);
    // If this process was stalled, so was whatever delays the message, and its reply may be next in line.
    if (now - this.dueAt > this.rpc.stallMs && !this.#hasHadGrace) {
      this.#hasHadGrace = true;
      return this.#wait(now);
    }
    this.silentMs += Math.min(this.retry.attemptMs, this.#leftMs);
    this.#leftMs -= this.retry.attemptMs;
    this.rpc.onSilence(this, this.#leftMs <= 0);
    if (this.#leftMs <= 0) this.cancel();
    else if (this.#done) this.attempt(now);
  }

  /** A slow node is neither blamed nor sent the message again. If its disk never answers, the node itself says so. */
  #awaitWork(now: number): void {
    const { attemptMs, workingMsMax } = this.retry;
    const leftMs = this.sentAt + workingMsMax - Math.max(now, this.dueAt);
    this.rpc.onSlowWork(now);
    if (leftMs <= 0) this.cancel();
    else this.#deadlines.add(this, now, Math.min(attemptMs, leftMs));
  }

  get #deadlines(): Deadlines {
    return this.retry.background ? this.rpc.background : this.rpc.foreground;
  }

  #wait(now: number): void {
    this.#deadlines.add(this, now, Math.min(this.retry.attemptMs, this.#leftMs));
  }

  #finish(reply: Reply): void {
    const done = this.#done;
    this.#done = undefined;
    this.#deadlines.remove(this);
    done?.(reply);
  }
}
