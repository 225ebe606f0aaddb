import { expect, test } from 'vitest';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { nothingRepaired } from '../support/healing.js';
import { build, keysOf, numbered, scene, shape, storedKeysWith, virtually } from '../kv/scene.js';

test.each([
  ['a.b', { a: { b: 'x' } }, ['x']],
  ['a', { a: ['y', 'x', 'y', null] }, ['x', 'y']],
  ['a.b', { a: [{ b: 'x' }, {}, { b: ['y', 'z'] }] }, ['x', 'y', 'z']],
  ['a.1', { a: ['x', 'y'] }, ['y']],
  ['a', { a: '' }, ['']],
  ['a', { a: null }, []],
  ['a', { a: [] }, []],
  ['a.b', {}, []],
  ['a.length', { a: 'text' }, []],
  ['a', null, []],
])('path %s of %j gives %j, by backfill and by a write', async (path, value, terms) => {
  const { bucket } = await scene();
  await bucket.put('early', value);
  await build(bucket, 'a_bin', { path });
  await bucket.put('late', value);
  const rows = terms.flatMap((term) => ['early', 'late'].map((key) => ({ term, key })));
  expect((await bucket.query({ index: 'a_bin' })).rows).toEqual(rows);
});

test('entries follow updates and deletes, beside hand-written ones', async () => {
  const { bucket } = await scene();
  await build(bucket, 'n_int', { path: 'n' });
  await bucket.put('k', { n: 1 }, { indexes: { tag_bin: 't' } });
  expect((await bucket.update('k', { $inc: { n: 1 } })).indexes).toEqual({ n_int: [2], tag_bin: ['t'] });
  expect((await bucket.query({ index: 'n_int' })).rows).toEqual([{ term: 2, key: 'k' }]);
  await bucket.delete('k');
  expect(await bucket.count({ index: 'n_int' })).toBe(0);
});

test.each(['7', 1.5, true, {}, [1, 'x']].map((n) => [n]))('a write of %j to an _int path is refused', async (n) => {
  const { bucket } = await scene();
  await build(bucket, 'n_int', { path: 'n' });
  await bucket.put('k', { n: 1 });
  expect((await failure(bucket.put('k', { n }), 'INVALID_INDEX', /n_int is declared on n/)).outcome).toBe(
    'not-applied',
  );
  await failure(bucket.update('k', { $set: { n } }), 'INVALID_INDEX');
  expect((await bucket.get('k'))?.value).toEqual({ n: 1 });
});

test('a backfill lists the keys of the wrong type, and can be run again once they are mended', async () => {
  const { bucket } = await scene();
  await numbered(bucket, 10);
  await bucket.putMany(['bad', 'worse'].map((key) => ({ key, value: { n: key } })));
  const error = await failure(build(bucket, 'n_int', { path: 'n' }), 'INVALID_INDEX', /bad.*worse/);
  expect(error.failedKeys).toEqual(['bad', 'worse']);
  expect(await bucket.listIndexes()).toMatchObject([{ name: 'n_int', state: 'failed' }]);
  await failure(bucket.query({ index: 'n_int' }), 'INVALID_INDEX', /failed to build/);
  await bucket.delete('bad');
  await bucket.put('worse', { n: 10 });
  await build(bucket, 'n_int', { path: 'n' });
  expect(await bucket.count({ index: 'n_int' })).toBe(11);
});

test('a backfill goes on after a reopen', async () => {
  const dir = tempDir();
  const first = await openOnDisk({ dir, ...shape });
  const keys = await numbered(first.bucket('things'), 30);
  const held = first.faults.hold({ kind: 'put', after: 15 });
  const job = await first.bucket('things').createIndex('n_int', { path: 'n', recordsPerSecond: 100, background: true });
  await held.reached();
  const closed = first.close();
  held.heal();
  await closed;
  await failure(job.done, 'CLOSED');

  const second = await openOnDisk({ dir });
  expect(second.jobs()).toMatchObject([{ id: job.id, kind: 'createIndex', bucket: 'things' }]);
  await second.jobs()[0].done;
  expect(await keysOf(second.bucket('things'), { index: 'n_int' })).toEqual(keys);
  expect(await second.repair()).toEqual(nothingRepaired);
});

test('a query during a build fails or waits, and is never short', () =>
  virtually(async ({ bucket }) => {
    const keys = await numbered(bucket, 30);
    const job = await bucket.createIndex('n_int', { path: 'n', recordsPerSecond: 10, background: true });
    await failure(bucket.query({ index: 'n_int', timeoutMs: 200 }), 'INVALID_INDEX', /still being built/);
    await failure(bucket.count({ not: { index: 'n_int' }, timeoutMs: 200 }), 'INVALID_INDEX', /still being built/);
    await bucket.put('a', { n: -1 });
    expect(job.progress().state).toBe('running');
    expect(await keysOf(bucket, { index: 'n_int', timeoutMs: 60_000 })).toEqual(['a', ...keys]);
  }));

test('the same declaration again changes nothing, and another is refused', async () => {
  const { bucket } = await scene();
  await numbered(bucket, 5);
  expect(await build(bucket, 'n_int', { path: 'n' })).toEqual({ matched: 5, changed: 5 });
  expect((await build(bucket, 'N_int', { path: 'n' })).changed).toBe(0);
  await failure(bucket.createIndex('n_int', { path: 'm' }), 'CONFLICT', /other options/);
  expect((await bucket.get('k0000'))?.generation).toBe(1);
});

test('dropIndex takes its entries and mappings off the disk, and leaves the rest', async () => {
  const dir = tempDir();
  const first = await openOnDisk({ dir, ...shape });
  const keys = await numbered(first.bucket('things'), 20, () => ({ tag_bin: 't' }));
  await build(first.bucket('things'), 'dropped_int', { path: 'n', lookup: true });
  await first.close();
  expect(await storedKeysWith(dir, 'dropped_int')).toBeGreaterThanOrEqual(2 * 3 * 20);

  const second = await openOnDisk({ dir });
  const bucket = second.bucket('things');
  await bucket.dropIndex('dropped_int');
  await bucket.put('free', { n: 'any type' });
  expect(await bucket.listIndexes()).toEqual([]);
  expect(await keysOf(bucket, { index: 'tag_bin' })).toEqual(keys);
  await second.settle();
  await second.close();
  expect(await storedKeysWith(dir, 'dropped_int')).toBe(0);
});

test('a bucket takes 256 indexes, built at once', async () => {
  const { bucket } = await scene();
  const names = Array.from({ length: 256 }, (_, i) => `f${i}`);
  const value = Object.fromEntries(names.map((name, i) => [name, i]));
  await bucket.put('early', value);
  await Promise.all(names.map((path) => build(bucket, `${path}_int`, { path })));
  await bucket.put('late', value);
  for (const [eq, name] of names.entries()) {
    expect(await keysOf(bucket, { index: `${name}_int`, eq })).toEqual(['early', 'late']);
  }
});
