import { throwIfInvariant } from './errors.js';

/** Runs asynchronous tasks one at a time, in the order in which they were given. */
export class Mutex {
  #last: Promise<unknown> = Promise.resolve();
  #pending = 0;

  get isIdle(): boolean {
    return this.#pending === 0;
  }

  /** A task's failure goes to its own caller, and does not stop the tasks behind it. */
  run<Result>(task: () => Promise<Result> | Result): Promise<Result> {
    this.#pending += 1;
    const done = this.#last.then(task).finally(() => (this.#pending -= 1));
    this.#last = done.catch(() => {});
    return done;
  }

  /** Resolves once the tasks that have been given so far have ended. */
  async idle(): Promise<void> {
    await this.#last;
  }
}

/** Like `Promise.all`, but nothing is still under way when it rejects. */
export async function allEnded(work: readonly Promise<unknown>[]): Promise<void> {
  const errors = reasonsOf(await Promise.allSettled(work));
  if (errors.length > 0) throw errors[0];
}

/** The errors of the work that failed. It throws at once if one of them is a broken invariant. */
export function reasonsOf(results: readonly PromiseSettledResult<unknown>[]): unknown[] {
  const errors = results.flatMap((result): unknown[] => (result.status === 'rejected' ? [result.reason] : []));
  throwIfInvariant(errors);
  return errors;
}

/** Runs the tasks of each key one at a time, and keeps nothing for a key that has none. */
export class KeyedMutex {
  readonly #mutexes = new Map<string, Mutex>();

  run<Result>(key: string, task: () => Promise<Result>): Promise<Result> {
    const mutex = this.#mutexes.get(key) ?? new Mutex();
    this.#mutexes.set(key, mutex);
    return mutex.run(task).finally(() => mutex.isIdle && this.#mutexes.delete(key));
  }
}
