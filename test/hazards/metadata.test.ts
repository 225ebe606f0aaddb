import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { describe, expect, test } from 'vitest';
import { decodeState } from '../../lib/metadata/format.js';
import { decodeRecord, encodeRecord } from '../../lib/object/record.js';
import { SLOT_PREFIX_BYTES } from '../../lib/vnode/keys.js';
import { copyOf, withLevel } from '../format/files.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { nextEvent, nothingRepaired, record, statesOf } from '../support/healing.js';
import { block, unblock } from './blocking.js';
import { ALL, FURNISHED, furnish, furnishingsOf, NUMBERS, numbered } from './furnishings.js';
import { otherProcess } from './other-process.js';
import { expectExact, FOUR_NODES, itemsOf, written } from './scene.js';

const NODES = ['n1', 'n2', 'n3', 'n4'];
const controlOf = (dir) => join(dir, 'ringdex.control');
const copyIn = (dir, node) => join(dir, node, 'ringdex.metadata');
const keptIn = (dir) => readdirSync(dir).filter((name) => name.startsWith('ringdex.kept-'));
const storesLost = (cluster) => cluster.metrics().counters.storesLost;
const edit = (change) => (path) => writeFileSync(path, change(readFileSync(path, 'utf8')));

function transplant(node, from, to) {
  rmSync(join(to, node), { recursive: true });
  cpSync(join(from, node), join(to, node), { recursive: true });
}

async function during(dir, work) {
  const cluster = await openOnDisk({ dir });
  await work(cluster, cluster.bucket('b'));
  await cluster.close();
}

describe('a control file that is put back', () => {
  test('from an earlier close is outdated, and the next 100 puts and deletes all take effect', async () => {
    const items = itemsOf(100);
    const dir = await written(items.slice(0, 10), FOUR_NODES);
    const earlier = readFileSync(controlOf(dir));
    await written(items, { dir });
    writeFileSync(controlOf(dir), earlier);

    const cluster = await openOnDisk({ dir });
    expect(await nextEvent(cluster, 'metadataRecovered')).toEqual({ controlFile: 'outdated' });
    const changed = items.slice(50).map((item) => ({ ...item, value: 'changed' }));
    await cluster.bucket('b').putMany(changed);
    await Promise.all(items.slice(0, 50).map(({ key }) => cluster.bucket('b').delete(key)));
    await expectExact(cluster, changed);
    expect(await cluster.repair()).toEqual(nothingRepaired);
    expect(storesLost(cluster)).toBe(0);
  });

  test('from before a join and a leave gives the new ring, and the same count under every plan', async () => {
    const items = itemsOf(100);
    const dir = await written(items.slice(0, 50), FOUR_NODES);
    const earlier = readFileSync(controlOf(dir));
    let owners;
    await during(dir, async (cluster, bucket) => {
      await cluster.join('n5');
      await cluster.leave('n1');
      await cluster.settle();
      await bucket.putMany(items.slice(50));
      owners = cluster.ring.owners;
    });
    writeFileSync(controlOf(dir), earlier);

    const cluster = await openOnDisk({ dir });
    expect(cluster.ring.owners).toEqual(owners);
    expect(statesOf(cluster)).toEqual({ n2: 'up', n3: 'up', n4: 'up', n5: 'up' });
    await expectExact(cluster, items);
  });
});

const LOSSES = [
  ['deleted', 'missing', (path) => rmSync(path)],
  ['emptied', 'damaged', edit(() => '')],
  ['changed by one bit to a newer format', 'damaged', edit((text) => text.replace('ringdex 2', 'ringdex 3'))],
];

describe('a control file that is lost or damaged', () => {
  async function expectRecoveredFrom(source, losses) {
    for (const [name, controlFile, harm] of losses) {
      const dir = copyOf(source);
      harm(controlOf(dir));
      const cluster = await openOnDisk({ dir });
      expect(await nextEvent(cluster, 'metadataRecovered'), name).toEqual({ controlFile });
      expect(decodeState(readFileSync(controlOf(dir))), name).toBeDefined();
      expect(await furnishingsOf(cluster), name).toEqual(FURNISHED);
      expect(storesLost(cluster), name).toBe(0);
      await cluster.close();
    }
  }

  test('is recovered from the nodes after a close, and the event says so', async () => {
    const dir = tempDir();
    const cluster = await openOnDisk({ dir, ...FOUR_NODES });
    await furnish(cluster);
    await cluster.close();
    await expectRecoveredFrom(dir, LOSSES);
  });

  test('is recovered after a SIGKILL, with its props, types, indexes and jobs', async () => {
    const [dir, other] = [tempDir(), otherProcess()];
    expect(await other.call('open', { dir, sync: false, ...FOUR_NODES })).toBe('opened');
    expect(await other.call('furnish')).toBeUndefined();
    await other.kill();
    await expectRecoveredFrom(dir, LOSSES.slice(0, 2));
  });

  test('is recovered from the one intact copy, and not from the older copy of a node that was stopped', async () => {
    const dir = await written([], FOUR_NODES);
    await during(dir, async (cluster, bucket) => {
      await cluster.stop('n1');
      await bucket.setProps({ r: 2 });
    });
    for (const path of [controlOf(dir), copyIn(dir, 'n2')]) rmSync(path);
    writeFileSync(copyIn(dir, 'n3'), 'ringdex 7 0\n');
    const cluster = await openOnDisk({ dir });
    expect((await cluster.bucket('b').props()).r).toBe(2);
    await cluster.close();
    for (const node of NODES) expect(readFileSync(copyIn(dir, node))).toEqual(readFileSync(controlOf(dir)));
  });

  test("gives way to the nodes if it is another cluster's, even with a higher version", async () => {
    const items = itemsOf(20);
    const dir = await written(items, FOUR_NODES);
    const stranger = await written([], { dir: await written([], { nodes: 2, ringSize: 16 }) });
    cpSync(controlOf(stranger), controlOf(dir));
    await expectExact(await openOnDisk({ dir }), items);
  });
});

test('a sound cluster opens with no metadataRecovered event, even if the copies of all its nodes are gone', async () => {
  const dir = await written([], FOUR_NODES);
  for (const node of NODES) rmSync(copyIn(dir, node));
  const cluster = await openOnDisk({ dir });
  const events = record(cluster, 'metadataRecovered');
  await cluster.settle();
  await cluster.close();
  expect(events).toEqual([]);
  for (const node of NODES) expect(readFileSync(copyIn(dir, node))).toEqual(readFileSync(controlOf(dir)));
});

test('a node that cannot take its copy fails no call, and status() says so until it can', async () => {
  const dir = tempDir();
  const cluster = await openOnDisk({ dir, ...FOUR_NODES });
  await block(copyIn(dir, 'n2'));
  await cluster.bucket('b').setProps({ r: 2 });
  expect(cluster.status().warnings).toEqual([expect.stringMatching(/^n2 has no current copy of the metadata/)]);
  unblock(copyIn(dir, 'n2'));
  await cluster.bucket('b').setProps({ r: 3 });
  expect(cluster.status().warnings).toEqual([]);
});

describe('a store that is ahead', () => {
  const items = itemsOf(40);
  const rewritten = items.map((item) => ({ ...item, value: 'elsewhere' }));

  async function expectRebuilt(dir, expected, cause) {
    const cluster = await openOnDisk({ dir });
    expect(await nextEvent(cluster, 'storeLost')).toMatchObject({ node: 'n2', cause, partitionsLost: [] });
    await expectExact(cluster, expected);
    await cluster.settle();
    expect(await cluster.repair()).toEqual(nothingRepaired);
    await expectExact(cluster, expected);
    expect(storesLost(cluster)).toBe(1);
  }

  test('of every copy of the metadata, with others, keeps the cluster shut until the latest is put back', async () => {
    const dir = await written(items, FOUR_NODES);
    const earlier = readFileSync(controlOf(dir));
    await written(rewritten, { dir });
    const latest = readFileSync(controlOf(dir));
    for (const path of [controlOf(dir), ...NODES.map((node) => copyIn(dir, node))]) writeFileSync(path, earlier);
    await failure(openCluster({ dir }), 'CORRUPT', /n1, n2, n3, n4 are ahead of every copy of the metadata/);
    expect(readFileSync(controlOf(dir))).toEqual(earlier);

    writeFileSync(controlOf(dir), latest);
    const cluster = await openOnDisk({ dir });
    await expectExact(cluster, rewritten);
    expect(storesLost(cluster)).toBe(0);
  });

  test('of every copy of the metadata, alone, is set aside and rebuilt', async () => {
    const dir = await written(items, FOUR_NODES);
    transplant('n2', await written(rewritten, { dir: copyOf(dir) }), dir);
    rmSync(copyIn(dir, 'n2'));
    await expectRebuilt(dir, items, expect.stringContaining('ahead'));
    expect(keptIn(dir)).toHaveLength(1);
  });

  test('because it is from a copy of the cluster that has diverged is set aside and rebuilt', async () => {
    const dir = await written(items, FOUR_NODES);
    const copy = await written(rewritten, { dir: await written(rewritten, { dir: copyOf(dir) }) });
    await written(items, { dir });
    transplant('n2', copy, dir);
    await expectRebuilt(dir, items, expect.stringContaining('another copy of the cluster'));
    expect(keptIn(dir)).toHaveLength(1);
  });

  test.each([
    ['another seed', 2],
    ['the same seed', 1],
  ])('because it is from another cluster, made with %s, is rebuilt', async (_name, seed) => {
    const dir = await written(items, FOUR_NODES);
    transplant('n2', await written(rewritten, { dir: await written(items, { ...FOUR_NODES, seed }) }), dir);
    await expectRebuilt(dir, items, expect.any(String));
  });

  test('with its copy of the metadata shows that all the others were rolled back, and none of them is read', async () => {
    const dir = await written(items, FOUR_NODES);
    const earlier = copyOf(dir);
    transplant('n2', await written(rewritten, { dir }), earlier);
    const cluster = await openOnDisk({ dir: earlier });
    expect(statesOf(cluster)).toEqual({ n1: 'stopped', n2: 'up', n3: 'stopped', n4: 'stopped' });
    await failure(cluster.bucket('b').query({ index: 'tag_bin' }), 'COVERAGE_INCOMPLETE');
    const reads = await Promise.allSettled(items.map(({ key }) => cluster.bucket('b').get(key)));
    expect(new Set(reads.map(({ value, reason }) => value?.value ?? reason.code))).toEqual(
      new Set(['elsewhere', 'COVERAGE_INCOMPLETE']),
    );
  });

  test('by the stamp of one record does not confirm a write that it would not keep, and is rebuilt', async () => {
    const dir = await written(items, FOUR_NODES);
    await withLevel(join(dir, 'n2'), async (level) => {
      for (const [key, value] of await level.iterator({ gte: Buffer.from('o'), lt: Buffer.from('p') }).all()) {
        const id = key.toString().slice(SLOT_PREFIX_BYTES);
        await level.put(key, encodeRecord(id, { ...decodeRecord(value), seqNo: 2 ** 45 }));
      }
    });
    const cluster = await openOnDisk({ dir, antiEntropy: false });
    const [bucket, lost] = [cluster.bucket('b'), nextEvent(cluster, 'storeLost')];
    const { key, indexes } = items.find((item) => bucket.preflist(item.key).some(({ node }) => node === 'n2'));
    await bucket.put(key, 'changed', { indexes });
    expect(await lost).toMatchObject({ node: 'n2', cause: expect.stringContaining('ahead') });
    await cluster.settle();
    expect((await bucket.inspect(key)).map(({ siblings }) => siblings[0].value)).toEqual(Array(3).fill('changed'));
  });
});

describe('while the control file cannot be written', () => {
  const CALLS = {
    setProps: (cluster) => cluster.bucket('things').setProps({ nVal: 2, w: 1 }),
    resetProps: (cluster) => cluster.bucket('things').resetProps(),
    createBucketType: (cluster) => cluster.createBucketType('late', { allowMult: false, nVal: 2 }),
    updateBucketType: (cluster) => cluster.updateBucketType('carts', { allowMult: false, nVal: 2 }),
    createIndex: (cluster) => cluster.bucket('things').createIndex('m_int', { path: 'n' }),
    'createIndex that makes an index resident': (cluster) =>
      cluster.bucket('things').createIndex('n_int', { path: 'n', unique: true, resident: true }),
    'dropIndex of a ready index': (cluster) => cluster.bucket('things').dropIndex('n_int'),
    'dropIndex of a building index': (cluster) => cluster.bucket('building').dropIndex('n_int'),
    updateWhere: (cluster) => cluster.bucket('things').updateWhere(ALL, { $set: { changed: true } }),
    deleteWhere: (cluster) => cluster.bucket('things').deleteWhere(ALL),
    join: (cluster) => cluster.join('n5'),
    leave: (cluster) => cluster.leave('n1'),
    replace: (cluster) => cluster.replace('n2', 'n6'),
    remove: (cluster) => cluster.remove('n3'),
    'remove with acceptLoss': (cluster) => cluster.remove('n4', { acceptLoss: true }),
  };

  const everything = async (cluster, dir) => ({
    ...(await furnishingsOf(cluster)),
    props: await cluster.bucket('things').props(),
    types: await Promise.all(['carts', 'late'].map((type) => cluster.bucketTypeProps(type).catch(({ code }) => code))),
    building: await cluster.bucket('building').listIndexes(),
    ring: [cluster.ring.version, cluster.ring.owners],
    nodes: statesOf(cluster),
    stores: readdirSync(dir).filter((name) => !name.startsWith('ringdex.')),
  });

  test('every changing call is refused, and changes nothing then, once it can be written, or after a reopen', async () => {
    const dir = tempDir();
    const cluster = await openOnDisk({ dir, ...FOUR_NODES });
    await furnish(cluster);
    await cluster.bucket('building').putMany(numbered().slice(0, 4));
    await cluster.bucket('building').createIndex('n_int', { path: 'n', recordsPerSecond: 0.01, background: true });
    const before = await everything(cluster, dir);
    expect(before).toMatchObject({ terms: NUMBERS, building: [{ state: 'building' }], jobs: { length: 2 } });

    for (const [name, call] of Object.entries(CALLS)) {
      await block(controlOf(dir));
      const { outcome } = await failure(call(cluster), 'QUORUM_UNMET', /control file cannot be written/);
      expect(outcome, name).toBe(name.endsWith('Where') ? 'not-applied' : undefined);
      expect(await everything(cluster, dir), name).toEqual(before);
      unblock(controlOf(dir));
      await cluster.settle();
      expect(await everything(cluster, dir), name).toEqual(before);
    }
    await cluster.close();

    // Each call does change something when it can, so the comparisons above could have failed.
    const reopened = await openOnDisk({ dir });
    expect(await everything(reopened, dir)).toEqual(before);
    let last = before;
    for (const [name, call] of Object.entries(CALLS)) {
      await (await call(reopened))?.done;
      await reopened.settle();
      const next = await everything(reopened, dir);
      expect(next, name).not.toEqual(last);
      last = next;
    }
  });
});
