import { invalidArgument, RingdexError, show } from '../util/errors.js';
import type { Rng } from './rng.js';
import { fenced } from './fence.js';
import type { Harness } from './harness.js';
import type { SimulateOptions } from './types.js';

/** So that a loop of `sleep(0)` lets time pass. */
const SLEEP_MS_MIN = 0.125;
/** A scenario that neither sleeps nor calls for this long is waiting for something that will not come. */
const IDLE_MS_MAX = 120_000;

/** Runs a user's script. Whatever it leaves running goes no further than its next sleep or call. */
export async function playScenario(
  harness: Harness,
  scenario: NonNullable<SimulateOptions['scenario']>,
  rng: Rng,
): Promise<void> {
  const { clock } = harness.world;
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
      if (!isActive && entries === harness.chronicle.entries.length) {
        const hint =
          'it may wait only for the cluster and for sleep, not for real timers or I/O, or for a message that nobody sends';
        throw new RingdexError('TIMEOUT', `the scenario did not end: ${hint}`);
      }
      entries = harness.chronicle.entries.length;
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
    harness.chronicle.era += 1;
  }
}
