// The types and the manifest of the packed package.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { run } from '../support/processes.js';
import { newProject, tool } from './projects.js';

const consumer = newProject('module');
const { tarball } = inject('packed');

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

test('its types resolve under every module resolution', async () => {
  const args = [tarball, '--no-definitely-typed', '--format', 'json'];
  const { analysis } = JSON.parse(await run(tool('attw'), args));
  expect(analysis.problems).toEqual([]);
  expect(analysis.types).toEqual({ kind: 'included' });
});

test('a CommonJS consumer compiles, even for a Node that cannot require an ES module', async () => {
  const project = newProject();
  const program = `
    import { openCluster } from 'ringdex';
    import { serve } from 'ringdex/server';
    export { connect } from 'ringdex/client';
    export { planCoverage } from 'ringdex/coverage';
    export { simulate } from 'ringdex/sim';
    export const server = openCluster({ memory: true }).then((cluster) => serve(cluster));
    // @ts-expect-error
    openCluster({});`;
  const compilerOptions = { target: 'es2022', module: 'node16', strict: true, types: [], noEmit: true };
  writeFileSync(join(project, 'typed.ts'), program);
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['typed.ts'] }));
  expect(await run(tool('tsc'), ['-p', project])).toBe('');
});
