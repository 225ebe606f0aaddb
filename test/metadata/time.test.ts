// The cluster's time, on a simulated machine whose wall clock can be set.
import { describe, expect, test } from 'vitest';
import { handleOf } from '../../lib/api/assemble.js';
import { withDefaults } from '../../lib/api/cluster-options.js';
import { assemble } from '../../lib/cluster/assemble.js';
import { seededRandom } from '../../lib/runtime/system.js';
import { LocalTransport } from '../../lib/runtime/runtime.js';
import { VirtualClock } from '../../lib/runtime/virtual-clock.js';
import { SimulatedDisk } from '../../lib/sim/disk.js';
import { Media } from '../../lib/sim/media.js';

const [MINUTE, HOUR, YEAR] = [60_000, 3_600_000, 365 * 86_400_000];

class Machine {
  clock = new VirtualClock();
  media = new Media();
  wrongByMs = 0;
  sleptMs = 0;
  #process;

  wallTime = () => this.clock.now() + this.sleptMs + this.wrongByMs;
  wait = (ms) => this.clock.sleep(ms);

  async open(options = {}) {
    const process = (this.#process = { isAlive: true });
    const after = (ms, callback) => this.clock.after(ms, () => process.isAlive && callback());
    const clock = {
      now: this.wallTime,
      elapsed: () => this.clock.elapsed(),
      suspended: () => this.sleptMs,
      after,
      yield: () => new Promise((resolve) => after(0, resolve)),
      isStarved: () => false,
    };
    const runtime = {
      clock,
      random: seededRandom(1),
      transport: new LocalTransport(),
      disk: new SimulatedDisk(this.media),
    };
    const modules = await assemble(runtime, withDefaults({ ringSize: 8, nodes: 4, antiEntropy: false, ...options }));
    await modules.lifecycle.open();
    modules.lifecycle.resumeJobs();
    this.cluster = handleOf(modules);
    return this.cluster.bucket('b');
  }

  kill() {
    this.#process.isAlive = false;
  }

  get warning() {
    return this.cluster.status().warnings.join();
  }

  /** A new object with a TTL of 200 ms is there just before that, and gone just after. */
  async expectTtlToLast(bucket) {
    await bucket.put('brief', 1, { ttlMs: 200 });
    expect((await bucket.get('brief')).expiresAt - this.wallTime()).toBeOneOf([199, 200, 201]);
    await this.wait(195);
    expect(await bucket.get('brief')).toBeDefined();
    await this.wait(10);
    expect(await bucket.get('brief')).toBeUndefined();
  }
}

const onMachine = (script) => async (given) => {
  const machine = new Machine();
  expect(await machine.clock.drive(script(machine, given), YEAR), 'the script ends').toBeDefined();
};

test(
  'a wall clock that is a year fast for one get expires nothing, and holds up no TTL, also after reopening',
  onMachine(async (machine) => {
    let bucket = await machine.open();
    await bucket.put('lasting', 1, { ttlMs: HOUR });
    machine.wrongByMs = YEAR;
    expect(await bucket.get('lasting')).toBeDefined();
    expect(machine.warning).toMatch(/31536000 s behind the wall clock/);
    machine.wrongByMs = 0;
    await machine.expectTtlToLast(bucket);
    expect(machine.warning).toBe('');
    await machine.cluster.close();
    bucket = await machine.open();
    await machine.expectTtlToLast(bucket);
    expect(await bucket.get('lasting')).toBeDefined();
  }),
);

describe.each([YEAR, MINUTE, -MINUTE, -YEAR])('after a jump of %i ms', (jumpMs) => {
  test.each([
    { end: 'close', isSetRight: false },
    { end: 'close', isSetRight: true },
    { end: 'kill', isSetRight: false },
    { end: 'kill', isSetRight: true },
  ])(
    'a TTL lasts its length through %o',
    onMachine(async (machine, { end, isSetRight }) => {
      let bucket = await machine.open();
      await bucket.put('k', 1, { ttlMs: 20_000 });
      machine.wrongByMs = jumpMs;
      await machine.expectTtlToLast(bucket);
      expect(machine.warning).toMatch(jumpMs > 0 ? /behind the wall/ : /ahead of the wall/);
      await machine.wait(2000);
      await (end === 'close' ? machine.cluster.close() : machine.kill());
      await machine.wait(10_000);
      if (isSetRight) machine.wrongByMs = 0;
      bucket = await machine.open();
      expect(machine.warning === '').toBe(isSetRight);
      await machine.wait(19_990 - machine.clock.elapsed());
      expect(await bucket.get('k')).toBeDefined();
      await machine.wait(20);
      expect(await bucket.get('k')).toBeUndefined();
    }),
  );
});

describe('an object stays gone across a kill and a clock that is a minute slow, once it was', () => {
  const byTag = { index: 'tag_bin', eq: 'x' };
  test.each([
    { name: 'missed by a get', look: async (bucket) => expect(await bucket.get('k')).toBeUndefined() },
    { name: 'left out of a query', look: async (bucket) => expect((await bucket.query(byTag)).keys).toEqual([]) },
    { name: 'left out of a count', look: async (bucket) => expect(await bucket.count({ index: '$key' })).toBe(0) },
    {
      name: 'left out of a query by key',
      look: async (bucket) => expect((await bucket.query({ ...byTag, keys: ['k'] })).keys).toEqual([]),
    },
    { name: 'missed by an update', look: (bucket) => expect(bucket.update('k', () => 2)).rejects.toThrow(/missing/) },
  ])(
    '$name',
    onMachine(async (machine, { look }) => {
      const bucket = await machine.open();
      await bucket.put('k', 1, { ttlMs: 200, indexes: { tag_bin: 'x' } });
      await machine.wait(201);
      await look(bucket);
      machine.kill();
      machine.wrongByMs = -MINUTE;
      expect(await (await machine.open()).get('k')).toBeUndefined();
    }),
  );
});

test(
  'reopening at once after a kill cuts no TTL short',
  onMachine(async (machine) => {
    let bucket = await machine.open();
    await bucket.put('k', 1, { ttlMs: 1000 });
    await machine.expectTtlToLast(bucket);
    machine.kill();
    bucket = await machine.open();
    await machine.wait(995 - machine.clock.elapsed());
    expect(await bucket.get('k')).toBeDefined();
    expect(machine.warning).toBe('');
  }),
);

test(
  'time that the machine spends asleep counts',
  onMachine(async (machine) => {
    const bucket = await machine.open();
    await bucket.put('k', 1, { ttlMs: HOUR });
    machine.sleptMs = 2 * HOUR;
    expect(await bucket.get('k')).toBeUndefined();
    expect(machine.warning).toBe('');
  }),
);

test(
  'filters, conditions and rows see expiries by the wall clock',
  onMachine(async (machine) => {
    const bucket = await machine.open();
    machine.wrongByMs = YEAR;
    await bucket.put('k', 1, { ttlMs: HOUR });
    const soon = { expiresAt: { $gt: machine.wallTime(), $lt: machine.wallTime() + 2 * HOUR } };
    const { rows } = await bucket.query({ index: '$key', filter: soon, metadata: true });
    expect(rows[0].metadata.expiresAt).toBe((await bucket.get('k')).expiresAt);
    expect((await bucket.update('k', () => 2, { if: soon })).expiresAt).toBe(rows[0].metadata.expiresAt);
    expect(await (await bucket.deleteWhere({ index: '$key', filter: soon })).done).toMatchObject({ changed: 1 });
  }),
);

test.each([YEAR, -YEAR])(
  'accepting a jump of %i ms ends the warning for good, and moves no expiry',
  onMachine(async (machine, jumpMs) => {
    const first = await machine.open();
    machine.wrongByMs = jumpMs;
    await first.put('k', 1, { ttlMs: HOUR });
    const { expiresAt } = await first.get('k');
    for (const options of [{}, { acceptClock: true }, {}]) {
      const wasWarning = machine.warning !== '';
      await machine.cluster.close();
      const bucket = await machine.open(options);
      expect(machine.warning !== '').toBe(wasWarning && !options.acceptClock);
      expect((await bucket.get('k')).expiresAt).toBe(expiresAt);
      await machine.expectTtlToLast(bucket);
    }
  }),
);

test(
  'an expiry is shown and filtered on although the wall clock puts it before 1970',
  onMachine(async (machine) => {
    const bucket = await machine.open();
    machine.wrongByMs = -100 * YEAR;
    await bucket.put('k', 1, { ttlMs: MINUTE });
    expect((await bucket.get('k')).expiresAt).toBe(machine.wallTime() + MINUTE);
    expect(await bucket.count({ filter: { expiresAt: { $exists: true } } })).toBe(1);
  }),
);
