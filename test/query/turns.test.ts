import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { openOnDisk, tempDir } from '../support/clusters.js';

async function plansUsed(bucket, options = {}) {
  const plans = new Set();
  for (let turn = 0; turn < 6; turn++)
    plans.add((await bucket.query({ index: '$key', limit: 1, ...options })).stats.vnodes.join());
  return plans.size;
}

test('plans take turns until the stores outgrow the budget, and then only for eventual queries', async () => {
  const options = { dir: tempDir(), memoryBytes: 2 ** 20 };
  const cluster = await openOnDisk(options);
  const bucket = cluster.bucket('things', { encoding: 'buffer' });
  await cluster.settle();
  expect(await plansUsed(bucket)).toBe(6);

  await bucket.putMany(Array.from({ length: 100 }, (_, n) => ({ key: `k${n}`, value: randomBytes(20_000) })));
  await cluster.compact();
  expect(await plansUsed(bucket)).toBe(1);
  expect(await plansUsed(bucket, { consistency: 'eventual' })).toBe(6);

  await cluster.close();
  expect(await plansUsed((await openOnDisk(options)).bucket('things'))).toBe(1);
});
