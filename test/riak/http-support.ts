import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import { createHttpServer } from '../../lib/riak/http/server.js';
import { Service } from '../../lib/riak/service/service.js';
import { openInMemory } from '../support/clusters.js';

export const TEXT = { 'content-type': 'text/plain' };
export const JSON_BODY = { 'content-type': 'application/json' };

/** An HTTP server on a free loopback port, over a small cluster with a sibling-keeping type `multi`. */
export async function start({ control, wrap = (cluster) => cluster } = {}) {
  const cluster = await openInMemory({ ringSize: 8, nodes: 4, antiEntropy: false });
  await cluster.createBucketType('multi', { allowMult: true });
  const service = new Service(wrap(cluster));
  const server = createHttpServer(service, { host: '127.0.0.1', control }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const { port } = server.address();

  async function call(line, headers = {}, body?) {
    const [method, path] = line.split(' ');
    const sent = request({ host: '127.0.0.1', port, method, path, headers, agent: false });
    const [reply] = await once(sent.end(body === undefined ? undefined : Buffer.from(body)), 'response');
    const bytes = Buffer.concat(await reply.toArray());
    const text = bytes.toString();
    return { status: reply.statusCode, headers: reply.headers, bytes, text, json: () => JSON.parse(text) };
  }

  function dial() {
    const socket = connect(port, '127.0.0.1').on('error', () => {});
    onTestFinished(() => void socket.destroy());
    return socket;
  }

  /** Sends the bytes as they are, and gives all that comes back before the server closes. */
  async function raw(text) {
    const socket = dial();
    let received = '';
    socket.on('data', (chunk) => (received += chunk.toString('latin1'))).write(text, 'latin1');
    await new Promise((resolve) => socket.on('close', resolve));
    return received;
  }

  const put = (path, body, headers = {}) => call(`PUT ${path}`, { ...TEXT, ...headers }, body);
  return { cluster, service, server, port, call, put, dial, raw };
}

/** The head and body of each part of a multipart reply. */
export function partsOf({ headers, text }) {
  const [, boundary] = headers['content-type'].split('boundary=');
  return text
    .split(`\r\n--${boundary}`)
    .slice(1, -1)
    .map((part) => {
      const end = part.indexOf('\r\n\r\n');
      return { head: part.slice(2, end).split('\r\n'), body: part.slice(end + 4) };
    });
}
