// What a power cut may take, and what must be on disk before a write is acknowledged.
import { spawnSync } from 'node:child_process';
import { readFileSync, statSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { copyOf } from '../format/files.js';
import { FOUR_NODES, fileIn, ONE_NODE } from '../hazards/scene.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { nothingRepaired, record } from '../support/healing.js';
import { repoRoot, scriptArgs } from '../support/processes.js';
import { keysUnderEveryPlan } from '../support/queries.js';
import { killedAfter } from './children.js';
import { items } from './items.js';

const SLOW = { timeout: 300_000 };
const keysOf = (some) => some.map(({ key }) => key);

function keepOfLog(dir, node, share) {
  const log = fileIn(join(dir, node), '.log');
  truncateSync(log, Math.floor(statSync(log).size * share));
}

test('without sync, a cluster opens after several nodes lose the ends of their logs', SLOW, async () => {
  const { dir: original } = await killedAfter('tail', { ...FOUR_NODES, sync: false });
  // A write is on three of the four nodes, so it can be lost only if three logs are cut.
  for (const shares of [
    [0.2, 0.6],
    [0, 0.3, 0.6],
    [0.7, 0.1, 0.4, 0.5],
    [0, 0, 0, 0],
  ]) {
    const dir = copyOf(original);
    for (const [at, share] of shares.entries()) keepOfLog(dir, `n${at + 1}`, share);
    const cluster = await openOnDisk({ dir });
    const lost = record(cluster, 'storeLost');
    const bucket = cluster.bucket('b');
    await cluster.settle();
    await cluster.repair();
    const keys = await keysUnderEveryPlan(bucket, { index: 'tag_bin' }, 8);
    const safe = shares.length < 3 ? 60 : 20;
    expect(keys.slice(0, safe), `${shares}`).toEqual(keysOf(items.slice(0, safe)));
    expect(keys.length < 60, `${shares}`).toBe(shares.length >= 3);
    const found = await bucket.getMany(keysOf(items.slice(0, 60)));
    expect(keysOf(found.filter(Boolean))).toEqual(keys);
    expect(await cluster.repair()).toEqual(nothingRepaired);
    expect(lost.flatMap(({ partitionsLost }) => partitionsLost)).toEqual([]);
    expect(cluster.status().nodes.map(({ state }) => state)).toEqual(['up', 'up', 'up', 'up']);
    await cluster.close();
  }
});

// No other store can witness these writes, so the metadata counts them.
test('the only node is refused if its log has lost synced writes that are a few seconds old', SLOW, async () => {
  const { dir } = await killedAfter('idle', { ...ONE_NODE, sync: true });
  keepOfLog(dir, 'n1', 0.5);
  await failure(openOnDisk({ dir }), 'CORRUPT', /latest writes are missing/);
});

test('the only node opens with a warning if those writes were not synced', SLOW, async () => {
  const { dir } = await killedAfter('idle', { ...ONE_NODE, sync: false });
  keepOfLog(dir, 'n1', 0.5);
  const cluster = await openOnDisk({ dir });
  expect(cluster.status().warnings).toContainEqual(expect.stringMatching(/n1 opened without its latest writes/));
  const { keys } = await cluster.bucket('b').query({ index: 'tag_bin' });
  expect(keys.length).toBeGreaterThan(0);
  expect(keys).toEqual(keysOf(items.slice(0, Math.min(keys.length, 39))));
});

/** Some containers have strace, but do not let it trace. */
const canTrace = spawnSync('strace', ['-e', 'trace=none', 'true']).status === 0;

/** The system calls of a script that succeeded, in the order in which they ended, each with where it began. */
function traceOf(plan) {
  const output = join(tempDir(), 'trace');
  const calls = 'trace=?mkdir,mkdirat,openat,write,fsync,fdatasync';
  const script = scriptArgs(new URL('scripted-child.ts', import.meta.url), JSON.stringify(plan));
  // Work that is given to io_uring makes no system call of its own.
  const env = { ...process.env, UV_USE_IO_URING: '0' };
  spawnSync('strace', ['-f', '-y', '-e', calls, '-o', output, process.execPath, ...script], { cwd: repoRoot, env });
  const unfinished = new Map();
  return readFileSync(output, 'utf8')
    .split('\n')
    .flatMap((line, at) => {
      const [, thread, text = ''] = /^(\d+) +(.*)$/.exec(line) ?? [];
      const call = text.startsWith('<...') ? unfinished.get(thread) : { text, began: at };
      if (text.endsWith('<unfinished ...>')) unfinished.set(thread, call);
      return / = \d+(<.*>)?$/.test(text) ? [{ ...call, ended: at }] : [];
    });
}

test.skipIf(!canTrace)('new directories and new logs are synced before a write is acknowledged', SLOW, () => {
  const root = tempDir();
  const dir = join(root, 'new', 'parents', 'cluster');
  const trace = traceOf({ script: 'rotations', dir, options: { ...ONE_NODE, nVal: 1, memoryBytes: 1 << 20 } });
  const matching = (pattern) =>
    trace.flatMap((call) => {
      const [, path] = pattern.exec(call.text) ?? [];
      return path?.startsWith(root) ? [{ ...call, path }] : [];
    });
  const acknowledgements = trace.filter(({ text }) => /^write\(1<.*"acknowledged/.test(text));
  expect(acknowledgements).toHaveLength(40);
  const syncs = matching(/^f(?:data)?sync\(\d+<(.*?)>/);
  const expectEntrySynced = ({ path, ended: created }, acknowledgement) => {
    const between = syncs.filter(({ began, ended }) => began > created && ended < acknowledgement.began);
    expect(
      between.map((sync) => sync.path),
      path,
    ).toContain(dirname(path));
  };

  const made = matching(/^mkdir(?:at)?\(.*?"(.*?)"/).filter(({ path }) => !path.endsWith('ringdex.lock'));
  expect(made.map(({ path }) => path)).toEqual([dirname(dirname(dir)), dirname(dir), dir, join(dir, 'n1')]);
  for (const directory of made) expectEntrySynced(directory, acknowledgements[0]);

  const logs = matching(/^openat\(.*?"(.*?\.log)", \S*O_CREAT/);
  expect(logs.length, 'LevelDB has begun new logs').toBeGreaterThan(4);
  for (const log of logs) {
    const firstSync = syncs.find(({ path }) => path === log.path);
    expectEntrySynced(
      log,
      acknowledgements.find(({ began }) => began > firstSync.ended),
    );
  }
});
