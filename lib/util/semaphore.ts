/**
 * Lets a waiter in, and returns false if it has given up. If the one before it left for lack of an answer,
 * `stuckSince` is when anyone last left with one.
 */
export type Admit = (stuckSince: number | undefined) => boolean;

/** A request that may have to wait for a permit, under its own timeout. */
export interface Queuer {
  /** Waits until `join`'s callback is called. */
  queue(join: (admit: Admit) => void): Promise<void>;
}

interface Waiter {
  readonly admit: Admit;
  next?: Waiter;
}

/** Gives out a fixed number of permits, in order of arrival. Taking a free one costs no promise. */
export class Semaphore {
  #free: number;
  #first: Waiter | undefined;
  #last: Waiter | undefined;
  #progressAt = 0;

  constructor(capacity: number) {
    this.#free = capacity;
  }

  get hasQueue(): boolean {
    return this.#first !== undefined;
  }

  /** Returns nothing when there is no need to wait. If the promise rejects, the queuer has not entered. */
  enter(queuer: Queuer): Promise<void> | undefined {
    if (this.#free > 0) {
      this.#free -= 1;
      return;
    }
    return queuer.queue((admit) => {
      const waiter = { admit };
      if (this.#first) this.#last!.next = waiter;
      else this.#first = waiter;
      this.#last = waiter;
    });
  }

  /** Gives a permit back, and returns whether a waiter took it. `progressAt` is the time, if the holder got an answer. */
  leave(progressAt: number | undefined): boolean {
    this.#progressAt = progressAt ?? this.#progressAt;
    for (let waiter = this.#first; waiter; waiter = this.#first) {
      this.#first = waiter.next;
      if (waiter.admit(progressAt === undefined ? this.#progressAt : undefined)) return true;
    }
    this.#free += 1;
    return false;
  }
}

/** A lock for each key that is in use. */
export class KeyLocks {
  readonly #locks = new Map<string, Semaphore>();

  enter(key: string, queuer: Queuer): Promise<void> | undefined {
    let lock = this.#locks.get(key);
    if (!lock) this.#locks.set(key, (lock = new Semaphore(1)));
    return lock.enter(queuer);
  }

  /** Enters only if there is no need to wait. */
  tryEnter(key: string): boolean {
    if (this.#locks.has(key)) return false;
    this.#locks.set(key, new Semaphore(0));
    return true;
  }

  leave(key: string, progressAt: number | undefined): void {
    if (!this.#locks.get(key)!.leave(progressAt)) this.#locks.delete(key);
  }
}
