import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { decodeCursor, encodeCursor } from '../../lib/feed/cursor.js';
import { decodeState } from '../../lib/metadata/format.js';
import { bucketId } from '../../lib/object/address.js';
import { inScenario, NODES } from '../faults/scene.js';
import { copyOf } from '../format/files.js';
import { keysUpTo, numbered, scene, storedKeysWith, virtually } from '../kv/scene.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';

const DAY = 864e5;
const all = async (bucket, options = {}) => {
  const changes = [];
  for await (const change of bucket.changes(options)) changes.push(change);
  return changes;
};
const show = (changes) => changes.map(({ key, deleted }) => (deleted ? `-${key}` : key));
const cursorOf = async (bucket) => (await all(bucket)).at(-1).cursor;

async function withFeed(options?) {
  const { cluster, bucket } = await scene(options);
  await bucket.setProps({ keepChangesMs: DAY });
  return { cluster, bucket };
}

test('from any cursor, the feed gives what a list of the writes would', async () => {
  const { cluster } = await scene();
  await cluster.createBucketType('fed', { allowMult: false, keepChangesMs: DAY });
  let buckets = 0;
  const step = fc.tuple(fc.constantFrom('put', 'put', 'delete', 'commit', 'read'), fc.constantFrom(...'abcde'));
  const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 30 }), async (steps) => {
    const bucket = cluster.bucket(`b${buckets++}`, { type: 'fed' });
    const log = [];
    const latest = (from) =>
      log.filter((one, at) => at >= from && log.findLastIndex(({ key }) => key === one.key) === at);
    const cursors = [];
    for (const [value, [op, key]] of steps.entries()) {
      if (op === 'put') await bucket.put(key, value);
      if (op === 'commit') await cluster.transaction((tx) => tx.use(bucket).put(key, value));
      if (op === 'put' || op === 'commit') log.push({ key, deleted: false, value });
      if (op === 'delete') await bucket.delete(key);
      if (op === 'delete' && log.findLast((one) => one.key === key)?.deleted === false)
        log.push({ key, deleted: true });
      if (op !== 'read') continue;
      const live = latest(0).filter(({ deleted }) => !deleted);
      const changes = await all(bucket, { values: true });
      expect(changes).toMatchObject(live);
      cursors.push(...changes.map(({ cursor }, at) => [cursor, log.indexOf(live[at]) + 1, log.length]));
    }
    for (const [since, from, began] of cursors) {
      const expected = latest(from).filter((one) => !one.deleted || log.indexOf(one) >= began);
      expect(await all(bucket, { since, values: true })).toMatchObject(expected);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('turning the feed on takes in what is there, for a bucket and for a type', async () => {
  const { cluster, bucket } = await scene();
  await cluster.createBucketType('later', { allowMult: false });
  const typed = cluster.bucket('things', { type: 'later' });
  await failure(all(bucket), 'INVALID_ARGUMENT', /keepChangesMs/);
  for (const one of [bucket, typed]) await numbered(one, 300);
  const before = await bucket.get('k0001');
  await bucket.setProps({ keepChangesMs: DAY });
  await cluster.updateBucketType('later', { keepChangesMs: DAY });
  for (const one of [bucket, typed]) expect(show(await all(one)).sort()).toEqual(keysUpTo(300));
  expect(await bucket.get('k0001')).toEqual(before);
  expect(await cluster.repair()).toEqual({ objectsRepaired: 0, entriesRepaired: 0 });
});

test('turning the feed off frees its entries and tombstones, and voids its cursors', async () => {
  const dir = tempDir();
  const cluster = await openOnDisk({ dir, ringSize: 8 });
  await cluster.createBucketType('fed', { allowMult: false, keepChangesMs: DAY });
  const buckets = [cluster.bucket('own'), cluster.bucket('inherited', { type: 'fed' })];
  await buckets[0].setProps({ keepChangesMs: DAY });
  for (const bucket of buckets) {
    await bucket.putMany(['kept', 'doomed'].map((key) => ({ key, value: 1, ttlMs: DAY })));
    await bucket.delete('doomed');
  }
  const since = await cursorOf(buckets[0]);
  await buckets[0].setProps({ keepChangesMs: null });
  await buckets[0].setProps({ keepChangesMs: DAY });
  await failure(all(buckets[0], { since }), 'INVALID_CONTINUATION', /turned on: start again/);
  await buckets[0].resetProps();
  await cluster.updateBucketType('fed', { keepChangesMs: null });
  await cluster.compact();
  await cluster.close();
  for (const text of ['$changes', '$expiries', 'doomed']) expect(await storedKeysWith(dir, text), text).toBe(0);
});

test('building an index and reading do not count as changes', async () => {
  const { bucket } = await withFeed();
  await numbered(bucket, 5);
  const since = await cursorOf(bucket);
  await bucket.createIndex('n_int', { path: 'n' });
  await bucket.delete('missing');
  expect(await all(bucket, { since })).toEqual([]);
  await bucket.deleteWhere({ index: 'n_int', eq: 3 });
  expect(show(await all(bucket, { since }))).toEqual(['-k0003']);
});

test('values, metadata and limit work as in a query', async () => {
  const { bucket } = await withFeed();
  for (const key of 'ab') await bucket.put(key, { n: 1, big: 'x' }, { meta: { by: 'me' } });
  expect(await all(bucket, { values: ['n'], metadata: true, limit: 1 })).toEqual([
    {
      key: 'a',
      deleted: false,
      cursor: expect.any(String),
      value: { n: 1 },
      metadata: expect.objectContaining({ meta: { by: 'me' } }),
    },
  ]);
  expect(Object.keys((await all(bucket))[0])).toEqual(['key', 'deleted', 'cursor']);
});

test('a reader that rewrites keys, read or not, gets each once and comes to an end', async () => {
  const { bucket } = await withFeed({ memoryBytes: 1 << 20 });
  const keys = keysUpTo(2000);
  for (const key of keys) await bucket.put(key, 0);
  const seen = [];
  for await (const { key } of bucket.changes()) {
    if (seen.push(key) === 1) await bucket.putMany(keys.map((one) => ({ key: one, value: 1 })));
  }
  expect(seen.sort()).toEqual(keys);
});

describe('a live reader', () => {
  test('sends no message while it waits or follows, and ends by its signal, by return and at a close', async () => {
    const { cluster, bucket } = await withFeed();
    await bucket.put('old', 0);
    const stopper = new AbortController();
    const feeds = [{ signal: stopper.signal }, {}, {}].map((options) => bucket.changes({ live: true, ...options }));
    for (const feed of feeds) await feed.next();
    const scans = cluster.faults.delay({ kind: 'scan', ms: 1 });
    const waiting = feeds.map((feed) => feed.next());
    await bucket.put('new', 1);
    for (const { value } of await Promise.all(waiting)) expect(value.key).toBe('new');
    expect(scans.hits).toBe(0);
    const ends = [failure(feeds[0].next(), 'ABORTED'), feeds[1].next(), failure(feeds[2].next(), 'CLOSED')];
    stopper.abort();
    await feeds[1].return();
    await ends[0];
    await cluster.close();
    expect((await Promise.all(ends))[1]).toEqual({ done: true, value: undefined });
  });

  test('that falls far behind misses nothing', async () => {
    const { bucket } = await withFeed();
    await bucket.put('first', 0);
    const feed = bucket.changes({ live: true, limit: 5001 });
    await feed.next();
    const keys = await numbered(bucket, 5000);
    expect(show(await all({ changes: () => feed })).sort()).toEqual(keys);
  });

  test('hears of an expiry when it happens, and of none for an object that was renewed', () =>
    virtually(async ({ bucket, now }) => {
      await bucket.setProps({ keepChangesMs: DAY });
      await bucket.put('renewed', 0, { ttlMs: 30_000 });
      const feed = bucket.changes({ live: true });
      await feed.next();
      await bucket.put('brief', 0, { ttlMs: 60_000 });
      const start = now();
      await bucket.put('renewed', 1);
      const changes = [await feed.next(), await feed.next(), await feed.next()];
      expect(show(changes.map(({ value }) => value))).toEqual(['brief', 'renewed', '-brief']);
      expect(Math.abs(now() - start - 60_000)).toBeLessThan(200);
      await feed.return();
    }));

  test('fails, and does not skip an expiry, if its loop takes longer than the retention', () =>
    virtually(async ({ bucket, sleep }) => {
      await bucket.setProps({ keepChangesMs: 10_000 });
      const feed = bucket.changes({ live: true });
      await Promise.all([feed.next(), sleep(100).then(() => bucket.put('brief', 0, { ttlMs: 1000 }))]);
      await sleep(30_000);
      await bucket.put('later', 0);
      await failure(feed.next(), 'INVALID_CONTINUATION');
    }));

  test('waits out an outage, and is idle for longer than the retention', () =>
    virtually(async ({ cluster, bucket, sleep }) => {
      await bucket.setProps({ keepChangesMs: 60_000 });
      for (const node of NODES.slice(1)) await cluster.stop(node);
      const feed = bucket.changes({ live: true });
      const next = feed.next();
      await sleep(20_000);
      for (const node of NODES) await cluster.start(node);
      await sleep(200_000);
      await bucket.setProps({ r: 2 });
      await bucket.put('late', 1);
      expect((await next).value.key).toBe('late');
      await feed.return();
    }));
});

describe('a cursor', () => {
  test('gets the expiries that nobody was there to see, until it is older than the retention', () =>
    virtually(async ({ cluster, bucket, sleep }) => {
      await bucket.setProps({ keepChangesMs: 60_000 });
      await bucket.put('brief', 0, { ttlMs: 1000 });
      await bucket.put('gone', 0);
      const since = await cursorOf(bucket);
      await bucket.delete('gone');
      await sleep(50_000);
      expect(show(await all(bucket, { since }))).toEqual(['-gone', '-brief']);
      await sleep(15_000);
      await failure(all(bucket, { since }), 'INVALID_CONTINUATION', /older than.*start again/);
      await bucket.setProps({ keepChangesMs: DAY });
      await failure(all(bucket, { since }), 'INVALID_CONTINUATION', /older than/);
      await cluster.settle();
    }));

  test.each([false, true])('stays fresh through onCaughtUp while the bucket is quiet, with live: %s', (live) =>
    virtually(async ({ bucket, sleep }) => {
      await bucket.setProps({ keepChangesMs: 10_000 });
      let since;
      const onCaughtUp = (cursor) => (since = cursor);
      if (live) await failure(all(bucket, { live, onCaughtUp, signal: AbortSignal.timeout(50_000) }), 'ABORTED');
      else for (let poll = 0; poll < 10; poll++) await all(bucket, { since, onCaughtUp }).then(() => sleep(5000));
      await bucket.put('a', 0);
      await bucket.delete('a');
      expect(show(await all(bucket, { since }))).toEqual(['-a']);
    }),
  );

  test('lasts longer once the retention is raised', () =>
    virtually(async ({ bucket, sleep }) => {
      await bucket.setProps({ keepChangesMs: 10_000 });
      await bucket.put('a', 0);
      const since = await cursorOf(bucket);
      await bucket.delete('a');
      await bucket.setProps({ keepChangesMs: 100_000 });
      await sleep(50_000);
      expect(show(await all(bucket, { since }))).toEqual(['-a']);
    }));

  test('of an old object is as young as the read that gave it', () =>
    virtually(async ({ bucket, sleep }) => {
      await bucket.setProps({ keepChangesMs: 10_000 });
      for (const key of 'ab') await bucket.put(key, 0);
      await sleep(30_000);
      const [{ cursor }] = await all(bucket, { limit: 1 });
      expect(show(await all(bucket, { since: cursor }))).toEqual(['b']);
    }));

  test('outlives restarts and ring changes, and suits a backup only if it is from before it', async () => {
    const [dir, copy] = [tempDir(), join(tempDir(), 'backup')];
    let cluster = await openOnDisk({ dir, ringSize: 8 });
    const things = (from = cluster) => from.bucket('things');
    await things().setProps({ keepChangesMs: DAY });
    await things().put('a', 0);
    const early = await cursorOf(things());
    await things().put('b', 0);
    await cluster.backup(copy);
    await things().delete('a');
    const late = [(await all(things(), { since: early })).at(-1).cursor];
    await cluster.close();
    cluster = await openOnDisk({ dir });
    await cluster.replace('n1', 'n9');
    await cluster.settle();
    expect(show(await all(things(), { since: early }))).toEqual(['b', '-a']);
    late.push(await cursorOf(things()));
    const restored = await openOnDisk({ dir: copy });
    await things(restored).put('c', 0);
    expect(show(await all(things(restored), { since: early }))).toEqual(['b', 'c']);
    for (const since of late)
      await failure(all(things(restored), { since }), 'INVALID_CONTINUATION', /backup.*start again/);
  });

  test('is refused if it is damaged or of another bucket', async () => {
    const { cluster, bucket } = await withFeed();
    const other = cluster.bucket('other');
    await other.setProps({ keepChangesMs: DAY });
    await other.put('a', 0);
    await failure(all(bucket, { since: await cursorOf(other) }), 'INVALID_CONTINUATION', /this bucket/);
    for (const since of ['', 'now', 5]) await failure(all(bucket, { since }), 'INVALID_CONTINUATION', /exactly as/);
  });
});

test.each(['is lost', 'comes back'])(
  'a failed write neither shows nor hides one that was acknowledged, if its holder %s',
  (fate) =>
    inScenario(async ({ cluster, faults, bucket, primaries: [lonely, other] }) => {
      await bucket.setProps({ keepChangesMs: DAY });
      await bucket.put('k', 'acknowledged');
      const split = faults.partition([[lonely], NODES.filter((node) => node !== lonely)]);
      await expect(bucket.put('k', 'failed', { via: lonely })).rejects.toMatchObject({ outcome: 'unknown' });
      await bucket.put('later', 'later', { via: other });
      const changes = await all(bucket, { values: true, via: other });
      if (fate === 'is lost') await faults.crash(lonely, { lose: 'disk' });
      split.heal();
      await cluster.start(lonely);
      await cluster.settle();
      expect(changes.map(({ value }) => value)).toEqual(['acknowledged', 'later']);
      expect((await bucket.get('k')).value).toBe('acknowledged');
    })(undefined),
);

test('a delete that first settles an earlier delete in doubt is in the feed', async () => {
  const { cluster, bucket } = await withFeed();
  // A unique index makes each write depend on the stored version.
  await bucket.createIndex('n_int', { unique: true });
  await bucket.put('a', 1, { w: 3 });
  const since = await cursorOf(bucket);
  const fault = cluster.faults.drop({ kind: 'put', to: bucket.preflist('a')[2].node });
  const hold = cluster.faults.hold({ kind: 'handoff' });
  expect((await bucket.delete('a', { pw: 3, timeoutMs: 200 }).catch((error) => error)).outcome).toBe('unknown');
  fault.heal();
  await bucket.delete('a');
  hold.heal();
  expect(show(await all(bucket, { since }))).toEqual(['-a']);
});

test.each(['delete', 'expiry'])('a repair restores the %s that replicas have silently lost', (end) =>
  inScenario(async ({ cluster, faults, bucket, primaries, sleep }) => {
    await bucket.setProps({ keepChangesMs: DAY });
    await bucket.put('k', 1, { ttlMs: end === 'expiry' ? 1000 : null });
    const since = await cursorOf(bucket);
    if (end === 'delete') await bucket.delete('k');
    else await sleep(2000);
    for (const node of primaries.slice(0, 2)) await faults.corrupt(bucket, 'k', { node, part: 'object', silent: true });
    expect((await cluster.repair()).objectsRepaired).toBe(2);
    await cluster.stop(primaries[2]);
    await cluster.settle();
    expect(show(await all(bucket, { since }))).toEqual(['-k']);
  })(undefined),
);

test.each([0, 1, 2])('an expired object does not come back from replica %i, which alone has yet to reap it', (late) =>
  inScenario(async ({ faults, bucket, primaries, sleep }) => {
    await bucket.setProps({ keepChangesMs: 1000 });
    await bucket.put('k', 1, { ttlMs: 100 });
    faults.disk(primaries[late], { error: 'ENOSPC' });
    await sleep(5000);
    // Each call reads through another covering plan.
    for (let plan = 0; plan < 6; plan++) expect(await all(bucket)).toEqual([]);
  })(undefined),
);

test('a wall clock that has jumped hides no change, and expiries are shown by it', () =>
  inScenario(async ({ faults, bucket }) => {
    await bucket.setProps({ keepChangesMs: DAY });
    await bucket.put('k', 1, { ttlMs: DAY });
    const { expiresAt } = await bucket.get('k');
    faults.jumpClock(-5000);
    const [change] = await all(bucket, { values: true, metadata: true });
    expect(change).toMatchObject({ key: 'k', value: 1 });
    expect(change.metadata.expiresAt).toBeCloseTo(expiresAt - 5000, -1);
  })(undefined));

test.each([false, true])('a version that had expired long before it was written is a delete, with live %s', (live) =>
  inScenario(async ({ bucket, sleep }) => {
    await bucket.setProps({ keepChangesMs: 5000 });
    await bucket.put('k', 1, { ttlMs: 100 });
    const { context } = await bucket.get('k');
    await bucket.put('k', 2, { ttlMs: null });
    await sleep(6000);
    const since = await cursorOf(bucket);
    const reading = live && all(bucket, { since, live, limit: 2 });
    await sleep(10);
    await bucket.delete('k');
    await sleep(10);
    // A put keeps the expiry that its writer read.
    await bucket.put('k', 3, { context });
    await sleep(2500);
    if (live) await bucket.put('next', 1).then(() => reading);
    expect(show(await all(bucket, { since }))[0]).toBe('-k');
  })(undefined),
);

test('accepting a loss voids the cursors from before it', async () => {
  const { cluster, bucket } = await withFeed();
  await bucket.setProps({ nVal: 1 });
  await cluster.settle();
  await bucket.put('k', 1);
  const since = await cursorOf(bucket);
  const { node } = bucket.preflist('k')[0];
  await cluster.stop(node);
  await cluster.remove(node, { acceptLoss: true });
  await failure(all(bucket, { since }), 'INVALID_CONTINUATION', /loss.*start again/);
  await bucket.put('later', 1);
  expect(await all(bucket, { since: await cursorOf(bucket) })).toEqual([]);
});

test('a repair restores a delete that only a raised retention keeps', () =>
  inScenario(async ({ cluster, faults, bucket, primaries, sleep }) => {
    await bucket.setProps({ keepChangesMs: 1000 });
    await bucket.put('k', 1);
    await bucket.delete('k');
    await bucket.setProps({ keepChangesMs: DAY });
    // While a replica is behind, no node rewrites the partition's records for the new retention.
    await cluster.stop(primaries[2]);
    await bucket.delete('k');
    await sleep(2000);
    await faults.corrupt(bucket, 'k', { node: primaries[0], part: 'object', silent: true });
    expect((await cluster.repair()).objectsRepaired).toBe(1);
  })(undefined));

test('after a crash with the wall clock set back, a cursor is no younger than the time at which the cluster resumed', async () => {
  const dir = tempDir();
  const cluster = await openOnDisk({ dir, ringSize: 8 });
  await cluster.bucket('things').setProps({ keepChangesMs: DAY });
  await cluster.bucket('things').put('k', 1);
  const crashed = copyOf(dir);
  // No save covers the time that this cursor carries, as if the cluster had since been idle for a day.
  const { clusterId } = decodeState(readFileSync(join(dir, 'ringdex.control')));
  const scope = clusterId + bucketId('default', 'things');
  const given = decodeCursor(scope, await cursorOf(cluster.bucket('things')));
  const since = encodeCursor(scope, { ...given, time: given.time + DAY });
  await cluster.close();
  const resumed = await openOnDisk({ dir: crashed });
  await resumed.close();
  const later = Date.now() + 1.5 * DAY;
  const clock = vi.spyOn(Date, 'now').mockReturnValue(later);
  onTestFinished(() => clock.mockRestore());
  await failure(
    all((await openOnDisk({ dir: crashed })).bucket('things'), { since }),
    'INVALID_CONTINUATION',
    /older than/,
  );
});
