// Tells a disk that has hung from a host that is only too busy to handle the disk's answers.
import { randomFill } from 'node:crypto';
import { performance } from 'node:perf_hooks';
import { clearInterval, setInterval } from 'node:timers';
import { StoreError } from './store.js';

const TICK_MS = 250;
/** The process counts as busy if more than this share of a tick went to other threads, or to waiting for a core. */
const BUSY_SHARE = 0.05;
/** The share of time that counts against a disk while something else may be holding its operation up. */
const DOUBTFUL_WEIGHT = 1 / 5;
const UNLIKELY_WEIGHT = 1 / 60;
const SLOWEST_BYTES_PER_MS = 8192;

/** What the host did during one tick. */
export interface HostLoad {
  /** An empty task has waited in the thread pool's queue for the whole tick. */
  readonly isPoolBlocked: boolean;
  readonly isBusy: boolean;
}

/**
 * The share of a tick that counts against the disk. A pool may be blocked by other work or by the disk itself, and a
 * busy process may be compacting, so then time counts slowly. It never stops, so that every wait has an end.
 */
export function weightOf({ isPoolBlocked, isBusy }: HostLoad): number {
  if (isPoolBlocked && isBusy) return UNLIKELY_WEIGHT;
  return isPoolBlocked || isBusy ? DOUBTFUL_WEIGHT : 1;
}

interface Watch {
  readonly startedAt: number;
  leftMs: number;
  readonly giveUp: () => void;
}

/** Charges time to the disk operations under way. The process has one, since it has one thread pool. */
class Monitor {
  /** Oldest first. The discarded tables of a `Set` would keep each operation's data alive until a full collection. */
  readonly #watches: Watch[] = [];
  #timer: NodeJS.Timeout | undefined;
  #isProbing = false;
  #last = sample();

  get longestWaitMs(): number {
    const [oldest] = this.#watches;
    return oldest ? performance.now() - oldest.startedAt : 0;
  }

  add(watch: Watch): void {
    if (this.#watches.push(watch) > 1) return;
    if (!this.#timer) this.#last = sample();
    (this.#timer ??= setInterval(() => this.#tick(), TICK_MS)).ref();
  }

  remove(watch: Watch): void {
    const at = this.#watches.indexOf(watch);
    if (at >= 0) this.#watches.splice(at, 1);
    if (this.#watches.length === 0) this.#timer?.unref();
  }

  #tick(): void {
    if (this.#watches.length === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
      return;
    }
    const [before, now] = [this.#last, sample()];
    this.#last = now;
    const spanMs = now.atMs - before.atMs;
    const isBusy = Math.abs(now.surplusMs - before.surplusMs) > spanMs * BUSY_SHARE;
    // A late tick shows that the process was stalled, so it is charged no more than an ordinary tick.
    const chargedMs = Math.min(spanMs, TICK_MS) * weightOf({ isPoolBlocked: this.#isProbing, isBusy });
    for (const watch of this.#watches.slice()) {
      watch.leftMs -= chargedMs;
      if (watch.leftMs < 0) watch.giveUp();
    }
    if (this.#isProbing) return;
    this.#isProbing = true;
    randomFill(new Uint8Array(1), () => (this.#isProbing = false));
  }
}

/**
 * `surplusMs` is the process's CPU time less the time that its event loop was at work. It rises while other threads
 * run, and falls while the event loop waits for a core.
 */
function sample(): { atMs: number; surplusMs: number } {
  const { user, system } = process.cpuUsage();
  return { atMs: performance.now(), surplusMs: (user + system) / 1000 - performance.eventLoopUtilization().active };
}

const monitor = new Monitor();

/** For how long the oldest disk operation of this process has been under way, among those not given up. */
export function longestWaitMs(): number {
  return monitor.longestWaitMs;
}

/** Fails the operations on one directory that its disk leaves unanswered for too long. */
export class Watchdog {
  /** The operations that were given up and have still not ended. */
  #stuck = 0;

  constructor(private readonly limitMs: number) {}

  /**
   * Starts an operation, and rejects if it takes too long. One that moves many `bytes` gets more time. While an
   * earlier operation is stuck, it rejects at once.
   */
  guard<Result>(start: () => Promise<Result>, bytes = 0): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#stuck > 0) return reject(this.#silence());
      const work = start();
      const giveUp = (): void => {
        monitor.remove(watch);
        this.#stuck += 1;
        const end = (): void => void (this.#stuck -= 1);
        work.then(end, end);
        reject(this.#silence());
      };
      const watch = { startedAt: performance.now(), leftMs: this.limitMs + bytes / SLOWEST_BYTES_PER_MS, giveUp };
      monitor.add(watch);
      work.then(
        (result) => {
          monitor.remove(watch);
          resolve(result);
        },
        (error: unknown) => {
          monitor.remove(watch);
          reject(error);
        },
      );
    });
  }

  #silence(): StoreError {
    return new StoreError(
      'failed',
      `the disk has not answered for over ${this.limitMs} ms, or Node's thread pool is stuck`,
    );
  }
}
