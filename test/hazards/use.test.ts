// Ways of using LevelDB that go wrong although no file is damaged.
import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { openCluster } from 'ringdex';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { collect, keysUnderEveryPlan, rowsUnderEveryPlan } from '../support/queries.js';
import { expectExact, FOUR_NODES, itemsOf, ONE_NODE } from './scene.js';

test('overlapping writes to a key leave the last one, and its entry alone, on every replica', async () => {
  const bucket = (await openOnDisk(FOUR_NODES)).bucket('b');
  await Promise.all(Array.from({ length: 100 }, (_, n) => bucket.put('k', n, { indexes: { n_int: n } })));
  const copy = { siblings: [{ value: 99 }], entries: [{ index: 'n_int', term: 99 }] };
  expect(await bucket.inspect('k')).toMatchObject([copy, copy, copy]);
  expect(await rowsUnderEveryPlan(bucket, { index: 'n_int' }, 8)).toEqual([{ term: 99, key: 'k' }]);
});

test('multi-byte keys stay distinct and in byte order, and lone surrogates are refused', async () => {
  const bucket = (await openOnDisk(FOUR_NODES)).bucket('b');
  const keys = ['a', 'é', `${'é'.repeat(100)}a`, `${'é'.repeat(100)}b`, '\ufffd', '\uffff', '😀'];
  expect(keys.toSorted(), 'JavaScript orders them otherwise').not.toEqual(keys);
  for (const key of keys) await bucket.put(key, key);
  await failure(bucket.put('\ud800', 'lone'), 'INVALID_ARGUMENT');
  for (const key of keys) expect((await bucket.get(key)).value).toBe(key);
  expect(await keysUnderEveryPlan(bucket, { index: '$key' }, 8)).toEqual(keys);
});

test('a second open under another path is refused, and the OS lock stays held', async () => {
  const dir = tempDir();
  await openOnDisk({ dir, ...ONE_NODE });
  const link = join(tempDir(), 'link');
  symlinkSync(dir, link);
  for (const alias of [dir, `${dir}/.`, relative('.', dir), link]) await failure(openCluster({ dir: alias }), 'LOCKED');
  const script = `new (require('classic-level').ClassicLevel)(process.argv[1]).open().catch((error) => console.log(error.cause.code))`;
  const printed = execFileSync(process.execPath, ['-e', script, join(dir, 'ringdex.lock')], { encoding: 'utf8' });
  expect(printed.trim()).toBe('LEVEL_LOCKED');
});

/** Lets `change` see each iterator that LevelDB hands out. */
function onIterator(change) {
  const spy = vi.spyOn(ClassicLevel.prototype, 'iterator');
  spy.mockImplementation(function (options) {
    return change(Object.getPrototypeOf(ClassicLevel.prototype).iterator.call(this, options));
  });
  onTestFinished(() => spy.mockRestore());
}

test('a paused stream holds no iterator, so none spans a compaction', async () => {
  const bucket = (await openOnDisk(FOUR_NODES)).bucket('b');
  const terms = Array.from({ length: 10_000 }, (_, n) => n);
  await bucket.put('k', 0, { indexes: { n_int: terms } });
  const closings = [];
  onIterator((iterator) => {
    closings.push(vi.spyOn(iterator, 'close'));
    return iterator;
  });
  const stream = bucket.stream({ index: 'n_int' });
  const { value: first } = await stream.next();
  await vi.waitFor(() => expect(closings.filter((close) => close.mock.calls.length === 0)).toEqual([]));
  const opened = closings.length;
  expect([first, ...(await collect(stream))].map(({ term }) => term)).toEqual(terms);
  expect(closings.length, 'the stream was paused in mid-scan').toBeGreaterThan(opened);
});

test('a short read is not taken for the end', async () => {
  const cluster = await openOnDisk(FOUR_NODES);
  const items = itemsOf(40);
  await cluster.bucket('b').putMany(items);
  let shortened = 0;
  onIterator((iterator) => {
    const nextv = iterator.nextv.bind(iterator);
    iterator.nextv = (count) => {
      if (count > 3) shortened += 1;
      return nextv(Math.min(count, 3));
    };
    return iterator;
  });
  await expectExact(cluster, items);
  expect(shortened).toBeGreaterThan(0);
});
