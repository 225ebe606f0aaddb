import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { build, numbered, shape } from '../kv/scene.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { nothingRepaired } from '../support/healing.js';
import { repoRoot, scriptArgs } from '../support/processes.js';

test('$inc on the scanned field changes each object once, across a join, a leave and a SIGKILL', async () => {
  const dir = tempDir();
  const first = await openOnDisk({ dir, ...shape, ringSize: 16 });
  await build(first.bucket('things'), 'n_int', { path: 'n' });
  const keys = await numbered(first.bucket('things'), 160);
  await first.close();

  const args = scriptArgs(new URL('doomed.ts', import.meta.url), dir);
  const child = spawnSync(process.execPath, args, { cwd: repoRoot, encoding: 'utf8', timeout: 50_000 });
  expect(child.signal, child.stderr).toBe('SIGKILL');

  const cluster = await openOnDisk({ dir });
  const [job] = cluster.jobs();
  expect(job.id).toBe(Number(child.stdout));
  expect(job.progress().changed).toBeGreaterThan(0);
  expect(job.progress().changed).toBeLessThan(160);
  expect(await job.done).toEqual({ matched: 160, changed: 160 });
  await cluster.settle();
  expect(new Set(cluster.ring.owners)).toEqual(new Set(['n2', 'n3', 'n4', 'n5', 'n6']));
  const { rows } = await cluster.bucket('things').query({ index: 'n_int', values: true });
  expect(rows).toEqual(keys.map((key, n) => ({ term: n + 1000, key, value: { n: n + 1000 } })));
  expect(await cluster.repair()).toEqual(nothingRepaired);
});

test('a job with a function says after a reopen that it was interrupted, until it is cancelled', async () => {
  const dir = tempDir();
  const first = await openOnDisk({ dir, ...shape });
  await numbered(first.bucket('things'), 20);
  const begun = await first
    .bucket('things')
    .updateWhere({ index: '$key' }, () => ({}), { recordsPerSecond: 1, background: true });
  await first.close();
  await failure(begun.done, 'CLOSED');

  const second = await openOnDisk({ dir });
  const [job] = second.jobs();
  await failure(job.done, 'ABORTED', /interrupted/);
  expect(second.jobs().map((one) => [one.id, one.progress().state])).toEqual([[begun.id, 'interrupted']]);
  await job.cancel();
  expect(second.jobs()).toEqual([]);
});
