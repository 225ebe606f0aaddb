import { setImmediate as realImmediate } from 'node:timers';
import TinyQueue from 'tinyqueue';
import type { Clock, Timer } from './runtime.js';
import { isFake } from '../util/fake-timers.js';

/** It is saved here, since a scenario replaces the module's own. It stands in for a `process.nextTick` that is faked. */
const setRealImmediate = realImmediate;

interface Due {
  readonly atMs: number;
  readonly serial: number;
  callback: (() => void) | undefined;
}

/** Virtual time starts at 2030-01-01. */
export const EPOCH_MS = 1_893_456_000_000;
const QUIET = Promise.resolve();

/** Time that passes only when nothing else can happen. Timers due together fire in the order they were set. */
export class VirtualClock implements Clock {
  readonly #due = new TinyQueue<Due>([], (a, b) => a.atMs - b.atMs || a.serial - b.serial);
  #nowMs = 0;
  #serial = 0;

  now(): number {
    return EPOCH_MS + Math.floor(this.#nowMs);
  }

  elapsed(): number {
    return this.#nowMs;
  }

  after(ms: number, callback: () => void): Timer {
    const due: Due = { atMs: this.#nowMs + Math.max(0, ms), serial: this.#serial++, callback };
    this.#due.push(due);
    return { cancel: (): void => void (due.callback = undefined) };
  }

  isStarved(): boolean {
    return false;
  }

  /** The timers that fall due meanwhile fire late. */
  block(ms: number): void {
    this.#nowMs += ms;
  }

  yield(): Promise<void> {
    return this.sleep(0);
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Fires timers, letting promises run between them, until `work` ends. Gives undefined if it has not by `untilMs`. */
  drive<Result>(work: Promise<Result>, untilMs: number): Promise<{ result: Result } | undefined> {
    return new Promise((resolve, reject) => {
      let isSettled = false;
      void work.then((result) => resolve({ result }), reject).then(() => (isSettled = true));
      // The real event loop gets no turn, so nothing outside can come between the timers.
      // A tick that is asked for within a microtask runs only after all the other microtasks.
      const whenQuiet = (): void =>
        isFake(Reflect.get(process, 'nextTick')) ? void setRealImmediate(step) : process.nextTick(step);
      const step = (): void => {
        if (isSettled) return;
        let due = this.#due.pop();
        while (due && !due.callback) due = this.#due.pop();
        if (!due || due.atMs > untilMs) return resolve(undefined);
        this.#nowMs = Math.max(this.#nowMs, due.atMs);
        due.callback!();
        void QUIET.then(whenQuiet);
      };
      void QUIET.then(whenQuiet);
    });
  }
}
