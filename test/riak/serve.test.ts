import { once } from 'node:events';
import { connect as dial } from 'node:net';
import { connect } from 'ringdex/client';
import { serve } from 'ringdex/server';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { holdPort, send, served } from './serve-support.js';

test('listens on loopback, without the control routes', async () => {
  const { server } = await served();
  expect(server.host).toBe('127.0.0.1');
  expect(await send(server.httpPort, 'GET', '/ping')).toMatchObject({ status: 200, text: 'OK' });
  expect((await send(server.httpPort, 'GET', '/ringdex/control/status')).status).toBe(404);
});

test.each([
  [{ httpPort: 65_536 }, 'httpPort must be an integer'],
  [{ pbPort: '0' }, 'pbPort must be an integer'],
  [{ host: '' }, 'host must be an address'],
  [{ control: 'false' }, 'control must be true or false'],
  [{ port: 0 }, 'no option "port"'],
])('refuses %o', async (options, cause) => {
  await failure(serve(await openInMemory(), { httpPort: 0, pbPort: 0, ...options }), 'INVALID_ARGUMENT', cause);
});

test('refuses one port for both protocols, a cluster that was not awaited and one that is closed', async () => {
  const opening = openInMemory();
  await failure(serve(opening, { httpPort: 0, pbPort: 0 }), 'INVALID_ARGUMENT', 'Promise');
  const cluster = await opening;
  const { port } = await holdPort();
  await failure(serve(cluster, { httpPort: port, pbPort: port }), 'INVALID_ARGUMENT', 'cannot share');
  await cluster.close();
  await failure(serve(cluster, { httpPort: 0, pbPort: 0 }), 'CLOSED');
});

test.each([
  ['httpPort', 'pbPort'],
  ['pbPort', 'httpPort'],
])('a taken %s is LOCKED, and %s is left free', async (blocked, other) => {
  const cluster = await openInMemory();
  const [taken, spare] = [await holdPort(), await holdPort()];
  await spare.release();
  const error = await failure(serve(cluster, { [blocked]: taken.port, [other]: spare.port }), 'LOCKED');
  expect(error.message).toContain(`port ${taken.port} of 127.0.0.1: it is already in use`);
  expect((await holdPort(spare.port)).port).toBe(spare.port);
});

test('disposal ends connections in mid-request, frees both ports and leaves the cluster open', async () => {
  const { cluster, server } = await served();
  const exchanges = [
    [server.httpPort, 'GET /ping HTTP/1.1\r\nHost: localhost\r\n\r\nGET /pi'],
    [server.pbPort, '\0\0\0\x01\x01\0\0'],
  ];
  const endings = [];
  for (const [port, oneAndAHalfPings] of exchanges) {
    const socket = dial(port, '127.0.0.1').on('error', () => {});
    socket.write(oneAndAHalfPings);
    await once(socket, 'data');
    endings.push(new Promise((resolve) => socket.on('close', resolve)));
  }
  await server[Symbol.asyncDispose]();
  await Promise.all([...endings, server.close(), holdPort(server.httpPort), holdPort(server.pbPort)]);
  expect((await cluster.bucket('things').put('key', 1)).generation).toBe(1);
});

describe.each([
  { name: 'every byte', contentType: 'image/png', bytes: Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)) },
  { name: 'no bytes', contentType: 'application/octet-stream', bytes: Buffer.alloc(0) },
  { name: 'spaced JSON', contentType: 'application/json', bytes: Buffer.from('{ "price": 1.50 }\n') },
  { name: 'text with a charset', contentType: 'text/plain; charset=utf-8', bytes: Buffer.from('blåbær') },
])('$name', ({ contentType, bytes }) => {
  const key = 'a/b+c é';
  const object = { bytes, contentType, indexes: { size_int: [-7, 2n ** 70n], tag_bin: ['x', 'y,z'] }, source: 'mail' };

  const through = (bucket) => ({
    write: () => bucket.put(key, bytes, { contentType, indexes: object.indexes, meta: { source: 'mail' } }),
    async read() {
      const found = await bucket.get(key);
      const { indexes, meta } = found;
      // As in Riak, meta written over HTTP is stored under the header's whole name.
      const source = meta.source ?? meta['x-riak-meta-source'];
      return { bytes: Buffer.from(found.value), contentType: found.contentType, indexes, source };
    },
    find: async () => (await bucket.query({ index: 'tag_bin', eq: 'y,z' })).keys,
  });

  function overHttp(port) {
    const path = `/buckets/files/keys/${encodeURIComponent(key)}`;
    const sent = {
      'content-type': contentType,
      'x-riak-index-size_int': `-7, ${2n ** 70n}`,
      'x-riak-index-tag_bin': 'x, y,z',
      'x-riak-meta-source': 'mail',
    };
    return {
      write: () => send(port, 'PUT', path, { headers: sent, body: bytes }),
      async read() {
        const { headers, ...reply } = await send(port, 'GET', path);
        const [small, large] = headers['x-riak-index-size_int'].split(', ');
        return {
          bytes: reply.bytes,
          contentType: headers['content-type'],
          indexes: { size_int: [Number(small), BigInt(large)], tag_bin: headers['x-riak-index-tag_bin'].split(', ') },
          source: headers['x-riak-meta-source'],
        };
      },
      find: async () => JSON.parse((await send(port, 'GET', '/buckets/files/index/tag_bin/y,z')).text).keys,
    };
  }

  test.each(['library', 'http', 'pb'])('written by %s reads the same by every route', async (writer) => {
    const { cluster, server } = await served({}, { ringSize: 8 });
    const riak = await connect(`riak://127.0.0.1:${server.pbPort}`, { consistency: 'eventual' });
    onTestFinished(() => riak.close());
    const routes = {
      library: through(cluster.bucket('files', { encoding: 'buffer' })),
      http: overHttp(server.httpPort),
      pb: through(riak.bucket('files', { encoding: 'buffer' })),
    };
    await routes[writer].write();
    for (const [reader, route] of Object.entries(routes)) {
      expect.soft(await route.read(), reader).toEqual(object);
      expect.soft(await route.find(), reader).toEqual([key]);
    }
  });
});
