// What a test in another language needs from the server.
import { execFile, spawnSync } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { commandArgs, repoRoot } from '../support/processes.js';
import { send, served } from './serve-support.js';

const JSON_TYPE = { 'content-type': 'application/json' };
const KEY = '/buckets/b/keys/k';

test.skipIf(spawnSync('python3', ['-V']).error)('the example in Python passes', async () => {
  const env = { ...process.env, RINGDEX: `'${process.execPath}' '${commandArgs()[0]}'` };
  const { stderr } = await promisify(execFile)('python3', ['examples/test_ring.py'], { cwd: repoRoot, env });
  expect(stderr).toMatch(/Ran 2 tests.*\n+OK/);
});

test.each([
  ['GET', KEY],
  ['PUT', KEY, '1'],
  ['DELETE', KEY],
  ['GET', '/buckets/b/index/n_int/1'],
  ['GET', '/buckets/b/keys?keys=true'],
  ['POST', '/buckets/b/query', '{"index":"$key"}'],
])('X-Ringdex-Via chooses who coordinates %s %s', async (method, path, body) => {
  const { cluster, server } = await served({ control: true }, { ringSize: 8, antiEntropy: false });
  await cluster.bucket('b').put('k', 1, { w: 'all' });
  const sent = ['n1', 'n2', 'n3', 'n4', 'n5'].map((from) => cluster.faults.delay({ from, ms: 0 }));
  const { status } = await send(server.httpPort, method, path, {
    headers: { ...JSON_TYPE, 'x-ringdex-via': 'n4' },
    body,
  });
  expect(status).toBeLessThan(300);
  expect(sent.map(({ hits }) => hits > 0)).toEqual([false, false, false, true, false]);
});

test('a write that misses its quorum shows its outcome', async () => {
  const { cluster, server } = await served({ control: true }, { ringSize: 8 });
  await cluster.stop(cluster.bucket('b').preflist('k')[0].node);
  const { status, headers } = await send(server.httpPort, 'PUT', `${KEY}?pw=all`, { headers: JSON_TYPE, body: '1' });
  expect([status, headers['x-ringdex-outcome']]).toEqual([503, 'not-applied']);
});

test('without control no request chooses its coordinator, and without reset no cluster is emptied', async () => {
  const { server: plain } = await served({}, { ringSize: 8 });
  expect((await send(plain.httpPort, 'GET', KEY, { headers: { 'x-ringdex-via': 'n1' } })).status).toBe(400);
  const { server } = await served({ control: true }, { ringSize: 8 });
  expect((await send(server.httpPort, 'POST', '/ringdex/control/reset', { headers: JSON_TYPE })).status).toBe(400);
});
