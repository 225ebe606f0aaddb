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
  for (const result of await Promise.allSettled(work)) if (result.status === 'rejected') throw result.reason;
}
