import type { Reservation, Reservations } from '../kv/reservations.js';
import { bucketOf, splitBucketId } from '../object/address.js';
import type { Clock, Timer } from '../runtime/runtime.js';
import { toText } from '../util/bytes.js';
import { ignoreFailure, messageOf } from '../util/errors.js';
import type { Shutdown } from '../util/signal.js';

/** Work that must be done in the end, whatever becomes of its caller. */
interface Task {
  readonly reservation: Reservation;
  readonly work: () => Promise<void>;
  attempt?: Promise<void> | undefined;
  /** Why the latest attempt failed. */
  failure: string | undefined;
  timer?: Timer;
}

/** Tries work in the background until it succeeds, and then releases its reservation. */
export class Finisher {
  readonly #tasks = new Set<Task>();

  constructor(
    private readonly clock: Clock,
    private readonly shutdown: Shutdown,
    private readonly reservations: Reservations,
    private readonly retryMs: number,
  ) {}

  /** Why some work is unfinished, if any that has failed is. */
  get failure(): string | undefined {
    const task = [...this.#tasks].find(({ failure }) => failure !== undefined);
    if (!task) return undefined;
    const bucket = toText(splitBucketId(bucketOf(task.reservation.names[0]!)).name);
    return `a transaction in bucket ${bucket} cannot be finished, and holds its keys until it is: ${task.failure}`;
  }

  /** Resolves when the first attempt has ended, in success or not. `failure` is that of the caller's own attempt. */
  start(reservation: Reservation, work: () => Promise<void>, failure?: string): Promise<void> {
    const task = { reservation, work, failure };
    this.#tasks.add(task);
    return this.#attempt(task);
  }

  /** Gives all unfinished work an attempt that begins now or later, and waits for that. */
  async hurry(): Promise<void> {
    const retry = async (task: Task): Promise<void> => {
      await task.attempt;
      if (this.#tasks.has(task)) await this.#attempt(task);
    };
    await Promise.all(Array.from(this.#tasks, retry));
  }

  #attempt(task: Task): Promise<void> {
    task.timer?.cancel();
    return (task.attempt ??= task.work().then(
      () => {
        this.#tasks.delete(task);
        this.reservations.release(task.reservation);
      },
      (error: unknown) => {
        ignoreFailure(error);
        task.failure = messageOf(error);
        task.attempt = undefined;
        this.reservations.update(task.reservation, 'isStuck');
        if (!this.shutdown.hasBegun) task.timer = this.clock.after(this.retryMs, () => void this.#attempt(task), false);
      },
    ));
  }
}
