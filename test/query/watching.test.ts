import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { expect, onTestFinished, test } from 'vitest';
import { primariesOf } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { loaded, record, wipe } from '../support/healing.js';
import { collect } from '../support/queries.js';

const all = { index: 'colour_bin' };

function listen(name) {
  const messages = [];
  const listener = (message) => messages.push(message);
  subscribe(`ringdex:${name}`, listener);
  onTestFinished(() => void unsubscribe(`ringdex:${name}`, listener));
  return messages;
}

test('a stream is active from its first read until it is left or aborted', async () => {
  const { cluster, bucket } = await loaded({ count: 20 });
  const [left, aborted] = [bucket.stream(all), bucket.stream(all)];
  expect(cluster.activeQueries()).toEqual([]);
  await Promise.all([left.next(), aborted.next()]);
  expect(cluster.activeQueries()).toHaveLength(2);
  await left.return();
  cluster.activeQueries()[0].abort();
  await failure(aborted.next(), 'ABORTED');
  expect(cluster.activeQueries()).toEqual([]);
});

test('each operation is counted, timed and published once', async () => {
  const { cluster, bucket } = await loaded({ count: 20 });
  const messages = listen('request');
  await bucket.getMany(['k0001', 'absent']);
  await bucket.delete('k0001');
  await collect(bucket.stream(all));
  await bucket.count(all);
  const held = cluster.faults.hold({ kind: 'scan' });
  const aborted = failure(bucket.query(all), 'ABORTED');
  await held.reached();
  cluster.activeQueries()[0].abort();
  await aborted;

  const { operations } = cluster.metrics();
  expect(operations).toMatchObject({
    put: { count: 20, failed: 0 },
    get: { count: 2, failed: 0 },
    delete: { count: 1, failed: 0 },
    query: { count: 3, failed: 1 },
  });
  expect(messages.map(({ operation }) => operation)).toEqual(['get', 'get', 'delete', 'query', 'query', 'query']);
  expect(messages.filter(({ code }) => code)).toMatchObject([{ type: 'default', bucket: 'things', code: 'ABORTED' }]);
  const [, middle, slowest] = messages
    .slice(3)
    .map(({ durationMs }) => durationMs)
    .sort((a, b) => a - b);
  expect(operations.query.latencyMs.p50 / middle).toBeCloseTo(1, 1);
  expect(operations.query.latencyMs.max / slowest).toBeCloseTo(1, 1);
});

test('transfers, lost stores and repairs are published as they are emitted', async () => {
  const { cluster, bucket } = await loaded({ count: 20 });
  const watched = ['transfer', 'storeLost', 'repair'].map((name) => [name, listen(name), record(cluster, name)]);
  await wipe(cluster, 'n1');
  await cluster.settle();
  await cluster.faults.corrupt(bucket, 'k0001', {
    node: primariesOf(bucket, 'k0001')[0],
    part: 'entries',
    silent: true,
  });
  await cluster.repair();
  for (const [name, published, emitted] of watched) {
    expect(published, name).not.toEqual([]);
    expect(published, name).toEqual(emitted);
  }
  expect(cluster.metrics().counters.storesLost).toBe(1);
});
