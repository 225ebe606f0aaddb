import { describe, expect, test } from 'vitest';
import { openOnDisk, primariesOf, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { build, keysOf, numbered, scene, shape, virtually } from '../kv/scene.js';

test('a job that resumes without its declared index fails, and deletes nothing more', async () => {
  const dir = tempDir();
  const cluster = await openOnDisk({ dir, ...shape });
  const bucket = cluster.bucket('things');
  const keys = await numbered(bucket, 6);
  await build(bucket, 'n_int', { path: 'n' });
  const held = cluster.faults.hold({ kind: 'scan', times: 1 });
  await bucket.deleteWhere({ not: { index: 'n_int', gte: 3 } }, { recordsPerSecond: 0.5, background: true });
  await held.reached();
  await bucket.dropIndex('n_int');
  const closed = cluster.close();
  held.heal();
  await closed;

  const reopened = await openOnDisk({ dir });
  await Promise.allSettled(reopened.jobs().map((job) => job.done));
  expect(await keysOf(reopened.bucket('things'), { index: '$key' })).toEqual(expect.arrayContaining(keys.slice(3)));
});

test('a job that is cancelled just before a close does not resume', async () => {
  const dir = tempDir();
  const cluster = await openOnDisk({ dir, ...shape });
  await numbered(cluster.bucket('things'), 40);
  const job = await cluster.bucket('things').deleteWhere({ index: '$key' }, { recordsPerSecond: 1, background: true });
  await Promise.all([job.cancel(), cluster.close()]);
  expect((await openOnDisk({ dir })).jobs()).toEqual([]);
});

test('a build ends although writes keep failing', () =>
  virtually(async ({ cluster, bucket, sleep }) => {
    await numbered(bucket, 50);
    const job = await bucket.createIndex('n_int', { path: 'n', recordsPerSecond: 100, background: true });
    for (let round = 0; round < 10; round++) {
      await sleep(300);
      const slow = cluster.faults.delay({ kind: 'put', phase: 'reply', ms: 30 });
      await failure(bucket.put('k0000', { n: 0 }, { timeoutMs: 20 }), 'TIMEOUT');
      slow.heal();
    }
    expect(job.progress().state).toBe('done');
    expect(await bucket.count({ index: 'n_int' })).toBe(50);
  }));

test('an object whose life is being extended is never seen as expired', () =>
  virtually(async ({ cluster, bucket, sleep }) => {
    await bucket.put('k', { n: 1 }, { ttlMs: 150 });
    const slow = cluster.faults.delay({ kind: 'put', phase: 'request', ms: 300 });
    const renewed = bucket.update('k', { $inc: { n: 1 } }, { ttlMs: 60_000 });
    await sleep(220);
    const [object, count] = await Promise.all([bucket.get('k'), bucket.count({ index: '$key' }), renewed]);
    slow.heal();
    expect([object?.value, count]).toEqual([{ n: 2 }, 1]);
  }));

test('a change that would be dropped in silence is refused', async () => {
  const { bucket } = await scene();
  await build(bucket, 'city_bin', { path: 'city' });
  await bucket.put('k', { city: 'Oslo', n: Number.MAX_SAFE_INTEGER });
  await failure(bucket.update('k', { $inc: { n: 1 } }), 'INVALID_ARGUMENT', /too large/);
  await failure(bucket.put('other', {}, { indexes: { city_bin: 'Rome' } }), 'INVALID_INDEX', /declared on city/);
  await failure(bucket.update('k', {}, { addIndexes: { city_bin: 'Rome' } }), 'INVALID_INDEX', /declared on city/);
  await bucket.put('k', { city: 'Rome' }, { indexes: (await bucket.get('k')).indexes });
  expect((await bucket.get('k')).indexes).toEqual({ city_bin: ['Rome'] });
});

test('a build on the wrong path fails, and neither it nor the drop erases the terms that writers gave', async () => {
  const { bucket } = await scene();
  await bucket.put('k', { tag: 'keep' }, { indexes: { tag_bin: 'keep' } });
  await failure(build(bucket, 'tag_bin', { path: 'tga' }), 'INVALID_INDEX', /tga does not yield/);
  await bucket.update('k', { $set: { seen: true } });
  await bucket.dropIndex('tag_bin');
  expect(await keysOf(bucket, { index: 'tag_bin', eq: 'keep' })).toEqual(['k']);
});

test('a path in the form of a filter or of JavaScript is refused with the right form', async () => {
  const { bucket } = await scene();
  await bucket.put('k', { email: 'x', pets: [{ kind: 'cat' }] });
  await failure(build(bucket, 'email_bin', { path: 'value.email', unique: true }), 'INVALID_INDEX', /without "value."/);
  await failure(bucket.update('k', { $set: { 'value.email': 'y' } }), 'INVALID_ARGUMENT', /without "value."/);
  await failure(bucket.update('k', { $set: { 'pets[0].kind': 'dog' } }), 'INVALID_ARGUMENT', /pets.0.kind/);
});

describe.each(['before', 'during'])('a write that fails %s a job, and reaches one replica', (when) => {
  test.each([0, 1, 2])('does not hide its object from the job (replica %i)', (holder) =>
    virtually(async ({ cluster, bucket, sleep }) => {
      const [key] = await numbered(bucket, 1, () => ({ state_bin: 'old' }));
      const node = primariesOf(bucket, key)[holder];
      const others = cluster.status().nodes.flatMap(({ name }) => (name === node ? [] : name));
      const start = () => bucket.deleteWhere({ index: 'state_bin', eq: 'old' }, { background: true });
      const scans = cluster.faults.hold({ kind: 'scan' });
      let job = when === 'during' && (await start());
      if (job) await scans.reached();
      const dropped = others.map((to) => cluster.faults.drop({ kind: 'put', to }));
      const unhealed = cluster.faults.drop({ kind: 'handoff' });
      await failure(bucket.put(key, {}, { indexes: { state_bin: 'new' }, timeoutMs: 20 }), 'QUORUM_UNMET');
      for (const fault of [...dropped, scans]) fault.heal();
      job ||= await start();
      await Promise.race([job.done, sleep(30_000)]);
      if (job.progress().state === 'done') {
        for (const via of others) expect((await bucket.get(key, { via }))?.indexes.state_bin).not.toEqual(['old']);
      }
      unhealed.heal();
      await job.done;
      expect((await bucket.get(key))?.indexes.state_bin).not.toEqual(['old']);
    }),
  );
});

test.each([0, 1, 2])(
  'a failed write on a node that returns during a job does not hide its object (replica %i)',
  (holder) =>
    virtually(async ({ cluster, bucket, sleep }) => {
      const [key] = await numbered(bucket, 1, () => ({ state_bin: 'old' }));
      const node = primariesOf(bucket, key)[holder];
      const others = cluster.status().nodes.flatMap(({ name }) => (name === node ? [] : name));
      const dropped = others.map((to) => cluster.faults.drop({ kind: 'put', to }));
      const unhealed = cluster.faults.drop({ kind: 'handoff' });
      await failure(bucket.put(key, {}, { indexes: { state_bin: 'new' }, timeoutMs: 20 }), 'QUORUM_UNMET');
      await cluster.stop(node);
      for (const fault of [...dropped, unhealed]) fault.heal();
      await sleep(10_000);

      // The job's first scans are lost, so it plans again once the node is back.
      const scans = cluster.faults.drop({ kind: 'scan' });
      const job = await bucket.deleteWhere({ index: 'state_bin', eq: 'old' }, { background: true });
      await sleep(100);
      expect(scans.hits).toBeGreaterThan(0);
      const unsynced = cluster.faults.drop({ kind: 'handoff' });
      await cluster.start(node);
      scans.heal();
      await Promise.race([job.done, sleep(30_000)]);
      if (job.progress().state === 'done') {
        for (const via of others) expect((await bucket.get(key, { via }))?.indexes.state_bin).not.toEqual(['old']);
      }
      unsynced.heal();
      await job.done;
      expect((await bucket.get(key))?.indexes.state_bin).not.toEqual(['old']);
    }),
);
