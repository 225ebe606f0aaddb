import { cpSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { entryReads } from '../support/store-reads.js';
import { keysOf } from '../kv/scene.js';

const terms = (from, count) => Array.from({ length: count }, (_, at) => from + at);
const fileIn = (dir) => join(dir, 'n1', 'ringdex.filter');

async function reopen(dir, options = {}) {
  const cluster = await openOnDisk({
    dir,
    nodes: 1,
    ringSize: 8,
    antiEntropy: false,
    memoryBytes: 2 ** 22,
    ...options,
  });
  return { cluster, bucket: cluster.bucket('things') };
}

/** A closed cluster with enough terms for its filter to be worth saving. */
async function saved() {
  const dir = tempDir();
  const { cluster, bucket } = await reopen(dir);
  await bucket.putMany(terms(0, 40).map((n) => ({ key: `k${n}`, value: n, indexes: { n_int: terms(100 * n, 100) } })));
  await cluster.close();
  return dir;
}

const isFiltered = async (bucket) =>
  (await entryReads('n_int', () => keysOf(bucket, { index: 'n_int', eq: -1 }))) === 0;

async function expectWhole(bucket) {
  for (const n of terms(0, 40)) {
    expect(await keysOf(bucket, { index: 'n_int', eq: 101 * n })).toEqual([`k${n}`]);
    expect((await bucket.get(`k${n}`)).value).toBe(n);
  }
}

test('after a clean stop the first query is filtered, and an opening that only reads leaves the file alone', async () => {
  const dir = await saved();
  const { mtimeMs } = statSync(fileIn(dir));
  const { cluster, bucket } = await reopen(dir);
  expect(await isFiltered(bucket)).toBe(true);
  await expectWhole(bucket);
  await cluster.close();
  expect(statSync(fileIn(dir)).mtimeMs).toBe(mtimeMs);
  expect(await isFiltered((await reopen(dir)).bucket)).toBe(true);
});

test('writes since the last opening are in the next file', async () => {
  const dir = await saved();
  const first = await reopen(dir);
  await first.bucket.put('late', 1, { indexes: { n_int: 9999 } });
  await first.cluster.close();
  const { bucket } = await reopen(dir);
  expect(await isFiltered(bucket)).toBe(true);
  expect(await keysOf(bucket, { index: 'n_int', eq: 9999 })).toEqual(['late']);
});

test('a crash leaves a file that is out of date, and it is not used', async () => {
  const { cluster, bucket } = await reopen(await saved(), { sync: true });
  await bucket.put('late', 1, { indexes: { n_int: 9999 } });
  await cluster.faults.crash('n1');
  await cluster.start('n1');
  expect(await isFiltered(bucket)).toBe(false);
  expect(await keysOf(bucket, { index: 'n_int', eq: 9999 })).toEqual(['late']);
});

test.each([
  ['blanked', (dir) => writeFileSync(fileIn(dir), readFileSync(fileIn(dir)).fill(0, 16)), {}],
  ['cut short', (dir) => writeFileSync(fileIn(dir), readFileSync(fileIn(dir)).subarray(0, 7)), {}],
  ['made for another budget', () => {}, { memoryBytes: 2 ** 24 }],
])('a file that is %s is not used', async (_, spoil, options) => {
  const dir = await saved();
  spoil(dir);
  const { bucket } = await reopen(dir, options);
  expect(await isFiltered(bucket)).toBe(false);
  await expectWhole(bucket);
});

test('a file from another history of the same store is not used, whatever its batch', async () => {
  const [dir, twin] = [await saved(), tempDir()];
  cpSync(dir, twin, { recursive: true });
  for (const [place, n_int] of [
    [dir, 9998],
    [twin, 9999],
  ]) {
    const { cluster, bucket } = await reopen(place);
    await bucket.put('late', 1, { indexes: { n_int } });
    await cluster.close();
  }
  cpSync(fileIn(twin), fileIn(dir));
  expect(await keysOf((await reopen(dir)).bucket, { index: 'n_int', eq: 9998 })).toEqual(['late']);
});

test('a small store saves none', async () => {
  const dir = tempDir();
  const { cluster, bucket } = await reopen(dir);
  await bucket.put('k', 1);
  await cluster.close();
  expect(existsSync(fileIn(dir))).toBe(false);
});
