import { existsSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { openCluster } from 'ringdex';
import { describe, expect, test } from 'vitest';
import { backends, open, openInMemory, openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { load, sampleObjects } from '../support/model.js';
import { run, scriptArgs } from '../support/processes.js';
import { collect, rowsUnderEveryPlan } from '../support/queries.js';

const childArgs = (dir, ringSize) => scriptArgs(new URL('lifecycle-child.ts', import.meta.url), dir, String(ringSize));

describe('opening', () => {
  test('makes five nodes and a ring of 64 that cannot be changed from outside', async () => {
    const cluster = await openInMemory();
    expect(cluster.ring).toMatchObject({ size: 64, version: expect.any(Number), owners: { length: 64 } });
    expect(new Set(cluster.ring.owners)).toEqual(new Set(['n1', 'n2', 'n3', 'n4', 'n5']));
    expect(() => cluster.ring.owners.fill('n1')).toThrow(TypeError);
    expect(cluster.status()).toMatchObject({ transfers: [], behind: [], warnings: [] });
  });

  test('takes node names, and warns when replicas must share a node', async () => {
    const cluster = await openInMemory({ nodes: ['east', 'west'], ringSize: 8 });
    expect(cluster.status().nodes.map(({ name }) => name)).toEqual(['east', 'west']);
    expect(cluster.status().warnings).not.toEqual([]);
  });

  test('creates missing parents, and finds the ring and the data again', async () => {
    const dir = join(tempDir(), 'a', 'b');
    const first = await open({ dir, owners: [...'abcdabcd'] });
    const model = await load(first.bucket('things'), sampleObjects(40));
    const { context } = await first.bucket('things').put('guarded', 1);
    await first.close();

    const second = await open({ dir });
    const bucket = second.bucket('things');
    expect(second.ring).toMatchObject({ size: 8, owners: [...'abcdabcd'] });
    expect(await rowsUnderEveryPlan(bucket, { index: 'tag_bin' }, 8)).toEqual(model.rows({ index: 'tag_bin' }));
    expect((await bucket.put('guarded', 2, { ifUnchanged: context })).generation).toBe(2);
    expect((await bucket.get('guarded')).value).toBe(2);
  });

  test('refuses another ring size, and leaves the directory free', async () => {
    const dir = tempDir();
    await (await openOnDisk({ dir, ringSize: 8 })).close();
    await failure(openCluster({ dir, ringSize: 16 }), 'INVALID_ARGUMENT', /ringSize/);
    expect((await openOnDisk({ dir })).ring.size).toBe(8);
  });

  test('creates nothing when its options are bad', async () => {
    const dir = join(tempDir(), 'data');
    await failure(openCluster({ dir, memory: true }), 'INVALID_ARGUMENT', /dir.*memory/);
    await failure(openCluster({ dir, ringSize: 48 }), 'INVALID_ARGUMENT', /ringSize/);
    expect(existsSync(dir)).toBe(false);
  });

  test('refuses a directory that holds something else, or a file, and touches neither', async () => {
    const dir = tempDir();
    const file = join(dir, 'notes.txt');
    writeFileSync(file, 'mine');
    await failure(openCluster({ dir }), 'INVALID_ARGUMENT', dir);
    await failure(openCluster({ dir: file }), 'INVALID_ARGUMENT', file);
    expect(readdirSync(dir)).toEqual(['notes.txt']);
    expect(readFileSync(file, 'utf8')).toBe('mine');
  });
});

describe('a control file', () => {
  const rewrite = (from, to) => (path) => writeFileSync(path, readFileSync(path, 'utf8').replace(from, to));
  const filesIn = (dir) =>
    readdirSync(dir, { recursive: true, encoding: 'utf8' })
      .filter((name) => statSync(join(dir, name)).isFile())
      .map((name) => [name, readFileSync(join(dir, name), 'hex')]);

  test.each([
    ['of a newer format', rewrite(/^ringdex \d+/, 'ringdex 999'), 'UNSUPPORTED', /999/],
    ['that is damaged, with no copy left,', rewrite('n1', 'n9'), 'CORRUPT', /ringdex\.control/],
    ['that is missing, with no copy left,', (path) => rmSync(path), 'CORRUPT', /ringdex\.control/],
  ])('%s is refused, and nothing is touched', async (_name, change, code, message) => {
    const dir = tempDir();
    const cluster = await openOnDisk({ dir, nodes: 2, ringSize: 8 });
    await cluster.bucket('things').put('k', 1);
    await cluster.close();
    change(join(dir, 'ringdex.control'));
    if (code === 'CORRUPT') for (const node of ['n1', 'n2']) rmSync(join(dir, node, 'ringdex.metadata'));
    const before = filesIn(dir);
    await failure(openCluster({ dir }), code, message);
    expect(filesIn(dir)).toEqual(before);
  });
});

describe('an open directory', () => {
  test('is LOCKED by its path, an alias or a symlink, and after those still to another process', async () => {
    const dir = tempDir();
    const link = join(tempDir(), 'link');
    symlinkSync(dir, link);
    const first = await openOnDisk({ dir });
    for (const path of [dir, `${dir}/.`, relative('.', dir), link]) await failure(openCluster({ dir: path }), 'LOCKED');
    expect(await run(process.execPath, childArgs(dir, 64))).toBe('LOCKED');

    await first.bucket('things').put('k', 1);
    await first.close();
    expect((await (await openOnDisk({ dir: link })).bucket('things').get('k')).value).toBe(1);
  });

  test('stays LOCKED to another process while every node is stopped', async () => {
    const dir = tempDir();
    await (await openOnDisk({ dir, nodes: 1 })).stop('n1');
    expect(await run(process.execPath, childArgs(dir, 64))).toBe('LOCKED');
  });

  test('goes to one of two opens that race', async () => {
    const dir = tempDir();
    const results = await Promise.allSettled([openOnDisk({ dir }), openOnDisk({ dir })]);
    expect(results.map(({ reason }) => reason?.code ?? 'opened').sort()).toEqual(['LOCKED', 'opened']);
  });
});

describe.each(backends)('closing $name', (backend) => {
  test('may be repeated, and refuses every later call', async () => {
    const cluster = await backend.open();
    const bucket = cluster.bucket('things');
    await Promise.all([cluster.close(), cluster[Symbol.asyncDispose]()]);
    const calls = [
      () => bucket.put('k', 1),
      () => bucket.putMany(sampleObjects(1)),
      () => bucket.delete('k'),
      () => bucket.get('k'),
      () => bucket.getMany(['k']),
      () => bucket.inspect('k'),
      () => bucket.query({ index: '$key' }),
      async () => collect(bucket.stream({ index: '$key' })),
      () => bucket.setProps({ w: 1 }),
      () => cluster.createBucketType('late', { allowMult: false }),
      () => cluster.listBuckets(),
      () => cluster.stop('n1'),
      () => cluster.start('n1'),
      () => cluster.settle(),
    ];
    for (const call of calls) await failure(call(), 'CLOSED');
  });
});

describe('closing under load', () => {
  test('fails a stream that has read one row, and the directory opens again', async () => {
    const dir = tempDir();
    const cluster = await openOnDisk({ dir });
    await load(cluster.bucket('things'), sampleObjects(100));
    const read = async () => {
      for await (const _row of cluster.bucket('things').stream({ index: '$key' })) await cluster.close();
    };
    await failure(read(), 'CLOSED');
    expect((await (await openOnDisk({ dir })).bucket('things').query({ index: '$key' })).keys).toHaveLength(100);
  });

  test('tells each write in flight the truth, and leaves the replicas in agreement', async () => {
    const dir = tempDir();
    const cluster = await openOnDisk({ dir, ringSize: 16 });
    const objects = sampleObjects(200);
    const writes = objects.map(({ key, value }) => cluster.bucket('things').put(key, value));
    const results = Promise.allSettled(writes);
    await writes[0];
    await cluster.close();

    const reopened = (await openOnDisk({ dir })).bucket('things');
    const stored = new Set((await rowsUnderEveryPlan(reopened, { index: '$key' }, 16)).map(({ key }) => key));
    for (const [position, { status, reason }] of (await results).entries()) {
      const { key } = objects[position];
      if (status === 'rejected') expect(reason.code).toBe('CLOSED');
      if (reason?.outcome !== 'unknown') expect(stored.has(key), key).toBe(status === 'fulfilled');
    }
  });
});

test('a ring of 1024 works within 256 file descriptors, and the process then exits by itself', async () => {
  const args = ['-c', 'ulimit -n 256 && exec "$@"', 'sh', process.execPath, ...childArgs(tempDir(), 1024)];
  expect(await run('sh', args)).toBe('300 rows');
});
