import { describe, expect, test, vi } from 'vitest';
import { handleOf } from '../../lib/api/assemble.js';
import { decodeState } from '../../lib/metadata/format.js';
import { StoreError } from '../../lib/runtime/store.js';
import { Rng } from '../../lib/sim/rng.js';
import { Media } from '../../lib/sim/media.js';
import { World } from '../../lib/sim/world.js';
import { failure } from '../support/errors.js';

const options = { nodes: 4, ringSize: 8, timeoutMs: 400, antiEntropy: false };

async function inWorld(quirks, script) {
  const world = new World(new Rng(1), quirks);
  const ended = await world.clock.drive(script(world), 3_600_000).finally(() => world.kill(false));
  expect(ended).toBeDefined();
}

test('a slow save of the metadata does not use up the timeout of a write that has met one lost message', () =>
  inWorld({ slowness: 1024, msPerPair: 0, pairsMax: Infinity }, async (world) => {
    const cluster = handleOf(await world.open(options));
    const bucket = cluster.bucket('b');
    await cluster.stop('n4');
    for (let key = 0; key < 20; key++) {
      const lost = cluster.faults.drop({ kind: 'get', times: 1 });
      await bucket.put(`k${key}`, key);
      expect(lost.hits).toBe(1);
    }
    expect(await bucket.count({ index: '$key' })).toBe(20);
  }));

test.each([
  ['leave', undefined],
  ['remove', expect.any(String)],
])('a crash just after the metadata has recorded a %s does not leave the store there for ever', (how, keptAs) =>
  inWorld(undefined, async (world) => {
    const first = await world.open(options);
    const cluster = handleOf(first);
    await cluster.bucket('b').put('k', 1);
    await new Promise((crashed) => {
      vi.spyOn(first.disk, 'discardStore').mockImplementation(() => new Promise(() => crashed()));
      void cluster[how]('n4').then(() => cluster.settle());
    });
    world.kill(false);
    expect(world.media.diskStates.has('n4')).toBe(true);

    const second = await world.open(options);
    const discard = vi.spyOn(second.disk, 'discardStore');
    const reopened = handleOf(second);
    await reopened.settle();
    await reopened.settle();
    expect(discard.mock.calls).toEqual([['n4', keptAs]]);
    expect([...world.media.diskStates.keys()].sort()).toEqual(['n1', 'n2', 'n3']);
    expect((await reopened.bucket('b').get('k')).value).toBe(1);
  }),
);

describe('while the store of a node that has left cannot be cleared away', () => {
  async function departure(world) {
    const modules = await world.open(options);
    const cluster = handleOf(modules);
    vi.spyOn(modules.disk, 'discardStore').mockRejectedValue(new StoreError('failed', 'EIO'));
    await cluster.leave('n4');
    await cluster.settle();
    return cluster;
  }

  test('its name in another case cannot join', () =>
    inWorld(undefined, async (world) => {
      await failure((await departure(world)).join('N4'), 'INVALID_ARGUMENT', /n4/);
    }));

  test('a backup does not take that task over', () =>
    inWorld(undefined, async (world) => {
      const copy = new Media();
      world.media.backups.set('copy', copy);
      await (await departure(world)).backup('copy');
      expect(decodeState(world.media.metadata.get(undefined)).departed).toHaveLength(1);
      expect(decodeState(copy.metadata.get(undefined)).departed).toBeUndefined();
    }));

  test('a directory that a later opening gives the same name is left alone', () =>
    inWorld(undefined, async (world) => {
      await departure(world);
      world.kill(false);
      const modules = await world.open(options);
      Object.assign(modules.disk, { nodeDirs: new Map([['n4', '/elsewhere']]) });
      await handleOf(modules).settle();
      expect(world.media.diskStates.has('n4')).toBe(true);
    }));
});
