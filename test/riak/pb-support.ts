import { on, once } from 'node:events';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import { listen } from '../../lib/riak/listener.js';
import { FrameReader } from '../../lib/riak/pb/frames.js';
import { decodeBody, encodeFrame, nameOfCode } from '../../lib/riak/pb/schema.js';
import { createPbServer } from '../../lib/riak/pb/server.js';
import { Service } from '../../lib/riak/service/service.js';
import { openInMemory } from '../support/clusters.js';

/** A cluster behind a free port, with a type `plain` that keeps siblings. `accepted` has the server's sockets. */
export async function servedOverPb(options = {}, budget?) {
  const cluster = await openInMemory({ ringSize: 8, ...options });
  await cluster.createBucketType('plain', { allowMult: true });
  const service = new Service(cluster);
  const accepted = [];
  const server = createPbServer(service, budget).on('connection', (socket) => accepted.push(socket));
  const listener = await listen(server, 'Protocol Buffers', '127.0.0.1', 0);
  onTestFinished(() => listener.close());
  return { cluster, service, accepted, port: listener.port, client: await dial(listener.port) };
}

const mapValues = (message, convert) =>
  Array.isArray(message)
    ? message.map((item) => convert(item))
    : Object.fromEntries(Object.entries(message).map(([name, value]) => [name, convert(value)]));

/** Tests write bytes as Latin-1 text, which can hold any of them. */
function withBytes(value) {
  if (typeof value === 'string') return Buffer.from(value, 'latin1');
  return typeof value === 'object' && !Buffer.isBuffer(value) ? mapValues(value, withBytes) : value;
}

function withText(value) {
  if (Buffer.isBuffer(value)) return value.toString('latin1');
  return typeof value === 'object' ? mapValues(value, withText) : value;
}

export const frameOf = (name, message = {}) => encodeFrame(name, withBytes(message));

export function rawFrame(code, body = []) {
  const frame = Buffer.concat([Buffer.of(0, 0, 0, 0, code), Buffer.from(body)]);
  frame.writeUInt32BE(frame.length - 4);
  return frame;
}

export async function dial(port) {
  const socket = connect({ port, host: '127.0.0.1', noDelay: true });
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  const chunks = on(socket, 'data', { close: ['close'] });
  const reader = new FrameReader();

  /** Undefined once the server has closed. */
  async function nextFrame() {
    for (;;) {
      const frame = reader.next();
      if (frame) return frame;
      const { done, value } = await chunks.next();
      if (done) return undefined;
      reader.push(value[0]);
    }
  }
  async function next() {
    const frame = await nextFrame();
    const name = frame && nameOfCode(frame.code);
    return frame && { name, ...withText(decodeBody(name, frame.body)) };
  }
  function ask(name, message) {
    socket.write(frameOf(name, message));
    return next();
  }
  async function untilDone() {
    const frames = [await next()];
    while (frames.at(-1).name !== 'Error' && !frames.at(-1).done) frames.push(await next());
    return frames;
  }
  function stream(name, message) {
    socket.write(frameOf(name, message));
    return untilDone();
  }
  return { socket, nextFrame, next, ask, untilDone, stream };
}
