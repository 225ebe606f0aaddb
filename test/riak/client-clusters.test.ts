// What real clusters do that a healthy ringdex server does not: boot, lack indexes, and hold what ringdex would refuse.
import { limits } from 'ringdex';
import { copyBucket } from 'ringdex/client';
import { serve } from 'ringdex/server';
import { expect, onTestFinished, test } from 'vitest';
import { CODES, encodeFrame } from '../../lib/riak/pb/schema.js';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { commandArgs, run } from '../support/processes.js';
import { all, connected, mockRiak, recorded, refusal } from './client-scene.js';

const bytes = (text) => Buffer.from(text);
const found = (indexes = []) => encodeFrame('GetReply', { content: [{ value: bytes('1'), indexes }] });
const embedded = () => openInMemory({ nodes: 1, ringSize: 8 });
const names = ({ requests }) => requests.map(({ name }) => name);
const OSLO = { type: 'Point', coordinates: [10.75, 59.91] };

function healthy({ name }) {
  if (name === 'Index') return encodeFrame('IndexReply', { done: true });
  return name === 'Get' ? found() : encodeFrame(`${name}Reply`, {});
}

async function served(cluster) {
  const server = await serve(cluster, { httpPort: 0, pbPort: 0 });
  onTestFinished(() => server.close());
  const url = `riak://127.0.0.1:${server.pbPort}`;
  return Object.assign(await connected(url), { url });
}

/** Fifty objects, of which the last but one expires and the last has a place. */
async function withExtras() {
  const cluster = await embedded();
  const bucket = cluster.bucket('a');
  await bucket.putMany(Array.from({ length: 48 }, (_, value) => ({ key: `k${value}`, value })));
  await bucket.put('y', 1, { ttlMs: 1e7 });
  await bucket.put('z', 1, { indexes: { at_geo: OSLO, n_int: 1 } });
  return cluster;
}

test.each([
  ['a get', (bucket) => bucket.get('k')],
  ['a put', (bucket) => bucket.put('k', 1)],
  ['a delete', (bucket) => bucket.delete('k')],
  ['a query', (bucket) => bucket.query({ index: 'n_int' })],
])('%s passes over a node that does not know its message yet', async (_, call) => {
  const booting = await mockRiak(({ name }) => refusal(`Unknown message code: ${CODES[name]}`));
  const bucket = (await connected([booting.url, (await mockRiak(healthy)).url])).bucket('a');
  for (let turn = 0; turn < 4; turn++) await call(bucket);
  expect(booting.requests).toHaveLength(1);
  await failure(call((await connected(booting.url)).bucket('a')), 'QUORUM_UNMET', /starting/);
});

test('a node that sees all nodes down rests, and gets no write until it can read', async () => {
  let isUp = false;
  const booting = await mockRiak((request) => (isUp ? healthy(request) : refusal('all_nodes_down')));
  const other = await mockRiak(healthy);
  const bucket = (await connected([booting.url, other.url])).bucket('a');
  await bucket.get('k');
  for (const key of 'abcd') await bucket.put(key, 1);
  expect(names(booting)).toEqual(['Get']);
  await other.close();
  // The first call finds out that the other host has gone.
  await failure(bucket.get('k'), 'QUORUM_UNMET');
  expect((await failure(bucket.put('k', 1), 'QUORUM_UNMET', /all_nodes_down/)).outcome).toBe('not-applied');
  expect(names(booting)).not.toContain('Put');
  isUp = true;
  await bucket.put('k', 1);
});

test('a bucket on a backend without indexes is copied by listing its keys', async () => {
  const listed = (...keys) => encodeFrame('ListKeysReply', { keys: keys.map(bytes) });
  const bitcask = await mockRiak(({ name, key }) => {
    if (name === 'Index') return refusal('{error,{indexes_not_supported,riak_kv_bitcask_backend}}');
    if (name === 'Get') return key === 'deleted' ? recorded('Get', { key: 'nobody' }) : found();
    if (name !== 'ListKeys') return healthy({ name });
    return Buffer.concat([
      listed('b', 'b', 'é'),
      listed(),
      listed('deleted', 'a'),
      encodeFrame('ListKeysReply', { done: true }),
    ]);
  });
  const to = (await embedded()).bucket('a');
  await to.setProps({ allowMult: true });
  expect(await copyBucket((await connected(bitcask.url)).bucket('a'), to)).toEqual({ copied: 3, unchanged: 0 });
  expect((await to.query({ index: '$key' })).keys).toEqual(['a', 'b', 'é']);
  expect((await to.get('b')).siblings).toHaveLength(1);
});

test.each([
  ['an embedded bucket', async (cluster) => cluster],
  ['a ringdex server', served],
])(
  'from %s, an expiry or a place stops a copy to Riak before it writes, unless they may stay behind',
  async (_, open) => {
    const [cluster, target] = [await withExtras(), await embedded()];
    const [from, to] = [(await open(cluster)).bucket('a'), (await served(target)).bucket('a')];
    const error = await failure(copyBucket(from, to, { concurrency: 1 }), 'UNSUPPORTED', /"y".*expires.*leaveBehind/);
    expect(error).toMatchObject({ written: 0, failedKeys: ['y'], outcome: 'not-applied' });
    await cluster.bucket('a').put('y', 1);
    await failure(copyBucket(from, to), 'UNSUPPORTED', /"z".*places in at_geo.*leaveBehind/);
    expect((await to.query({ index: '$key' })).keys).toEqual([]);
    await cluster.bucket('a').put('y', 1, { ttlMs: 1e7 });
    const leftBehind = { expiries: 1, places: 1 };
    expect(await copyBucket(from, to, { leaveBehind: true })).toEqual({ copied: 50, unchanged: 0, leftBehind });
    expect(await copyBucket(from, to, { leaveBehind: true })).toEqual({ copied: 0, unchanged: 50, leftBehind });
    expect((await to.get('z')).indexes).toEqual({ n_int: [1] });
  },
);

test("a copy from a ringdex server keeps each sibling's expiry and places", async () => {
  const [cluster, to] = [await withExtras(), (await embedded()).bucket('a')];
  for (const bucket of [cluster.bucket('a'), to]) await bucket.setProps({ allowMult: true });
  await cluster.bucket('a').put('z', 2, { ttlMs: 1e8 });
  const from = (await served(cluster)).bucket('a');
  expect(await copyBucket(from, to)).toEqual({ copied: 50, unchanged: 0 });
  const [placed, expiring] = (await to.get('z')).siblings;
  expect([placed.indexes, placed.expiresAt]).toEqual([{ at_geo: [OSLO], n_int: [1] }, undefined]);
  expect([expiring.indexes, expiring.expiresAt]).toEqual([{}, expect.closeTo(Date.now() + 1e8, -6)]);
});

test('a ringdex server that cannot show them is copied only if they may stay behind', async () => {
  const older = await mockRiak(({ name }) => {
    if (name === 'ServerInfo') return encodeFrame('ServerInfoReply', { node: bytes('ringdex@127.0.0.1') });
    if (name === 'Index') return encodeFrame('IndexReply', { keys: [bytes('k')], done: true });
    return name === 'Get' ? found() : refusal(`Unknown message code: ${CODES[name]}`);
  });
  const [from, to] = [(await connected(older.url)).bucket('a'), (await embedded()).bucket('a')];
  await failure(copyBucket(from, to), 'UNSUPPORTED', /upgrade it.*leaveBehind/);
  expect(await copyBucket(from, to, { leaveBehind: true })).toMatchObject({ copied: 1 });
});

test('ringdex copy counts what --leave-behind leaves', async () => {
  const [from, to] = [await served(await withExtras()), await served(await embedded())];
  expect(await run(process.execPath, commandArgs('copy', from.url, to.url, '--bucket', 'a', '--leave-behind'))).toBe(
    'a: 50 copied, 0 unchanged; left behind the expiry of 1 and the places of 1',
  );
});

test.each([
  ['t_bin', 'x'.repeat(9000), String],
  ['t_int', '7'.repeat(9000), BigInt],
])('a term of %s that is over the limit on writes is read, and paged past', async (index, long, parse) => {
  const results = [long, `${long}1`].map((term, at) => ({ key: bytes(term), value: bytes(`k${at}`) }));
  const riak = await mockRiak(({ name, continuation }) =>
    name === 'Get'
      ? found([{ key: bytes(index), value: bytes(long) }])
      : encodeFrame('IndexReply', { results: results.slice(continuation ? 1 : 0), done: true }),
  );
  const bucket = (await connected(riak.url)).bucket('a');
  const { rows, continuation } = await bucket.query({ index, limit: 1 });
  expect(rows).toEqual([{ term: parse(long), key: 'k0' }]);
  expect(await all(bucket.stream({ index, continuation }))).toEqual([{ term: parse(`${long}1`), key: 'k1' }]);
  const { indexes } = await bucket.get('k0');
  expect(indexes).toEqual({ [index]: [parse(long)] });
  await failure(bucket.put('k', 1, { indexes }), 'LIMIT_EXCEEDED', /termBytesMax/);
});

test('meta that is over the limit on writes is read', async () => {
  const note = 'x'.repeat(limits.metaBytesMax);
  const content = [{ value: bytes('1'), usermeta: [{ key: bytes('note'), value: bytes(note) }] }];
  const riak = await mockRiak(() => encodeFrame('GetReply', { content }));
  expect((await (await connected(riak.url)).bucket('a').get('k')).meta).toEqual({ note });
});
