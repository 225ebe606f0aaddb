import { expect, test } from 'vitest';
import { send, served } from './serve-support.js';

const JSON_TYPE = { 'content-type': 'application/json' };

async function controlled() {
  const { cluster, server } = await served({ control: true }, { ringSize: 16, antiEntropy: false });
  async function call(route, fields?) {
    const [method, path] = route.split(' ');
    const content = method === 'POST' ? { headers: JSON_TYPE, body: JSON.stringify(fields) } : {};
    const { status, text } = await send(server.httpPort, method, `/ringdex/control/${path}`, content);
    return { status, ...JSON.parse(text) };
  }
  const things = cluster.bucket('things');
  await things.putMany(Array.from({ length: 40 }, (_, value) => ({ key: `k${value}`, value })));
  return { cluster, server, things, call };
}

test('stops, starts, joins and leaves nodes, and reports the ring', async () => {
  const { cluster, call } = await controlled();
  expect(await call('POST stop', { node: 'n2' })).toEqual({ status: 200 });
  expect((await call('GET status')).nodes).toContainEqual({ name: 'n2', state: 'stopped' });
  await call('POST start', { node: 'n2' });
  expect((await call('POST join', { node: 'n9', dryRun: true })).moves[0].to).toBe('n9');
  await call('POST join', { node: 'n6' });
  await call('POST leave', { node: 'n1' });
  await call('POST replace', { old: 'n3', node: 'n7' });
  expect(await call('POST settle')).toEqual({ status: 200 });
  expect(await call('POST remove', { node: 'n4' })).toMatchObject({ status: 200, partitionsLost: [] });
  await call('POST settle', { timeoutMs: 30_000 });

  const { nodes, transfers, ring } = await call('GET status');
  expect(nodes).toEqual(['n2', 'n5', 'n6', 'n7'].map((name) => ({ name, state: 'up' })));
  expect(transfers).toEqual([]);
  expect(ring).toEqual({ size: 16, version: cluster.ring.version, owners: cluster.ring.owners });
});

test('lists faults with their hits, and heals one or all', async () => {
  const { things, call } = await controlled();
  const duplicate = { fault: 'duplicate', kind: 'put' };
  const idle = { fault: 'drop', kind: 'handoff' };
  expect(await call('POST faults', duplicate)).toEqual({ status: 200, id: 1, ...duplicate, hits: 0 });
  await call('POST faults', idle);
  await things.put('key', 1, { w: 'all' });
  expect((await call('GET faults')).faults).toEqual([
    { id: 1, ...duplicate, hits: 3 },
    { id: 2, ...idle, hits: 0 },
  ]);
  expect(await call('DELETE faults/1')).toMatchObject({ id: 1, hits: 3 });
  expect((await call('GET faults/1')).status).toBe(404);

  await call('POST faults', { fault: 'drop', kind: 'get' });
  await expect(things.get('key', { timeoutMs: 30 })).rejects.toMatchObject({ name: 'RingdexError' });
  expect((await call('DELETE faults')).faults.map(({ id }) => id)).toEqual([2, 3]);
  expect((await call('GET faults')).faults).toEqual([]);
  expect((await things.get('key')).value).toBe(1);
});

test('steps a held handoff, and a step that timed out releases nothing later', async () => {
  const { call } = await controlled();
  await call('POST faults', { fault: 'hold', kind: 'handoff', times: 1 });
  const timedOut = { status: 503, error: { code: 'TIMEOUT' } };
  expect(await call('POST faults/1/step', { timeoutMs: 10 })).toMatchObject(timedOut);
  await call('POST join', { node: 'n6' });
  expect(await call('POST faults/1/reached')).toMatchObject({ status: 200, hits: 1 });
  expect(await call('POST settle', { timeoutMs: 100 })).toMatchObject(timedOut);
  expect((await call('POST faults/1/step')).status).toBe(200);
  expect(await call('POST settle', { timeoutMs: 30_000 })).toEqual({ status: 200 });
});

test.each([
  { fault: 'delay', ms: 1 },
  { fault: 'skew', node: 'NODE', ms: 1000 },
  { fault: 'pause', node: 'NODE' },
  { fault: 'disk', node: 'NODE', error: 'ENOSPC' },
  { fault: 'partition', groups: [['NODE'], ['OTHER']] },
  { fault: 'crash', node: 'NODE', lose: 'disk' },
  { fault: 'corrupt', bucket: 'things', key: 'k1', node: 'NODE', part: 'object' },
])('a $fault takes effect', async (template) => {
  const { things, call } = await controlled();
  const [{ node }, { node: other }] = things.preflist('k1');
  const rule = JSON.parse(JSON.stringify(template).replace('NODE', node).replace('OTHER', other));
  expect(await call('POST faults', rule)).toMatchObject({ status: 200, ...rule });
  await things.put('k1', 2, { via: node, w: 'all', timeoutMs: 50 }).catch(() => {});
  expect((await call('GET faults/1')).hits).toBeGreaterThan(0);
});

test('says what is wrong with a call, and changes nothing', async () => {
  const { cluster, call } = await controlled();
  await call('POST faults', { fault: 'skew', node: 'n1', ms: 1 });
  for (const [route, fields, status, cause] of [
    ['POST stop', { node: 'n9' }, 400, 'n9'],
    ['POST stop', { node: 'n1', dryRun: true }, 400, 'dryRun'],
    ['POST stop', ['n1'], 400, 'JSON object'],
    ['POST join', {}, 400, 'undefined'],
    ['POST faults', { fault: 'toString' }, 400, 'one of failWrite, drop'],
    ['POST faults', { fault: 'drop', too: 'n1' }, 400, 'too'],
    ['POST faults/1/step', {}, 400, 'only a hold'],
    ['POST faults/2/step', {}, 404, 'faults/2'],
    ['POST constructor', {}, 404, 'constructor'],
    ['GET stop', undefined, 405, 'POST'],
  ]) {
    expect(await call(route, fields)).toMatchObject({ status, error: { message: expect.stringContaining(cause) } });
  }
  expect(cluster.status().nodes.map(({ state }) => state)).toEqual(['up', 'up', 'up', 'up', 'up']);
  expect((await call('GET faults')).faults).toHaveLength(1);
});

test('a web page cannot use the routes', async () => {
  const { cluster, server } = await controlled();
  const content = { headers: { ...JSON_TYPE, origin: 'https://example.com' }, body: '{"node":"n1"}' };
  expect((await send(server.httpPort, 'POST', '/ringdex/control/stop', content)).status).toBe(403);
  expect(cluster.status().nodes[0]).toEqual({ name: 'n1', state: 'up' });
});

test('closing the server heals the faults that it made', async () => {
  const { server, things, call } = await controlled();
  expect((await call('POST faults', { fault: 'drop' })).status).toBe(200);
  await server.close();
  expect((await things.get('k7')).value).toBe(7);
});
