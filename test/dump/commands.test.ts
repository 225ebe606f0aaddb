import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { writeLine } from '../../lib/dump/lines.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { commandArgs, repoRoot } from '../support/processes.js';
import { fileOf, restored } from './scene.js';

const [BUNDLE] = commandArgs();

function start(args, env = {}) {
  const child = spawn(process.execPath, [BUNDLE, ...args], { cwd: repoRoot, env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  return { child, stderr: text(child.stderr), ended: once(child, 'close') };
}

test('an export of a shared directory is of one moment, leaves no backup, and ends quietly at a closed pipe', async () => {
  const [dir, temporary] = [tempDir(), tempDir()];
  const cluster = await openOnDisk({ dir, nodes: 1, nVal: 1, ringSize: 8, share: true });
  const [first, middle, last] = ['a', 'b', 'c'].map((name) => cluster.bucket(name));
  await middle.putMany(Array.from({ length: 100 }, (_, n) => ({ key: `k${n}`, value: 'x'.repeat(10_000) })));
  const setBoth = (value) => Promise.all([first, last].map((bucket) => bucket.put('k', value)));
  await setBoth('before');
  const [whole, cut] = [0, 1].map(() => start(['export', dir], { TMPDIR: temporary }));
  cut.child.stdout.destroy();
  // The middle bucket fills the pipe, so the last one is read only after this change.
  await once(whole.child.stdout, 'readable');
  await setBoth('after');
  const lines = (await text(whole.child.stdout))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ key }) => key === 'k').map(({ siblings }) => siblings[0].value)).toEqual(['before', 'before']);
  for (const { ended, stderr } of [whole, cut]) expect([await stderr, await ended]).toEqual(['', [0, null]]);
  expect(readdirSync(temporary)).toEqual([]);
});

test.each(['SIGINT', 'SIGKILL'])('a restore from standard input that gets %s leaves no cluster', async (signal) => {
  const parent = tempDir();
  const siblings = [{ value: 1, contentType: 'application/json', lastModified: 1 }];
  const dump = [
    { kind: 'ringdex-dump', version: 1, ringSize: 8, nodes: ['n1'], nextSeqNo: 9 },
    { kind: 'object', type: 'default', bucket: 'b', key: 'k', generation: 1, siblings },
    { kind: 'end', lines: 2 },
  ].map(writeLine);
  const { child, ended } = start(['restore', join(parent, 'new'), '-']);
  child.stdin.write(fileOf(dump.slice(0, -1)));
  const store = join(parent, '.new.ringdex-restore', 'cluster', 'n1');
  await vi.waitFor(() => expect(existsSync(store)).toBe(true), 200_000);
  child.kill(signal);
  expect(await ended).toEqual([null, signal]);
  expect(readdirSync(parent)).toEqual(signal === 'SIGKILL' ? ['.new.ringdex-restore'] : []);
  expect(await restored(fileOf(dump), {}, join(parent, 'new'))).toMatchObject({ objects: 1 });
  expect(readdirSync(parent)).toEqual(['new']);
});
