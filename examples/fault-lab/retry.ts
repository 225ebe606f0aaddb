import { setTimeout } from 'node:timers/promises';
import { RingdexError } from 'ringdex';

/** Tries again after any failure of the store, waiting a little longer each time. */
export async function retry<Result>(work: () => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof RingdexError) || tries === 200) throw error;
      await setTimeout(Math.random() * 50 * tries);
    }
  }
}
