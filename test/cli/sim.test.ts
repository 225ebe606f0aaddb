import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { explore, simulate } from 'ringdex/sim';
import { afterAll, expect, test } from 'vitest';
import { queriesUnderFaults } from '../../lib/cli/sim-totals.js';
import { commandArgs, repoRoot } from '../support/processes.js';

const directory = mkdtempSync(join(tmpdir(), 'ringdex-cli-'));
afterAll(() => rmSync(directory, { recursive: true, force: true }));

/** Goes through a shell, as a printed command would. */
async function ringdex(words, { isRead = true } = {}) {
  const child = spawn(`"${process.execPath}" "${commandArgs()[0]}" ${words}`, { cwd: repoRoot, shell: true });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  if (!isRead) child.stdout.destroy();
  const [status] = await once(child, 'close');
  return { status, ...output };
}

test.concurrent('gives help and its version', async () => {
  const { version } = JSON.parse(readFileSync(join(repoRoot, 'package.json'), 'utf8'));
  expect(await ringdex('--version')).toEqual({ status: 0, stdout: `${version}\n`, stderr: '' });
  expect(await ringdex('sim --help')).toMatchObject({ status: 0, stdout: expect.stringContaining('--no-shrink') });
});

test.concurrent.each([
  ['sim --seed 1.5', 'whole number'],
  ['sim --sead 1', '--seed'],
  ['sim --cluster {', 'not JSON'],
  [`sim --cluster '{"ringSize":7}'`, 'ringSize'],
  ['sim --keep 1,2', 'needs --seed'],
  ['sim --scenario absent.mjs', 'cannot load'],
  [`sim --report ${join(directory, 'absent', 'run.html')}`, 'cannot write the report'],
])('bad usage %# is refused in one line', async (words, cause) => {
  const { status, stdout, stderr } = await ringdex(words);
  expect([status, stdout]).toEqual([2, '']);
  expect(stderr).toMatch(/^ringdex: .*\n$/);
  expect(stderr).toContain(cause);
});

test.concurrent('adds up its runs, and reports the last', async () => {
  const report = join(directory, 'last.html');
  const { status, stdout, stderr } = await ringdex(`sim --seed 1 --runs 2 --operations 80 --json --report ${report}`);
  const [one, two] = [await simulate({ seed: 1, operations: 80 }), await simulate({ seed: 2, operations: 80 })];
  const sum = (part) =>
    Object.fromEntries(
      Object.keys({ ...one[part], ...two[part] }).map((name) => [
        name,
        (one[part][name] ?? 0) + (two[part][name] ?? 0),
      ]),
    );
  expect([status, stderr]).toEqual([0, '']);
  expect(JSON.parse(stdout)).toMatchObject({
    runs: 2,
    counts: sum('counts'),
    faults: sum('faults'),
    paths: sum('paths'),
  });
  expect(readFileSync(report, 'utf8')).toContain(two.digest);
});

test.concurrent('prints the random seed that it ran', async () => {
  const { stdout } = await ringdex('sim --operations 5');
  const seed = Number(/^Seed (\d+)/.exec(stdout)[1]);
  expect(stdout).toContain((await simulate({ seed, operations: 5 })).digest);
});

test.concurrent('shrinks the first failing seed to a command that replays it', async () => {
  const options = { operations: 60, consistency: 'eventual', cluster: { ringSize: 8 } };
  let failing;
  for (let seed = 10; seed <= 200 && !failing?.anomalies.length; seed++) failing = await simulate({ ...options, seed });
  const report = join(directory, 'failing.html');
  const flags = `--operations 60 --consistency eventual --cluster '{"ringSize":8}' --report ${report}`;
  const found = await ringdex(`sim --seed ${failing.seed - 1} --runs 3 ${flags} --json`);
  const { shrunk } = JSON.parse(found.stdout);
  expect(found.status).toBe(1);
  expect(readFileSync(report, 'utf8')).toContain(failing.digest);
  expect(shrunk.steps.length).toBeLessThan(60);
  const replayed = await ringdex(`${shrunk.command.replace('npx ringdex ', '')} --no-shrink`);
  expect(replayed.status).toBe(1);
  expect(replayed.stdout).toContain(shrunk.run.digest);
  expect(replayed.stdout).toContain(shrunk.run.anomalies[0].message);
  expect(replayed.stdout).not.toContain('Shrunk');
});

test.concurrent("finds a scenario's bug, and replays it with the digest that another process got", async () => {
  const file = join(directory, 'my scenario.mjs');
  const source = `import { setTimeout } from 'node:timers/promises';
    export default async ({ cluster }) => {
      for (let n = 0; n < 4; n++) {
        await setTimeout(1000 * Math.random());
        await cluster.bucket('b').put('k', Date.now());
      }
    };`;
  writeFileSync(file, source);
  const { default: scenario } = await import(file);
  const found = await explore({ scenario, file, cluster: { ringSize: 8 } });
  const searched = await ringdex(`sim --scenario '${file}' --seed 1 --runs 100 --cluster '{"ringSize":8}'`);
  expect(searched.status).toBe(1);
  for (const text of [found.command, found.steps[0], found.error.message]) expect(searched.stdout).toContain(text);
  const replayed = await ringdex(found.command.replace('npx ringdex ', ''));
  expect(replayed).toMatchObject({ status: 1, stdout: expect.stringContaining(found.run.digest) });
});

test.concurrent.each([
  ['an unhandled rejection', "export default () => void Promise.reject(new Error('forgotten'))", 1, /threw: forgotten/],
  ['a saved clock', 'const now = Date.now; export default () => { throw now(); }', 1, /threw: 18934560/],
  [
    'a failure that does not repeat',
    "import { isMainThread } from 'node:worker_threads'; export default () => { if (!isMainThread) throw 1; }",
    2,
    /failed once and then passed/,
  ],
])('reports %s in a scenario', async (name, source, status, text) => {
  const file = join(directory, `${name}.mjs`);
  writeFileSync(file, source);
  const ended = await ringdex(`sim --scenario '${file}' --runs 2 --jobs 2 --cluster '{"ringSize":8}'`);
  expect([ended.status, ended.stdout + ended.stderr]).toEqual([status, expect.stringMatching(text)]);
});

test.concurrent('says nothing when its reader has gone', async () => {
  expect(await ringdex('sim --seed 1 --keep none', { isRead: false })).toMatchObject({ status: 0, stderr: '' });
});

test('a query is under faults only if it overlaps one before healing', () => {
  const event = (topic, label, startMs, endMs) => ({ kind: 'event', topic, label, startMs, endMs });
  const query = (startMs, endMs, error) => ({ kind: 'query', startMs, endMs, error });
  const events = [event('fault', 'drop', 10, 20), event('down', 'stop', 40, 90), event('phase', 'healing', 50, 60)];
  const queries = [query(1, 5), query(8, 12), query(15, 30, 'TIMEOUT'), query(25, 30), query(45, 46), query(70, 71)];
  expect(queriesUnderFaults([...events, ...queries])).toEqual({ asked: 3, answered: 2 });
});

test.concurrent.each([
  ['--seed 1 --runs 3 --operations 20', 0],
  ['--seed 21 --runs 4 --operations 60 --consistency eventual --no-shrink --json', expect.any(Number)],
  [`--runs 3 --cluster '{"ringSize":7}'`, 2],
])('workers give what one thread gives: %s', async (words, status) => {
  const [one, two] = await Promise.all([1, 2].map((jobs) => ringdex(`sim ${words} --jobs ${jobs}`)));
  expect(two).toEqual(one);
  expect(one.status).toEqual(status);
});
