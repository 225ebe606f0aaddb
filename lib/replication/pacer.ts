import type { Control } from '../metadata/store.js';

/** Requests count as going on for this long after one begins. */
const BUSY_MS = 50;
/** About twice what copying an object takes. */
const MS_PER_OBJECT = 0.1;

/** Spaces out the batches of all transfers while there are requests to serve. An idle cluster heals at full speed. */
export class Pacer {
  readonly #control: Control;
  #freeAt = 0;

  constructor(control: Control) {
    this.#control = control;
  }

  /** Call after a batch of this many objects. */
  async rest(objects: number): Promise<void> {
    const { runtime, lastRequestAt, wanted } = this.#control;
    const now = runtime.clock.elapsed();
    if (objects === 0 || now - lastRequestAt > BUSY_MS || wanted.size > 0) return;
    this.#freeAt = Math.max(this.#freeAt, now) + objects * MS_PER_OBJECT;
    const ms = this.#freeAt - now;
    // Closing waits for the transfers' current steps, so this timer must be one that fires.
    if (ms >= 1) await new Promise<void>((resolve) => runtime.clock.after(ms, resolve, true));
  }
}
