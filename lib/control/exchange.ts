import type { Clock } from '../runtime/runtime.js';
import type { Message, Reply, Transport } from '../runtime/transport.js';
import { type Deadlines, Waiter } from './deadlines.js';

export interface Patience {
  /** The message is sent again after this long, and a reply to any of the attempts counts. */
  readonly attemptMs: number;
  readonly totalMs: number;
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
}

/** One message, from its first attempt until it is answered or given up. There are four for each write. */
export class Exchange extends Waiter {
  readonly message: Message;
  readonly patience: Patience;
  readonly sentAt: number;
  readonly healthVersion: number;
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
    this.#line.transport.send(this.message, (reply) => {
      this.#line.onReply(this, reply);
      this.#finish(reply);
    });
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
    // If this process was stalled, so was the node, and its reply may be next in line.
    if (now - this.dueAt > this.#line.stallMs && !this.#hasHadGrace) {
      this.#hasHadGrace = true;
      return this.#wait(now);
    }
    this.#leftMs -= this.patience.attemptMs;
    this.#line.onSilence(this, this.#leftMs <= 0);
    if (this.#leftMs <= 0) this.cancel();
    else if (this.#done) this.attempt(now);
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
