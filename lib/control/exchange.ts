import type { Clock } from '../runtime/runtime.js';
import type { Message, Receipt, Reply, Transport } from '../runtime/transport.js';
import { type Deadlines, Waiter } from './deadlines.js';

export interface Patience {
  /** The message is sent again after this long, and a reply to any of the attempts counts. */
  readonly attemptMs: number;
  readonly totalMs: number;
  /** While the node is working on the message, neither of those runs out. This bounds the wait then. */
  readonly workingMsMax: number;
  /** Work that nobody is waiting for does not keep the process alive, and does not by itself condemn a link. */
  readonly background: boolean;
}

/** What an exchange runs on, and who learns from it. */
export interface Line {
  readonly transport: Transport;
  readonly clock: Clock;
  readonly foreground: Deadlines;
  readonly background: Deadlines;
  /** A timer that is later than this shows that the process itself was stalled. */
  readonly stallMs: number;
  /** Late replies too. */
  onReply(exchange: Exchange, reply: Reply): void;
  onSilence(exchange: Exchange, isLast: boolean): void;
  /** A node has been working on a message for a whole attempt. */
  onSlowWork(now: number): void;
}

/** One message, from its first attempt until it is answered or given up. There are four for each write. */
export class Exchange extends Waiter implements Receipt {
  readonly message: Message;
  readonly patience: Patience;
  readonly sentAt: number;
  readonly healthVersion: number;
  inProgress = 0;
  /** How long attempts have gone unanswered while the node was not working on them. */
  silentMs = 0;
  readonly #line: Line;
  #done: ((reply: Reply) => void) | undefined;
  #leftMs: number;
  #hasHadGrace = false;

  constructor(line: Line, message: Message, patience: Patience, healthVersion: number, done: (reply: Reply) => void) {
    super();
    this.message = message;
    this.patience = patience;
    this.sentAt = line.clock.elapsed();
    this.healthVersion = healthVersion;
    this.#line = line;
    this.#done = done;
    this.#leftMs = patience.totalMs;
  }

  attempt(now: number = this.sentAt): void {
    const onReply = (reply: Reply): void => {
      this.#line.onReply(this, reply);
      this.#finish(reply);
    };
    this.#line.transport.send(this.message, onReply, this);
    this.#wait(now);
  }

  /** Ends the wait at once, as a silence that blames nobody. */
  cancel(): void {
    const { from, to } = this.message;
    const detail = from === to ? `a message within ${to} went unanswered` : `${to} did not answer ${from}`;
    this.#finish({ ok: false, reason: 'silent', detail });
  }

  expire(): void {
    const now = this.#line.clock.elapsed();
    if (this.inProgress > 0) return this.#awaitWork(now);
    // If this process was stalled, so was whatever delays the message, and its reply may be next in line.
    if (now - this.dueAt > this.#line.stallMs && !this.#hasHadGrace) {
      this.#hasHadGrace = true;
      return this.#wait(now);
    }
    this.silentMs += Math.min(this.patience.attemptMs, this.#leftMs);
    this.#leftMs -= this.patience.attemptMs;
    this.#line.onSilence(this, this.#leftMs <= 0);
    if (this.#leftMs <= 0) this.cancel();
    else if (this.#done) this.attempt(now);
  }

  /** A slow node is neither blamed nor sent the message again. If its disk never answers, the node itself says so. */
  #awaitWork(now: number): void {
    const { attemptMs, workingMsMax } = this.patience;
    const leftMs = this.sentAt + workingMsMax - Math.max(now, this.dueAt);
    this.#line.onSlowWork(now);
    if (leftMs <= 0) this.cancel();
    else this.#deadlines.add(this, now, Math.min(attemptMs, leftMs));
  }

  get #deadlines(): Deadlines {
    return this.patience.background ? this.#line.background : this.#line.foreground;
  }

  #wait(now: number): void {
    this.#deadlines.add(this, now, Math.min(this.patience.attemptMs, this.#leftMs));
  }

  #finish(reply: Reply): void {
    const done = this.#done;
    this.#done = undefined;
    this.#deadlines.remove(this);
    done?.(reply);
  }
}
