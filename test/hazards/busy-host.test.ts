// A host that is stalled, starved or given too much to do makes calls slow, and makes none fail.
import { pbkdf2 } from 'node:crypto';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { LocalTransport } from '../../lib/runtime/runtime.js';
import { openOnDisk } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { collect } from '../support/queries.js';
import { itemsOf } from './scene.js';

// Each stall below lasts many times this, as six seconds does the default.
const HASTY = { timeoutMs: 20, ringSize: 8, antiEntropy: false };

const blockEventLoop = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const blockThreadPool = () =>
  Promise.all(Array.from({ length: 8 }, () => promisify(pbkdf2)('password', 'salt', 100_000, 64, 'sha512')));

/** Returns a check that since now no message was sent twice, and that no node was blamed. */
function watchRing(cluster) {
  const [sent, send] = [new Set(), vi.spyOn(LocalTransport.prototype, 'send')];
  onTestFinished(() => send.mockRestore());
  return () => {
    for (const [message] of send.mock.calls) sent.add(message);
    expect(sent.size).toBe(send.mock.calls.length);
    expect([...sent].filter(({ kind }) => kind === 'ping')).toEqual([]);
    expect(cluster.metrics().counters).toMatchObject({ refusedEpochs: 0, replans: 0, fallbackWrites: 0 });
    expect(cluster.status()).toMatchObject({ behind: [], warnings: [] });
  };
}

function callsOfEveryKind(cluster) {
  const bucket = cluster.bucket('b');
  return Promise.all([
    bucket.put('new', 1),
    ...Array.from({ length: 3 }, () => bucket.update('key-0001', (value) => `${value}!`)),
    bucket.getMany(['key-0002', 'key-0003']),
    bucket.delete('key-0004'),
    bucket.query({ index: 'tag_bin', values: true }),
    bucket.count({ index: '$key' }),
    collect(bucket.stream({ index: 'tag_bin' })),
    cluster.bucket('other').putMany(itemsOf(20)),
    cluster.bucket('third').setProps({ w: 3 }),
    cluster.listBuckets(),
    cluster.settle(),
  ]);
}

async function loaded() {
  const cluster = await openOnDisk(HASTY);
  await cluster.bucket('b').putMany(itemsOf(40));
  return cluster;
}

test('calls finish although the event loop is held, again and again', async () => {
  const cluster = await loaded();
  const expectUntroubled = watchRing(cluster);
  const calls = callsOfEveryKind(cluster);
  for (let stalls = 0; stalls < 8; stalls++) {
    blockEventLoop(60);
    await (stalls % 2 === 0 ? Promise.resolve() : new Promise(setImmediate));
  }
  await calls;
  expect((await cluster.bucket('b').get('key-0001')).value).toBe('value-0001!!!');
  expectUntroubled();
});

test('calls finish although the thread pool is held', async () => {
  const cluster = await loaded();
  const expectUntroubled = watchRing(cluster);
  await Promise.all([blockThreadPool(), callsOfEveryKind(cluster)]);
  expectUntroubled();
});

test('a handoff settles although the thread pool is held', async () => {
  const cluster = await loaded();
  await cluster.join('n6');
  await Promise.all([blockThreadPool(), cluster.settle()]);
  expect(cluster.metrics().counters.refusedEpochs).toBe(0);
});

test('putMany under a unique and a lookup index is only slow on a starved host, and sends nothing twice', async () => {
  const cluster = await openOnDisk(HASTY);
  const bucket = cluster.bucket('b');
  await bucket.createIndex('email_bin', { path: 'email', unique: true });
  await bucket.createIndex('team_bin', { path: 'team', lookup: true });
  const expectUntroubled = watchRing(cluster);
  const starving = setInterval(() => blockEventLoop(25), 1);
  onTestFinished(() => clearInterval(starving));
  const items = Array.from({ length: 300 }, (_, n) => ({ key: `k${n}`, value: { email: `e${n}`, team: `t${n % 3}` } }));
  expect(await bucket.putMany(items)).toEqual({ written: 300 });
  clearInterval(starving);
  expect(await bucket.count({ index: 'team_bin', eq: 't1' })).toBe(100);
  expectUntroubled();
});

test('forty streams of values at once all finish', async () => {
  const cluster = await openOnDisk(HASTY);
  const [bucket, items] = [cluster.bucket('b'), itemsOf(1000)];
  await bucket.putMany(items);
  const expectUntroubled = watchRing(cluster);
  const read = async () =>
    (await collect(bucket.stream({ index: 'tag_bin', values: true }))).map(({ value }) => value).join();
  const expected = items.map(({ value }) => value).join();
  for (const values of await Promise.all(Array.from({ length: 40 }, read))) expect(values).toBe(expected);
  expectUntroubled();
});

test('a query waits for a build that is slow but moving', async () => {
  const cluster = await openOnDisk({ ...HASTY, timeoutMs: 200 });
  const bucket = cluster.bucket('b');
  await bucket.putMany(Array.from({ length: 1000 }, (_, n) => ({ key: `k${n}`, value: { n } })));
  await bucket.createIndex('n_int', { path: 'n', background: true });
  const [count] = await Promise.all([bucket.count({ index: 'n_int' }), blockThreadPool()]);
  expect(count).toBe(1000);
});

test("the caller's own timeout still runs while the pool is held, and blames no node", async () => {
  const cluster = await loaded();
  const blocking = blockThreadPool();
  const error = await failure(cluster.bucket('b').query({ index: 'tag_bin', timeoutMs: 5 }), 'TIMEOUT');
  expect(error.partitions).not.toEqual([]);
  expect(cluster.status().nodes.map(({ state }) => state)).toEqual(['up', 'up', 'up', 'up', 'up']);
  await blocking;
});
