// An application's own code in a scenario: its timers and clocks, the faults beside it, and what it throws.
import { AsyncLocalStorage } from 'node:async_hooks';
import { readFile } from 'node:fs/promises';
import { scheduler, setImmediate as immediate, setInterval as ticks, setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { explore, shrink, simulate } from 'ringdex/sim';
import { describe, expect, test } from 'vitest';
import { failure } from '../support/errors.js';

const cluster = { ringSize: 8, antiEntropy: false };
const play = (scenario, more = {}) => simulate({ seed: 1, cluster, scenario, ...more });
const HOUR = 3_600_000;

describe('virtual time', () => {
  test.each([
    ['setTimeout', () => new Promise((resolve) => setTimeout(resolve, HOUR))],
    ['timers/promises', () => delay(HOUR)],
    ['promisify', () => promisify(setTimeout)(HOUR)],
    ['scheduler.wait', () => scheduler.wait(HOUR)],
    [
      'a signal',
      () =>
        delay(2 * HOUR, 0, { signal: AbortSignal.timeout(HOUR) }).catch(({ name }) => expect(name).toBe('AbortError')),
    ],
    [
      'an iterated interval',
      async () => {
        let left = 4;
        for await (const step of ticks(HOUR / 4, 1)) if ((left -= step) === 0) break;
      },
    ],
  ])('an hour of %s moves every clock by an hour', async (_name, wait) => {
    let moved;
    await play(async ({ now }) => {
      const read = () => [Date.now(), Number(new Date()), performance.now(), now()];
      const before = read();
      await wait();
      moved = read().map((ms, at) => ms - before[at]);
    });
    expect(moved).toEqual([HOUR, HOUR, HOUR, HOUR]);
  });

  test('timers fire in order, with their arguments and context, until they are cleared', async () => {
    const [fired, storage] = [[], new AsyncLocalStorage()];
    const note = (name) => fired.push(name);
    await play(async () => {
      const interval = setInterval(note, 10, 'tick');
      const late = setTimeout(note, 12, 'refreshed');
      setTimeout(() => late.refresh(), 5);
      setImmediate(note, 'immediate');
      clearTimeout(Number(setTimeout(note, 1, 'cleared')));
      storage.run('context', () => setTimeout(() => note(storage.getStore()), 15));
      await delay(25);
      clearInterval(interval);
      await delay(100);
      await immediate();
      setTimeout(note, 1, 'after the end');
    });
    storage.disable();
    expect(fired).toEqual(['immediate', 'tick', 'context', 'refreshed', 'tick']);
  });

  test('dates are ordinary dates, and Math.random follows the seed', async () => {
    const [outside, drawn] = [new Date(5), []];
    const scenario = () => {
      expect([outside instanceof Date, outside.constructor === Date, Number(new Date(5)), Date.UTC(1970, 0)]).toEqual([
        true,
        true,
        5,
        0,
      ]);
      expect(new (class extends Date {})().getUTCFullYear()).toBe(2030);
      drawn.push(`${Math.random()} ${crypto.randomUUID()}`);
    };
    for (const seed of [1, 1, 2]) await play(scenario, { seed });
    expect([drawn[0] === drawn[1], drawn[0] === drawn[2]]).toEqual([true, false]);
  });

  test('code outside keeps real time meanwhile, and gets the real globals back', async () => {
    const globals = () => [
      setTimeout,
      clearInterval,
      Date,
      Date.now,
      Math.random,
      delay,
      Reflect.get(performance, 'now'),
      Date.prototype.constructor,
    ];
    const [before, startedAt] = [globals(), Date.now()];
    let begin;
    const seen = new Promise((resolve) => (begin = resolve)).then(() => [Date.now(), globals()[0]]);
    await play(async () => {
      begin();
      await delay(HOUR);
    });
    const [outsideMs, replaced] = await seen;
    expect(replaced).not.toBe(before[0]);
    expect(outsideMs).toBeGreaterThanOrEqual(startedAt);
    expect(outsideMs).toBeLessThanOrEqual(Date.now());
    expect(globals().map((one, at) => one === before[at])).not.toContain(false);
  });

  test("a timer's error fails the scenario", async () => {
    const error = new Error('from a timer');
    const scenario = () => {
      setTimeout(() => {
        throw error;
      }, 5);
      return delay(10);
    };
    await expect(play(scenario)).rejects.toBe(error);
  });

  test('real I/O is named beside a heartbeat too', () => {
    const scenario = () => {
      setInterval(() => {}, 100);
      return readFile(import.meta.filename);
    };
    return failure(play(scenario), 'TIMEOUT', /stopped making calls: it waits for a file/);
  });

  test('a poll that never ends fails at the limit, which its command repeats', async () => {
    const scenario = async ({ cluster: ring }) => {
      while (!(await ring.bucket('b').get('k'))) await delay(100);
    };
    const { run } = await failure(play(scenario, { limitMs: 5000 }), 'TIMEOUT', /within 5000 virtual ms.*limitMs/);
    expect(run.command).toContain('--limit-ms 5000');
  });

  test('real I/O is named', () =>
    failure(
      play(() => readFile(import.meta.filename)),
      'TIMEOUT',
      /waits for a file/,
    ));
});

describe('random faults', () => {
  async function busy({ cluster: ring, heal }) {
    const bucket = ring.bucket('b');
    for (let n = 0; n < 10; n++) {
      await bucket.put(`k${n % 3}`, n).catch(() => {});
      await bucket.get(`k${n % 3}`).catch(() => {});
    }
    await heal();
    expect(ring.status().nodes.filter(({ state }) => state !== 'up')).toEqual([]);
    for (let n = 0; n < 20; n++) await bucket.put('after', n, { w: 'all' });
  }

  test('land on a short scenario, and end at heal', async () => {
    const runs = [];
    for (let seed = 1; seed <= 12; seed++) runs.push(await play(busy, { seed, faults: 'random' }));
    const entries = runs.flatMap(({ history }) => history);
    expect(runs.flatMap(({ anomalies }) => anomalies)).toEqual([]);
    expect(entries.some(({ outcome }) => outcome === 'unknown')).toBe(true);
    expect(entries.some(({ kind, error }) => kind === 'get' && error)).toBe(true);
    expect(entries.some(({ topic }) => topic === 'down')).toBe(true);
  });

  test('are only of the kinds asked for', async () => {
    const { faults } = await play(busy, { faults: 'random', faultKinds: ['failWrite'] });
    expect(Object.keys(faults)).toEqual(['failWrite']);
  });

  test('an error carries its run, and shrinks to no fault if it needs none', async () => {
    const scenario = async ({ cluster: ring }) => {
      for (let n = 0; n < 9; n++)
        await ring
          .bucket('b')
          .put('k', n)
          .catch(() => {});
      throw new RangeError('mine');
    };
    const error = await play(scenario, { faults: 'random' }).catch((thrown) => thrown);
    expect(error.run).toMatchObject({
      thrown: expect.stringMatching(/^mine\n +at .*application.test.ts:\d+/),
      seed: 1,
    });
    expect(error.run.history.filter(({ kind }) => kind === 'put')).toHaveLength(9);
    expect(await shrink({ seed: 1, cluster, scenario, faults: 'random', file: "it's.mjs" })).toMatchObject({
      keep: [],
      error: { message: 'mine' },
      command: expect.stringMatching(/--scenario 'it'\\''s.mjs' --seed 1 .* --keep none$/),
    });
  });

  test('shrinking keeps to the error that was found', async () => {
    const scenario = async ({ cluster: ring }) => {
      let failed = 0;
      for (let n = 0; n < 30; n++)
        failed += await ring
          .bucket('b')
          .put('k', n)
          .then(
            () => 0,
            () => 1,
          );
      if (failed >= 2) throw new Error('two');
      throw new Error('fewer');
    };
    const found = await shrink({ seed: 1, cluster, scenario, faults: 'random', faultKinds: ['failWrite'] });
    expect([found.error.message, found.keep.length]).toEqual(['two', 2]);
  });

  test('explore refuses a scenario that keeps state between runs', async () => {
    let runs = 0;
    const scenario = () => expect(runs++).toBeGreaterThan(0);
    await failure(explore({ cluster, scenario }), 'INVALID_ARGUMENT', /more than its seed/);
  });

  test.each([
    [{ faults: 'random', faultKinds: ['flood'] }, /kind of fault/],
    [{ faults: 'random', faultKinds: [] }, /at least one/],
    [{ keep: [1] }, /only with faults/],
    [{ faults: 'random', keep: [999] }, /fault 999, which did not begin/],
    [{ faults: 'random', scenario: undefined }, /need a scenario/],
  ])('%j is refused', (more, message) =>
    failure(
      play(() => {}, more),
      'INVALID_ARGUMENT',
      message,
    ),
  );
});

test('a run measures its calls', async () => {
  const scenario = async ({ cluster: ring }) => {
    const bucket = ring.bucket('b');
    const [{ node }] = bucket.preflist('k');
    await ring.stop(node);
    ring.faults.failWrite({ times: 1, applied: false });
    for (let n = 0; n < 4; n++) await bucket.put('k', n, { indexes: { n_int: 1 } }).catch(() => {});
    ring.faults.hold({ kind: 'handoff' });
    await ring.start(node);
    for (let planOffset = 0; planOffset < 8; planOffset++)
      pages.push(await bucket.query({ index: 'n_int', planOffset }));
  };
  const pages = [];
  const { measures, history } = await play(scenario, { consistency: 'eventual' });
  const short = pages.filter(({ keys }) => keys.length === 0).length;
  const waits = history
    .filter(({ kind }) => kind === 'put')
    .map(({ startMs, endMs }) => endMs - startMs)
    .sort((a, b) => a - b);
  expect(short).toBeGreaterThan(0);
  expect(measures).toMatchObject({
    availability: { gets: undefined, writes: 0.75, queries: 1 },
    staleness: { queries: short / 8 },
    coverSize: { p50: 3 },
    latencyMs: { writes: { p50: waits[1], max: waits[3] } },
  });
});
