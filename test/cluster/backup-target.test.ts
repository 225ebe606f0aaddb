import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { backends, openInMemory, openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { churn, expectExact } from '../support/healing.js';
import { repoRoot, scriptArgs } from '../support/processes.js';
import { expectBackupOf, pauseBefore, sceneOf, small } from './scene.js';

// One test needs a mount point, which it has no right to make.
vi.mock('node:fs/promises', async (load) => {
  const original = await load();
  return { ...original, stat: vi.fn(original.stat) };
});

const twoNodes = { nodes: 2, nVal: 1 };

describe.each(backends)('$name', ({ open }) => {
  test('progress never goes back, and only its last report is complete', async () => {
    const scene = await sceneOf(open, twoNodes);
    await scene.cluster.compact();
    await churn(scene, 1, 12);
    const reports = [];
    await scene.cluster.backup(scene.to, { onProgress: (report) => reports.push(report) });
    expect(reports.length).toBeGreaterThan(1);
    for (const field of ['done', 'total']) {
      const figures = reports.map((report) => report[field]);
      expect(figures).toEqual(figures.toSorted((a, b) => a - b));
    }
    expect(reports.filter(({ done, total }) => done >= total)).toEqual([reports.at(-1)]);
    expect(reports.at(-1).done).toBe(reports.at(-1).total);
  });

  test('a signal or an onProgress that throws, early or late, leaves nothing, and the next backup works', async () => {
    const scene = await sceneOf(open, twoNodes);
    const { cluster, model, parent, to } = scene;
    await failure(cluster.backup(to, { signal: AbortSignal.abort() }), 'ABORTED');
    for (const isDue of [() => true, ({ done, total }) => done === total]) {
      const controller = new AbortController();
      const abort = (report) => isDue(report) && controller.abort();
      await failure(cluster.backup(to, { signal: controller.signal, onProgress: abort }), 'ABORTED');
      expect(readdirSync(parent)).toEqual([]);

      const cause = new Error('enough');
      const onProgress = (report) => {
        if (isDue(report)) throw cause;
      };
      expect((await failure(cluster.backup(to, { onProgress }), 'ABORTED', /onProgress threw/)).cause).toBe(cause);
      expect(readdirSync(parent)).toEqual([]);
    }
    await churn(scene, 1, 12);
    await cluster.backup(to);
    await expectBackupOf(model, to);
  });

  test.each(['copyAhead', 'capture', 'finish'])('closing the cluster before %s leaves nothing', async (step) => {
    const { cluster, parent, to } = await sceneOf(open, { nodes: 1, nVal: 1 });
    const { reached, resume } = pauseBefore(step);
    const refused = failure(cluster.backup(to), 'CLOSED');
    await reached;
    const closing = cluster.close();
    resume();
    await closing;
    expect(readdirSync(parent)).toEqual([]);
    await refused;
    await failure(cluster.backup(to), 'CLOSED');
  });
});

test('a backup that is killed does not appear, and the next one clears away what it left', async () => {
  const { cluster: first, dir, model, parent, to } = await sceneOf(openOnDisk, twoNodes);
  await first.close();
  const args = scriptArgs(new URL('doomed.ts', import.meta.url), dir, to);
  const child = spawn(process.execPath, args, { cwd: repoRoot, stdio: 'inherit' });
  onTestFinished(() => void child.kill('SIGKILL'));
  expect(await once(child, 'close')).toEqual([null, 'SIGKILL']);
  expect(readdirSync(parent)).toEqual(['.backup.ringdex-partial']);
  expect(readdirSync(join(parent, '.backup.ringdex-partial'))).toContain('n1');

  await (await openOnDisk({ dir })).backup(to);
  expect(readdirSync(parent)).toEqual(['backup']);
  await expectBackupOf(model, to);
});

test('a place that is in use is refused, and left as it was', async () => {
  const scene = await sceneOf(openOnDisk, twoNodes);
  const { cluster, dir, parent } = scene;
  const [full, file, link, otherDir] = [join(parent, 'full'), join(parent, 'file'), join(parent, 'link'), tempDir()];
  mkdirSync(full);
  for (const path of [join(full, 'notes'), file]) writeFileSync(path, 'mine');
  symlinkSync(dir, link);
  await openOnDisk({ ...small, dir: otherDir, nodes: 1, nVal: 1 });
  const listings = () =>
    [parent, full, dir, otherDir].map((path) => readdirSync(path).filter((name) => !name.endsWith('.next')));
  const before = listings();

  for (const path of [full, otherDir, dir, join(dir, 'backup'), join(dir, 'n1', 'backup'), join(link, 'backup')]) {
    await failure(cluster.backup(path), 'INVALID_ARGUMENT', /is in use/);
  }
  for (const path of [file, join(file, 'backup')])
    await failure(cluster.backup(path), 'INVALID_ARGUMENT', /cannot be used/);
  expect(listings()).toEqual(before);
  expect(readFileSync(file, 'utf8')).toBe('mine');
  await expectExact(scene);
});

test('a directory that comes into use during the backup is not replaced', async () => {
  const { cluster, parent, to } = await sceneOf(openInMemory, twoNodes);
  mkdirSync(to);
  const onProgress = () => writeFileSync(join(to, 'notes'), 'mine');
  await failure(cluster.backup(to, { onProgress }), 'INVALID_ARGUMENT', /holds notes/);
  expect(readdirSync(parent, { recursive: true })).toEqual(['backup', join('backup', 'notes')]);
});

test('a mount point is refused before anything is copied to the disk that it lies on', async () => {
  const { cluster, parent, to } = await sceneOf(openInMemory, twoNodes);
  mkdirSync(to);
  vi.mocked(stat).mockResolvedValueOnce(Object.assign(statSync(to), { dev: statSync(parent).dev + 1 }));
  await failure(cluster.backup(to), 'INVALID_ARGUMENT', /mount point/);
  expect(readdirSync(parent)).toEqual(['backup']);
});

test('missing parents are made, and an empty directory is taken with its permissions', async () => {
  const { cluster, model, parent, to } = await sceneOf(openInMemory, twoNodes);
  mkdirSync(to, { mode: 0o700 });
  const { mode } = statSync(to);
  for (const path of [to, join(parent, 'year', 'month', 'day')]) {
    await cluster.backup(path);
    await expectBackupOf(model, path);
  }
  expect(statSync(to).mode).toBe(mode);
});

test('bad arguments are refused, and nothing is made', async () => {
  const { cluster, parent, to } = await sceneOf(openInMemory, twoNodes);
  for (const path of [undefined, '', 7, `${to}\0`, join(parent, 'x'.repeat(300))]) {
    await failure(cluster.backup(path), 'INVALID_ARGUMENT', /directory/);
  }
  for (const options of [null, 'fast', { onProgress: 1 }, { signal: {} }, { force: true }]) {
    await failure(cluster.backup(to, options), 'INVALID_ARGUMENT');
  }
  expect(readdirSync(parent)).toEqual([]);
});

test('a second backup to the same place is refused, and does the first no harm', async () => {
  const { cluster, model, parent, to } = await sceneOf(openOnDisk, twoNodes);
  const { reached, resume } = pauseBefore('finish');
  const first = cluster.backup(to);
  await reached;
  expect(readdirSync(parent)).not.toContain('backup');
  await failure(cluster.backup(to), 'LOCKED', /another backup/);
  resume();
  await first;
  await failure(cluster.backup(to), 'INVALID_ARGUMENT', /in use/);
  expect(readdirSync(parent)).toEqual(['backup']);
  await expectBackupOf(model, to);
});
