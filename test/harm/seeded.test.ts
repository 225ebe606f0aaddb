// Harms one node's real files in many ways, and expects the cluster to answer as if nothing had happened.
// The seed fixes the writes and the harms. How LevelDB spreads the writes over files varies a little from run to run.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../support/clusters.js';
import { runChild } from './children.js';
import { writeHistory } from './history.js';
import { BUSY_KEYS, KEYS } from './model.js';

/** `npm run test:harm` sets the mode. */
const IS_LONG = process.env.HARMS === 'all';
const SEEDS = Array.from({ length: IS_LONG ? 10 : 1 }, (_, at) => at + 1);
const CASES = IS_LONG ? 200 : 80;

/** `compacts` is the round after which the stores are compacted. With `stops`, a node is down for the last writes. */
const HISTORIES = [
  { name: 'closed, synced', ending: 'close', sync: true },
  { name: 'killed while idle, synced', ending: 'idle', sync: true, compacts: 2 },
  { name: 'closed soon after a compaction', ending: 'close', sync: false, compacts: 7 },
  { name: 'killed while idle, with a node down', ending: 'idle', sync: false, stops: true },
  { name: 'closed with a node down', ending: 'close', sync: false, stops: true, compacts: 3 },
  { name: 'killed in mid-write, synced', ending: 'writing', sync: true },
  { name: 'closed', ending: 'close', sync: false },
  { name: 'killed while a log becomes a table', ending: 'flushing', sync: false, compacts: 4 },
];

/** Writes a history, and returns its plan with the versions that each key may hold. */
async function prepare(history, seed) {
  const plan = { ...history, seed, base: tempDir() };
  const versions = new Map();
  if (plan.ending === 'close') {
    const { cluster } = await writeHistory(plan, (key, version) => versions.set(key, version));
    await cluster.close();
  } else {
    const { lines, exit } = await runChild('writer-child.ts', JSON.stringify(plan));
    expect(exit).toBe('SIGKILL');
    for (const [key, version] of lines.map((line) => line.split(' '))) versions.set(key, Number(version));
  }
  const wasWriting = plan.ending === 'writing' || plan.ending === 'flushing';
  const allowed = KEYS.map((key) => {
    const version = versions.get(key) ?? 0;
    return wasWriting && BUSY_KEYS.includes(key) ? [version, version + 1] : [version];
  });
  return { ...plan, allowed };
}

/** Has one child process go through all the cases, and returns what it said of each. */
async function openAll(bases, cases) {
  const work = tempDir();
  writeFileSync(join(work, 'plan.json'), JSON.stringify({ dir: join(work, 'cluster'), bases, cases }));
  const { lines, exit } = await runChild('opener-child.ts', join(work, 'plan.json'));
  expect(exit, `the process died after printing ${lines.at(-1)}`).toBe(0);
  return cases.map((_, at) => ({ ...JSON.parse(lines[2 * at]), ...JSON.parse(lines[2 * at + 1]) }));
}

test.for(SEEDS)(`${CASES} harms to one node change no answer, seed %i`, { timeout: 900_000 }, async (seed) => {
  const bases = [];
  for (const [at, history] of HISTORIES.entries()) bases.push(await prepare(history, seed * 100 + at));
  // The harms and the histories both take turns. Their numbers differ, so a harm meets other histories as it recurs.
  const cases = Array.from({ length: CASES }, (_, at) => {
    const turn = (seed - 1) * CASES + at;
    return { at: (at + seed) % bases.length, turn, seed: turn };
  });
  const results = await openAll(bases, cases);

  expect(results.filter(({ failure }) => failure)).toEqual([]);
  const blamesOthers = ({ node, lost }) => lost.some((event) => event.node !== node || event.partitionsLost.length > 0);
  expect(results.filter(blamesOthers)).toEqual([]);
  const isRebuilt = ({ lost }) => lost.length > 0;
  // The store does not depend on our own two files, so harm to them is no reason to give it up.
  expect(results.filter(({ harm }) => /^(metadata|filter) /.test(harm)).filter(isRebuilt)).toEqual([]);
  const targets = new Set(results.map(({ harm }) => harm.split(' ')[0]));
  expect([...targets]).toEqual(expect.arrayContaining(['log', 'table', 'manifest', 'CURRENT', 'metadata', 'filter']));
  const tallies = HISTORIES.map(({ name }) => {
    const ofHistory = results.filter(({ history }) => history === name);
    return { history: name, cases: ofHistory.length, rebuilt: ofHistory.filter(isRebuilt).length };
  });
  if (IS_LONG) console.table(tallies);
  for (const { history, cases: count, rebuilt } of tallies) expect(rebuilt, history).toBeGreaterThan(count / 3);
});
