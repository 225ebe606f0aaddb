import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { ringdex } from './in-process.js';

/** An open cluster of three nodes, whose objects are in LevelDB's tables. */
async function filled(options = {}) {
  const dir = tempDir();
  const cluster = await openOnDisk({ dir, nodes: 3, ringSize: 8, antiEntropy: false, ...options });
  const items = Array.from({ length: 50 }, (_, at) => ({ key: `k${at}`, value: { at }, indexes: { at_int: at } }));
  await cluster.bucket('b').putMany(items, { w: 'all' });
  await cluster.compact();
  return { dir, cluster };
}

function flipBit(store) {
  const path = join(
    store,
    readdirSync(store).find((name) => name.endsWith('.ldb')),
  );
  const bytes = readFileSync(path);
  bytes[100] ^= 1;
  writeFileSync(path, bytes);
}

async function check(...args) {
  const { status, stdout, stderr } = await ringdex(['check', ...args, '--json']);
  expect(stderr).toBe('');
  return { status, ...JSON.parse(stdout) };
}

const SOUND = { status: 0, result: 'sound', damage: [], problems: [], objectsRepaired: 0, entriesRepaired: 0 };

test('reports a flipped bit and a lost control file, mends both, and then finds nothing', async () => {
  const { dir, cluster } = await filled();
  await cluster.close();
  flipBit(join(dir, 'n2'));
  rmSync(join(dir, 'ringdex.control'));
  const { status, stdout } = await ringdex(['check', dir]);
  expect(status).toBe(1);
  expect(stdout).toMatch(/^damaged: the store of n2 .*\.ldb/m);
  expect(stdout).toContain('damaged: the control file was missing\n');
  expect(stdout).toMatch(/\nmended: .*\n$/);
  expect(await check(dir)).toMatchObject({ ...SOUND, checked: ['n1', 'n2', 'n3'] });
});

test('another command tells of the damage that its opening has found', async () => {
  const { dir, cluster } = await filled();
  await cluster.close();
  rmSync(join(dir, 'n3'), { recursive: true });
  const ended = await ringdex(['query', dir, 'b', '--count']);
  expect(ended).toEqual({ status: 0, stdout: '50\n', stderr: expect.stringMatching(/store of n3 .*ringdex check\n$/) });
});

test('damage to the only copy is a failure', async () => {
  const { dir, cluster } = await filled({ nVal: 1 });
  await cluster.close();
  flipBit(join(dir, 'n1'));
  expect(await check(dir)).toMatchObject({
    status: 3,
    checked: ['n2', 'n3'],
    damage: [expect.stringContaining('n1')],
    problems: ['n1 is stopped, so it was not checked', expect.stringContaining('cannot be made whole')],
  });
});

test('checks a cluster that is shared: an entry, a table and a stopped node', async () => {
  const { dir, cluster } = await filled({ share: true });
  expect(await check(dir)).toMatchObject(SOUND);
  await cluster.faults.corrupt('b', 'k1', { node: 'n1', part: 'entries', silent: true });
  expect(await check(dir)).toMatchObject({ status: 1, entriesRepaired: 2 });
  flipBit(join(dir, 'n2'));
  expect(await check(dir)).toMatchObject({ status: 1, damage: [expect.any(String)] });
  expect(cluster.metrics().counters.storesLost).toBe(1);
  await cluster.stop('n3');
  expect(await check(dir)).toMatchObject({ status: 3, problems: ['n3 is stopped, so it was not checked'] });
});

test.each([[['n1']], [['n1', 'n2', 'n3']]])(
  'forgetting --node-dir for %j harms nothing, and is told',
  async (nodes) => {
    const nodeDirs = Object.fromEntries(nodes.map((node) => [node, tempDir()]));
    const { dir, cluster } = await filled({ nodeDirs });
    await cluster.close();
    const before = readdirSync(dir);
    for (const args of [['status'], ['query', 'b', '--count'], ['check']]) {
      const { status, stdout, stderr } = await ringdex([args[0], dir, ...args.slice(1)]);
      expect(stdout + stderr).toContain('--node-dir');
      if (args[0] === 'check') expect(status).toBe(3);
    }
    expect(readdirSync(dir)).toEqual(before);
    expect(await check(dir, ...nodes.flatMap((node) => ['--node-dir', `${node}=${nodeDirs[node]}`]))).toMatchObject(
      SOUND,
    );
  },
);
