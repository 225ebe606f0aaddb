import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Deadlines, Waiter } from '../../lib/rpc/deadlines.js';
import { VirtualClock } from '../../lib/runtime/virtual-clock.js';

class Noting extends Waiter {
  expire;

  constructor(expire) {
    super();
    this.expire = expire;
  }
}

const wait = fc.record({ startMs: fc.nat(20), ms: fc.integer({ min: 1, max: 20 }), endsAfterMs: fc.nat(30) });

test('each wait expires on time, unless it was removed first', async () => {
  const property = fc.asyncProperty(fc.array(wait, { maxLength: 30 }), async (waits) => {
    const clock = new VirtualClock();
    const deadlines = new Deadlines(clock, true);
    const expiries = waits.map(() => []);
    const played = waits.map(async ({ startMs, ms, endsAfterMs }, at) => {
      const waiter = new Noting(() => expiries[at].push(clock.elapsed()));
      await clock.sleep(startMs);
      deadlines.add(waiter, clock.elapsed(), ms);
      await clock.sleep(endsAfterMs + 0.5);
      deadlines.remove(waiter);
    });
    await clock.drive(Promise.all([...played, clock.sleep(100)]), 1000);
    expect(expiries).toEqual(waits.map(({ startMs, ms, endsAfterMs }) => (ms <= endsAfterMs ? [startMs + ms] : [])));
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test('its one timer is cancelled with the last wait, so the process may end', () => {
  let timers = 0;
  const after = () => {
    timers += 1;
    return { cancel: () => (timers -= 1) };
  };
  const deadlines = new Deadlines({ after }, true);
  const waiters = [30, 10, 20].map((ms) => {
    const waiter = new Noting(() => {});
    deadlines.add(waiter, 0, ms);
    return waiter;
  });
  expect(timers).toBe(1);
  for (const waiter of waiters) deadlines.remove(waiter);
  expect(timers).toBe(0);
});
