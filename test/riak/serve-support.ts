import { once } from 'node:events';
import { request } from 'node:http';
import { createServer } from 'node:net';
import { serve } from 'ringdex/server';
import { onTestFinished } from 'vitest';
import { openInMemory } from '../support/clusters.js';

/** A cluster in memory behind two free ports, closed after the test. */
export async function served(options = {}, clusterOptions = {}) {
  const cluster = await openInMemory(clusterOptions);
  const server = await serve(cluster, { httpPort: 0, pbPort: 0, ...options });
  onTestFinished(() => server.close());
  return { cluster, server };
}

/** Holds a loopback port until the test ends or it is released. */
export async function holdPort(port = 0) {
  const holder = createServer().listen(port, '127.0.0.1');
  await once(holder, 'listening');
  const release = () => new Promise<void>((resolve) => holder.close(() => resolve()));
  onTestFinished(release);
  return { port: holder.address().port, release };
}

/** Unlike `fetch`, this adds no header of its own and leaves the path as it is. */
export async function send(port, method, path, { headers = {}, body } = {}) {
  const sent = request({ host: '127.0.0.1', port, method, path, headers, agent: false });
  const [reply] = await once(sent.end(body === undefined ? undefined : Buffer.from(body)), 'response');
  const bytes = Buffer.concat(await reply.toArray());
  return { status: reply.statusCode, headers: reply.headers, bytes, text: bytes.toString() };
}
