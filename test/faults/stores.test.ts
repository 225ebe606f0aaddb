import { describe, expect, test } from 'vitest';
import { backends, openOnDisk } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { expectExact, expectHealed, loaded, nothingRepaired, record, statesOf } from '../support/healing.js';
import { holdersOf, inScenario, keysUpTo, NODES, putAll, tagged } from './scene.js';

describe('disk errors', () => {
  const errors = ['ENOSPC', 'EDQUOT', 'EROFS', 'EACCES', 'EIO'].map((error) => ({ error }));
  test.each(errors)(
    '$error on one node is survived',
    inScenario(async ({ cluster, faults, bucket, primaries }, { error }) => {
      await putAll(bucket, keysUpTo(20), { w: 3 });
      await cluster.settle();
      const fault = faults.disk(primaries[0], { error });
      expect((await bucket.query(tagged)).keys).toEqual(keysUpTo(20));
      expect(fault.hits > 0, 'reads fail').toBe(error === 'EIO');
      await bucket.put('k', 1);
      expect(fault.hits).toBeGreaterThan(0);
      expect(await holdersOf(bucket, 'k')).not.toContain(primaries[0]);
      fault.heal();
      await cluster.settle();
      expect(await holdersOf(bucket, 'k')).toEqual(primaries);
    }),
  );

  test(
    'a disk fault is bounded like any other',
    inScenario(async ({ faults, bucket }) => {
      const twice = faults.disk('n1', { error: 'ENOSPC', after: 1, times: 2 });
      const never = faults.disk('n2', { error: 'EIO', probability: 0 });
      for (const key of keysUpTo(30)) await bucket.put(key, 1);
      expect([twice.hits, never.hits]).toEqual([2, 0]);
    }),
  );

  test.each(backends)('a full disk refuses writes, keeps reads and needs no reopening, $name', async ({ open }) => {
    const scene = await loaded({ count: 30, open });
    const { cluster, bucket } = scene;
    await cluster.settle();
    const lost = record(cluster, 'storeLost');
    for (const node of NODES) cluster.faults.disk(node, { error: 'ENOSPC' });
    await failure(bucket.put('refused', 1), 'QUORUM_UNMET', /ENOSPC/);
    await expectExact(scene);
    cluster.faults.healAll();
    await cluster.bucket('other').put('accepted', 1);
    await expectHealed(scene);
    expect(lost).toEqual([]);
  });
});

describe('crashes', () => {
  const cases = [
    { lose: undefined, sync: false, isLost: false },
    { lose: 'nothing', sync: false, isLost: false },
    { lose: 'unsynced', sync: true, isLost: false },
    { lose: 'unsynced', sync: false, isLost: true },
    { lose: 'disk', sync: true, isLost: true },
  ];

  async function crashAndReturn(cluster, { lose, isLost }) {
    const bucket = cluster.bucket('things');
    const lost = record(cluster, 'storeLost');
    await putAll(bucket, keysUpTo(20), { w: 3 });
    expect((await cluster.faults.crash('n2', { lose })).hits).toBe(1);
    cluster.faults.healAll();
    expect((await bucket.query(tagged)).keys).toEqual(keysUpTo(20));
    expect(statesOf(cluster).n2).not.toBe('up');
    await cluster.start('n2');
    await cluster.settle();
    expect(lost.map(({ node }) => node)).toEqual(isLost ? ['n2'] : []);
    for (const key of keysUpTo(20)) expect(await holdersOf(bucket, key)).toHaveLength(3);
  }

  test.each(cases)('on a real store: %o', async (given) => {
    await crashAndReturn(await openOnDisk({ ringSize: 8, sync: given.sync, seed: 1 }), given);
  });

  test.each(cases)('on a simulated one: %o', (given) =>
    inScenario(({ cluster }) => crashAndReturn(cluster, given), { sync: given.sync })(),
  );

  test(
    'a receiver that loses unsynced writes just after a handoff loses nothing',
    inScenario(
      async ({ cluster, faults, bucket }) => {
        await bucket.setProps({ nVal: 1 });
        await cluster.settle();
        await putAll(bucket, keysUpTo(60));
        await cluster.join('n6');
        await cluster.settle();
        await faults.crash('n6', { lose: 'unsynced' });
        await cluster.start('n6');
        expect((await bucket.query(tagged)).keys).toEqual(keysUpTo(60));
      },
      { sync: false },
    ),
  );
});

describe('corruption', () => {
  const cases = ['object', 'entries'].flatMap((part) => [false, true].map((silent) => ({ part, silent })));
  test.each(cases)(
    'repair undoes %o',
    inScenario(async ({ cluster, faults, bucket, primaries }, options) => {
      await putAll(bucket, ['k'], { w: 3 });
      await cluster.settle();
      const before = await bucket.inspect('k');
      const lost = record(cluster, 'storeLost');
      expect((await faults.corrupt(bucket, 'k', { node: primaries[0], ...options })).hits).toBe(1);
      const { objectsRepaired, entriesRepaired } = await cluster.repair();
      await cluster.settle();
      expect(objectsRepaired + entriesRepaired + lost.length).toBeGreaterThan(0);
      expect(await bucket.inspect('k')).toEqual(before);
      expect(await cluster.repair()).toEqual(nothingRepaired);
    }),
  );

  test.each([{ part: 'object' }, { part: 'entries' }])(
    'a garbled $part is never served',
    inScenario(async ({ faults, bucket, primaries }, { part }) => {
      await putAll(bucket, ['k'], { w: 3 });
      await faults.corrupt(bucket, 'k', { node: primaries[0], part });
      expect((await bucket.get('k')).value).toBe('k');
      for (let planOffset = 0; planOffset < 16; planOffset++) {
        expect((await bucket.query({ ...tagged, planOffset })).keys).toEqual(['k']);
      }
    }),
  );

  test(
    'what a node does not hold is not hit',
    inScenario(async ({ faults, bucket, primaries, outsider }) => {
      expect((await faults.corrupt(bucket, 'k', { node: primaries[0], part: 'object' })).hits).toBe(0);
      await putAll(bucket, ['k'], { w: 3 });
      expect((await faults.corrupt(bucket, 'k', { node: outsider, part: 'entries' })).hits).toBe(0);
    }),
  );
});
