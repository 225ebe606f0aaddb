import type { Requests } from '../rpc/request.js';
import type { Clock } from '../runtime/runtime.js';

/** Clients count as busy for this long after one of their requests begins. */
const BUSY_MS = 50;
/** About twice what copying an object takes. */
const MS_PER_OBJECT = 0.1;

/** Spaces out the batches of all copying while there are clients to serve. An idle cluster copies at full speed. */
export class Pacer {
  #freeAt = 0;

  constructor(
    private readonly clock: Clock,
    private readonly requests: Pick<Requests, 'lastClientAt'>,
    /** Whether a request is waiting for some shard, in which case nothing is paced. */
    private readonly isUrgent: () => boolean,
  ) {}

  /** Call after a batch of this many objects. */
  async rest(objects: number): Promise<void> {
    const now = this.clock.elapsed();
    if (objects === 0 || now - this.requests.lastClientAt > BUSY_MS || this.isUrgent()) return;
    this.#freeAt = Math.max(this.#freeAt, now) + objects * MS_PER_OBJECT;
    const ms = this.#freeAt - now;
    // Closing waits for the steps that are under way, so this timer must keep the process alive.
    if (ms >= 1) await new Promise<void>((resolve) => this.clock.after(ms, resolve, true));
  }
}
