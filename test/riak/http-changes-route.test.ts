import { once } from 'node:events';
import { get } from 'node:http';
import { createInterface } from 'node:readline';
import { serve } from 'ringdex/server';
import { expect, onTestFinished, test, vi } from 'vitest';
import { JSON_BODY, start } from './http-support.js';
import { servedOverPb } from './pb-support.js';

const PATH = '/buckets/boats/changes';
const DAY = 864e5;
const cursor = expect.any(String);

async function served() {
  const scene = await start();
  const boats = scene.cluster.bucket('boats');
  await boats.setProps({ keepChangesMs: DAY });
  async function read(search = '', path = PATH) {
    const { text } = await scene.call(`GET ${path}?${search}`);
    return text
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  }
  return { ...scene, boats, read };
}

/** Resolves once the head of a live feed has come. */
async function follow(port) {
  const [reply] = await once(get({ host: '127.0.0.1', port, path: `${PATH}?live=true`, agent: false }), 'response');
  const input = createInterface({ input: reply }).on('error', () => {});
  const lines = input[Symbol.asyncIterator]();
  return { reply, lines, next: async () => JSON.parse((await lines.next()).value) };
}

/** Counts the changes that the server takes from the library's next feed, and tells when it ends that feed. */
async function watchFeed(service) {
  const bucket = await service.handle({ bucket: Buffer.from('boats') }, 'json');
  const changes = bucket.changes.bind(bucket);
  const watch = { taken: 0 };
  watch.ended = new Promise((resolve) => {
    vi.spyOn(bucket, 'changes').mockImplementationOnce((options) => {
      const feed = changes(options);
      return {
        next: () => feed.next().finally(() => (watch.taken += 1)),
        return: () => feed.return().finally(resolve),
      };
    });
  });
  return watch;
}

test('gives a change a line, from a cursor, with what was asked for', async () => {
  const { boats, read, call } = await served();
  expect(await call(`GET ${PATH}`)).toMatchObject({ text: '', headers: { 'content-type': 'application/x-ndjson' } });
  for (const key of 'abc') await boats.put(key, { name: key, size: 1 });
  const first = await read('limit=2');
  expect(first).toEqual(['a', 'b'].map((key) => ({ key, deleted: false, cursor })));
  await boats.delete('a');
  expect(await read(`since=${first[1].cursor}&values=["name"]&metadata=true`)).toEqual([
    { key: 'c', deleted: false, cursor, value: { name: 'c' }, metadata: expect.objectContaining({ generation: 1 }) },
    { key: 'a', deleted: true, cursor },
  ]);
  expect(await read('live=true&limit=1')).toHaveLength(1);
});

test('shows binary keys, siblings, undecodable values and JSON of many lines, in a typed bucket', async () => {
  const { cluster, put, read } = await served();
  await cluster.updateBucketType('multi', { keepChangesMs: DAY });
  const bucket = '/types/multi/buckets/b';
  await put(`${bucket}/keys/%FF`, '{\r\n "a": "x\\ny"\n}\n', JSON_BODY);
  for (const body of ['1', 'not JSON']) await put(`${bucket}/keys/two`, body, JSON_BODY);
  expect(await read('values=true', `${bucket}/changes`)).toMatchObject([
    { key: { $base64: '/w==' }, value: { a: 'x\ny' } },
    { key: 'two', siblings: [{ value: 1 }, { error: { code: 'ENCODING' } }] },
  ]);
  const [, { siblings }] = await read('values=true&encoding=buffer', `${bucket}/changes`);
  expect(siblings[0].value).toEqual({ $base64: 'MQ==' });
});

test.each([false, true])('refuses before any line, with live=%s', async (live) => {
  const { boats, read, call } = await served();
  await boats.put('a', 1);
  const [old] = await read();
  for (const keepChangesMs of [null, DAY]) await boats.setProps({ keepChangesMs });
  const bad = ['limit=0', 'limit=x', 'limit=null', 'values=name', 'metadata=1', 'encoding=x', 'signal=1'];
  for (const [path, search, status, code, message = /./] of [
    [PATH, `since=${old.cursor}`, 400, 'INVALID_CONTINUATION', /start again/],
    [PATH, 'since=', 400, 'INVALID_CONTINUATION'],
    ['/buckets/other/changes', '', 400, 'INVALID_ARGUMENT', /keepChangesMs/],
    [`/types/none${PATH}`, '', 404, 'NOT_FOUND'],
    ...bad.map((one) => [PATH, one, 400, 'INVALID_ARGUMENT']),
  ]) {
    const reply = await call(`GET ${path}?live=${live}&${search}`);
    expect([reply.status, reply.json().error], search).toEqual([
      status,
      { code, message: expect.stringMatching(message) },
    ]);
  }
  expect((await call(`GET ${PATH}?live=${live}`, { origin: 'http://localhost:1' })).status).toBe(403);
  expect((await call(`POST ${PATH}?live=${live}`)).status).toBe(405);
});

test('a live feed sends its head at once, each change as it comes, and a failure as its last line', async () => {
  const { cluster, boats, port } = await served();
  const { reply, lines, next } = await follow(port);
  expect(reply.statusCode).toBe(200);
  for (const key of 'ab') {
    await boats.put(key, 1);
    expect(await next()).toEqual({ key, deleted: false, cursor });
  }
  await cluster.close();
  expect(await next()).toEqual({ error: { code: 'CLOSED', message: expect.any(String) } });
  expect((await lines.next()).done).toBe(true);
});

test.each(['destroy', 'resetAndDestroy'])('an idle feed ends when its client leaves by %s', async (leave) => {
  const { service, port } = await served();
  const { ended } = await watchFeed(service);
  (await follow(port)).reply.socket[leave]();
  await ended;
});

test('HEAD leaves no feed open', async () => {
  const { service, call } = await served();
  const { ended } = await watchFeed(service);
  expect((await call(`HEAD ${PATH}?live=true`)).status).toBe(200);
  await ended;
});

test('a client that does not read holds the feed back, and then gets it all', async () => {
  const { service, server, boats, port } = await served();
  const count = 160;
  await boats.putMany(Array.from({ length: count }, (_, at) => ({ key: `k${at}`, value: 'x'.repeat(1 << 17) })));
  const watch = await watchFeed(service);
  const requested = once(server, 'request');
  const replied = once(get({ host: '127.0.0.1', port, path: `${PATH}?values=true`, agent: false }), 'response');
  const [[, response], [reply]] = await Promise.all([requested, replied]);
  await vi.waitUntil(() => response.writableNeedDrain, { timeout: 60_000 });
  // A whole read of the same feed gives the held one time to run ahead, if it could.
  for await (const _ of boats.changes({ values: true }));
  expect(watch.taken).toBeLessThan(count);
  expect(
    Buffer.concat(await reply.toArray())
      .toString()
      .split('\n'),
  ).toHaveLength(count + 1);
});

test('closing the server does not wait for a live feed, and does not look like its clean end', async () => {
  const { cluster } = await served();
  const server = await serve(cluster, { httpPort: 0, pbPort: 0 });
  onTestFinished(() => server.close());
  const { reply } = await follow(server.httpPort);
  const failed = once(reply, 'error');
  await server.close();
  await failed;
});

test('keepChangesMs is a prop of buckets and types, which other props leave alone', async () => {
  const { call } = await start();
  const set = async (path, props) => (await call(`PUT ${path}/props`, JSON_BODY, JSON.stringify({ props }))).status;
  const propsOf = async (path) => (await call(`GET ${path}/props`)).json().props;
  const statusOf = async (bucket) => (await call(`GET ${bucket}/changes`)).status;
  for (const [path, bucket = path] of [['/buckets/b'], ['/types/multi', '/types/multi/buckets/b']]) {
    for (const keepChangesMs of [0, '5', true]) expect(await set(path, { keepChangesMs })).toBe(400);
    expect(await set(path, { keepChangesMs: DAY })).toBe(204);
    expect([await set(path, { w: 1 }), await set(path, await propsOf(path))]).toEqual([204, 204]);
    expect([(await propsOf(bucket)).keepChangesMs, await statusOf(bucket)]).toEqual([DAY, 200]);
    expect([await set(path, { keepChangesMs: null }), await statusOf(bucket)]).toEqual([204, 400]);
    expect(await propsOf(bucket)).not.toHaveProperty('keepChangesMs');
  }
  await set('/buckets/b', { keepChangesMs: DAY });
  expect([(await call('DELETE /buckets/b/props')).status, await statusOf('/buckets/b')]).toEqual([204, 400]);
});

test('props that a Protocol Buffers client reads and sends back leave the feed on, and a reset turns it off', async () => {
  const { cluster, client } = await servedOverPb();
  const boats = cluster.bucket('boats');
  await boats.setProps({ keepChangesMs: DAY });
  const { props } = await client.ask('GetProps', { bucket: 'boats' });
  expect((await client.ask('SetProps', { bucket: 'boats', props })).name).toBe('SetPropsReply');
  expect((await boats.props()).keepChangesMs).toBe(DAY);
  expect((await client.ask('ResetProps', { bucket: 'boats' })).name).toBe('ResetPropsReply');
  expect((await boats.props()).keepChangesMs).toBeUndefined();
});
