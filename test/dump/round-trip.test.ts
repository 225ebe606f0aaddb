import { openCluster } from 'ringdex';
import { expect, test } from 'vitest';
import { expectEverything, expectJobsDone, fixtureOf } from '../format/contents.js';
import { copyOf } from '../format/files.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { edited, exported, fileOf, recordsIn, restored } from './scene.js';

async function clusterWith(fill, options = {}) {
  const dir = tempDir();
  const cluster = await openCluster({ dir, nodes: 1, ringSize: 8, sync: false, ...options });
  const result = await fill(cluster);
  await cluster.close();
  return [dir, result];
}

test.each([1, 2])('the fixture of format %i is the same after a restore at another ring size', async (format) => {
  const source = copyOf(fixtureOf(format));
  const warnings = [];
  const dump = await exported(source, { onWarning: (message) => warnings.push(message) });
  const result = await restored(fileOf(dump), { ringSize: 16, nodes: 3 });
  const again = await exported(result.dir);
  expect(JSON.parse(again[0])).toMatchObject({ ringSize: 16, nodes: ['n1', 'n2', 'n3'] });
  expect(again.slice(1)).toEqual(dump.slice(1));
  expect(await recordsIn(result.dir)).toEqual(await recordsIn(source));
  expect(result.warnings).toEqual(warnings);
  expect(warnings.sort()).toEqual([
    expect.stringMatching(/"n_int" of bucket "backfilled" is still building/),
    expect.stringMatching(/"abandoned" is unfinished .* cannot go on/),
    expect.stringMatching(/"counters" is unfinished .* goes on/),
  ]);

  const cluster = await openOnDisk({ dir: result.dir });
  await expectEverything(cluster, 1);
  await expectJobsDone(cluster, 1);
  expect((await failure(cluster.bucket('users').put('eve', { email: 'bob@example.org' }), 'CONFLICT')).holder).toBe(
    'bob',
  );
  if (format < 2) return;
  const flights = cluster.bucket('flights', { encoding: 'msgpack' });
  expect((await failure(flights.put('again', { delay: 0, code: 7 }), 'CONFLICT')).holder).toBe('late');
});

test('awkward values, names and definitions come back exactly, in lines of printable ASCII', async () => {
  const texts = [
    '{"a":"é\u202e\u009b😀"}',
    '{"a": 1}',
    '-0',
    '1e999',
    '{"2":0,"1":0}',
    '{"__proto__":1}',
    '"\\ud800"',
    '',
    '\ufeff1',
    '\ufffd\x1b[2J\x7f',
    `${'['.repeat(500)}${']'.repeat(500)}`,
  ];
  const indexes = ({ email }) => ({ email_bin: email });
  const [source, context] = await clusterWith(
    async (cluster) => {
      const odd = cluster.bucket('\x1bé', { binary: true, encoding: 'buffer' });
      for (const [at, text] of texts.entries())
        await odd.put(Buffer.of(255, at), Buffer.from(text), { meta: { é: '\n' } });
      await odd.setProps({ nVal: 5, 'riak.rw': '"all"' });
      await cluster.bucket('empty').createIndex(
        [
          ['a\\.b', 1],
          ['0', -1],
        ],
        { resident: true, where: { n: { $gt: 5 } } },
      );
      const users = cluster.bucket('users', { indexes });
      await users.createIndex('email_bin', { unique: true });
      await users.createIndex('tag_bin', { path: 'tags' });
      await users.put('ann', { email: 'a@x', tags: ['x', 'y'] }, { indexes: { n_int: 1 } });
      await cluster.createBucketType('carts', { allowMult: true });
      const carts = cluster.bucket('open', { type: 'carts' });
      for (const item of ['tea', 'jam', 'egg']) await carts.put('ann', item);
      return (await carts.get('ann')).context;
    },
    { nVal: 2 },
  );
  const dump = await exported(source);
  expect(dump.join('')).toMatch(/^[ -~]+$/);
  const values = dump
    .map((line) => JSON.parse(line))
    .filter(({ kind, bucket }) => kind === 'object' && bucket === '\x1bé');
  expect(values.slice(0, 2).map(({ siblings }) => siblings[0])).toMatchObject([
    { value: JSON.parse(texts[0]) },
    { text: texts[1] },
  ]);
  const { dir } = await restored(fileOf(dump), { ringSize: 32, nodes: 2 });
  expect((await exported(dir)).slice(1)).toEqual(dump.slice(1));
  expect(await recordsIn(dir)).toEqual(await recordsIn(source));

  const cluster = await openOnDisk({ dir, nVal: 2 });
  expect(cluster.status().warnings.join()).not.toMatch(/index|job/);
  const users = cluster.bucket('users', { indexes });
  await failure(users.put('bob', { email: 'a@x' }), 'CONFLICT');
  await users.update('ann', { $set: { email: 'b@x' } });
  expect((await users.get('ann')).indexes).toEqual({ email_bin: ['b@x'], n_int: [1], tag_bin: ['x', 'y'] });
  const carts = cluster.bucket('open', { type: 'carts' });
  await failure(carts.put('ann', 'all', { context }), 'INVALID_ARGUMENT', /another key, bucket or cluster/);
  await carts.put('ann', 'all', { context: (await carts.get('ann')).context });
  expect(await carts.get('ann')).toMatchObject({ value: 'all', generation: 4 });
});

test('feeds work after a restore and refuse old cursors, and what has expired meanwhile is left out', async () => {
  const read = async (bucket, since) => {
    const changes = [];
    for await (const change of bucket.changes({ since })) changes.push(change);
    return changes;
  };
  const bucketsOf = (cluster) => [cluster.bucket('own'), cluster.bucket('inherits', { type: 'fed' })];
  const [source, cursors] = await clusterWith(async (cluster) => {
    await cluster.createBucketType('fed', { allowMult: false, keepChangesMs: 1e9 });
    await cluster.bucket('own').setProps({ keepChangesMs: 1e9 });
    return Promise.all(
      bucketsOf(cluster).map(async (bucket) => {
        await bucket.put('kept', 1);
        await bucket.put('brief', 2, { ttlMs: 1e9 });
        return (await read(bucket)).at(-1).cursor;
      }),
    );
  });
  const expire = (line) =>
    line.includes('"brief"') ? edited(line, ({ siblings }) => (siblings[0].expiresAt = 1)) : line;
  const result = await restored(fileOf((await exported(source)).map(expire)));
  expect(result).toMatchObject({ objects: 2, expired: 2, nodes: 1, ringSize: 8 });
  for (const [at, bucket] of bucketsOf(await openOnDisk({ dir: result.dir })).entries()) {
    await failure(read(bucket, cursors[at]), 'INVALID_CONTINUATION');
    const changes = await read(bucket);
    expect(changes).toMatchObject([{ key: 'kept' }]);
    await bucket.delete('kept');
    expect(await read(bucket, changes[0].cursor)).toMatchObject([{ key: 'kept', deleted: true }]);
  }
});

test('indexes that are not ready and jobs that name keys or partitions are reported, and go on where they can', async () => {
  const indexes = ({ n }) => ({ derived_int: n });
  const keys = Array.from({ length: 20 }, (_, n) => `k${n}`);
  const slowly = { recordsPerSecond: 0.01, background: true };
  const [source] = await clusterWith(async (cluster) => {
    const [items, counters] = [cluster.bucket('items'), cluster.bucket('counters')];
    for (const bucket of [items, counters])
      await bucket.putMany(keys.map((key, n) => ({ key, value: { n, same: 1 } })));
    await failure(items.createIndex({ same: 1 }, { unique: true }), 'CONFLICT');
    await items.createIndex({ n: 1 }, { unique: true, ...slowly });
    await cluster.bucket('items', { indexes }).createIndex('derived_int', slowly);
    await counters.updateWhere({ index: '$key', keys }, { $inc: { same: 1 } }, slowly);
    await cluster.bucket('doomed').putMany(keys.map((key) => ({ key, value: 1 })));
    await cluster.bucket('doomed').deleteWhere({ index: '$key', partitions: [0, 1, 2, 3, 4, 5, 6] }, slowly);
  });
  const hurry = (line) => (line.includes('"kind":"job"') ? edited(line, (job) => delete job.recordsPerSecond) : line);
  const { dir, warnings } = await restored(fileOf((await exported(source)).map(hurry)), { ringSize: 64 });
  expect(warnings).toEqual([
    expect.stringMatching(/"derived_int" .* still building: .* createIndex/),
    expect.stringMatching(/"n_1" .* still building: its build starts again/),
    expect.stringMatching(/"same_1" .* has failed.* unique/),
    expect.stringMatching(/updateWhere .* goes on/),
    expect.stringMatching(/deleteWhere .* cannot go on/),
  ]);
  const cluster = await openOnDisk({ dir });
  await Promise.allSettled(cluster.jobs().map(({ done }) => done));
  const items = cluster.bucket('items', { indexes });
  await items.createIndex('derived_int');
  expect((await items.listIndexes()).map(({ state }) => state)).toEqual(['ready', 'ready', 'failed']);
  expect(await items.count({ index: 'derived_int' })).toBe(20);
  await failure(items.put('again', { n: 0 }), 'CONFLICT');
  expect(await cluster.bucket('counters').count({ where: { same: 2 } })).toBe(20);
});

test('an export can pick buckets, and refuses a name that matches nothing', async () => {
  const [dir] = await clusterWith(async (cluster) => {
    await cluster.createBucketType('t', { allowMult: false });
    for (const type of ['default', 't'])
      for (const name of ['a', 'b']) await cluster.bucket(name, { type }).put('k', 1);
  });
  const picked = async (options) =>
    (await exported(dir, options))
      .map((line) => JSON.parse(line))
      .flatMap(({ type, bucket }) => (bucket ? `${type}/${bucket}` : []));
  expect(await picked({ buckets: ['b', 'b'] })).toEqual(['default/b']);
  expect(await picked({ type: 't' })).toEqual(['t/a', 't/b']);
  await failure(picked({ type: 't', buckets: ['a', 'c'] }), 'INVALID_ARGUMENT', /no bucket "c" of type "t"/);
  await failure(picked({ type: 'u' }), 'INVALID_ARGUMENT', /no bucket type "u"/);
  await failure(exported(tempDir()), 'INVALID_ARGUMENT', /no cluster/);
});
