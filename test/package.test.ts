// The package as a user gets it: built and packed from a copy of the sources, then unpacked outside the checkout.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { send } from './riak/serve-support.js';
import { repoRoot, run } from './support/processes.js';

const manifest = JSON.parse(readFileSync(join(repoRoot, 'package.json'), 'utf8'));
const tool = (name) => join(repoRoot, 'node_modules', '.bin', name);

let root;
let consumer;
let tarball;
let packedPaths;

beforeAll(async () => {
  root = mkdtempSync(join(tmpdir(), 'ringdex-package-'));
  const source = join(root, 'source');
  const sources = ['package.json', 'tsconfig.build.json', 'lib', 'docs', 'README.md', 'CHANGELOG.md', 'LICENSE'];
  for (const path of sources.filter((name) => existsSync(join(repoRoot, name)))) {
    cpSync(join(repoRoot, path), join(source, path), { recursive: true });
  }
  symlinkSync(join(repoRoot, 'node_modules'), join(source, 'node_modules'));
  // Packing runs the prepare script, which is also what builds an install from git.
  const args = ['pack', '--json', '--foreground-scripts=false', '--offline', '--pack-destination', root];
  const [packed] = JSON.parse(await run('npm', args, { cwd: source }));
  tarball = join(root, packed.filename);
  packedPaths = packed.files.map(({ path }) => path);

  consumer = join(root, 'consumer');
  const installed = join(consumer, 'node_modules', 'ringdex');
  mkdirSync(installed, { recursive: true });
  await run('tar', ['-xzf', tarball, '-C', installed, '--strip-components=1']);
  // Only the declared dependencies, so that importing any other fails here as it would for a user.
  for (const name of Object.keys(manifest.dependencies)) {
    const link = join(consumer, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(repoRoot, 'node_modules', name), link);
  }
  writeFileSync(join(consumer, 'package.json'), '{ "type": "module" }');
});

afterAll(() => rmSync(root, { recursive: true, force: true }));

function runInConsumer(file, code, nodeOptions = []) {
  writeFileSync(join(consumer, file), code);
  return run(process.execPath, [...nodeOptions, file], { cwd: consumer });
}

test('holds the build, and no sources', () => {
  expect(packedPaths).toEqual(expect.arrayContaining(['dist/ringdex.js', 'dist/ringdex.d.ts']));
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
  expect(await runInConsumer('use.js', program)).toBe('ann 22\nann 22');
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
  expect(await runInConsumer('import.js', program)).toBe('[]');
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
  expect(await runInConsumer('coverage.js', program)).toBe('22 false\ntrue');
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
  expect(await runInConsumer('light.js', program)).toBe('protocol code');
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

test('a strict consumer compiles without @types/node, and wrong calls do not', async () => {
  const program = `
    import { type Bucket, type Cluster, openCluster, RingdexError } from 'ringdex';
    import { connect, type PortableBucket, type RiakClient } from 'ringdex/client';
    import { planCoverage } from 'ringdex/coverage';
    import { type Server, serve } from 'ringdex/server';
    export { simulate } from 'ringdex/sim';

    interface User { name: string }
    const cluster: Cluster = await openCluster({ memory: true });
    const users: Bucket<User> = cluster.bucket<User>('users', { indexes: (user) => ({ name_bin: user.name }) });
    await users.put('ann', { name: 'Ann' }, { indexes: { age_int: 41, big_int: 2n ** 70n, tag_bin: ['a', 'b'] } });
    export const name: string | undefined = (await users.get('ann'))?.value.name;
    export const keys: readonly string[] = (await users.query({ index: 'age_int', gte: 18, limit: 10 })).keys;
    for await (const row of users.stream({ index: 'tag_bin', prefix: 'a' })) row.key.toUpperCase();
    export const isLocked = (error: unknown): boolean => error instanceof RingdexError && error.code === 'LOCKED';
    export const vnode: number | undefined = planCoverage({ ringSize: 64, nVal: 3 }).scans[0]?.vnode;
    const server: Server = await serve(cluster, { httpPort: 0, pbPort: 0 });
    const riak = await connect('riak://127.0.0.1:' + server.pbPort, { consistency: 'eventual' });
    export const either: RiakClient[] = [cluster, riak];
    export const portable: PortableBucket<User>[] = [users, riak.bucket<User>('users')];

    interface Boat { name: string; tons: number; port: { city: string; berth: number } }
    const boats = cluster.bucket<Boat>('boats');
    export const whole: Boat = (await boats.query({ index: 'tons_int', values: true })).rows[0]!.value;
    const { value: part } = (await boats.query({ index: 'tons_int', values: ['name', 'port.city'] })).rows[0]!;
    export const picked: { name: string; port: { city: string } } = part;

    // @ts-expect-error
    export const mistaken: Boat = part;
    // @ts-expect-error
    part.tons;
    // @ts-expect-error
    part.port.berth;
    // @ts-expect-error
    for await (const row of boats.stream({ index: 'tons_int', values: ['name'] })) row.value.tons;
    // @ts-expect-error
    (await boats.query({ index: 'tons_int' })).rows[0]!.value;
    // @ts-expect-error
    (await boats.query({ not: { index: 'tons_int' } })).rows[0]!.term;
    // @ts-expect-error
    await users.put('ann', { name: 'Ann' }, { indexes: { age_int: 'x' } });
    // @ts-expect-error
    await users.put('ann', { name: 'Ann' }, { indexes: { age: 41 } });
    // @ts-expect-error
    await users.put('ann', { name: 41 });
    // @ts-expect-error
    await users.query({ index: 'age_int', eq: 'x' });
    // @ts-expect-error
    (await users.get('ann')).value;
    // @ts-expect-error
    await cluster.createBucketType('wide', { nVal: 4 });
    // @ts-expect-error
    await openCluster({});`;
  const compilerOptions = {
    target: 'es2022',
    module: 'nodenext',
    strict: true,
    exactOptionalPropertyTypes: true,
    skipLibCheck: false,
    types: [],
    noEmit: true,
  };
  writeFileSync(join(consumer, 'typed.ts'), program);
  writeFileSync(join(consumer, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['typed.ts'] }));
  expect(await run(tool('tsc'), ['-p', consumer])).toBe('');
});

test('publint finds nothing', async () => {
  expect(await run(tool('publint'), ['run', tarball, '--strict'])).toContain('All good');
});

test('its types resolve for ESM users', async () => {
  const args = [tarball, '--profile', 'esm-only', '--no-definitely-typed', '--format', 'json'];
  const { analysis } = JSON.parse(await run(tool('attw'), args));
  expect(analysis.types).toEqual({ kind: 'included' });
});
