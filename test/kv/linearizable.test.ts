// What a get, a condition or an update has shown never vanishes.
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { simulate } from 'ringdex/sim';
import { describe, expect, test, vi } from 'vitest';
import { inScenario, NODES } from '../faults/scene.js';
import { openOnDisk, primariesOf, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';

/** Leaves a put of 'k' on the first primary alone, which is cut off until the returned fault is healed. */
async function failHalfway({ faults, bucket, primaries: [lonely] }, value, options = {}) {
  const split = faults.partition([[lonely], NODES.filter((node) => node !== lonely)]);
  const error = await bucket.put('k', value, { via: lonely, ...options }).catch((reason) => reason);
  expect(error.outcome).toBe('unknown');
  expect((await bucket.inspect('k'))[0].siblings).toMatchObject([{ value }]);
  return split;
}

/** Keeps the replicas from agreeing by themselves. */
const stopHealing = ({ faults }) => faults.drop({ kind: 'handoff' });

test(
  'a lock that a cut-off primary holds in doubt gets one holder',
  inScenario(async (scene) => {
    const { bucket, primaries } = scene;
    const [lonely, other] = primaries;
    const split = await failHalfway(scene, 'ann', { ifAbsent: true });
    const retry = await bucket.put('k', 'ann', { ifAbsent: true, via: lonely }).catch((error) => error);
    expect(retry).toMatchObject({ code: 'QUORUM_UNMET', outcome: 'not-applied' });
    await failure(bucket.get('k', { via: lonely }), 'QUORUM_UNMET', /in doubt/);
    await bucket.put('k', 'bob', { ifAbsent: true, via: other });
    split.heal();
    await scene.cluster.settle();
    expect((await bucket.get('k')).value).toBe('bob');
  }),
);

describe('a write in doubt stays, although its only holder is then lost, once it is shown by', () => {
  const refused = (write) => failure(write, 'CONDITION_FAILED');
  test.each([
    { name: 'a get', show: async (bucket) => expect((await bucket.get('k')).value).toBe('new') },
    { name: 'a get of every replica', show: (bucket) => bucket.get('k', { r: 3 }) },
    { name: 'a condition', show: (bucket) => refused(bucket.put('k', 'other', { ifAbsent: true })) },
    {
      name: 'a condition in bulk',
      show: (bucket) => refused(bucket.putMany([{ key: 'k', value: 0, ifAbsent: true }])),
    },
    { name: 'an update', show: (bucket) => refused(bucket.update('k', (value) => value, { if: { value: 'old' } })) },
  ])(
    '$name',
    inScenario(async (scene, { show }) => {
      const { cluster, faults, bucket, primaries, sleep } = scene;
      stopHealing(scene);
      (await failHalfway(scene, 'new')).heal();
      await sleep(5000);
      await show(bucket);
      expect(cluster.metrics().counters.settledWrites).toBe(1);
      await faults.crash(primaries[0], { lose: 'disk' });
      expect(await bucket.get('k')).toMatchObject({ value: 'new', generation: 1 });
    }),
  );

  test(
    'the refusal of a unique index',
    inScenario(async (scene) => {
      const { faults, bucket, primaries } = scene;
      await bucket.createIndex('email_bin', { unique: true });
      const indexes = { email_bin: 'a' };
      stopHealing(scene);
      // The mapping is stored, and the object reaches one primary.
      const { vnode } = bucket.preflist('k')[0];
      const drops = [1, 2].map((step) => faults.drop({ kind: 'put', vnode: (vnode + step) % 16 }));
      expect((await failure(bucket.put('k', 'new', { indexes }), 'QUORUM_UNMET')).outcome).toBe('unknown');
      for (const drop of drops) drop.heal();
      await scene.sleep(5000);
      expect((await failure(bucket.put('rival', 1, { indexes }), 'CONFLICT')).holder).toBe('k');
      await faults.crash(primaries[0], { lose: 'disk' });
      expect((await bucket.get('k')).value).toBe('new');
    }),
  );
});

test(
  'a get does not show a write under way that then fails',
  inScenario(async ({ faults, bucket, primaries: [first], sleep }) => {
    await bucket.put('k', 'old');
    const others = NODES.filter((node) => node !== first);
    const drops = others.map((to) => faults.drop({ kind: 'put', to }));
    const putting = bucket.put('k', 'new').catch((error) => error.outcome);
    await sleep(100);
    const shown = await bucket.get('k').then(
      ({ value }) => value,
      () => 'nothing',
    );
    expect([await putting, shown]).toEqual(['unknown', 'nothing']);
    expect(drops.some(({ hits }) => hits > 0)).toBe(true);
  }),
);

test(
  'a key that is not in doubt is read without a write, although its partition has one that is',
  inScenario(async (scene) => {
    const { cluster, bucket, primaries } = scene;
    const neighbour = Array.from({ length: 200 }, (_, n) => `n${n}`).find(
      (key) => bucket.partitionOf(key) === bucket.partitionOf('k'),
    );
    await bucket.put(neighbour, 'safe');
    await failHalfway(scene, 'new');
    expect((await bucket.get(neighbour, { via: primaries[0] })).value).toBe('safe');
    expect(cluster.metrics().counters.settledWrites).toBe(0);
  }),
);

test(
  'an object that a get has shown as expired is not brought back by a write in doubt',
  inScenario(async (scene) => {
    const { cluster, bucket, primaries, sleep } = scene;
    await bucket.put('k', 'brief', { ttlMs: 20_000 });
    const split = await failHalfway(scene, 'lasting');
    await sleep(20_000);
    expect(await bucket.get('k', { via: primaries[1] })).toBeUndefined();
    split.heal();
    await cluster.settle();
    expect(await bucket.get('k')).toBeUndefined();
  }),
);

test(
  'the generation does not go down when a put can read no current replica',
  inScenario(async ({ cluster, bucket, primaries }) => {
    for (let n = 0; n < 5; n++) await bucket.put('k', n);
    for (const node of primaries) await cluster.stop(node);
    const { generation } = await bucket.put('k', 'blind');
    expect(generation).toBeGreaterThan(5);
    for (const node of primaries) await cluster.start(node);
    expect((await bucket.put('k', 'next')).generation).toBe(generation + 1);
  }),
);

/** Whether the calls can be put in an order that a register allows. One whose outcome is unknown may come late or never. */
function isLinearizable(calls, state?, seen = new Set()) {
  if (calls.every(({ end }) => end === Infinity)) return true;
  const visit = `${state} ${calls.map(({ id }) => id).join()}`;
  if (seen.has(visit)) return false;
  seen.add(visit);
  const horizon = Math.min(...calls.map(({ end }) => end));
  return calls.some((call) => {
    if (call.start > horizon || !call.allows(state)) return false;
    const rest = calls.filter((other) => other !== call);
    return isLinearizable(rest, 'writes' in call ? call.writes : state, seen);
  });
}

async function randomCall(bucket, id, random) {
  const options = { via: NODES[Math.floor(random() * NODES.length)] };
  const kind = ['get', 'get', 'put', 'ifAbsent', 'delete'][Math.floor(random() * 5)];
  const isAbsent = (state) => state === undefined;
  const write = { allows: kind === 'ifAbsent' ? isAbsent : () => true, writes: kind === 'delete' ? undefined : id };
  try {
    if (kind === 'get') {
      const object = await bucket.get('k', options);
      return { allows: (state) => state === object?.value };
    }
    await (kind === 'delete'
      ? bucket.delete('k', options)
      : bucket.put('k', id, { ...options, ifAbsent: kind !== 'put' }));
    return write;
  } catch (error) {
    if (error.code === 'CONDITION_FAILED') return { allows: (state) => !isAbsent(state) };
    return error.outcome === 'unknown' ? { ...write, end: Infinity } : undefined;
  }
}

test('one key is linearizable under splits and lost messages', async () => {
  const totals = { unknown: 0, settled: 0 };
  for (let seed = 1; seed <= 90; seed++) {
    const calls = [];
    const { paths } = await simulate({
      seed,
      cluster: { ringSize: 8, timeoutMs: 400, antiEntropy: false },
      async scenario({ cluster, sleep, random }) {
        const bucket = cluster.bucket('things');
        let [ticks, ids, isOver] = [0, 0, false];
        const client = async () => {
          for (let turn = 0; turn < 12; turn++) {
            const [id, start] = [++ids, ++ticks];
            const call = await randomCall(bucket, id, random);
            if (call) calls.push({ id, start, end: ++ticks, ...call });
            await sleep(random() * 100);
          }
        };
        const nemesis = async () => {
          for (cluster.faults.drop({ kind: 'handoff', probability: 0.9 }); ; await sleep(20)) {
            if (isOver) return;
            const few = NODES.filter(() => random() < 0.3).slice(0, 2);
            using _fault =
              few.length > 0 && random() < 0.5
                ? cluster.faults.partition([few, NODES.filter((node) => !few.includes(node))])
                : cluster.faults.drop({ kind: 'put', probability: 0.93 });
            await sleep(200 + random() * 600);
          }
        };
        void nemesis();
        await Promise.all([client(), client(), client()]);
        isOver = true;
      },
    });
    expect(isLinearizable(calls), `seed ${seed}`).toBe(true);
    totals.unknown += calls.filter(({ end }) => end === Infinity).length;
    totals.settled += paths.settledWrites;
  }
  expect(totals.unknown).toBeGreaterThan(60);
  expect(totals.settled).toBeGreaterThan(10);
});

describe('after an unclean end, with some disks missing', () => {
  /** Reopens a cluster that could not settle a failed write, without the last `missing` primaries of 'k'. */
  async function reopenWithout(missing) {
    const [dir, disks] = [tempDir(), tempDir()];
    const nodeDirs = Object.fromEntries(NODES.map((node) => [node, join(disks, node)]));
    const first = await openOnDisk({ dir, nodeDirs, ringSize: 8 });
    await first.bucket('b').put('k', 'stored');
    const absent = primariesOf(first.bucket('b'), 'k').slice(-missing);
    const dropped = first.faults.drop({ kind: 'put' });
    await first.stop(absent[0]);
    const stopper = new AbortController();
    const lost = failure(first.bucket('b').put('k', 'lost', { signal: stopper.signal }), 'ABORTED');
    await vi.waitUntil(() => dropped.hits > 0, { timeout: 60_000, interval: 1 });
    stopper.abort();
    expect((await lost).outcome).toBe('unknown');
    await first.close();
    for (const node of absent) renameSync(nodeDirs[node], `${nodeDirs[node]}-away`);
    return { cluster: await openOnDisk({ dir, nodeDirs }), absent };
  }

  test('two replicas that agree are read without a write, and the third is no longer current', async () => {
    const { cluster, absent } = await reopenWithout(1);
    expect((await cluster.bucket('b').get('k')).value).toBe('stored');
    expect(cluster.metrics().counters.settledWrites).toBe(0);
    expect((await cluster.bucket('b').inspect('k')).find(({ node }) => node === absent[0]).current).toBe(false);
  });

  test('what one replica alone shows is first stored on another node, once', async () => {
    const { cluster } = await reopenWithout(2);
    for (let gets = 0; gets < 2; gets++) expect((await cluster.bucket('b').get('k')).value).toBe('stored');
    const holders = (await cluster.bucket('b').inspect('k')).filter(({ siblings }) => siblings.length > 0);
    expect(holders.length).toBeGreaterThan(1);
    expect(cluster.metrics().counters.settledWrites).toBe(1);
  });
});

describe('a write in doubt is not shown between the read and the write of', () => {
  test.each([
    { name: 'an update whose write is slow', slow: { kind: 'put' } },
    { name: 'an update whose read is slow', slow: { kind: 'get', phase: 'reply', times: 1 } },
    { name: 'an update whose mapping is slow', slow: { kind: 'put' }, isMapped: true },
  ])(
    '$name',
    inScenario(async (scene, { slow, isMapped }) => {
      const { cluster, faults, bucket, primaries, sleep } = scene;
      if (isMapped) await bucket.createIndex('name_bin', { lookup: true });
      await bucket.put('k', 'old');
      const stalled = stopHealing(scene);
      const split = await failHalfway(scene, 'doubtful');
      const delay = faults.delay({ ...slow, ms: 20_000 });
      const options = { via: primaries[1], timeoutMs: 300_000, addIndexes: { name_bin: 'x' } };
      const updating = bucket.update('k', (value) => `${value}!`, options);
      await sleep(100);
      delay.heal();
      expect(delay.hits).toBeGreaterThan(0);
      split.heal();
      stalled.heal();
      await cluster.settle({ timeoutMs: 10_000 }).catch(() => {});
      const shown = (await bucket.get('k', { timeoutMs: 300_000 })).value;
      expect([shown, `${shown}!`]).toContain((await updating).value);
    }),
  );
});
