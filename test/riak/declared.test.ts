import { copyBucket } from 'ringdex/client';
import { serve } from 'ringdex/server';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { connected, INTERNAL_METHODS } from './client-scene.js';

const OBAN = { type: 'Point', coordinates: [-5.47, 56.41] };
const ARGYLL = JSON.parse('{"type":"Polygon","coordinates":[[[-6,56],[-5,56],[-5,57],[-6,57],[-6,56]]]}');
const NEAR = { index: 'at_geo', near: [-5.5, 56.4], meters: 5000 };
const HOUR = 3_600_000;

const embedded = () => openInMemory({ nodes: 3, ringSize: 8 });

async function scene() {
  const cluster = await embedded();
  const server = await serve(cluster, { httpPort: 0, pbPort: 0 });
  onTestFinished(() => server.close());
  const riak = await connected(`riak://127.0.0.1:${server.pbPort}`);
  const http = (method, path, value?, headers = {}) =>
    fetch(`http://127.0.0.1:${server.httpPort}/buckets/b/${path}`, {
      method,
      headers: { 'content-type': 'application/json', ...headers },
      ...(value !== undefined && { body: JSON.stringify(value) }),
    });
  return { cluster, riak, http, local: cluster.bucket('b'), remote: riak.bucket('b') };
}

async function expectReply(pending, status, text) {
  const reply = await pending;
  expect([reply.status, await reply.text()]).toEqual([status, expect.stringMatching(text)]);
}

describe('both protocols', () => {
  test('keep a declared index up, and refuse a value that it cannot hold', async () => {
    const { local, remote, http } = await scene();
    await local.createIndex('age_int', { path: 'age' });
    const stale = { 'x-riak-index-age_int': '99' };
    await expectReply(http('PUT', 'keys/h', { age: 1 }, stale), 400, /set that field of the value/);
    await http('PUT', 'keys/h', { age: 99 });
    const vclock = (await http('GET', 'keys/h')).headers.get('x-riak-vclock');
    await http('PUT', 'keys/h', { age: 1 }, { ...stale, 'x-riak-vclock': vclock });
    await remote.put('p', { age: 2 });
    await expectReply(http('PUT', 'keys/h', { age: 'old' }), 400, /age_int is declared on age/);
    const error = await failure(remote.put('p', { age: 'timeout' }), 'INVALID_INDEX', /age_int is declared on age/);
    expect(error.outcome).toBe('not-applied');
    expect((await remote.query({ index: 'age_int' })).rows).toEqual([
      { term: 1, key: 'h' },
      { term: 2, key: 'p' },
    ]);
  });

  test('name the holder of a unique term', async () => {
    const { local, remote, http } = await scene();
    await local.createIndex('mail_bin', { unique: true });
    const indexes = { mail_bin: 'a@b' };
    await remote.put('ann', 1, { indexes });
    await expectReply(http('PUT', 'keys/bob', 2, { 'x-riak-index-mail_bin': 'a@b' }), 409, /"ann" holds/);
    expect((await failure(remote.put('bob', 2, { indexes }), 'CONFLICT', /ann.* holds/)).outcome).toBe('not-applied');
    await remote.delete('ann');
    expect((await http('PUT', 'keys/bob', 2, { 'x-riak-index-mail_bin': 'a@b' })).status).toBe(204);
    expect((await remote.query({ index: 'mail_bin', eq: 'a@b' })).keys).toEqual(['bob']);
  });

  test("give a put the bucket's default expiry, which setting props keeps", async () => {
    const { local, remote, http } = await scene();
    await local.setProps({ ttlMs: HOUR });
    expect((await http('PUT', 'props', { props: { w: 1 } })).status).toBe(204);
    await http('PUT', 'keys/h', 1);
    await remote.put('p', 2);
    for (const key of ['h', 'p']) expect((await local.get(key)).expiresAt).toBeCloseTo(Date.now() + HOUR, -5);
  });

  test('have no _geo fields', async () => {
    const { remote, http } = await scene();
    await expectReply(http('PUT', 'keys/k', 1, { 'x-riak-index-at_geo': '1' }), 400, /Unknown field type/);
    await expectReply(http('GET', 'index/at_geo/1'), 400, /unknown_field_type/);
    await failure(remote.put('k', 1, { indexes: { at_GEO: OBAN } }), 'UNSUPPORTED', /at_GEO/);
    await failure(remote.query({ index: 'at_geo' }), 'UNSUPPORTED', /at_geo/);
    await failure(remote.query(NEAR), 'UNSUPPORTED', /near/);
  });

  test.each([false, true])('hide places, and keep them when writing back (allowMult %s)', async (allowMult) => {
    const { local, remote, http } = await scene();
    await local.setProps({ allowMult });
    const places = { at_geo: [OBAN], area_geo: [ARGYLL] };
    await local.put('k', 0, { indexes: { ...places, n_int: 0 } });

    const { headers } = await http('GET', 'keys/k');
    expect([...headers.keys()].filter((name) => name.startsWith('x-riak-index'))).toEqual(['x-riak-index-n_int']);
    await http('PUT', 'keys/k', 1, { 'x-riak-vclock': headers.get('x-riak-vclock'), 'x-riak-index-n_int': '1' });
    await http('PUT', 'keys/k', 2, { 'if-match': (await http('GET', 'keys/k')).headers.get('etag') });
    const read = await remote.get('k');
    expect([read.value, read.indexes]).toEqual([2, {}]);
    const { context } = await remote.put('k', 3, { context: read.context });
    await remote.put('k', 4, { context, indexes: { n_int: 4 } });

    const stored = await local.get('k');
    expect([stored.value, stored.indexes]).toEqual([4, { ...places, n_int: [4] }]);
    await remote.delete('k', { context: (await remote.get('k')).context });
    expect(await local.get('k')).toBeUndefined();
  });

  test('move a declared place with the value', async () => {
    const { local, remote } = await scene();
    await local.createIndex('at_geo', { path: 'at' });
    const { context } = await remote.put('k', { at: OBAN });
    expect((await local.query(NEAR)).keys).toEqual(['k']);
    await remote.put('k', { at: { type: 'Point', coordinates: [0, 0] } }, { context });
    expect((await local.query(NEAR)).keys).toEqual([]);
  });
});

test('the JSON route takes place queries', async () => {
  const { local, http } = await scene();
  await local.put('oban', 1, { indexes: { at_geo: OBAN } });
  await local.put('argyll', 2, { indexes: { area_geo: ARGYLL } });
  const ask = async (query, path = 'query') => (await http('POST', path, query)).json();
  expect((await ask({ ...NEAR, metadata: true })).rows).toMatchObject([
    { key: 'oban', metadata: { indexes: { at_geo: [OBAN] } } },
  ]);
  const either = {
    or: [
      { index: 'at_geo', within: ARGYLL },
      { index: 'area_geo', contains: OBAN },
    ],
  };
  expect((await ask(either)).rows).toEqual([{ key: 'argyll' }, { key: 'oban' }]);
  expect(await ask(either, 'query?count=true')).toEqual({ count: 2 });
  await expectReply(http('POST', 'query', { ...NEAR, near: [0, 100] }), 400, /INVALID_INDEX/);
});

test('a copy between embedded buckets keeps places and expiry, and comes to rest', async () => {
  const [from, to] = [(await embedded()).bucket('b'), (await embedded()).bucket('b')];
  await to.setProps({ ttlMs: 5 * HOUR });
  const indexes = { at_geo: [OBAN], area_geo: [ARGYLL] };
  await from.put('brief', 1, { indexes, ttlMs: HOUR });
  await from.put('lasting', 2);
  expect(await copyBucket(from, to)).toEqual({ copied: 2, unchanged: 0 });
  const { expiresAt } = await from.get('brief');
  expect(await to.get('brief')).toMatchObject({ indexes, expiresAt: expect.closeTo(expiresAt, -3.5) });
  expect((await to.get('lasting')).expiresAt).toBeUndefined();
  expect(await copyBucket(from, to)).toEqual({ copied: 0, unchanged: 2 });
  await from.put('brief', 1, { indexes, ttlMs: 2 * HOUR });
  expect(await copyBucket(from, to)).toEqual({ copied: 1, unchanged: 1 });
});

test('the client has or refuses every method of the embedded store', async () => {
  const { cluster, riak, local, remote } = await scene();
  const lacking = (whole, part) =>
    Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(whole)))
      .filter(([name, { value }]) => typeof value === 'function' && !(name in part) && !INTERNAL_METHODS.includes(name))
      .map(([name]) => name);
  expect([...lacking(local, remote), ...lacking(cluster, riak)]).toEqual([]);
  for (const name of ['update', 'updateWhere', 'deleteWhere', 'createIndex', 'listIndexes', 'dropIndex']) {
    await failure(remote[name](), 'UNSUPPORTED', new RegExp(name));
  }
  expect(() => riak.jobs()).toThrow(/jobs\(\) is not supported/);
});
