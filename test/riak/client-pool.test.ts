import { connect } from 'ringdex/client';
import { expect, test } from 'vitest';
import { failure } from '../support/errors.js';
import { connected, mockRiak, recorded, refusal } from './client-scene.js';

const FOUND = recorded('Get', { key: 'ada' });
const healthy = ({ name }) => (name === 'Get' ? FOUND : recorded('Put', { key: 'cy' }));
const boatsOn = async (urls, options?) => (await connected(urls, options)).bucket('boats', { encoding: 'utf8' });

function gate() {
  let open;
  return { opened: new Promise((resolve) => (open = resolve)), open };
}

test('requests are spread over the hosts, on a bounded number of connections', async () => {
  const hosts = [await mockRiak(healthy), await mockRiak(healthy)];
  const boats = await boatsOn(`${hosts[0].url},${hosts[1].url.slice('riak://'.length)}`, { poolSize: 3 });
  await Promise.all(Array.from({ length: 200 }, () => boats.get('ada')));
  expect(hosts.map(({ requests }) => requests.length)).toEqual([100, 100]);
  for (const { sockets } of hosts) expect(sockets.size).toBeLessThanOrEqual(3);
});

test('reads and writes pass over a host that is down, and fail when all are', async () => {
  const [down, up] = [await mockRiak(healthy), await mockRiak(healthy)];
  await down.close();
  const boats = await boatsOn([down.url, up.url]);
  for (const key of 'abc') await boats.put(key, 'v');
  expect(up.requests).toHaveLength(3);
  await up.close();
  await failure(boats.get('a'), 'QUORUM_UNMET', /ECONNREFUSED/);
  expect((await failure(boats.put('a', 'v'), 'QUORUM_UNMET')).outcome).toBe('not-applied');
  await failure(connect([down.url, up.url], { consistency: 'eventual' }), 'QUORUM_UNMET', /ECONNREFUSED.*ECONNREFUSED/);
});

test.each([
  ['hangs up', (_, socket) => socket.destroy()],
  ['stops in the middle of a frame', (_, socket) => socket.end(FOUND.subarray(0, 20))],
  ['claims a frame of 4 GB', () => Buffer.from('ffffffff0a', 'hex')],
  ['answers another question', () => recorded('Ping', {})],
  ['is overloaded', () => refusal('overload')],
  ['is silent', () => {}],
])('when a host %s, a read moves on and a write is not repeated', async (_, misbehave) => {
  const [bad, good] = [await mockRiak(misbehave), await mockRiak(healthy)];
  const reader = await boatsOn([bad.url, good.url], { timeoutMs: 600 });
  expect((await reader.get('ada')).value).toBe('sloop');
  const writer = await boatsOn([bad.url, good.url], { timeoutMs: 200 });
  await expect(writer.put('ada', 'v')).rejects.toMatchObject({ outcome: 'unknown' });
  expect([bad, good].map(({ requests }) => requests.map(({ name }) => name))).toEqual([['Get', 'Put'], ['Get']]);
});

test('a host that has failed gets no write until it answers a ping', async () => {
  const host = await mockRiak((request) => (host.isHung ? undefined : healthy(request)));
  const boats = await boatsOn(host.url);
  host.isHung = true;
  await failure(boats.get('ada', { timeoutMs: 30 }), 'TIMEOUT');
  expect((await failure(boats.put('ada', 'v', { timeoutMs: 30 }), 'TIMEOUT')).outcome).toBe('not-applied');
  host.isHung = false;
  await boats.put('ada', 'v');
  expect(host.requests.filter(({ name }) => name === 'Put')).toHaveLength(1);
});

test('an abort frees its place, and the late reply reaches nobody else', async () => {
  const [asked, answer] = [gate(), gate()];
  const host = await mockRiak(async ({ key }) => {
    if (key !== 'slow') return recorded('Get', { key: 'nobody' });
    asked.open();
    await answer.opened;
    return FOUND;
  });
  const boats = await boatsOn(host.url, { poolSize: 1 });
  const controller = new AbortController();
  const slow = boats.get('slow', { signal: controller.signal });
  await asked.opened;
  const queued = await failure(boats.put('k', 'v', { timeoutMs: 20 }), 'TIMEOUT', /free connection/);
  expect(queued.outcome).toBe('not-applied');
  controller.abort();
  await failure(slow, 'ABORTED');
  answer.open();
  expect(await boats.get('other')).toBeUndefined();
  expect(host.requests.map(({ key }) => key)).toEqual(['slow', 'other']);
});

test('close lets a write finish, and refuses what comes after', async () => {
  const [asked, answer] = [gate(), gate()];
  const host = await mockRiak(async (request) => {
    asked.open();
    await answer.opened;
    return healthy(request);
  });
  const riak = await connected(host.url);
  const put = riak.bucket('boats').put('k', 1);
  await asked.opened;
  const closed = riak.close();
  await failure(riak.bucket('boats').get('k'), 'CLOSED');
  const hungUp = new Promise((resolve) => [...host.sockets][0].once('close', resolve));
  answer.open();
  expect(await put).toHaveProperty('context');
  await Promise.all([closed, hungUp]);
});
