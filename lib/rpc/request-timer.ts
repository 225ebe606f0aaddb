import type { Clock } from '../runtime/runtime.js';

/** Other work may keep the host busy for ever, so it excuses one step of a request for no longer than this. */
const BUSY_MS_MAX = 120_000;

/**
 * The time that a request has left.
 *
 * A timeout that the caller gave is strict: it runs from the start, whatever happens. The default one measures trouble,
 * not slowness. It starts only when something fails the request or makes it wait, and time that the host spent stalled or
 * at work is given back. So a request on a healthy ring cannot time out.
 */
export class RequestTimer {
  #dueAt: number | undefined;
  #excusedUntil = -Infinity;
  #busyMs = 0;

  constructor(
    private readonly clock: Clock,
    private readonly timeoutMs: number,
    readonly isStrict: boolean,
  ) {
    this.reset();
  }

  get isRunning(): boolean {
    return this.#dueAt !== undefined;
  }

  get leftMs(): number {
    return this.#dueAt === undefined ? this.timeoutMs : this.#dueAt - this.clock.elapsed();
  }

  reset(): void {
    this.#busyMs = 0;
    this.#dueAt = this.isStrict ? this.clock.elapsed() + this.timeoutMs : undefined;
  }

  /** Trouble began at `since`. This does nothing if the timer is running already. */
  start(since: number): void {
    this.#dueAt ??= since + this.timeoutMs;
  }

  /** Gives back the last `ms`, unless the timeout is strict. Spans that overlap are given back once. */
  excuse(ms: number): void {
    if (this.isStrict || ms <= 0) return;
    const now = this.clock.elapsed();
    this.postpone(Math.min(ms, now - this.#excusedUntil));
    this.#excusedUntil = now;
  }

  /** Gives back the last `ms`, in which the host was busy with what may or may not be the work that the request awaits. */
  excuseForNow(ms: number): void {
    if ((this.#busyMs += ms) <= BUSY_MS_MAX) this.excuse(ms);
  }

  /** Moves the end of the timeout, strict or not. */
  postpone(ms: number): void {
    if (this.#dueAt !== undefined) this.#dueAt += ms;
  }

  copyTo(other: RequestTimer): void {
    other.#dueAt = this.#dueAt;
  }
}
