import type { Cluster } from '../api/cluster-types.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import type { Harness } from './harness.js';
import { never } from './recording/bucket.js';
import type { Rng } from './rng.js';
import type { SimulateOptions } from './types.js';

export type Scenario = NonNullable<SimulateOptions['scenario']>;

/** The shortest sleep, so that a loop of `sleep(0)` lets time pass. */
const SLEEP_MS_MIN = 0.125;
/** A scenario that neither sleeps nor calls for this long is waiting for something that will not come. */
const IDLE_MS_MAX = 120_000;

/** Runs a user's script. Whatever it leaves running goes no further than its next sleep or call. */
export async function playScenario(harness: Harness, scenario: Scenario, rng: Rng): Promise<void> {
  const { clock } = harness;
  let isOver = false;
  let sleepers = 0;
  let wokeAt = 0;
  const sleep = async (ms: number): Promise<void> => {
    if (!Number.isFinite(ms) || ms < 0)
      throw invalidArgument(`sleep takes a number of milliseconds from 0, not ${show(ms)}`);
    sleepers += 1;
    await new Promise<void>((resolve) => clock.after(Math.max(ms, SLEEP_MS_MIN), () => isOver || resolve()));
    sleepers -= 1;
    wokeAt = clock.elapsed();
  };
  const watch = async (): Promise<void> => {
    for (let entries = -1; ; await clock.sleep(IDLE_MS_MAX)) {
      if (isOver) return;
      const isActive = sleepers > 0 || clock.elapsed() - wokeAt <= IDLE_MS_MAX || harness.isBusy;
      if (!isActive && entries === harness.recorder.entries.length) {
        const hint =
          'it may wait only for the cluster and for sleep, not for real timers or I/O, or for a message that nobody sends';
        throw new RingdexError('TIMEOUT', `the scenario did not end: ${hint}`);
      }
      entries = harness.recorder.entries.length;
    }
  };
  try {
    await Promise.race([
      scenario({
        cluster: fenced(harness.cluster, () => isOver),
        sleep,
        random: () => rng.fraction(),
        now: () => clock.elapsed(),
      }),
      watch(),
    ]);
  } finally {
    isOver = true;
    harness.recorder.era += 1;
  }
}

/** Wraps a cluster so that, once `isOver`, no call on it or its buckets returns. A loop left running then stops. */
function fenced(cluster: Cluster, isOver: () => boolean): Cluster {
  const fenceResult = (name: string | symbol, result: unknown): unknown => {
    if (name === 'bucket') return fence(result as object);
    if (name === 'stream' && isOver()) return { next: never, [Symbol.asyncIterator]: () => ({ next: never }) };
    return result instanceof Promise ? result.finally(() => (isOver() ? never() : undefined)) : result;
  };
  const fence = <Target extends object>(target: Target): Target =>
    new Proxy(target, {
      get(_, name): unknown {
        const found: unknown = Reflect.get(target, name);
        if (typeof found !== 'function') return found;
        return (...given: unknown[]) => fenceResult(name, Reflect.apply(found, target, given));
      },
    });
  return fence(cluster);
}
