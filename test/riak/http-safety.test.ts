import { limits } from 'ringdex';
import { describe, expect, test } from 'vitest';
import { checkCaller } from '../../lib/riak/http/guard.js';
import { JSON_BODY, partsOf, start, TEXT } from './http-support.js';

const K = '/buckets/b/keys/k';
const PUT = `PUT ${K} HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\n`;

describe('web pages', () => {
  test('can neither read, write nor control', async () => {
    const calls = [];
    const control = async (...given) => ({ status: 200, body: calls.push(given) });
    const { port, call, put } = await start({ control });
    for (const headers of [
      { origin: 'http://other.example' },
      { origin: 'null' },
      { origin: `http://127.0.0.1:${port + 1}` },
      { referer: `http://127.0.0.1:${port}@other.example/` },
      { host: `other.example:${port}`, origin: `http://other.example:${port}` },
      { host: '127.0.0.1.other.example' },
      { 'sec-fetch-site': 'cross-site' },
      { 'sec-fetch-site': 'same-site' },
    ]) {
      const replies = [
        await put(K, 'v', headers),
        await call(`GET ${K}`, headers),
        await call('POST /ringdex/control/stop', { ...JSON_BODY, ...headers }, '{}'),
      ];
      expect(replies.map(({ status }) => status)).toEqual([403, 403, 403]);
    }
    const own = { origin: `http://127.0.0.1:${port}`, referer: `http://127.0.0.1:${port}/x`, 'sec-fetch-site': 'none' };
    expect((await call(`GET ${K}`, own)).status).toBe(404);
    expect((await call('POST /ringdex/control/stop', TEXT, '{}')).status).toBe(415);
    expect((await call('POST /ringdex/control/stop')).status).toBe(415);
    expect((await call('POST /ringdex/control/stop', JSON_BODY, '{')).status).toBe(400);
    expect(calls).toEqual([]);
    await call('POST /ringdex/control/a/b%20c', JSON_BODY, '{"n":1}');
    expect(calls).toEqual([['POST', ['a', 'b c'], { n: 1 }]]);
  });

  test.each([
    ['127.0.0.1', 'LocalHost:1', true],
    ['127.0.0.1', '[::1]:1', true],
    ['127.0.0.1', 'store', false],
    ['0.0.0.0', 'store:8098', true],
    ['0.0.0.0', '192.0.2.1:8098', true],
    ['0.0.0.0', 'other.example', false],
    ['store.example', 'store.example', true],
  ])('bound to %s, Host %s is accepted: %s', (bound, host, isAccepted) => {
    const check = expect(() => checkCaller({ host }, bound));
    (isAccepted ? check.not : check).toThrow('Forbidden');
  });

  test('that are stored are served inert', async () => {
    const { call, put } = await start();
    await put(K, '<script></script>', { 'content-type': 'text/html' });
    expect((await call(`GET ${K}`)).headers).toMatchObject({
      'content-type': 'text/html',
      'content-security-policy': expect.stringMatching(/^sandbox; default-src 'none'/),
      'x-content-type-options': 'nosniff',
      'cross-origin-resource-policy': 'same-origin',
    });
  });
});

test('stored text stays inside its header and its part', async () => {
  const { cluster, call } = await start();
  const text = 'x\r\nInjected: 1\r\n\r\n';
  const bucket = cluster.bucket('b', { type: 'multi', encoding: 'utf8' });
  const options = { contentType: text, meta: { [text]: text, Injected: '1' }, indexes: { [`${text}_bin`]: text } };
  await bucket.put('k', 'one', options);
  const { status, headers } = await call(`GET /types/multi${K}`);
  expect([status, headers.injected]).toEqual([200, undefined]);
  expect(headers['content-type']).toBe('x%0D%0AInjected: 1%0D%0A%0D%0A');

  await bucket.put('k', 'two', options);
  const getParts = () => call(`GET /types/multi${K}`, { accept: 'multipart/mixed' });
  const { text: earlierReply } = await getParts();
  await bucket.put('k', earlierReply);
  const parts = partsOf(await getParts());
  expect(parts.map(({ body }) => body)).toEqual(['one', 'two', earlierReply]);
  expect(parts.flatMap(({ head }) => head).filter((line) => line.startsWith('Injected'))).toEqual([]);
});

describe('limits', () => {
  test('a body that is declared too large is refused before it is sent', async () => {
    const { raw } = await start();
    expect(await raw(`${PUT}Content-Length: 4294967296\r\n\r\n`)).toMatch(/^HTTP\/1.1 413/);
    const asking = `${PUT}Expect: 100-continue\r\nConnection: close\r\nContent-Length: `;
    expect(await raw(`${asking}${limits.valueBytesMax + 1}\r\n\r\n`)).toMatch(/^HTTP\/1.1 413/);
    expect(await raw(`${asking}1\r\n\r\nv`)).toMatch(/^HTTP\/1.1 100 Continue\r\n\r\nHTTP\/1.1 204/);
  });

  test('a chunked body is refused once it passes the limit', async () => {
    const { raw } = await start();
    const head = 'PUT /buckets/b/props HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n';
    expect(await raw(`${head}fffffff\r\n${' '.repeat(2 ** 20 + 1)}`)).toMatch(/^HTTP\/1.1 413/);
  });

  test('headers are bounded together', async () => {
    const { raw } = await start();
    expect(await raw(`${PUT}X-Long: ${'x'.repeat(limits.headerBytesMax)}`)).toMatch(/^HTTP\/1.1 431/);
  });

  test('pipelined requests are answered in turn, up to a bound', async () => {
    const { raw } = await start();
    const get = `GET ${K} HTTP/1.1\r\nHost: localhost\r\n`;
    const replies = await raw(`${PUT}Content-Length: 5\r\n\r\nfirst${get}Connection: close\r\n\r\n`);
    expect(replies).toMatch(/^HTTP\/1.1 204.*HTTP\/1.1 200.*first$/s);
    expect((await raw(`${get}\r\n`.repeat(500))).split('HTTP/1.1 200').length).toBeLessThan(500);
  });

  test('an upload that is cut short stores nothing', async () => {
    const { server, dial, call } = await start();
    const socket = dial();
    socket.write(`${PUT}Content-Length: 10\r\n\r\nhalf`);
    await new Promise((resolve) =>
      server.once('request', (request) => {
        request.socket.once('close', resolve);
        socket.destroy();
      }),
    );
    expect((await call(`GET ${K}`)).status).toBe(404);
  });
});

test('what is left out is refused by name', async () => {
  const { call } = await start();
  for (const [line, feature, headers] of [
    ['POST /mapred', 'MapReduce'],
    ['GET /search/query/people?q=*', 'search'],
    ['GET /types/multi/buckets/b/datatypes/k', 'data types'],
    [`GET ${K}/_,_,1`, 'link walking'],
    ['GET /ping', 'security', { authorization: 'Basic eDp5' }],
  ]) {
    expect(await call(line, headers)).toMatchObject({ status: 501, text: expect.stringContaining(feature) });
  }
  expect(await call('GET /ringdex/control/status')).toMatchObject({
    status: 404,
    text: expect.stringMatching('--control'),
  });
});
