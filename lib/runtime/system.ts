import { randomInt } from 'node:crypto';
import { uptime } from 'node:os';
import { clearTimeout as clearRealTimeout, setTimeout as setRealTimeout } from 'node:timers';
import { setImmediate } from 'node:timers/promises';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import type { Clock, Random, Timer } from './runtime.js';
import { isFake } from '../util/fake-timers.js';

export const systemClock: Clock = {
  now: (): number => Date.now(),
  elapsed: (): number => performance.now(),
  block: (ms: number): void => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
  // The system's uptime goes on through sleep, and no change of the wall clock moves it.
  suspended: (): number => uptime() * 1000 - performance.now(),
  after(ms: number, callback: () => void, keepAlive: boolean): Timer {
    if (keepAlive && isFake(setTimeout)) return afterFakeOrReal(Math.ceil(ms), callback);
    const timeout = setTimeout(callback, Math.ceil(ms));
    if (!keepAlive) timeout.unref();
    return { cancel: (): void => clearTimeout(timeout) };
  },
  yield: (): Promise<void> => setImmediate(),
  isStarved: isLoopStarved,
};

/** A call waits for this timer, so it fires in real time too. Otherwise a test that awaits the call would hang. */
function afterFakeOrReal(ms: number, callback: () => void): Timer {
  const clearFakeTimeout = clearTimeout;
  const cancel = (): void => {
    clearFakeTimeout(fake);
    clearRealTimeout(real);
  };
  const fire = (): void => {
    cancel();
    callback();
  };
  const [fake, real] = [setTimeout(fire, ms), setRealTimeout(fire, ms)];
  return { cancel };
}

const BUSY_MS_MAX = 4;
let busySince: number | undefined;

/** Whether the event loop has been blocked for long, as it is by a run of reads that need no I/O. */
function isLoopStarved(): boolean {
  if (busySince !== undefined) return performance.now() - busySince > BUSY_MS_MAX;
  busySince = performance.now();
  void setImmediate().then(() => (busySince = undefined));
  return false;
}

export function seededRandom(seed: number = randomInt(2 ** 32)): Random {
  const generator = xoroshiro128plus(seed);
  // Small seeds would otherwise start alike.
  generator.jump();
  return { below: (count): number => uniformInt(generator, 0, count - 1) };
}
