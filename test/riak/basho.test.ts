// Basho's own client, unmodified. It has its own copy of Riak's schema, so it checks ours too.
import { promisify } from 'node:util';
import Riak from 'basho-riak-client';
import { expect, onTestFinished, test } from 'vitest';
import { servedOverPb } from './pb-support.js';

const { RiakObject } = Riak.Commands.KV;

async function connected() {
  const { cluster, port } = await servedOverPb();
  const nodes = [new Riak.Node({ remoteAddress: '127.0.0.1', remotePort: port })];
  const client = await new Promise((resolve, reject) => {
    const started = new Riak.Client(new Riak.Cluster({ nodes, executionAttempts: 1 }), (error) =>
      error ? reject(error) : resolve(started),
    );
  });
  const call = (method, ...options) => promisify(client[method].bind(client))(...options);
  onTestFinished(() => call('stop'));
  return { cluster, call };
}

function boat(value, indexes = {}) {
  const object = new RiakObject().setValue(value);
  for (const [name, terms] of Object.entries(indexes)) object.setIndex(name, terms);
  return object;
}

test('pings, and asks who is there', async () => {
  const { call } = await connected();
  expect(await call('ping')).toBe(true);
  expect(await call('fetchServerInfo')).toEqual({ node: 'ringdex@127.0.0.1', server_version: '3.2.0' });
});

test('stores, fetches and deletes what the library sees too', async () => {
  const { cluster, call } = await connected();
  const ada = { bucket: 'boats', key: 'ada' };
  const indexes = { feet_int: [31], port_bin: ['Leith, east', 'Ålesund'] };
  const links = [{ bucket: 'crew', key: 'ann', tag: 'skipper' }];
  const userMeta = [{ key: 'hull', value: 'oak' }];
  await call('storeValue', { ...ada, value: boat({ rig: 'sloop' }, indexes).setUserMeta(userMeta).setLinks(links) });

  const stored = await cluster.bucket('boats').get('ada');
  expect([stored.value, stored.indexes, stored.meta]).toEqual([{ rig: 'sloop' }, indexes, { hull: 'oak' }]);
  const { values } = await call('fetchValue', { ...ada, convertToJs: true, r: 3 });
  expect(values).toMatchObject([
    {
      value: { rig: 'sloop' },
      contentType: 'application/json',
      indexes,
      userMeta,
      links,
      lastModified: stored.lastModified,
    },
  ]);
  await expect(call('storeValue', { ...ada, value: 'x', ifNoneMatch: true })).rejects.toMatch('match_found');
  await call('deleteValue', { ...ada, vclock: values[0].vclock });
  expect((await call('fetchValue', ada)).isNotFound).toBe(true);

  const { generatedKey } = await call('storeValue', { bucket: 'boats', value: { rig: 'yawl' } });
  expect((await cluster.bucket('boats').get(generatedKey)).value).toEqual({ rig: 'yawl' });
});

test('resolves siblings, and their index entries with them', async () => {
  const { call } = await connected();
  const place = { bucketType: 'plain', bucket: 'boats' };
  const twin = { ...place, key: 'twin', convertToJs: true };
  const feet = { ...place, indexName: 'feet_int', rangeStart: 0, rangeEnd: 99, returnKeyAndIndex: true, stream: false };
  const terms = async () => (await call('secondaryIndexQuery', feet)).values.map(({ indexKey }) => indexKey);
  for (const length of [40, 20]) await call('storeValue', { ...twin, value: boat({ length }, { feet_int: [length] }) });
  expect((await call('fetchValue', twin)).values).toHaveLength(2);
  expect(await terms()).toEqual([20, 40]);

  const conflictResolver = (siblings) => siblings.find(({ value }) => value.length === 40);
  const [winner] = (await call('fetchValue', { ...twin, conflictResolver })).values;
  const settled = await call('storeValue', { ...twin, value: winner, returnBody: true });
  expect(settled.values).toMatchObject([{ value: { length: 40 } }]);
  expect(await terms()).toEqual([40]);
});

test('lists buckets and keys, and pages an index', async () => {
  const { cluster, call } = await connected();
  const rows = Array.from({ length: 30 }, (_, at) => ({ indexKey: (at >> 1) - 5, objectKey: `k${10 + at}` }));
  await cluster
    .bucket('boats')
    .putMany(rows.map(({ indexKey, objectKey }) => ({ key: objectKey, value: 0, indexes: { feet_int: indexKey } })));
  const boats = { bucket: 'boats', stream: false };
  expect((await call('listBuckets', { stream: false })).buckets).toEqual(['boats']);
  expect((await call('listKeys', boats)).keys).toEqual(rows.map(({ objectKey }) => objectKey));
  expect((await call('listKeys', { ...boats, bucket: 'empty' })).keys).toEqual([]);

  const range = {
    ...boats,
    indexName: 'feet_int',
    rangeStart: -9,
    rangeEnd: 99,
    returnKeyAndIndex: true,
    maxResults: 15,
  };
  const pages = [await call('secondaryIndexQuery', range)];
  while (pages.at(-1).continuation) {
    pages.push(await call('secondaryIndexQuery', { ...range, continuation: pages.at(-1).continuation }));
  }
  expect(pages.map(({ values }) => values)).toEqual([rows.slice(0, 15), rows.slice(15), []]);
  const { values } = await call('secondaryIndexQuery', { ...boats, indexName: 'feet_int', indexKey: 0 });
  expect(values.map(({ objectKey }) => objectKey)).toEqual(['k20', 'k21']);
});

test('sets, reads and resets props, and reads a preflist', async () => {
  const { cluster, call } = await connected();
  const boats = { bucket: 'boats' };
  await call('storeBucketProps', { ...boats, nVal: 8, allowMult: true });
  expect(await call('fetchBucketProps', boats)).toMatchObject({ nVal: 8, allowMult: true });
  const { preflist } = await call('fetchPreflist', { ...boats, key: 'ada' });
  expect(preflist.map(({ partition, node, primary }) => ({ vnode: Number(partition), node, primary }))).toEqual(
    cluster.bucket('boats').preflist('ada'),
  );
  await call('resetBucketProps', boats);
  expect(await call('fetchBucketProps', boats)).toMatchObject({ nVal: 3, allowMult: false, pr: 0, precommit: [] });
  await call('storeBucketTypeProps', { bucketType: 'plain', w: 3 });
  expect(await call('fetchBucketTypeProps', { bucketType: 'plain' })).toMatchObject({ w: 3, allowMult: true });
});

test('is told what is left out', async () => {
  const { call } = await connected();
  const counter = { bucketType: 'plain', bucket: 'counts', key: 'k' };
  await expect(call('fetchCounter', counter)).rejects.toMatch('does not support data types');
  await expect(call('search', { indexName: 'boats', q: '*:*' })).rejects.toMatch('does not support search');
});
