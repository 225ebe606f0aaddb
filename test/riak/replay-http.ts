// Sends a recorded HTTP request, and describes the reply in the recording's terms.
import { send } from './serve-support.js';

const toWire = (text) => Buffer.from(text).toString('latin1');
const fromWire = (text) => Buffer.from(text, 'latin1').toString();

function partBodies({ headers, text }) {
  const [, boundary] = headers['content-type'].split('boundary=');
  const parts = new RegExp(`--${boundary}\\r\\n.*?\\r\\n\\r\\n(.*?)\\r\\n(?=--${boundary})`, 'gs');
  return Array.from(text.matchAll(parts), ([, body]) => body);
}

function describeRows(reply, tokens) {
  const [type] = reply.headers['content-type'].split(';');
  const described = { type };
  for (const batch of type === 'multipart/mixed' ? partBodies(reply) : [reply.text]) {
    const { continuation, ...lists } = JSON.parse(batch);
    for (const [name, rows] of Object.entries(lists)) (described[name] ??= []).push(...rows);
    if (continuation === undefined) continue;
    tokens.continuationInUrl = encodeURIComponent(continuation);
    described.continuation = true;
  }
  return described;
}

function describeObject({ headers, text }) {
  const tags = {};
  for (const [name, value] of Object.entries(headers)) {
    if (name.startsWith('x-riak-meta-') || name.startsWith('x-riak-index-')) tags[name] = fromWire(value);
  }
  return { type: headers['content-type'], vclock: headers['x-riak-vclock'] !== undefined, headers: tags, body: text };
}

function describeContent(exchange, reply, tokens) {
  const { status, headers, text } = reply;
  if (exchange.exactError) return { body: text.trimEnd() };
  if (status === 201) return { location: headers.location.replace(/\/\w+$/, '/*') };
  if (status === 300) {
    return { siblings: exchange.headers?.accept ? partBodies(reply) : text.match(/(?<=\n).+/g).length };
  }
  if (status !== 200) return {};
  if (/\/index\/|keys=true/.test(exchange.http)) return describeRows(reply, tokens);
  if (exchange.http.includes('/keys/')) return describeObject(reply);
  if (exchange.props === undefined) return { body: text };
  return {
    props: Object.fromEntries(Object.entries(JSON.parse(text).props).filter(([name]) => exchange.props.includes(name))),
  };
}

export async function askHttp(port, exchange, tokens) {
  const [method, path] = exchange.http.split(' ');
  const headers = {};
  for (const [name, values] of Object.entries(exchange.headers ?? {})) headers[name] = [values].flat().map(toWire);
  const reply = await send(port, method, path, { headers, body: exchange.body });
  tokens.vclock = reply.headers['x-riak-vclock'] ?? tokens.vclock;
  tokens.etag = reply.headers.etag ?? tokens.etag;
  return { status: reply.status, ...describeContent(exchange, reply, tokens) };
}
