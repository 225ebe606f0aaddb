import { once } from 'node:events';
import { expect, test, vi } from 'vitest';
import { JSON_BODY, start, TEXT } from './http-support.js';

const PATH = '/buckets/boats/query';
const SIZES = { index: 'size_int' };

async function served(count = 0, value = (at) => ({ at, name: `boat ${at}` })) {
  const scene = await start();
  const boats = scene.cluster.bucket('boats');
  const keys = Array.from({ length: count }, (_, at) => `k${String(at).padStart(4, '0')}`);
  await boats.putMany(keys.map((key, at) => ({ key, value: value(at), indexes: { size_int: at, odd_int: at % 2 } })));
  const post = (query, path = PATH) => scene.call(`POST ${path}`, JSON_BODY, JSON.stringify(query));
  const ask = async (query, path?) => (await post(query, path)).json();
  function sendOnly(query) {
    const body = JSON.stringify(query);
    const socket = scene.dial();
    const head = `Host: localhost\r\nContent-Type: application/json\r\nContent-Length: ${body.length}`;
    socket.write(`POST ${PATH} HTTP/1.1\r\n${head}\r\n\r\n${body}`);
    return socket;
  }
  return { ...scene, boats, keys, post, ask, sendOnly };
}

test('joins, filters, projects, pages and counts', async () => {
  const { ask } = await served(12);
  const and = [
    { ...SIZES, gte: 4 },
    { index: 'odd_int', eq: 1 },
  ];
  const query = { and, filter: { 'value.at': { $ne: 7 } }, values: ['at'] };
  const first = await ask({ ...query, limit: 2 });
  expect(first.rows).toEqual([
    { key: 'k0005', value: { at: 5 } },
    { key: 'k0009', value: { at: 9 } },
  ]);
  expect(await ask({ ...query, continuation: first.continuation })).toEqual({
    rows: [{ key: 'k0011', value: { at: 11 } }],
    stats: expect.objectContaining({ replans: 0 }),
  });
  expect(await ask(query, `${PATH}?count=true`)).toEqual({ count: 3 });
  expect(await ask({ ...SIZES, eq: -1, allowPartial: true })).toMatchObject({ rows: [], missingPartitions: [] });
});

test.each(['sorted', 'any'])('an answer of many pages has each row once, in %s order', async (order) => {
  const { ask, keys } = await served(400);
  const first = await ask({ ...SIZES, values: true, order, limit: 150 });
  const rest = await ask({ ...SIZES, values: true, order, continuation: first.continuation });
  const found = [...first.rows, ...rest.rows].map(({ key }) => key);
  expect([first.rows.length, rest.continuation]).toEqual([150, undefined]);
  expect(order === 'any' ? found.sort() : found).toEqual(keys);
  expect(rest.stats.objectsRead).toBeGreaterThanOrEqual(250);
});

test.each(['sorted', 'any'])('a page is bounded in bytes when large rows follow small, in %s order', async (order) => {
  const { ask, keys, service } = await served(124, (at) => (at < 100 ? '' : 'x'.repeat(1 << 20)));
  const handle = await service.handle({ bucket: Buffer.from('boats') }, 'json');
  vi.spyOn(service, 'handle').mockResolvedValue(handle);
  const { settledResults: pages } = vi.spyOn(handle, 'query').mock;
  const found = (await ask({ ...SIZES, values: true, order })).rows.map(({ key }) => key);
  expect(order === 'any' ? found.sort() : found).toEqual(keys);
  for (const page of pages) expect(page.value.rows.filter(({ value }) => value !== '').length).toBeLessThanOrEqual(8);
});

test('a whole value keeps numbers that a double cannot hold', async () => {
  const { put, post } = await served();
  const stored = '{"id":9007199254740993,"far":1e999,"n":1}';
  const query = { index: '$key', filter: { 'value.n': 1 }, values: true };
  await put('/buckets/boats/keys/k', stored);
  expect((await post(query)).text).toContain(`"value":${stored}`);
  for (const value of [stored, stored]) await put('/types/multi/buckets/boats/keys/k', value);
  expect((await post({ index: '$key', values: true }, `/types/multi${PATH}`)).text.split(stored)).toHaveLength(3);
});

test('bigints and bytes are tagged, both ways', async () => {
  const { ask, boats } = await served(2);
  await boats.put(Buffer.of(255, 0), { $bigint: 'mine' }, { indexes: { size_int: 2n ** 70n, tag_bin: 'é' } });
  const [term, key] = [{ $bigint: '1180591620717411303424' }, { $base64: '/wA=' }];
  expect((await ask({ ...SIZES, gte: term, values: true, metadata: true })).rows).toMatchObject([
    { term, key, value: { $bigint: 'mine' }, metadata: { indexes: { size_int: [term], tag_bin: ['é'] } } },
  ]);
  expect((await ask({ or: [{ not: { ...SIZES, lt: term } }], keys: [key, 'k0000'] })).rows).toEqual([{ key }]);
});

test('siblings, and values that are not JSON, have a form', async () => {
  const { ask, put, cluster } = await served();
  const multi = cluster.bucket('boats', { type: 'multi' });
  for (const size_int of [1, 2]) await multi.put('k', size_int, { indexes: { size_int } });
  const all = { index: '$key', values: true };
  const sibling = (value) => expect.objectContaining({ value, indexes: { size_int: [value] } });
  const row = { term: 'k', key: 'k' };
  expect((await ask(all, `/types/multi${PATH}`)).rows).toEqual([{ ...row, siblings: [sibling(1), sibling(2)] }]);
  await cluster.bucket('boats', { type: 'multi', encoding: 'utf8' }).put('k', 'ahoy');
  const [{ siblings }] = (await ask(all, `/types/multi${PATH}`)).rows;
  expect(siblings).toMatchObject([{ value: 1 }, { value: 2 }, { error: { code: 'ENCODING' } }]);

  await put('/buckets/boats/keys/k', 'ahoy');
  expect((await ask(all)).rows).toEqual([{ ...row, error: { code: 'ENCODING', message: expect.any(String) } }]);
  expect((await ask(all, `${PATH}?encoding=utf8`)).rows).toEqual([{ ...row, value: 'ahoy' }]);
  expect((await ask(all, `${PATH}?encoding=buffer`)).rows).toEqual([{ ...row, value: { $base64: 'YWhveQ==' } }]);
});

test('bad input gets a typed error', async () => {
  const { call } = await served();
  const good = JSON.stringify(SIZES);
  const sizes = (more) => JSON.stringify({ ...SIZES, ...more });
  const invalid = ['', '{', '[]', 'null', '{}', '{"__proto__":{}}', Buffer.of(34, 255, 34)];
  const options = [{ limit: 0 }, { limit: '5' }, { limit: null }, { limit: 5000.5 }, { signal: {} }, { nope: 1 }];
  const parts = [{ eq: { $bigint: '' } }, { eq: { $base64: '!' } }, { filter: { $where: '1' } }, { partitions: [8] }];
  const cases = [
    ...[...invalid, ...[...options, ...parts].map(sizes)].map((body) => [400, 'INVALID_ARGUMENT', body]),
    [400, 'INVALID_INDEX', sizes({ eq: 2 ** 60 })],
    [400, 'INVALID_CONTINUATION', sizes({ continuation: 'x' })],
    [400, 'LIMIT_EXCEEDED', `${'{"not":'.repeat(50_000)}${good}${'}'.repeat(50_000)}`],
    ...['count=1', 'encoding=hex', 'limit=1'].map((text) => [400, 'INVALID_ARGUMENT', good, `${PATH}?${text}`]),
    [404, 'NOT_FOUND', good, `/types/nope${PATH}`],
    [413, 'LIMIT_EXCEEDED', undefined, PATH, { ...JSON_BODY, 'content-length': 9 << 20 }],
    [415, 'INVALID_ARGUMENT', good, PATH, TEXT],
  ];
  for (const [at, [status, code, body, path = PATH, headers = JSON_BODY]] of cases.entries()) {
    const reply = await call(`POST ${path}`, headers, body);
    expect([at, reply.status, reply.json().error?.code]).toEqual([at, status, code]);
  }
  expect((await call(`POST ${PATH}`, { ...JSON_BODY, origin: 'http://example.com' }, good)).status).toBe(403);
  expect((await call(`GET ${PATH}`)).status).toBe(405);
});

test('partitions that cannot be read are named', async () => {
  const { post, ask, cluster } = await served();
  for (const node of ['n1', 'n2', 'n3']) await cluster.stop(node);
  const reply = await post(SIZES);
  const { missingPartitions } = await ask({ ...SIZES, allowPartial: true });
  expect(missingPartitions).not.toEqual([]);
  expect(reply.status).toBe(503);
  expect(reply.json().error).toMatchObject({ code: 'COVERAGE_INCOMPLETE', partitions: missingPartitions });
});

test('a client that leaves cancels its query', async () => {
  const { cluster, sendOnly } = await served();
  const held = cluster.faults.hold({ kind: 'scan' });
  const socket = sendOnly({ ...SIZES, timeoutMs: 600_000 });
  await held.reached();
  expect(cluster.activeQueries()).toMatchObject([{ bucket: 'boats' }]);
  socket.destroy();
  await vi.waitUntil(() => cluster.activeQueries().length === 0, { timeout: 10_000, interval: 5 });
});

test('a client that does not read holds up a query with no limit', async () => {
  const { boats, service, server, call, sendOnly } = await served();
  // A row for each term makes 100 MB of answer from one object.
  await boats.put('k', 'x'.repeat(100_000), { indexes: { size_int: Array.from({ length: 1000 }, (_, at) => at) } });
  const handle = await service.handle({ bucket: Buffer.from('boats') }, 'json');
  vi.spyOn(service, 'handle').mockResolvedValue(handle);
  const { calls } = vi.spyOn(handle, 'query').mock;
  const accepted = once(server, 'connection');
  sendOnly({ ...SIZES, values: true }).pause();
  const [socket] = await accepted;
  await vi.waitUntil(() => socket.writableLength > 0, { timeout: 30_000, interval: 5 });
  for (let before; before !== socket.bytesWritten; ) {
    before = socket.bytesWritten;
    for (let turn = 0; turn < 50; turn++) await call('GET /ping');
  }
  const sizes = calls.map(([{ limit }]) => limit);
  expect(Math.max(...sizes)).toBeLessThan(50);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(300);
});

test('takes where and sort, with tags for what JSON lacks, and keeps a field index through a Riak put', async () => {
  const { ask, call, cluster } = await served();
  const boats = cluster.bucket('boats', { encoding: 'msgpack' });
  await boats.createIndex({ at: -1 });
  await boats.putMany([1, 2, 3].map((n) => ({ key: `k${n}`, value: { at: new Date(n), id: BigInt(n) } })));
  await call('PUT /buckets/boats/keys/json', JSON_BODY, '{"at":"text"}');
  const where = { at: { $gt: { $date: '1970-01-01T00:00:00.001Z' } } };
  expect((await ask({ where, sort: { at: -1 }, values: true, limit: 1 }, `${PATH}?encoding=msgpack`)).rows).toEqual([
    { key: 'k3', value: { at: { $date: '1970-01-01T00:00:00.003Z' }, id: { $bigint: '3' } } },
  ]);
  expect(await ask({ where: { at: 'text' } })).toMatchObject({ rows: [{ key: 'json' }], stats: { objectsRead: 0 } });
});
