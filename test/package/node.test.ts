// The packed package under plain Node.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { send } from '../riak/serve-support.js';
import { IMPORTS, REQUIRES, TOUR_PRINTS, tourOf } from './programs.js';
import { manifest, newProject, runIn } from './projects.js';

const consumer = newProject('module');
const { packedPaths } = inject('packed');

test('holds the build, and no sources', () => {
  expect(packedPaths).toEqual(expect.arrayContaining(['dist/ringdex.js', 'dist/ringdex.d.ts', 'dist/cjs/ringdex.js']));
  expect(packedPaths.filter((path) => /^(lib|test|node_modules)\//.test(path))).toEqual([]);
});

test('stores and queries on both backends, and lets the process exit', async () => {
  const program = `
    import { openCluster } from 'ringdex';
    for (const options of [{ dir: 'data' }, { memory: true }]) {
      const cluster = await openCluster(options);
      const users = cluster.bucket('users');
      await users.put('ann', { name: 'Ann' }, { indexes: { age_int: 41 } });
      const { keys, stats } = await users.query({ index: 'age_int', gte: 18 });
      console.log(keys.join(), stats.vnodes.length);
      await cluster.close();
    }`;
  expect(await runIn(consumer, 'use.js', program)).toBe('ann 22\nann 22');
});

test('importing it adds no global, listener or timer', async () => {
  const program = `
    const state = () => [
      ...Object.getOwnPropertyNames(globalThis),
      ...process.eventNames().map(String),
      ...process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout'),
    ];
    const before = state();
    await import('ringdex');
    console.log(JSON.stringify(state().filter((name) => !before.includes(name))));`;
  expect(await runIn(consumer, 'import.js', program)).toBe('[]');
});

test('ringdex/coverage loads no native code, where opening a directory does', async () => {
  const program = `
    const { dlopen } = process;
    let addons = 0;
    process.dlopen = (...args) => (addons++, dlopen(...args));
    const { planCoverage } = await import('ringdex/coverage');
    console.log(planCoverage({ ringSize: 64, nVal: 3, offline: [], offset: 0 }).scans.length, addons > 0);
    const { openCluster } = await import('ringdex');
    await (await openCluster({ dir: 'native', nodes: 1 })).close();
    console.log(addons > 0);`;
  expect(await runIn(consumer, 'coverage.js', program)).toBe('22 false\ntrue');
});

test('importing it loads no protocol code, where ringdex/server does', async () => {
  const hooks = `
    export async function resolve(specifier, context, next) {
      const resolved = await next(specifier, context);
      if (/dist.riak|protobufjs|^node:(http|net)$/.test(resolved.url)) throw new Error('protocol code');
      return resolved;
    }`;
  writeFileSync(join(consumer, 'hooks.js'), hooks);
  const program = `
    (await import('node:module')).register('./hooks.js', import.meta.url);
    const { openCluster } = await import('ringdex');
    await (await openCluster({ memory: true })).close();
    await import('ringdex/server').catch((error) => console.log(error.message));`;
  expect(await runIn(consumer, 'light.js', program)).toBe('protocol code');
});

test('ringdex serve --memory answers a ping, and ends cleanly on SIGTERM', async () => {
  const command = join(consumer, 'node_modules', 'ringdex', manifest.bin.ringdex);
  const child = spawn(process.execPath, [command, 'serve', '--memory', '--http-port', '0', '--pb-port', '0']);
  onTestFinished(() => void child.kill('SIGKILL'));
  const exited = once(child, 'exit');
  const [printed] = await Promise.race([once(child.stdout, 'data'), once(child.stderr, 'data')]);
  expect(String(printed)).toMatch(/^HTTP/);
  expect((await send(/:(\d+)/.exec(printed)[1], 'GET', '/ping')).text).toBe('OK');
  child.kill('SIGTERM');
  expect(await exited).toEqual([0, null]);
});

test('holds the licences of the code that it bundles', () => {
  const text = readFileSync(join(consumer, 'node_modules/ringdex/dist/THIRD-PARTY-LICENSES.txt'), 'utf8');
  for (const name of ['abstract-level', 'memory-level', 'msgpackr', 'p-map']) expect(text).toContain(`\n${name} `);
});

test.each([
  ['import', 'import.mjs', IMPORTS, []],
  ['require', 'require.cjs', REQUIRES, []],
  ['require, where it cannot load an ES module', 'old.cjs', REQUIRES, ['--no-experimental-require-module']],
])('every entry point works with %s', async (_how, file, header, flags) => {
  expect(await runIn(newProject(), file, tourOf(header), flags)).toBe(TOUR_PRINTS);
});

test('a process that requires it and imports it gets one copy', async () => {
  const program = `
    import('ringdex').then(({ RingdexError }) => console.log(RingdexError === require('ringdex').RingdexError));`;
  expect(await runIn(consumer, 'both.cjs', program)).toBe('true');
});

test.each([
  ['tries to load no addon', [], []],
  ['tries to load no addon as CommonJS', [], ['--no-experimental-require-module']],
  ['works with --no-addons', [], ['--no-addons']],
  ['works without the native packages', ['classic-level', 'fs-native-extensions'], []],
])('a cluster in memory %s', async (_what, absent, flags) => {
  const header = `process.dlopen = (_, file) => console.log(file);\n${REQUIRES}`;
  const program = tourOf(header, [{ memory: true }]);
  expect(await runIn(newProject('commonjs', absent), 'memory.cjs', program, flags)).toBe('ann ann true\n22 0');
});
