import { Mutex } from '../util/mutex.js';

/** Runs the tasks of each key one at a time, and keeps nothing for a key that has none. */
export class KeyedMutex {
  readonly #mutexes = new Map<string, Mutex>();

  run<Result>(key: string, task: () => Promise<Result>): Promise<Result> {
    const mutex = this.#mutexes.get(key) ?? new Mutex();
    this.#mutexes.set(key, mutex);
    return mutex.run(task).finally(() => mutex.isIdle && this.#mutexes.delete(key));
  }
}
