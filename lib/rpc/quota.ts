import type { Clock } from '../runtime/runtime.js';
import { Throttle } from '../runtime/throttle.js';
import { RingdexError } from '../util/errors.js';
import type { RequestContext } from './request.js';
import type { Quota, QuotaOptions } from './types.js';

const WAIT_MS_DEFAULT = 60_000;

/** Holds the calls of every handle that carries it to one rate. */
export class SharedQuota implements Quota {
  readonly readsPerSecond: number | undefined;
  readonly writesPerSecond: number | undefined;
  readonly maxWaitMs: number;
  readonly #throttles: { readonly reads: Throttle | undefined; readonly writes: Throttle | undefined };

  constructor(clock: Clock, options: QuotaOptions) {
    this.readsPerSecond = options.readsPerSecond;
    this.writesPerSecond = options.writesPerSecond;
    this.maxWaitMs = options.maxWaitMs ?? WAIT_MS_DEFAULT;
    const throttle = (perSecond: number | undefined): Throttle | undefined =>
      perSecond ? new Throttle(clock, perSecond) : undefined;
    this.#throttles = { reads: throttle(this.readsPerSecond), writes: throttle(this.writesPerSecond) };
  }

  /** Refuses a new call that would wait too long. One that has begun only ever waits. */
  admit(kind: 'reads' | 'writes'): void {
    const throttle = this.#throttles[kind];
    if (!throttle || throttle.backlogMs <= this.maxWaitMs) return;
    const wait = `would wait ${Math.ceil(throttle.backlogMs)} ms, more than its maxWaitMs of ${this.maxWaitMs}`;
    throw new RingdexError(
      'QUOTA_EXCEEDED',
      `under the quota of ${throttle.perSecond} ${kind} a second, this call ${wait}`,
    );
  }

  async spend(kind: 'reads' | 'writes', count: number, request: RequestContext): Promise<void> {
    const throttle = this.#throttles[kind];
    await request.pause(throttle?.book(count) ?? 0).catch((error: unknown) => {
      throttle?.refund(count);
      throw error;
    });
  }
}
