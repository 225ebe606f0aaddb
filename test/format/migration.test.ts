import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { formatOf } from '../../lib/metadata/format.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { nextEvent, nothingRepaired } from '../support/healing.js';
import { repoRoot, scriptArgs } from '../support/processes.js';
import { expectEverything, expectJobsDone, fixtureOf } from './contents.js';
import { copyOf } from './files.js';

const NODES = ['n1', 'n2', 'n3', 'n4'];
const formatIn = (dir) => formatOf(readFileSync(join(dir, 'ringdex.control')));
const hostsIn = (dir) => NODES.filter((node) => existsSync(join(dir, node, 'ringdex.metadata')));

/** A store that was rebuilt would hide a migration that had harmed it, so none may have been. */
async function expectUnharmed(cluster) {
  expect(cluster.status().nodes.map(({ state }) => state)).toEqual(NODES.map(() => 'up'));
  await expectEverything(cluster, 1);
  await expectJobsDone(cluster, 1);
  expect(cluster.metrics().counters.storesLost).toBe(0);
}

/** The fixture as format 1 leaves it after a kill: stamps reserved, the batches of an earlier stop, and no sums. */
function crashed() {
  const dir = copyOf(fixtureOf(1));
  const state = JSON.parse(readFileSync(join(dir, 'ringdex.control'), 'utf8').split('\n')[1]);
  const members = state.members.map((member) => ({ ...member, batches: 1 }));
  const body = `${JSON.stringify({ ...state, clean: false, stampFloor: state.stampFloor + 2 ** 30, members })}\n`;
  writeFileSync(join(dir, 'ringdex.control'), `ringdex 1 ${crc32(body)}\n${body}`);
  for (const node of NODES) rmSync(join(dir, node, 'ringdex.sums'));
  return dir;
}

test('opening format 1 makes it format 2, which then survives the loss of its control file', async () => {
  const dir = copyOf(fixtureOf(1));
  const first = await openOnDisk({ dir });
  expect([formatIn(dir), hostsIn(dir)]).toEqual([2, NODES]);
  await first.close();
  expect(NODES.filter((node) => existsSync(join(dir, node, 'ringdex.sums')))).toEqual([]);
  rmSync(join(dir, 'ringdex.control'));
  await expectUnharmed(await openOnDisk({ dir }));
});

test('the control file of format 1, put back after the migration, is outdated', async () => {
  const dir = copyOf(fixtureOf(1));
  const first = await openOnDisk({ dir });
  await first.bucket('later').setProps({ w: 1 });
  await first.close();
  cpSync(join(fixtureOf(1), 'ringdex.control'), join(dir, 'ringdex.control'));
  const second = await openOnDisk({ dir });
  expect(await nextEvent(second, 'metadataRecovered')).toEqual({ controlFile: 'outdated' });
  expect((await second.bucket('later').props()).w).toBe(1);
});

test('a store of format 1, put back after the migration, is rebuilt', async () => {
  const dir = copyOf(fixtureOf(1));
  const first = await openOnDisk({ dir });
  await first.settle();
  await first.close();
  rmSync(join(dir, 'n2'), { recursive: true });
  cpSync(join(fixtureOf(1), 'n2'), join(dir, 'n2'), { recursive: true });
  const second = await openOnDisk({ dir });
  expect(await nextEvent(second, 'storeLost')).toMatchObject({ node: 'n2', partitionsLost: [] });
  await expectEverything(second, 2);
});

test('a store of format 1 can move to nodeDirs in the open that migrates it', async () => {
  const [dir, n3] = [copyOf(fixtureOf(1)), join(tempDir(), 'n3')];
  renameSync(join(dir, 'n3'), n3);
  await expectUnharmed(await openOnDisk({ dir, nodeDirs: { n3 } }));
});

test('a cluster of format 1 that had crashed opens with everything, and its replicas agree', async () => {
  const cluster = await openOnDisk({ dir: crashed() });
  await expectUnharmed(cluster);
  await cluster.settle();
  expect(await cluster.repair()).toEqual(nothingRepaired);
});

test('a migration that is killed at any of many steps loses nothing', async () => {
  const root = tempDir();
  // Set RINGDEX_MIGRATION_STRIDE to 1 to try every step.
  const stride = process.env.RINGDEX_MIGRATION_STRIDE ?? '3';
  const args = scriptArgs(new URL('migrator.ts', import.meta.url), fixtureOf(1), root, stride);
  const child = spawn(process.execPath, args, { cwd: repoRoot, stdio: 'inherit' });
  onTestFinished(() => void child.kill('SIGKILL'));
  expect(await once(child, 'close')).toEqual([null, 'SIGKILL']);

  const dirs = readdirSync(root).map((name) => join(root, name));
  const stages = dirs.map((dir) => `format ${formatIn(dir)}, ${hostsIn(dir).length} copies`);
  expect(dirs.length).toBeGreaterThan(9);
  expect(stages).toEqual(expect.arrayContaining(['format 1, 0 copies', 'format 2, 0 copies', 'format 2, 4 copies']));
  expect(stages.filter((stage) => /^format 1, [^0]/.test(stage))).toEqual([]);
  const check = async (dir) => {
    const cluster = await openOnDisk({ dir });
    await expectUnharmed(cluster);
    await cluster.close();
    expect([formatIn(dir), hostsIn(dir)]).toEqual([2, NODES]);
  };
  while (dirs.length > 0) await Promise.all(dirs.splice(0, 4).map(check));
});
