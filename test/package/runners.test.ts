// The packed package in a user's own tests, under jest and vitest with no settings.
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { repoRoot, run } from '../support/processes.js';
import { IMPORTS, REQUIRES, TOUR, TOUR_PRINTS } from './programs.js';
import { newProject, tool } from './projects.js';

/** jest runs tests in a realm of their own, so what Node's modules make there fails `instanceof`. */
const SUITE = `
  ${TOUR}
  const it = (name, body) => test(name, body, 120_000);
  afterEach(() => void runner.useRealTimers());

  it('every entry point works', async () => expect(await tour()).toBe(${JSON.stringify(TOUR_PRINTS)}));

  it('dates, bytes and patterns are known, whichever realm made them', async () => {
    const value = { at: new Date(5000), bytes: Buffer.from('ab'), list: [{ at: new Date(7) }], name: 'Ann' };
    const use = async (cluster) => {
      const events = cluster.bucket('events', { encoding: 'msgpack' });
      await events.createIndex({ at: 1 });
      await events.put('own', value);
      await events.put('cloned', structuredClone(value));
      expect((await events.get('cloned')).value).toStrictEqual(value);
      for (const where of [{ at: new Date(5000) }, { name: /^A/ }]) {
        expect((await events.query({ where })).keys).toEqual(['cloned', 'own']);
        expect((await events.query({ where: structuredClone(where) })).keys).toEqual(['cloned', 'own']);
      }
    };
    const cluster = await openCluster({ dir: 'realms' });
    await use(cluster);
    await cluster.close();
    expect((await simulate({ seed: 1, scenario: (tools) => use(tools.cluster) })).anomalies).toEqual([]);
  });

  it('a scenario runs timers on virtual time', async () => {
    const scenario = async ({ cluster }) => {
      const before = Date.now();
      await new Promise((resolve) => setTimeout(resolve, 3_600_000));
      await cluster.bucket('b').put('k', 1);
      expect(Date.now() - before).toBeGreaterThanOrEqual(3_600_000);
    };
    expect((await simulate({ seed: 1, scenario })).anomalies).toEqual([]);
  });

  it('a simulation runs under fake timers', async () => {
    runner.useFakeTimers();
    const scenario = ({ cluster }) => cluster.bucket('b').put('k', 1);
    expect((await simulate({ seed: 1, scenario })).anomalies).toEqual([]);
  });

  it('an attached handle runs its functions, under fake timers too', async () => {
    runner.useFakeTimers();
    const cluster = await openCluster({ dir: 'shared', share: true });
    const attached = await attach('shared');
    const users = attached.bucket('users');
    await users.put('ann', { age: 41 });
    await users.createIndex({ age: 1 });
    await users.update('ann', ({ age }) => ({ age: age + 1 }));
    const keys = [];
    for await (const { key } of users.stream({ where: { age: 42 } })) keys.push(key);
    expect(keys).toEqual(['ann']);
    await attached.close();
    await cluster.close();
  });

  for (const place of [{ memory: true }, { dir: 'faked' }]) {
    it('works under fake timers with ' + Object.keys(place), async () => {
      runner.useFakeTimers();
      const cluster = await openCluster(place);
      const users = cluster.bucket('users', { encoding: 'msgpack' });
      await users.put('ann', { age: 41, at: new Date(5) });
      await users.createIndex({ age: 1 });
      await cluster.stop('n2');
      await users.put('bob', { age: 29 }, { ttlMs: 1000 });
      await users.update('ann', { $inc: { age: 1 } });
      await cluster.start('n2');
      await cluster.settle();
      expect((await users.query({ where: { age: { $gt: 18 } }, sort: { age: 1 } })).keys).toEqual(['bob', 'ann']);
      expect((await users.get('ann')).value).toEqual({ age: 42, at: new Date(5) });
      await runner.advanceTimersByTimeAsync(1500);
      expect(await users.get('bob')).toBeUndefined();
      await cluster.close();
    });
  }`;

test('jest runs it in a CommonJS project', async () => {
  const cwd = newProject();
  writeFileSync(join(cwd, 'use.test.js'), `${REQUIRES}\nconst runner = jest;\n${SUITE}`);
  const printed = await run(tool('jest'), ['--json', '--cacheDirectory', join(cwd, 'cache')], { cwd });
  expect(JSON.parse(printed)).toMatchObject({ success: true, numPassedTests: 7 });
});

test('vitest runs it', async () => {
  const cwd = newProject('module');
  symlinkSync(join(repoRoot, 'node_modules', 'vitest'), join(cwd, 'node_modules', 'vitest'));
  const header = `${IMPORTS}\nimport { afterEach, expect, test, vi as runner } from 'vitest';`;
  writeFileSync(join(cwd, 'use.test.js'), `${header}\n${SUITE}`);
  await run(tool('vitest'), ['run', '--reporter', 'default', '--reporter', 'json', '--outputFile', 'result.json'], {
    cwd,
  });
  expect(JSON.parse(readFileSync(join(cwd, 'result.json'), 'utf8'))).toMatchObject({
    success: true,
    numPassedTests: 7,
  });
});
