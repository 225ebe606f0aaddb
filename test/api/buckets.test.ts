import { describe, expect, test } from 'vitest';
import { openInMemory, openOnDisk, stopAll, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { load, sampleObjects } from '../support/model.js';
import { rowsUnderEveryPlan } from '../support/queries.js';

describe('buckets', () => {
  test('do not see each other’s objects, however their names run together', async () => {
    const cluster = await openInMemory();
    await cluster.createBucketType('a', { allowMult: false });
    const places = [
      [cluster.bucket('a'), 'bc'],
      [cluster.bucket('ab'), 'c'],
      [cluster.bucket('a\0'), 'bc'],
      [cluster.bucket('a', { type: 'a' }), 'bc'],
      [cluster.bucket('A'), 'bc'],
    ];
    for (const [n, [bucket, key]] of places.entries()) await bucket.put(key, n, { indexes: { n_int: n } });
    for (const [n, [bucket, key]] of places.entries()) {
      expect((await bucket.get(key)).value).toBe(n);
      expect((await bucket.query({ index: 'n_int' })).rows).toEqual([{ term: n, key }]);
      expect((await bucket.query({ index: '$bucket' })).keys).toEqual([key]);
    }
  });

  test('are listed while they hold an object', async () => {
    const cluster = await openInMemory();
    expect(await cluster.listBuckets()).toEqual([]);
    for (const name of ['b', 'a', 'emptied']) await load(cluster.bucket(name), sampleObjects(name === 'b' ? 50 : 1));
    await cluster.bucket('emptied').delete('k0000');
    cluster.bucket('never written');
    expect(await cluster.listBuckets()).toEqual(['a', 'b']);
    await stopAll(cluster, ['n1', 'n2']);
    expect(await cluster.listBuckets()).toEqual(['a', 'b']);
  });

  test('take props from their type until they set their own', async () => {
    const cluster = await openInMemory();
    expect(await cluster.bucket('plain').props()).toMatchObject({ nVal: 3, allowMult: false });

    await cluster.createBucketType('wide', { nVal: 4, allowMult: false });
    const [one, other] = ['one', 'other'].map((name) => cluster.bucket(name, { type: 'wide' }));
    await one.setProps({ allowMult: true });
    await one.setProps({ r: 2 });
    await cluster.updateBucketType('wide', { w: 4 });
    expect(await one.props()).toMatchObject({ nVal: 4, allowMult: true, r: 2, w: 4 });
    expect(await other.props()).toMatchObject({ nVal: 4, allowMult: false, w: 4 });

    await one.resetProps();
    expect(await one.props()).toEqual(await other.props());
  });
});

describe('bucket types', () => {
  test.each([1, 2, 4, 5])('with n_val %i keep that many copies and query the fewest vnodes', async (nVal) => {
    const cluster = await openInMemory({ ringSize: 16 });
    await cluster.createBucketType('sized', { nVal, allowMult: false });
    const bucket = cluster.bucket('things', { type: 'sized' });
    const model = await load(bucket, sampleObjects(80));
    await cluster.settle();

    const query = { index: 'size_int' };
    expect(await rowsUnderEveryPlan(bucket, query, 16)).toEqual(model.rows(query));
    expect((await bucket.query(query)).stats.vnodes).toHaveLength(Math.ceil(16 / nVal));
    const copies = await bucket.inspect('k0000');
    expect(copies.map(({ siblings }) => siblings.length)).toEqual(Array(nVal).fill(1));
  });

  test('can be created again only with the same props', async () => {
    const cluster = await openInMemory();
    await cluster.createBucketType('wide', { nVal: 4, allowMult: false });
    await cluster.createBucketType('wide', { allowMult: false, nVal: 4 });
    await expect(cluster.createBucketType('wide', { nVal: 2, allowMult: false })).rejects.toThrow(/wide/);
    expect(await cluster.bucket('things', { type: 'wide' }).props()).toMatchObject({ nVal: 4 });
  });

  test('and bucket props survive a reopen', async () => {
    const dir = tempDir();
    const first = await openOnDisk({ dir });
    await first.createBucketType('wide', { nVal: 4, allowMult: false });
    await first.updateBucketType('wide', { w: 4 });
    await first.bucket('__proto__', { type: 'wide' }).setProps({ allowMult: true });
    await first.close();

    const second = await openOnDisk({ dir });
    const propsOf = (name) => second.bucket(name, { type: 'wide' }).props();
    expect(await propsOf('__proto__')).toMatchObject({ nVal: 4, w: 4, allowMult: true });
    expect(await propsOf('constructor')).toMatchObject({ nVal: 4, w: 4, allowMult: false });
  });
});

describe('quorums', () => {
  test('every quorum up to n_val is met on a healthy ring, through any node', async () => {
    const bucket = (await openInMemory()).bucket('things');
    for (const n of [1, 2, 3]) {
      await bucket.put('k', n, { w: n, dw: n, pw: n, via: `n${n}` });
      expect((await bucket.get('k', { r: n, pr: n, via: `n${n + 2}` })).value).toBe(n);
    }
  });

  test('one node is a cluster', async () => {
    const bucket = (await openInMemory({ nodes: 1 })).bucket('things');
    await bucket.put('k', 1, { w: 3, indexes: { n_int: 1 } });
    expect(await rowsUnderEveryPlan(bucket, { index: 'n_int' })).toEqual([{ term: 1, key: 'k' }]);
  });

  test('a fallback counts for w, but not for pw or pr', async () => {
    const cluster = await openInMemory();
    const bucket = cluster.bucket('things');
    await cluster.stop(bucket.preflist('k')[0].node);
    await bucket.put('k', 'kept', { w: 3, pw: 2 });

    const error = await failure(bucket.put('k', 'refused', { pw: 3 }), 'QUORUM_UNMET');
    expect(error.outcome).toBe('not-applied');
    await failure(bucket.get('k', { pr: 3 }), 'QUORUM_UNMET');
    expect((await bucket.get('k', { pr: 2 })).value).toBe('kept');
  });

  test('a bucket’s quorum applies unless the call gives its own', async () => {
    const cluster = await openInMemory();
    const bucket = cluster.bucket('things');
    await bucket.setProps({ pw: 3 });
    await cluster.stop(bucket.preflist('k')[0].node);
    await failure(bucket.put('k', 1), 'QUORUM_UNMET');
    await failure(bucket.delete('k'), 'QUORUM_UNMET');
    expect((await bucket.put('k', 1, { pw: 2 })).generation).toBe(1);
  });

  test('a write that too few nodes could store is refused before any does', async () => {
    const cluster = await openInMemory({ nodes: 3, ringSize: 8 });
    const bucket = cluster.bucket('things');
    await stopAll(cluster, ['n1', 'n2']);
    for (const { key } of sampleObjects(10)) {
      expect((await failure(bucket.put(key, 1), 'QUORUM_UNMET')).outcome).toBe('not-applied');
      expect((await bucket.inspect(key)).flatMap(({ siblings }) => siblings)).toEqual([]);
    }
  });
});
