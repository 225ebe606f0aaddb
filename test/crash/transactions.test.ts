// `npm test` kills each process a few times, and `npm run test:kills` 50 times.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { ClassicLevel } from 'classic-level';
import { expect, onTestFinished, test } from 'vitest';
import { countPosts } from '../../examples/post-counts.js';
import { open, tempDir } from '../support/clusters.js';
import { repoRoot, run, scriptArgs } from '../support/processes.js';

const KILLS = Number(process.env.KILLS ?? 4);
const IS_LONG = KILLS > 4;
const ringSize = 8;

/** Kills a script soon after it has printed `count` lines, and returns all that it printed. */
async function runAndKill(script, plan, count) {
  const child = spawn(process.execPath, [script, JSON.stringify(plan)], {
    cwd: repoRoot,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const closed = once(child, 'close');
  const lines = [];
  for await (const line of createInterface({ input: child.stdout })) {
    // The delay varies, or every kill would fall just after an acknowledgement.
    if (lines.push(line) === count) setTimeout(() => child.kill('SIGKILL'), count % 7);
  }
  expect(await closed, 'the script must run until it is killed').toEqual([null, 'SIGKILL']);
  return lines;
}

async function withCluster(dir, use) {
  const cluster = await open({ dir, ringSize });
  await use(cluster);
  await cluster.close();
}

async function contentsOf(bucket) {
  const contents = {};
  for await (const { key, value } of bucket.stream({ index: '$key', values: true })) contents[key] = value;
  return contents;
}

/**
 * Reads a copy of the files without ringdex, for the transfers that a kill cut in two. Such a transfer is named inside a
 * stored value, which is its commit record, but no node has its key yet.
 */
async function halfCommittedIn(dir) {
  const copy = tempDir();
  cpSync(dir, copy, { recursive: true });
  const [inKeys, inValues] = [new Set(), new Set()];
  const namesIn = (text) => text.match(/<transfer [\d ]+>/g) ?? [];
  for (const file of readdirSync(copy, { recursive: true }).filter((name) => name.endsWith('CURRENT'))) {
    const level = new ClassicLevel(join(copy, dirname(file)));
    for (const [key, value] of await level.iterator().all()) {
      for (const name of namesIn(key)) inKeys.add(name);
      for (const name of namesIn(value)) inValues.add(name);
    }
    await level.close();
  }
  rmSync(copy, { recursive: true });
  return [...inValues].filter((name) => !inKeys.has(name));
}

test('transfers keep the total through SIGKILLs, and every acknowledged one is there', async () => {
  const [script] = scriptArgs(new URL('transferrer.ts', import.meta.url));
  const dir = tempDir();
  const names = Array.from({ length: 24 }, (_, at) => `a${at}`);
  await withCluster(dir, (cluster) =>
    cluster.bucket('accounts').putMany(names.map((key) => ({ key, value: { cents: 1000 } }))),
  );
  const acknowledged = [];
  const cut = new Set();
  let [kills, killsInCommits] = [0, 0];
  // A kill may fall between commits, so a short run goes on until one has not.
  while (kills < KILLS || (killsInCommits === 0 && kills < 50)) {
    acknowledged.push(...(await runAndKill(script, { dir, round: kills, names }, 1 + ((kills * 17 + 9) % 60))));
    kills += 1;
    const before = cut.size;
    for (const name of await halfCommittedIn(dir)) cut.add(name);
    if (cut.size > before) killsInCommits += 1;
    // Sometimes the recovery is left to the next process, which starts its transfers at once.
    if (kills % 3 === 0 && kills < KILLS) continue;
    await withCluster(dir, async (cluster) => {
      const accounts = await contentsOf(cluster.bucket('accounts'));
      const transfers = await contentsOf(cluster.bucket('transfers'));
      expect(Object.values(accounts).reduce((sum, { cents }) => sum + cents, 0)).toBe(1000 * names.length);
      expect(acknowledged.filter((name) => !transfers[name])).toEqual([]);
      const expected = Object.fromEntries(names.map((name) => [name, { cents: 1000 }]));
      for (const { from, to, cents } of Object.values(transfers)) {
        expected[from].cents -= cents;
        expected[to].cents += cents;
      }
      expect(accounts).toEqual(expected);
      if (!IS_LONG || kills < KILLS) return;
      const finished = [...cut].filter((name) => transfers[name]).length;
      console.log({ kills, killsInCommits, acknowledged: acknowledged.length, cut: cut.size, finished });
    });
  }
  expect(killsInCommits).toBeGreaterThan(0);
});

test("the example's counts are exact through SIGKILLs of its followers", async () => {
  const [script] = scriptArgs(new URL('follower.ts', import.meta.url));
  const dir = tempDir();
  await withCluster(dir, (cluster) => cluster.bucket('posts').setProps({ keepChangesMs: 864e5 }));
  const results = [];
  for (let kills = 1; kills <= KILLS; kills++) {
    results.push(...(await runAndKill(script, { dir }, 5 + ((kills * 17) % 40))));
    await withCluster(dir, async (cluster) => {
      const expectCounts = async (users) => {
        const counts = Object.entries(await contentsOf(cluster.bucket('counts')));
        expect(counts.filter(([, count]) => count < 0)).toEqual([]);
        expect(counts.flatMap(([user, count]) => Array(count).fill(user))).toEqual(users.toSorted());
      };
      await expectCounts(Object.values(await contentsOf(cluster.bucket('counted'))));
      // After every other kill, the backlog is left to the next process.
      if (kills % 2 === 1) return;
      const posts = cluster.bucket('posts');
      const all = async () => (await posts.query({ index: '$key', values: true, metadata: true })).rows;
      await expect
        .poll(async () => (await all()).some(({ metadata }) => metadata.expiresAt), { timeout: 60_000 })
        .toBe(false);
      await countPosts(cluster);
      await expectCounts((await all()).flatMap(({ value }) => (value.active ? [value.user] : [])));
    });
  }
  const [applied, overtaken] = ['true', 'false'].map((result) => results.filter((one) => one === result).length);
  if (IS_LONG) console.log({ kills: KILLS, applied, overtaken });
  expect(Math.min(applied, overtaken)).toBeGreaterThan(0);
});

test('the example prints what its comments say', async () => {
  const printed = await run(process.execPath, ['--import', 'tsx', 'examples/post-counts.ts']);
  expect(printed).toBe('ann: 4\nann: 1, bob: 1');
});
