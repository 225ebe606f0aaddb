import { expect, test } from 'vitest';
import { build, keysOf, numbered, scene, virtually } from '../kv/scene.js';
import { failure } from '../support/errors.js';

const all = { index: '$key' };
const touch = { $inc: { touched: 1 } };
const touchedCount = (bucket) => bucket.count({ ...all, filter: { 'value.touched': 1 } });

test('jobs change and delete what their query selects, and nothing else', async () => {
  const { bucket } = await scene();
  const keys = await numbered(bucket, 20, (n) => ({ n_int: [n, n + 100] }));
  const negation = await bucket.updateWhere({ index: 'n_int', filter: { 'value.n': { $gte: 15 } } }, ({ n }) => ({
    n: -n,
  }));
  expect(await negation.done).toEqual({ matched: 5, changed: 5 });
  const deletion = await bucket.deleteWhere({
    or: [
      { index: 'n_int', lt: 13 },
      { index: 'n_int', eq: 119 },
    ],
  });
  expect(await deletion.done).toEqual({ matched: 14, changed: 14 });
  expect((await bucket.getMany(keys)).flatMap((object) => object?.value.n ?? [])).toEqual([13, 14, -15, -16, -17, -18]);
});

test('a job keeps to its rate, shows its progress, and is listed while it runs', () =>
  virtually(async ({ cluster, bucket, sleep, now }) => {
    await numbered(bucket, 50);
    const start = now();
    const job = await bucket.updateWhere(all, touch, { recordsPerSecond: 10, background: true });
    await sleep(2000);
    expect(cluster.jobs()).toMatchObject([{ id: job.id, kind: 'updateWhere', type: 'default', bucket: 'things' }]);
    expect(job.progress().state).toBe('running');
    expect(Math.abs(job.progress().changed - 20)).toBeLessThanOrEqual(3);
    await job.done;
    expect(Math.abs(now() - start - 5000)).toBeLessThan(500);
    expect(job.progress()).toEqual({ state: 'done', matched: 50, changed: 50, failed: 0 });
    expect(cluster.jobs()).toEqual([]);
  }));

test('a cancelled job stops, and its count is what it changed', () =>
  virtually(async ({ cluster, bucket, sleep }) => {
    await numbered(bucket, 50);
    const job = await bucket.updateWhere(all, touch, { recordsPerSecond: 10, background: true });
    await sleep(1000);
    await job.cancel();
    await failure(job.done, 'ABORTED');
    await sleep(10_000);
    const changed = await touchedCount(bucket);
    expect(changed).toBeGreaterThan(0);
    expect(changed).toBeLessThan(15);
    expect(job.progress()).toMatchObject({ state: 'cancelled', changed });
    expect(cluster.jobs()).toEqual([]);
  }));

test('the condition is checked again when the object is changed', () =>
  virtually(async ({ bucket, sleep }) => {
    const keys = await numbered(bucket, 5, () => ({ state_bin: 'old' }));
    const job = await bucket.deleteWhere({ index: 'state_bin', eq: 'old' }, { recordsPerSecond: 1, background: true });
    await sleep(500);
    await bucket.put(keys[4], {}, { indexes: { state_bin: 'new' } });
    expect(await job.done).toEqual({ matched: 4, changed: 4 });
    expect(await keysOf(bucket, all)).toEqual([keys[4]]);
  }));

test.each([1, 2])('each object moves ahead in the index once, through lost replies and an outage (seed %i)', (seed) =>
  virtually(async ({ cluster, bucket, sleep }) => {
    await build(bucket, 'n_int', { path: 'n' });
    const keys = await numbered(bucket, 40);
    const job = await bucket.updateWhere(
      { index: 'n_int', gte: 0 },
      { $inc: { n: 25 } },
      { recordsPerSecond: 20, background: true },
    );
    await sleep(500);
    const fault = cluster.faults.drop({ kind: 'put', phase: 'reply' });
    await sleep(12_000);
    for (const node of ['n1', 'n2', 'n3']) await cluster.stop(node);
    fault.heal();
    await sleep(12_000);
    for (const node of ['n1', 'n2', 'n3']) await cluster.start(node);
    expect(await job.done).toEqual({ matched: 40, changed: 40 });
    expect(fault.hits).toBeGreaterThan(0);
    expect((await bucket.query({ index: 'n_int' })).rows).toEqual(keys.map((key, n) => ({ term: n + 25, key })));
  }, seed),
);

test('an object that cannot be changed is reported, and the rest are changed', async () => {
  const { bucket } = await scene();
  await numbered(bucket, 5);
  await bucket.put('bad', { touched: 'text' });
  const job = await bucket.updateWhere(all, touch, { background: true });
  expect((await failure(job.done, 'INVALID_ARGUMENT', /bad/)).failedKeys).toEqual(['bad']);
  expect(job.progress()).toEqual({ state: 'failed', matched: 6, changed: 5, failed: 1 });
  expect(await touchedCount(bucket)).toBe(5);
});

test.each<[string, any]>([
  ...['eq', 'gt', 'gte', 'lt', 'lte', 'keys', 'partitions', 'filter'].map((name): [string, any] => [
    name,
    { index: 'n_int', [name]: undefined },
  ]),
  ['lt under and', { and: [{ index: 'n_int', gte: 0, lt: undefined }] }],
  ['gt under or and not', { or: [{ not: { index: 'n_int', gt: undefined } }] }],
  ['a value in a filter', { index: 'n_int', filter: { 'value.n': undefined } }],
])('a job refuses undefined as %s', async (_, query) => {
  const { cluster, bucket } = await scene();
  await failure(bucket.deleteWhere(query), 'INVALID_ARGUMENT', /undefined/);
  await failure(bucket.updateWhere(query, touch), 'INVALID_ARGUMENT', /undefined/);
  expect(cluster.jobs()).toEqual([]);
});
