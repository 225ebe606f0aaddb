import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { RingdexError } from 'ringdex';
import { copyBucket } from 'ringdex/client';
import { serve } from 'ringdex/server';
import { expect, onTestFinished, test } from 'vitest';
import { encodeFrame } from '../../lib/riak/pb/schema.js';
import { openInMemory, openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { commandArgs, run } from '../support/processes.js';
import { all, connected, mockRiak, recorded } from './client-scene.js';

const RAW = { type: 'plain', encoding: 'buffer', binary: true };
const bytes = (text) => Buffer.from(text, 'latin1');

async function embedded() {
  const cluster = await openInMemory({ nodes: 3, ringSize: 8 });
  await cluster.createBucketType('plain', { allowMult: true });
  return cluster;
}

async function served() {
  const server = await serve(await embedded(), { httpPort: 0, pbPort: 0 });
  onTestFinished(() => server.close());
  const url = `riak://127.0.0.1:${server.pbPort}`;
  return Object.assign(await connected(url), { url, http: `http://127.0.0.1:${server.httpPort}` });
}

async function filled(bucket) {
  await bucket.putMany(
    Array.from({ length: 40 }, (_, n) => ({ key: `k${n}`, value: bytes(`${n}`), indexes: { n_int: n } })),
  );
  const odd = { indexes: { t_bin: [bytes('\xff'), 'a, b'] }, meta: { by: 'é' }, contentType: 'image/png' };
  await bucket.put(bytes('\x80'), bytes('\0\xff'), odd);
  for (const value of ['one', 'one', 'two']) await bucket.put('twin', bytes(value), { indexes: { v_bin: value } });
  return bucket;
}

async function contents(bucket) {
  const objects = await bucket.getMany((await all(bucket.stream({ index: '$key' }))).map(({ key }) => key));
  return objects.map(({ key, siblings }) => [key, siblings.map((sibling) => ({ ...sibling, lastModified: 0 }))]);
}

/** A source that holds one key, with whatever siblings the test says. */
const holding = (...siblings) => ({
  putMany() {},
  async *stream() {
    yield { key: 'k' };
  },
  get: async () => ({
    siblings: siblings.map((own) => ({ value: 1, indexes: {}, meta: {}, contentType: 'a/b', ...own })),
  }),
});

test.each([
  ['embedded to Riak', embedded, served],
  ['Riak to embedded', served, embedded],
])('%s: everything arrives, and a second run writes only what differs', async (_, openSource, openTarget) => {
  const from = await filled((await openSource()).bucket('a', RAW));
  const to = (await openTarget()).bucket('b', RAW);
  const seen = [];
  expect(await copyBucket(from, to, { onProgress: ({ copied }) => seen.push(copied) })).toEqual({
    copied: 42,
    unchanged: 0,
  });
  expect(seen).toEqual(Array.from({ length: 42 }, (_, at) => at + 1));
  expect(await contents(to)).toEqual(await contents(from));
  await to.put('twin', bytes('stray'));
  await from.put('k1', bytes('sibling'));
  expect(await copyBucket(from, to)).toEqual({ copied: 2, unchanged: 40 });
  expect(await contents(to)).toEqual(await contents(from));
});

test('ordinary handles copy bytes, links and content encodings, out to Riak and back', async () => {
  const cluster = await embedded();
  const server = await serve(cluster, { httpPort: 0, pbPort: 0 });
  onTestFinished(() => server.close());
  const url = (bucket) => `http://127.0.0.1:${server.httpPort}/types/plain/buckets/${bucket}/keys/linked`;
  const link = '</buckets/x/keys/y>; riaktag="next"';
  const body = '{ "id": 12345678901234567890, "price": 1.0 }';
  const sent = { 'content-type': 'application/json', 'content-encoding': 'x-test', link };
  await fetch(url('a'), { method: 'PUT', headers: sent, body });
  await filled(cluster.bucket('a', RAW));
  const [from, between, to] = [
    cluster.bucket('a', { type: 'plain' }),
    (await served()).bucket('b', { type: 'plain', encoding: 'utf8' }),
    cluster.bucket('c', { type: 'plain' }),
  ];
  expect(await copyBucket(from, between)).toEqual({ copied: 43, unchanged: 0 });
  expect(await copyBucket(between, to)).toEqual({ copied: 43, unchanged: 0 });
  expect(await contents(cluster.bucket('c', RAW))).toEqual(await contents(cluster.bucket('a', RAW)));
  const reply = await fetch(url('c'));
  expect(await reply.text()).toBe(body);
  expect(reply.headers.get('content-encoding')).toBe('x-test');
  expect(reply.headers.get('link')).toContain(link);
  expect(await copyBucket(from, to)).toEqual({ copied: 0, unchanged: 43 });
});

test.each([
  ['embedded', embedded],
  ['Riak', served],
])('%s: a target derives its entries from decoded values, and repeated runs come to rest', async (_, open) => {
  const from = (await embedded()).bucket('a');
  const to = (await open()).bucket('b', { type: 'plain', indexes: ({ age }) => ({ age_int: age }) });
  await from.put('ann', { age: 41 }, { indexes: { tag_bin: 'a' } });
  expect(await copyBucket(from, to)).toEqual({ copied: 1, unchanged: 0 });
  expect(await copyBucket(from, to)).toEqual({ copied: 0, unchanged: 1 });
  expect((await to.get('ann')).indexes).toEqual({ age_int: [41], tag_bin: ['a'] });
  await from.put('ann', { age: 41 }, { indexes: {} });
  expect(await copyBucket(from, to)).toEqual({ copied: 1, unchanged: 0 });
  expect((await to.get('ann')).indexes).toEqual({ age_int: [41] });
});

test('a failed key is named as text', async () => {
  const cluster = await embedded();
  const from = cluster.bucket('a', { type: 'plain' });
  for (const value of [1, 2]) await from.put('twin', value);
  const error = await failure(copyBucket(from, cluster.bucket('b')), 'UNSUPPORTED', /twin/);
  expect(error.failedKeys).toEqual(['twin']);
});

test('an aborted copy says how far it got, and the next run finishes it', async () => {
  const cluster = await embedded();
  const [from, to] = [await filled(cluster.bucket('a', RAW)), cluster.bucket('b', RAW)];
  const controller = new AbortController();
  const onProgress = ({ copied }) => copied === 5 && controller.abort();
  const error = await failure(
    copyBucket(from, to, { signal: controller.signal, onProgress, concurrency: 1 }),
    'ABORTED',
  );
  expect(error.written).toBe(5);
  expect(await copyBucket(from, to)).toEqual({ copied: 37, unchanged: 5 });
});

test.each([
  ['an expiry', { expiresAt: Date.now() + 1e7 }, 'plain', /it expires/],
  ['a place', { indexes: { at_geo: [{ type: 'Point', coordinates: [0, 0] }] } }, 'plain', /at_geo/],
  ['a term that Riak would misplace', { indexes: { n_int: [-(10n ** 30n)] } }, 'plain', /n_int/],
  ['siblings without allowMult', {}, 'default', /allowMult/],
])('%s is refused before any of the object is written', async (_, second, type, message) => {
  const to = (await served()).bucket('b', { type });
  expect((await failure(copyBucket(holding({}, second), to), 'UNSUPPORTED', message)).failedKeys).toEqual(['k']);
  expect(await to.get('k')).toBeUndefined();
});

test('an embedded target is given the time left and the places, and nothing that has expired', async () => {
  const indexes = { at_geo: [{ type: 'Point', coordinates: [0, 0] }] };
  const puts = [];
  const to = { putMany() {}, get: async () => undefined, put: async (...call) => puts.push(call) };
  await copyBucket(holding({ expiresAt: 1 }, { expiresAt: Date.now() + 1e7, indexes }), to);
  expect(puts).toMatchObject([['k', 1, { indexes, ttlMs: expect.closeTo(1e7, -5) }]]);
});

test("Riak's deleted keys are passed over, and a content encoding is kept", async () => {
  const content = { value: bytes('zip'), contentType: bytes('text/plain'), contentEncoding: bytes('x-test') };
  const source = await mockRiak(({ name, key }) => {
    if (name === 'ServerInfo') return encodeFrame('ServerInfoReply', { node: bytes('riak@127.0.0.1') });
    if (name === 'Index') return recorded('Index', { key: 'Oban', stream: true });
    return key === 'ada' ? recorded('Get', { key: 'nobody' }) : encodeFrame('GetReply', { content: [content] });
  });
  const target = await served();
  const [from, to] = [(await connected(source.url)).bucket('boats', RAW), target.bucket('boats', RAW)];
  expect(await copyBucket(from, to)).toEqual({ copied: 1, unchanged: 0 });
  const { headers } = await fetch(`${target.http}/types/plain/buckets/boats/keys/bo`, { method: 'HEAD' });
  expect(headers.get('content-encoding')).toBe('x-test');
});

test('ringdex copy takes a bucket to a new directory, and refuses a source that is not there', async () => {
  const copy = (...words) => run(process.execPath, commandArgs('copy', ...words));
  const riak = await served();
  const from = await filled(riak.bucket('a', RAW));
  const [dir, typo] = [tempDir(), join(tempDir(), 'typo')];
  const [printed] = await Promise.all([
    copy(riak.url, dir, '--type', 'plain', '--bucket', 'a', '--bucket', 'empty'),
    expect(copy(typo, riak.url, '--bucket', 'a')).rejects.toThrow(/ringdex: there is no cluster in/),
  ]);
  expect(printed).toBe('a: 42 copied, 0 unchanged\nempty: 0 copied, 0 unchanged');
  expect(await contents((await openOnDisk({ dir })).bucket('a', RAW))).toEqual(await contents(from));
  expect(existsSync(typo)).toBe(false);
});

test('a copy that fails lists no key that it had yet to try', async () => {
  const from = {
    putMany() {},
    async *stream() {
      yield { key: 'bad' };
      await new Promise(setImmediate);
      yield { key: 'good' };
    },
    get: async () => Promise.reject(new RingdexError('CORRUPT', 'damaged')),
  };
  const to = { putMany() {}, get: async () => undefined };
  expect((await failure(copyBucket(from, to), 'CORRUPT')).failedKeys).toEqual(['bad']);
});
