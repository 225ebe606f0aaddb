import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { askHttp } from './replay-http.js';
import { askPb, riaksReply } from './replay-pb.js';
import { served } from './serve-support.js';

const lines = readFileSync(new URL('../fixtures/riak/exchanges.jsonl', import.meta.url), 'utf8')
  .trimEnd()
  .split('\n');

/** Sorts every list, the terms of an index header included, for exchanges in which Riak promises no order. */
function unordered(value, name = '') {
  if (name.startsWith('x-riak-index-')) return unordered(value.split(', '));
  if (Array.isArray(value)) return value.map((item) => JSON.stringify(unordered(item))).sort();
  if (typeof value !== 'object') return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((field) => [field, unordered(value[field], field)]),
  );
}

test('answers every recorded exchange as Riak KV 3.2.0 did', async () => {
  const { cluster, server } = await served();
  await cluster.createBucketType('plain', { allowMult: true });
  // An exchange quotes the latest vclock, ETag or continuation that this server gave as {{name}}.
  const tokens = {};
  const fill = (_, value) =>
    typeof value === 'string' ? value.replace(/\{\{(\w+)\}\}/, (__, name) => tokens[name]) : value;

  expect(lines).toHaveLength(146);
  for (const [at, line] of lines.entries()) {
    const exchange = JSON.parse(line, fill);
    const [ours, riaks] = exchange.http
      ? [await askHttp(server.httpPort, exchange, tokens), exchange.expect]
      : [await askPb(server.pbPort, exchange, tokens), riaksReply(exchange)];
    const arrange = exchange.ordered ? (reply) => reply : unordered;
    expect.soft(arrange(ours), `line ${at + 1}: ${exchange.http ?? exchange.pb}`).toEqual(arrange(riaks));
  }
});
