// What Riak's clients rely on beyond the recorded exchanges.
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { parseHttpDate } from '../../lib/riak/http/conditions.js';
import { Service } from '../../lib/riak/service/service.js';
import { JSON_BODY, start, TEXT } from './http-support.js';
import { frameOf, servedOverPb } from './pb-support.js';

const K = '/buckets/b/keys/k';
const MULTI = `/types/multi${K}`;
const FUTURE = 'Fri, 01 Jan 2100 00:00:00 GMT';
const B = { bucket: Buffer.from('b') };
const valuesOf = async (bucket) => (await bucket.get('k'))?.siblings.map(({ value }) => value);

test('a reply with no content still has a content type', async () => {
  const { call, put } = await start();
  const replies = [
    await put(K, 'v', { 'content-type': 'image/png' }),
    await call('POST /buckets/b/keys', TEXT, 'v'),
    await call(`DELETE ${K}`),
    await put('/buckets/b/props', '{"props":{}}', JSON_BODY),
    await put('/types/multi/props', '{"props":{}}', JSON_BODY),
    await call('DELETE /buckets/b/props'),
  ];
  expect(replies.map(({ status, headers }) => `${status} ${headers['content-type']}`)).toEqual([
    '204 image/png',
    '201 text/plain',
    '204 text/html',
    ...Array(3).fill('204 application/json'),
  ]);
});

describe('conditions on a bucket with siblings', () => {
  /** `rival` runs once, after the server has read the object and before it writes. */
  async function racing(rival) {
    const scene = await start();
    const bucket = scene.cluster.bucket('b', { type: 'multi', encoding: 'utf8' });
    await bucket.put('k', 'old');
    const fetch = scene.service.fetch.bind(scene.service);
    vi.spyOn(scene.service, 'fetch').mockImplementationOnce(async (...given) => {
      const object = await fetch(...given);
      await rival(bucket, scene.cluster);
      return object;
    });
    return { ...scene, bucket };
  }

  test('If-Match: * does not bring back a key that was just deleted', async () => {
    const { put, bucket } = await racing((rival) => rival.delete('k'));
    expect((await put(MULTI, 'new', { 'if-match': '*' })).status).toBe(412);
    expect(await valuesOf(bucket)).toBeUndefined();
  });

  test.each(['PUT', 'DELETE'])('If-Unmodified-Since on a %s sees a write that has just come', async (method) => {
    const { call, bucket } = await racing(async (rival, cluster) => {
      for (const { name } of cluster.status().nodes) cluster.faults.skew(name, 7_200_000);
      await rival.put('k', 'rival');
    });
    const headers = { ...TEXT, 'if-unmodified-since': new Date(Date.now() + 3_600_000).toUTCString() };
    expect((await call(`${method} ${MULTI}`, headers)).status).toBe(412);
    expect(await valuesOf(bucket)).toEqual(['old', 'rival']);
  });

  test.each([{ 'if-match': '*' }, { 'if-none-match': '"other"' }, { 'if-unmodified-since': FUTURE }])(
    '%o keeps the siblings that its client has not seen',
    async (headers) => {
      const { put, bucket } = await racing((rival) => rival.put('k', 'rival'));
      expect((await put(MULTI, 'new', headers)).status).toBe(204);
      expect(await valuesOf(bucket)).toEqual(['old', 'rival', 'new']);
    },
  );
});

test.each(['put', 'delete'])('returnbody shows this write, though a %s follows at once', async (next) => {
  const wrap = (cluster) => ({
    rawBucket(...given) {
      const bucket = cluster.rawBucket(...given);
      const put = bucket.put.bind(bucket);
      const rival = cluster.bucket('b');
      bucket.put = (...call) => put(...call).finally(() => (next === 'put' ? rival.put('k', 1) : rival.delete('k')));
      return bucket;
    },
  });
  const { put } = await start({ wrap });
  expect(await put(`${K}?returnbody=true`, 'mine')).toMatchObject({ status: 200, text: 'mine' });
});

describe('props', () => {
  test('last_write_wins keeps the last value despite allow_mult, until it is turned off', async () => {
    const { service, cluster, put } = await start();
    const bucket = cluster.bucket('b', { encoding: 'utf8' });
    await Promise.all([service.setProps(B, { allow_mult: true }), service.setProps(B, { last_write_wins: true })]);
    await put(K, 'one');
    await put(K, 'two');
    await bucket.put('k', 'three');
    expect(await valuesOf(bucket)).toEqual(['three']);
    expect(await service.props(B)).toMatchObject({ allow_mult: true, last_write_wins: true });
    await service.setProps(B, { last_write_wins: false });
    await put(K, 'four');
    expect(await valuesOf(bucket)).toEqual(['three', 'four']);

    await service.setProps(B, { last_write_wins: true });
    await bucket.setProps({ ...(await bucket.props()), allowMult: true });
    expect(await service.props(B)).toMatchObject({ allow_mult: true, last_write_wins: false });
  });

  test('all that are accepted last past a restart, and a bucket inherits them one by one', async () => {
    const dir = await mkdtemp(join(tmpdir(), 'ringdex-props-'));
    onTestFinished(() => rm(dir, { recursive: true, force: true }));
    const place = { ...B, type: Buffer.from('t') };
    const ofType = { dvv_enabled: false, last_write_wins: true, owner: { team: ['ops'] } };
    const own = { rw: 'all', r: 1, dw: 0, notfound_ok: false, node_confirms: 1, colour: null };
    {
      await using first = await openCluster({ dir, nodes: 1, ringSize: 8, sync: false });
      await first.createBucketType('t', { allowMult: true });
      await new Service(first).setProps(place, own);
      await new Service(first).setTypeProps(place.type, ofType);
    }
    await using second = await openCluster({ dir, sync: false });
    const service = new Service(second);
    expect(await service.props(place)).toMatchObject({ ...ofType, ...own, allow_mult: true });
    await service.resetProps(place);
    expect(await service.props(place)).toMatchObject({ ...ofType, rw: 'quorum', r: 'quorum', notfound_ok: true });
  });

  test('node_confirms raises w, and never lowers it', async () => {
    const { service, cluster, put } = await start();
    for (const node of ['n1', 'n2']) await cluster.stop(node);
    await service.setProps(B, { node_confirms: 3 });
    expect((await put(K, 'v')).status).toBe(503);
    await service.setProps(B, { node_confirms: 0, w: 'all' });
    expect((await put(`${K}?node_confirms=1`, 'v')).status).toBe(503);
  });

  test('those that are too large, or not JSON text, are refused', async () => {
    const { cluster, service, put } = await start();
    const large = JSON.stringify({ props: { r: 2, note: 'x'.repeat(70_000) } });
    expect((await put('/buckets/b/props', large, JSON_BODY)).status).toBe(413);
    expect(await service.props(B)).toMatchObject({ r: 'quorum' });
    for (const text of [1n, '{'])
      await expect(cluster.bucket('b').setProps({ 'riak.x': text })).rejects.toThrow('JSON');
  });

  test("a missing bucket type is refused in Riak's words", async () => {
    const { client } = await servedOverPb();
    const set = async (type, props = {}) => (await client.ask('SetTypeProps', { type, props })).errmsg;
    expect((await client.ask('GetTypeProps', { type: 'nosuch' })).errmsg).toBe('Invalid bucket type: <<"nosuch">>');
    expect(await set('nosuch')).toBe('Invalid bucket properties: not_active');
    expect(await set('plain', { nVal: 0 })).toMatch(/^Invalid bucket properties: nVal/);
  });
});

describe('a client that closes its sending side', () => {
  test.each([
    ['PUT', K, '204'],
    ['GET', '/buckets/b/keys?keys=true', '200 .*{"keys":\\["old"\\]}$'],
    ['GET', '/buckets/b/keys?keys=stream', '200 .*"old".*\r\n0\r\n\r\n$'],
  ])('gets its answer to %s %s', async (method, path, answer) => {
    const { cluster, server, dial } = await start();
    await cluster.bucket('b').put('old', 1);
    const held = cluster.faults.hold({});
    server.once('connection', (accepted) => accepted.once('end', () => held.heal()));
    const socket = dial().end(
      `${method} ${path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: a/b\r\nContent-Length: 1\r\n\r\nv`,
    );
    expect(Buffer.concat(await socket.toArray()).toString()).toMatch(new RegExp(`HTTP/1.1 ${answer}`, 's'));
  });

  test.each([true, false])('gets its rows over Protocol Buffers, with stream %s', async (stream) => {
    const { cluster, client, accepted } = await servedOverPb();
    await cluster.bucket('b').put('k', 1);
    const held = cluster.faults.hold({ kind: 'scan' });
    await client.ask('Ping');
    client.socket.end(frameOf('Index', { bucket: 'b', index: '$bucket', qtype: 0, key: 'b', stream }));
    await once(accepted[0], 'end');
    held.heal();
    expect((await client.next()).keys).toEqual(['k']);
    if (stream) expect((await client.next()).done).toBe(true);
    expect(await client.next()).toBeUndefined();
  });
});

test('HTTP dates are in GMT in all three forms, and anything else is no date', async () => {
  const now = Date.UTC(2030, 0);
  const forms = ['Sun, 06 Nov 1994 08:49:37 GMT', 'Sunday, 06-Nov-94 08:49:37 GMT', 'Sun Nov  6 08:49:37 1994'];
  for (const form of [...forms, 'Sun, 6 Nov 1994 10:19:37 +0130']) {
    expect([form, parseHttpDate(form, now)]).toEqual([form, Date.UTC(1994, 10, 6, 8, 49, 37)]);
  }
  expect(parseHttpDate('Monday, 01-Jan-80 00:00:00 GMT', now)).toBe(Date.UTC(2080, 0));
  const invalid = ['0', '', '2001', 'Sun, 31 Nov 1994 08:49:37 GMT', 'Sun, 06 Nov 1994 24:49:37 GMT', forms.join(', ')];
  for (const text of invalid) expect([text, parseHttpDate(text, now)]).toEqual([text, undefined]);

  const { call, put } = await start();
  await put(K, 'v');
  expect((await put(K, 'v', { 'if-unmodified-since': forms[2] })).status).toBe(412);
  expect((await put(K, 'v', { 'if-unmodified-since': '0' })).status).toBe(204);
  expect((await call(`GET ${K}`, { 'if-modified-since': '9999' })).status).toBe(200);
});

test('a target in absolute form is served, and its authority stands for Host', async () => {
  const { call, put, port } = await start();
  expect((await put(`http://127.0.0.1:${port}${K}?returnbody=true`, 'v')).text).toBe('v');
  expect((await call('GET HTTP://localhost?x=1', { host: 'other.invalid' })).status).toBe(200);
  expect((await call(`GET http://other.invalid${K}`)).status).toBe(403);
});

test('term_regex matches bytes', async () => {
  const { cluster, call } = await start();
  const terms = { a: 'e', b: 'é', c: Buffer.of(255), d: 'z', é: 'ez' };
  await cluster
    .bucket('b')
    .putMany(Object.entries(terms).map(([key, t_bin]) => ({ key, value: 1, indexes: { t_bin } })));
  const ask = async (regex, index = 't_bin') =>
    (await call(`GET /buckets/b/index/${index}/a/%FF%FF?term_regex=${regex}`)).json();
  const cases = {
    '^.$': 'adc',
    '^..$': 'éb',
    '^\\xff': 'c',
    '^%FF': 'c',
    '^%C3%A9$': 'b',
    '^[^e]$': 'dc',
    '^e.*': 'aé',
  };
  for (const [regex, keys] of Object.entries(cases))
    expect([regex, (await ask(regex)).keys]).toEqual([regex, [...keys]]);
  expect((await ask('^..$', '$key')).keys).toEqual(['é']);
  const { keys, continuation } = await ask('^.$&max_results=2');
  expect(keys).toEqual(['a', 'd']);
  expect(await ask(`^.$&max_results=2&continuation=${encodeURIComponent(continuation)}`)).toEqual({ keys: ['c'] });
});

test('a list of buckets keeps names that are not UTF-8', async () => {
  const { client } = await servedOverPb();
  for (const bucket of ['\xfe', '\xff']) await client.ask('Put', { bucket, key: 'k', content: { value: 'v' } });
  expect((await client.ask('ListBuckets')).buckets).toEqual(['\xfe', '\xff']);
});

test("OpenRiak's query API is refused as unsupported", async () => {
  const { call } = await start();
  const reply = await call('POST /buckets/b/query', JSON_BODY, '{"query_list":[]}');
  expect(reply.status).toBe(501);
  expect(reply.json().error).toEqual({ code: 'UNSUPPORTED', message: expect.stringContaining('OpenRiak') });
});

test('a preflist is the same over Protocol Buffers as in the library', async () => {
  const { cluster, client } = await servedOverPb();
  const { preflist } = await client.ask('Preflist', { bucket: 'b', key: 'k' });
  const expected = cluster.bucket('b').preflist('k');
  expect(preflist).toEqual(expected.map(({ vnode, node, primary }) => ({ partition: vnode, node, primary })));
});
