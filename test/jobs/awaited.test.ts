// `await` on a job means that its work is done.
import { expect, test } from 'vitest';
import { keysOf, keysUpTo, numbered, scene, shape, virtually } from '../kv/scene.js';
import { openOnDisk, primariesOf, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';

const ALL = { index: '$key' };

test('rows that are put after an awaited deleteWhere all stay', async () => {
  const { bucket } = await scene();
  await numbered(bucket, 500);
  expect((await bucket.deleteWhere(ALL)).progress()).toMatchObject({ state: 'done', changed: 500 });
  await numbered(bucket, 500);
  expect(await bucket.count(ALL)).toBe(500);
});

test('a unique index over duplicates rejects, and in the background it warns', async () => {
  const { cluster, bucket } = await scene();
  for (const key of ['ann', 'bob']) await bucket.put(key, { email: 'a@x' });
  const unique = { path: 'email', unique: true };
  expect((await failure(bucket.createIndex('email_bin', unique), 'CONFLICT')).failedKeys).not.toEqual([]);
  await bucket.dropIndex('email_bin');
  expect(cluster.status().warnings).toEqual([]);
  await failure((await bucket.createIndex('email_bin', { ...unique, background: true })).done, 'CONFLICT');
  expect(cluster.status().warnings).toEqual([expect.stringMatching(/email_bin of bucket things failed to build/)]);
});

test('an updateWhere that fails rejects without saying that nothing was written, and in the background it warns', async () => {
  const { cluster, bucket } = await scene();
  await numbered(bucket, 3);
  await bucket.put('text', { n: 'one' });
  const error = await failure(bucket.updateWhere(ALL, { $inc: { n: 1 } }), 'INVALID_ARGUMENT');
  expect(error).toMatchObject({ outcome: 'unknown', failedKeys: ['text'] });
  expect(cluster.status().warnings).toEqual([]);
  await failure((await bucket.updateWhere(ALL, { $inc: { n: 1 } }, { background: true })).done, 'INVALID_ARGUMENT');
  expect(cluster.status().warnings).toEqual([expect.stringMatching(/updateWhere on bucket things did not finish/)]);
});

test('onProgress is told of each batch, and a signal cancels the job', () =>
  virtually(async ({ cluster, bucket }) => {
    await numbered(bucket, 40);
    const stopper = new AbortController();
    const onProgress = ({ changed }) => changed >= 5 && stopper.abort();
    const deletion = bucket.deleteWhere(ALL, { recordsPerSecond: 10, onProgress, signal: stopper.signal });
    expect(await failure(deletion, 'ABORTED')).toMatchObject({ outcome: 'unknown' });
    expect(cluster.jobs()).toEqual([]);
    const left = await bucket.count(ALL);
    expect([left > 0, left <= 35]).toEqual([true, true]);
    await failure(bucket.deleteWhere(ALL, { signal: stopper.signal }), 'ABORTED');
    await failure(bucket.deleteWhere(ALL, { background: true, onProgress }), 'INVALID_ARGUMENT', /background/);
    expect(await bucket.count(ALL)).toBe(left);
  }));

test('a job refuses to negate an index that has no declaration and no entry', async () => {
  const { bucket } = await scene();
  await numbered(bucket, 4, (n) => ({ genre_bin: n < 1 ? 'Drama' : 'Noir' }));
  const misspelt = { not: { index: 'gnere_bin', eq: 'Drama' } };
  await failure(bucket.deleteWhere(misspelt), 'INVALID_INDEX', /gnere_bin/);
  await failure(bucket.updateWhere({ and: [ALL, misspelt] }, { $set: { n: 0 } }), 'INVALID_INDEX', /gnere_bin/);
  await bucket.deleteWhere({ not: { index: 'genre_bin', eq: 'Drama' } });
  expect(await keysOf(bucket, ALL)).toEqual(['k0000']);
});

test("a job obeys the bucket's quorums, and goes on when they can be met", () =>
  virtually(async ({ cluster, bucket, sleep }) => {
    await bucket.put('k', { n: 0 });
    await bucket.setProps({ pw: 3 });
    const [primary] = primariesOf(bucket, 'k');
    await cluster.stop(primary);
    const job = await bucket.updateWhere(ALL, { $inc: { n: 1 } }, { background: true });
    await sleep(30_000);
    expect((await bucket.get('k')).value).toEqual({ n: 0 });
    await cluster.start(primary);
    await job.done;
    expect((await bucket.get('k')).value).toEqual({ n: 1 });
  }));

test.each([
  ['a path', {}, { path: 'n' }],
  ["a handle's function", { indexes: ({ n }) => ({ n_int: n }) }, { unique: true }],
])('a backfill from %s goes on from where each reopen left it', async (_, handleOptions, options: any) => {
  const dir = tempDir();
  let cluster = await openOnDisk({ dir, ...shape });
  const keys = await numbered(cluster.bucket('things'), 40);
  const firstCounts = [];
  for (let isDone = false; !isDone; cluster = await openOnDisk({ dir })) {
    const counts = [];
    const closing = cluster;
    const onProgress = ({ matched }) => void (counts.push(matched) === 2 && closing.close());
    const build = cluster
      .bucket('things', handleOptions)
      .createIndex('n_int', { ...options, recordsPerSecond: 50, onProgress });
    const error = await build.then(
      () => undefined,
      ({ code }) => code,
    );
    expect([undefined, 'CLOSED']).toContain(error);
    isDone = error === undefined;
    await cluster.close();
    expect(counts[0]).toBeGreaterThan(firstCounts.at(-1) ?? 0);
    firstCounts.push(counts[0]);
  }
  expect(firstCounts.length).toBeGreaterThan(1);
  expect(await keysOf(cluster.bucket('things'), { index: 'n_int' })).toEqual(keys);
});

test("a build that waits for its handle's function says so to queries and in the warnings", async () => {
  const dir = tempDir();
  const first = await openOnDisk({ dir, ...shape });
  await numbered(first.bucket('things'), 5);
  const byN = { indexes: ({ n }) => ({ n_int: n }) };
  await first.bucket('things', byN).createIndex('n_int', { recordsPerSecond: 0.01, background: true });
  await first.close();
  const second = await openOnDisk({ dir });
  await failure(second.bucket('things').query({ index: 'n_int' }), 'INVALID_INDEX', /call createIndex again/);
  expect(second.status().warnings).toEqual([expect.stringMatching(/n_int .* call createIndex again/)]);
  await second.bucket('things', byN).createIndex('n_int');
  expect(await keysOf(second.bucket('things'), { index: 'n_int' })).toEqual(keysUpTo(5));
  expect(second.status().warnings).toEqual([]);
});

test("one caller's signal does not stop a build that another is waiting for", () =>
  virtually(async ({ bucket, sleep }) => {
    await numbered(bucket, 20);
    const stopper = new AbortController();
    const slowly = { path: 'n', recordsPerSecond: 10 };
    const first = failure(bucket.createIndex('n_int', { ...slowly, signal: stopper.signal }), 'ABORTED');
    const second = bucket.createIndex('n_int', slowly);
    await sleep(500);
    stopper.abort();
    await Promise.all([first, second]);
    expect(await bucket.count({ index: 'n_int' })).toBe(20);
  }));
