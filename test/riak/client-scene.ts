import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { connect } from 'ringdex/client';
import { onTestFinished } from 'vitest';
import { FrameReader } from '../../lib/riak/pb/frames.js';
import { decodeBody, encodeFrame, nameOfCode } from '../../lib/riak/pb/schema.js';

const exchanges = readFileSync(new URL('../fixtures/riak/exchanges.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

/** The bytes with which Riak answered the first recorded request that has these fields. */
export function recorded(name, fields) {
  const has = ({ message }) => Object.entries(fields).every(([field, value]) => message?.[field] === value);
  return Buffer.from(exchanges.find((step) => step.pb === name && has(step)).riakFrames.join(''), 'hex');
}

export const refusal = (text) => encodeFrame('Error', { errmsg: Buffer.from(text), errcode: 0 });

/** A loopback server that answers with the bytes that `respond` returns, and is silent if it returns none. */
export async function mockRiak(respond) {
  const requests = [];
  const sockets = new Set();
  const server = createServer((socket) => {
    sockets.add(socket);
    const reader = new FrameReader();
    socket.on('error', () => {});
    socket.on('data', async (chunk) => {
      reader.push(chunk);
      const frame = reader.next();
      if (!frame) return;
      const name = nameOfCode(frame.code);
      const fields = Object.entries(decodeBody(name, frame.body));
      const texts = fields.map(([field, value]) => [field, Buffer.isBuffer(value) ? value.toString('latin1') : value]);
      const request = { name, ...Object.fromEntries(texts) };
      if (name !== 'Ping') requests.push(request);
      const reply = name === 'Ping' && !mock.isHung ? encodeFrame('PingReply', {}) : await respond(request, socket);
      if (Buffer.isBuffer(reply)) socket.write(reply);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => server.close(resolve));
  };
  onTestFinished(close);
  const mock = { url: `riak://127.0.0.1:${server.address().port}`, requests, sockets, close, isHung: false };
  return mock;
}

/** `connect`, closed after the test. */
export async function connected(addresses, options = {}) {
  const riak = await connect(addresses, { consistency: 'eventual', ...options });
  onTestFinished(() => riak.close());
  return riak;
}

export async function all(rows) {
  const found = [];
  for await (const row of rows) found.push(row);
  return found;
}

/** Methods of the embedded store that serve the Riak server and the simulator, and are not in the public types. */
export const INTERNAL_METHODS = ['contextIn', 'batchedPuts', 'raw', 'rawBucket', 'listRawBuckets'];
