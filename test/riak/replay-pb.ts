// Sends a recorded Protocol Buffers request. Our frames and Riak's are described by one function, to be compared.
import { connect } from 'node:net';
import { FrameReader } from '../../lib/riak/pb/frames.js';
import { CODES, decodeBody, encodeFrame, nameOfCode } from '../../lib/riak/pb/schema.js';

/** Fields that differ between any two servers. They must be present where Riak's are. */
const OPAQUE = new Set(['vclock', 'vtag', 'lastMod', 'lastModUsecs', 'continuation']);

function toMessage(recorded, field?) {
  if (typeof recorded === 'string') return Buffer.from(recorded, /^(vclock|if_modified)$/.test(field) ? 'hex' : 'utf8');
  if (Array.isArray(recorded)) return recorded.map((item) => toMessage(item));
  if (typeof recorded !== 'object') return recorded;
  const camel = (name) => name.replaceAll(/_(\w)/g, (_, letter) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(recorded).map(([name, value]) => [camel(name), toMessage(value, name)]));
}

function toPlain(decoded) {
  if (Buffer.isBuffer(decoded)) return decoded.toString();
  if (Array.isArray(decoded)) return decoded.map(toPlain);
  if (typeof decoded !== 'object') return decoded;
  return Object.fromEntries(Object.entries(decoded).map(([name, value]) => [name, OPAQUE.has(name) || toPlain(value)]));
}

const decode = ({ code, body }) => ({ code, ...decodeBody(nameOfCode(code), body) });

/** How rows are shared among frames is each server's own choice. */
function describe(exchange, messages) {
  const described = {};
  for (const [name, value] of messages.flatMap((message) => Object.entries(toPlain(message)))) {
    described[name] = Array.isArray(value) ? [...(described[name] ?? []), ...value] : value;
  }
  if (described.key) described.key = 'generated';
  if (described.errmsg && !exchange.exactError) described.errmsg = 'some text';
  // The recording names the props that clients rely on. The rest describe Riak's own machinery.
  if (described.props) {
    const names = Object.keys(toMessage(exchange.expect.props));
    described.props = Object.fromEntries(names.map((name) => [name, described.props[name]]));
  }
  return described;
}

export function riaksReply(exchange) {
  const frames = exchange.riakFrames.map((hex) => Buffer.from(hex, 'hex'));
  return describe(
    exchange,
    frames.map((frame) => decode({ code: frame[4], body: frame.subarray(5) })),
  );
}

export async function askPb(port, exchange, tokens) {
  const { pb: name, message = {} } = exchange;
  const isStream = name === 'ListKeys' || message.stream;
  const socket = connect(port, '127.0.0.1');
  socket.write(name in CODES ? encodeFrame(name, toMessage(message)) : Buffer.of(0, 0, 0, 1, Number(name)));
  const reader = new FrameReader();
  const messages = [];
  for await (const chunk of socket) {
    reader.push(chunk);
    for (let frame = reader.next(); frame; frame = reader.next()) messages.push(decode(frame));
    const last = messages.at(-1);
    if (last === undefined || (isStream && !last.done && last.code !== CODES.Error)) continue;
    tokens.pbVclock = last.vclock?.toString('hex') ?? tokens.pbVclock;
    tokens.continuation = last.continuation?.toString() ?? tokens.continuation;
    return describe(exchange, messages);
  }
  throw new Error(`the server hung up on ${name}`);
}
