// What is particular to attaching. `npm run test:attached` also runs the tests of embedded buckets through it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, statSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { openCluster } from 'ringdex';
import { attach } from 'ringdex/client';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { readHolder } from '../../lib/runtime/holder.js';
import { numbered } from '../kv/scene.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { repoRoot, scriptArgs } from '../support/processes.js';

async function attachTo(dir) {
  const attached = await attach(dir);
  onTestFinished(() => attached.close());
  return attached;
}

async function shared(dir = tempDir()) {
  const cluster = await openOnDisk({ dir, share: true, ringSize: 8 });
  const attached = await attachTo(dir);
  return { dir, cluster, attached, own: cluster.bucket<any>('things'), bucket: attached.bucket<any>('things') };
}

test("an attached process has the cluster's calls", async () => {
  const { cluster, attached, bucket } = await shared();
  await bucket.put('a', 1);
  await cluster.stop('n2');
  expect(await attached.listBuckets()).toEqual(['things']);
  expect(String(await attached.status())).toBe(String(cluster.status()));
  const [dir, reports] = [join(tempDir(), 'backup'), []];
  await attached.backup(dir, { onProgress: (progress) => void reports.push(progress) });
  expect(reports.at(-1).done).toBe(reports.at(-1).total);
  expect((await (await openOnDisk({ dir })).bucket('things').get('a')).value).toBe(1);
});

test.each([
  { name: 'short', path: '.' },
  { name: 'too long for a socket', path: 'x'.repeat(150) },
])(
  'only its user can reach the socket of a directory whose path is $name, and it goes at the close',
  async ({ path }) => {
    const dir = join(tempDir(), path);
    mkdirSync(dir, { recursive: true });
    const { cluster, bucket } = await shared(dir);
    const { address } = await readHolder(dir);
    expect(statSync(dirname(address)).mode & 0o777).toBe(0o700);
    await bucket.put('a', 1);
    await cluster.close();
    expect(existsSync(address)).toBe(false);
    await failure(bucket.get('a'), 'CLOSED');
    await failure(attach(dir), 'CLOSED', /no process is sharing/);
  },
);

test('LOCKED names the holder, and says how to reach it', async () => {
  const [closed, open] = [tempDir(), (await shared()).dir];
  await openOnDisk({ dir: closed });
  for (const call of [openCluster({ dir: closed }), attach(closed)].map((one) =>
    failure(one, 'LOCKED', /with share: true, so that/),
  ))
    expect((await call).message).toContain(String(process.pid));
  await failure(openCluster({ dir: open }), 'LOCKED', /reach it with attach/);
  await failure(openCluster({ memory: true, share: true } as any), 'INVALID_ARGUMENT', /needs dir/);
});

test('an open waits for a close that is under way in its process', async () => {
  const dir = tempDir();
  let cluster = await openOnDisk({ dir, share: true, ringSize: 8 });
  for (let reloads = 1; reloads <= 2; reloads++) {
    const writing = cluster.bucket('things').put('reloads', reloads);
    void cluster.close();
    cluster = await openOnDisk({ dir, share: true });
    await writing;
    expect((await (await attachTo(dir)).bucket('things').get('reloads')).value).toBe(reloads);
  }
});

describe("a caller's functions", () => {
  test('lose no update to the owner or to another client, and keep the order of writes', async () => {
    const { dir, own, bucket } = await shared();
    const other = (await attachTo(dir)).bucket<any>('things');
    const bump = (handle) => handle.update('k', ({ n }) => ({ n: n + 1 }), { upsert: { n: 0 } });
    await Promise.all([own, bucket, other].flatMap((handle) => Array.from({ length: 20 }, () => bump(handle))));
    expect((await own.get('k')).value).toEqual({ n: 60 });
    await Promise.all([bump(bucket), bucket.put('k', { n: -5 }), bump(bucket)]);
    expect((await own.get('k')).value).toEqual({ n: -4 });
  });

  test('are refused where the owner would have to run them', async () => {
    const { attached, bucket } = await shared();
    const deriving = attached.bucket<any>('things', { indexes: ({ n }) => ({ n_int: n }) });
    await failure(
      bucket.updateWhere({ index: '$key' }, (value) => value),
      'UNSUPPORTED',
      /owner/,
    );
    await failure(deriving.createIndex('n_int'), 'UNSUPPORTED', /owner/);
    expect(() => bucket.preflist('k')).toThrow(/inspect/);
  });
});

test('a condition or a test that is not an own field is refused, and never dropped', async () => {
  const { own, bucket } = await shared();
  await own.put('a', { n: 1 });
  const inheriting = (fields) => Object.assign(Object.create({ ifAbsent: true }), fields);
  await failure(bucket.put('a', 2, inheriting({})), 'INVALID_ARGUMENT', /inherited field ifAbsent/);
  await failure(bucket.putMany([inheriting({ key: 'a', value: 2 })]), 'INVALID_ARGUMENT', /inherited field/);
  class Big {
    get n() {
      return 9;
    }
  }
  for (const handle of [own, bucket]) {
    for (const where of [{ [Symbol('or')]: [{ n: 9 }] }, new Big(), { n: { $gt: 0, [Symbol('lt')]: 1 } }])
      await failure(handle.deleteWhere({ where }), 'INVALID_ARGUMENT', /Symbol|inherited field n/);
  }
  expect((await own.get('a')).value).toEqual({ n: 1 });
});

describe('the owner', () => {
  test('runs only a few reads of a client at once, and one that waits can be aborted', async () => {
    const { cluster, own, bucket } = await shared();
    await own.put('a', 1);
    const hold = cluster.faults.hold({ kind: 'get' });
    const reads = Array.from({ length: 100 }, () => bucket.get('a'));
    const stopper = new AbortController();
    const write = failure(bucket.put('b', 1, { signal: stopper.signal }), 'ABORTED');
    await hold.reached();
    stopper.abort();
    expect((await write).outcome).toBe('not-applied');
    hold.heal();
    expect((await Promise.all(reads)).map(({ value }) => value)).toEqual(Array(100).fill(1));
    expect(await own.get('b')).toBeUndefined();
  });

  test('reads only a batch ahead of a stream that stalls, and ends the streams of a client that has gone', async () => {
    const { cluster, attached, own, bucket } = await shared();
    await numbered(own, 6000);

    const stream = bucket.stream({ index: '$key' });
    await stream.next();
    await bucket.get('k0001');
    expect(cluster.activeQueries().map(({ rows }) => rows < 6000)).toEqual([true]);
    await attached.close();
    await vi.waitFor(() => expect(cluster.activeQueries()).toEqual([]), 60_000);
    await failure(stream.next(), 'CLOSED');
  });

  test('drops a connection that sends nonsense, and closes although one reads nothing', async () => {
    const { dir, cluster, bucket } = await shared();
    const { address } = await readHolder(dir);
    const [babbler, mute] = [connect(address).resume(), connect(address).pause()];
    onTestFinished(() => void mute.destroy());
    await once(babbler.end(Buffer.from('\0\0\0\x04junk')), 'close');
    await bucket.put('a', 1);
    await cluster.close();
  });
});

test('if the owner stalls or dies, each call fails with the outcome that it has', async () => {
  const dir = tempDir();
  const child = spawn(process.execPath, scriptArgs(new URL('owner.ts', import.meta.url), dir), {
    cwd: repoRoot,
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  expect((await lines.next()).value).toBe('ready');
  await failure(openCluster({ dir }), 'LOCKED', `process ${child.pid}`);
  const bucket = (await attachTo(dir)).bucket('things');
  await bucket.setProps({ keepChangesMs: 1e6 });
  const items = ['stored', 'held'].map((key) => ({ key, value: 1 }));
  const bulk = failure(bucket.putMany(items, { concurrency: 1 }), 'CLOSED');
  expect((await lines.next()).value).toBe('held');
  child.kill('SIGSTOP');
  expect((await failure(bucket.put('late', 1, { timeoutMs: 1 }), 'TIMEOUT')).outcome).toBe('unknown');
  const ahead = failure(
    bucket.update('line', () => 1, { upsert: 0 }),
    'CLOSED',
  );
  expect((await failure(bucket.put('line', 1, { timeoutMs: 1 }), 'TIMEOUT')).outcome).toBe('not-applied');
  const [put, feed] = [bucket.put('sent', 1), bucket.changes({ live: true }).next()].map((call) =>
    failure(call, 'CLOSED'),
  );
  child.kill('SIGKILL');
  await ahead;
  expect(await bulk).toMatchObject({ outcome: 'unknown', written: 1, unknownKeys: ['held'] });
  expect([(await put).outcome, (await feed).outcome]).toEqual(['unknown', undefined]);
  expect((await failure(bucket.put('unsent', 1), 'CLOSED')).outcome).toBe('not-applied');
  await failure(attach(dir), 'CLOSED', /no process is sharing/);
  await vi.waitFor(() => expect(child.signalCode).toBe('SIGKILL'), 60_000);
  expect((await (await shared(dir)).bucket.get('stored')).value).toBe(1);
});
