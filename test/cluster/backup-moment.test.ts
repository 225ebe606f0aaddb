import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { backends, openInMemory, openOnDisk, stopAll, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { churn, expectExact, wipe } from '../support/healing.js';
import { BucketModel } from '../support/model.js';
import { afterCopyingAhead, expectBackupOf, inspectBackup, pauseBefore, sceneOf, small, Traffic } from './scene.js';

const tablesIn = (store) => readdirSync(store).filter((name) => name.endsWith('.ldb'));

test('a backup is of one moment although its tables are compacted away, before and after that moment', async () => {
  const { cluster, dir, to } = await sceneOf(openOnDisk, { nodes: 3 });
  const traffic = new Traffic(cluster);
  const replaceTables = async () => {
    const before = tablesIn(join(dir, 'n1'));
    await traffic.advance(60);
    await cluster.compact();
    await traffic.advance(20);
    expect(tablesIn(join(dir, 'n1'))).not.toEqual(expect.arrayContaining(before));
  };
  await traffic.advance(60);
  await cluster.compact();
  afterCopyingAhead(replaceTables);
  const { reached, resume } = pauseBefore('finish');
  const [backup] = await Promise.all([traffic.backUp(to), reached.then(replaceTables).finally(resume)]);
  await traffic.stop();
  await traffic.expectOneMoment(backup);
});

describe.each(backends)('$name', ({ open }) => {
  test('backups under writes and deletes are each of one moment, with up to two nodes stopped', async () => {
    const { cluster, parent } = await sceneOf(open);
    const traffic = new Traffic(cluster);
    const backups = [];
    for (const stopped of open === openOnDisk ? [[], ['n2'], ['n3']] : [[], ['n2', 'n3']]) {
      await stopAll(cluster, stopped);
      await traffic.advance(40);
      backups.push(await traffic.backUp(join(parent, String(backups.length))));
    }
    await traffic.stop();
    for (const backup of backups) await traffic.expectOneMoment(backup);
  });

  test('a backup holds types, props, indexes, siblings, expiry and binary keys', async () => {
    const cluster = await open({ ...small, nodes: 3 });
    const to = join(tempDir(), 'backup');
    const key = Uint8Array.of(0, 255, 128, 195, 40);
    const handles = (of) => ({
      users: of.bucket('users'),
      carts: of.bucket('carts', { type: 'multi' }),
      blobs: of.bucket('blobs', { binary: true, encoding: 'buffer' }),
    });
    const read = async (of) => {
      const { users, carts, blobs } = handles(of);
      return {
        type: await of.bucketTypeProps('multi'),
        props: await users.props(),
        indexes: await users.listIndexes(),
        users: await users.getMany(['ann', 'bob', 'brief']),
        byAge: (await users.query({ index: 'age_int' })).rows,
        byTeam: (await users.query({ index: 'team_bin', eq: 'red' })).keys,
        siblings: (await carts.get('cart')).siblings,
        blobs: (await blobs.query({ index: 'tag_bin', values: true })).rows,
      };
    };
    await cluster.createBucketType('multi', { allowMult: true, nVal: 2 });
    const { users, carts, blobs } = handles(cluster);
    await users.setProps({ nVal: 1 });
    const indexes = {
      age_int: { path: 'age' },
      team_bin: { path: 'team', lookup: true },
      email_bin: { path: 'email', unique: true },
    };
    for (const [name, options] of Object.entries(indexes)) await users.createIndex(name, options);
    await users.put('ann', { age: 30, team: 'red', email: 'ann@x' }, { meta: { by: 'me' } });
    await users.put('bob', { age: 20, team: 'red', email: 'bob@x' }, { ttlMs: 3_600_000 });
    await users.put('brief', { age: 1, team: 'red' }, { ttlMs: 1 });
    for (const value of ['tea', 'jam']) await carts.put('cart', value);
    await blobs.put(key, key, { indexes: { tag_bin: key } });
    await expect.poll(() => users.get('brief'), { timeout: 50_000 }).toBeUndefined();
    const original = await read(cluster);
    expect(original).toMatchObject({
      users: [{ meta: { by: 'me' } }, { expiresAt: expect.any(Number) }, undefined],
      byTeam: ['ann', 'bob'],
      siblings: [{ value: 'tea' }, { value: 'jam' }],
    });
    expect([...original.blobs[0].key]).toEqual([...key]);

    await cluster.backup(to);
    await inspectBackup(to, async (copy) => {
      expect(await read(copy)).toEqual(original);
      await failure(copy.bucket('users').put('eve', { email: 'ann@x' }), 'CONFLICT', /email_bin is unique/);
    });
  });
});

test.each([
  ['join', 'on disk', 'n4', openOnDisk],
  ['join', 'in memory', 'n4', openInMemory],
  ['leave', 'on disk', 'n1', openOnDisk],
])(
  'a backup in the middle of a %s %s is of one moment, and finishes the change when opened',
  async (call, _, node, open) => {
    const { cluster, to } = await sceneOf(open, { nodes: call === 'join' ? 3 : 4, transferBatch: 4 });
    const traffic = new Traffic(cluster);
    await traffic.advance(30);
    const held = cluster.faults.hold({ kind: 'handoff' });
    await cluster[call](node);
    for (let step = 0; step < 8; step++) await held.step();
    const backup = await traffic.backUp(to);
    expect(cluster.status().transfers).not.toEqual([]);
    await traffic.stop();
    await traffic.expectOneMoment(backup);
    expect(readdirSync(to).includes(node)).toBe(call === 'join');
  },
);

test('backups at once, beside stop, start, leave, compact and repair, all end and are each of one moment', async () => {
  const { cluster, parent } = await sceneOf(openOnDisk, { nodes: 4 });
  const traffic = new Traffic(cluster);
  await traffic.advance(30);
  const changes = [
    () => cluster.stop('n2').then(() => cluster.start('n2')),
    () => cluster.leave('n4').then(() => cluster.settle()),
  ];
  const backups = [];
  for (const change of changes) {
    const copying = [0, 1].map((at) => traffic.backUp(join(parent, String(backups.length + at))));
    await Promise.all([...copying, change(), cluster.compact(), cluster.repair()]);
    backups.push(...(await Promise.all(copying)));
  }
  await traffic.stop();
  for (const backup of [backups[0], backups[3]]) await traffic.expectOneMoment(backup);
});

test('the cluster and its backup go their own ways afterwards', async () => {
  const scene = await sceneOf(openOnDisk, { nodes: 3 });
  const { cluster, model, to } = scene;
  await cluster.compact();
  await cluster.backup(to);
  const copy = await openOnDisk({ dir: to, antiEntropy: false });
  const other = { cluster: copy, bucket: copy.bucket('things'), model: new BucketModel() };
  other.model.objects = new Map(model.objects);
  await Promise.all([churn(scene, 1), churn(other, 2)]);
  await Promise.all([cluster.compact(), copy.compact()]);
  await expectExact(scene);
  await cluster.close();
  await expectExact(other);
});

test('a backup includes a node that joins, and a store that is replaced, while it copies', async () => {
  const scene = await sceneOf(openOnDisk, { nodes: 3 });
  const { cluster, model, to } = scene;
  await cluster.compact();
  afterCopyingAhead(async () => {
    await wipe(cluster, 'n1');
    await cluster.join('n4');
    await churn(scene, 1);
    await cluster.settle();
  });
  await cluster.backup(to);
  expect(readdirSync(to)).toEqual(expect.arrayContaining(['n1', 'n4']));
  await expectBackupOf(model, to);
});
