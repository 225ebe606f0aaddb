import { describe, expect, test } from 'vitest';
import { backends, openInMemory, openOnDisk, primariesOf, startAll, stopAll, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { load, sampleObjects } from '../support/model.js';
import { collect, keysUnderEveryPlan, rowsUnderEveryPlan } from '../support/queries.js';

const nodes = ['n1', 'n2', 'n3', 'n4', 'n5'];
const pairs = nodes.flatMap((one, position) => nodes.slice(position + 1).map((other) => [one, other]));
const roundRobin = (count) => Array.from({ length: 64 }, (_, vnode) => nodes[vnode % count]);
const bySize = { index: 'size_int' };

describe('stopping and starting', () => {
  test('shows in status, may be repeated, and leaves the ring alone', async () => {
    const cluster = await openInMemory();
    const { owners } = cluster.ring;
    const states = () => cluster.status().nodes.map(({ name, state }) => `${name} ${state}`);
    await stopAll(cluster, ['n2', 'n2']);
    expect(states()).toEqual(['n1 up', 'n2 stopped', 'n3 up', 'n4 up', 'n5 up']);
    expect(cluster.ring.owners).toEqual(owners);
    await startAll(cluster, ['n2', 'n2', 'n1']);
    expect(states()).toEqual(nodes.map((node) => `${node} up`));
  });

  test.each([
    [5, 25],
    [4, 24],
  ])('with the second of %i round-robin nodes down, a query reads %i vnodes', async (count, vnodes) => {
    const cluster = await openInMemory({ owners: roundRobin(count) });
    const bucket = cluster.bucket('things');
    await load(bucket, sampleObjects(100));
    await cluster.settle();
    await cluster.stop('n2');
    const { stats } = await bucket.query(bySize);
    expect(stats.vnodes).toHaveLength(vnodes);
    expect(stats.nodes).not.toContain('n2');
  });
});

describe.each(backends)('offline nodes $name', ({ open }) => {
  test('with any two of five stopped, writes go on and every query is exact', async () => {
    const cluster = await open();
    const bucket = cluster.bucket('things');
    const model = await load(bucket, sampleObjects(120));
    for (const [round, pair] of pairs.entries()) {
      await cluster.settle();
      await stopAll(cluster, pair);
      expect(await rowsUnderEveryPlan(bucket, bySize, 3), `${pair} stopped`).toEqual(model.rows(bySize));
      await load(bucket, sampleObjects(30, round + 1), model);
      expect(await rowsUnderEveryPlan(bucket, bySize, 3), `${pair} missed writes`).toEqual(model.rows(bySize));
      await startAll(cluster, pair);
    }
  });

  test('a write goes to a fallback, and comes home when the primary returns', async () => {
    const cluster = await open();
    const bucket = cluster.bucket('things');
    const home = bucket.preflist('k');
    const [down] = primariesOf(bucket, 'k');
    await cluster.stop(down);
    await bucket.put('k', 1, { w: 3, indexes: { c_bin: 'red' } });

    const away = bucket.preflist('k');
    expect(away.filter(({ primary }) => primary)).toEqual(home.slice(1));
    expect(new Set(away.map(({ node }) => node).filter((node) => node !== down)).size).toBe(3);
    const holders = (await bucket.inspect('k')).filter(({ siblings }) => siblings.length > 0);
    expect(holders.map(({ node }) => node).sort()).toEqual(away.map(({ node }) => node).sort());
    expect(cluster.status().behind).toContainEqual({ vnode: home[0].vnode, node: down, partitions: [home[0].vnode] });

    await cluster.start(down);
    await cluster.settle();
    expect(cluster.status().behind).toEqual([]);
    expect(bucket.preflist('k')).toEqual(home);
    expect((await bucket.inspect('k')).filter(({ primary }) => primary)).toMatchObject(
      home.map((copy) => ({ ...copy, current: true, siblings: [{ value: 1 }] })),
    );
  });

  test('a returning node is not read until it has caught up, and then answers alone', async () => {
    const cluster = await open();
    const bucket = cluster.bucket('things');
    const model = await load(bucket, sampleObjects(50));
    await cluster.stop('n2');
    await load(bucket, sampleObjects(100, 1), model);
    await cluster.start('n2');

    const racing = Array.from({ length: 64 }, (_, planOffset) => bucket.query({ ...bySize, planOffset }));
    const keys = model.keys({ index: '$key' });
    const [objects, ...pages] = await Promise.all([bucket.getMany(keys), ...racing]);
    expect(objects.map(({ value }) => value)).toEqual(keys.map((key) => model.get(key).value));
    const rows = model.rows(bySize);
    for (const page of pages) expect(page.rows).toEqual(rows);

    await cluster.settle();
    expect((await bucket.query(bySize)).stats.vnodes).toHaveLength(22);
    await stopAll(cluster, ['n1', 'n3']);
    expect(await rowsUnderEveryPlan(bucket, bySize, 8)).toEqual(rows);
  });

  test('what a stopped replica missed, a rewrite or a delete, never shows again', async () => {
    const cluster = await open({ ringSize: 16 });
    const bucket = cluster.bucket('things');
    for (const key of ['changed', 'deleted']) await bucket.put(key, 1, { w: 3, indexes: { c_bin: 'red' } });
    const down = primariesOf(bucket, 'changed').find((node) => primariesOf(bucket, 'deleted').includes(node));
    await cluster.stop(down);
    await bucket.put('changed', 2, { indexes: { c_bin: 'blue' } });
    await bucket.delete('deleted');

    for (const step of [async () => {}, () => cluster.start(down), () => cluster.settle()]) {
      await step();
      expect(await bucket.get('deleted')).toBeUndefined();
      expect(await keysUnderEveryPlan(bucket, { index: 'c_bin', eq: 'red' }, 16)).toEqual([]);
      for (const index of ['$key', '$bucket'])
        expect(await keysUnderEveryPlan(bucket, { index }, 16)).toEqual(['changed']);
    }
  });

  test('a stream re-plans when its nodes stop, and fails rather than ending short when none is left', async () => {
    const cluster = await open({ ringSize: 8 });
    const bucket = cluster.bucket('things');
    // Long terms, so that few rows are more than a stream reads ahead.
    const positions = Array.from({ length: 1000 }, (_, n) => n);
    const terms = positions.map((n) => String(n).padStart(4, '0').padEnd(8000, '.'));
    await bucket.put('k', 0, { w: 3, indexes: { t_bin: terms } });
    const readWhileStopping = async (down) => {
      const seen = [];
      for await (const { term } of bucket.stream({ index: 't_bin', planOffset: 0 })) {
        if (seen.push(Number.parseInt(term, 10)) === 10) await stopAll(cluster, down);
      }
      await startAll(cluster, down);
      await cluster.settle();
      return seen;
    };

    // One of the first two loses the replica it is reading, whichever the plan chose.
    const primaries = primariesOf(bucket, 'k');
    expect(await readWhileStopping(primaries.slice(0, 2))).toEqual(positions);
    expect(await readWhileStopping(primaries.slice(1))).toEqual(positions);
    await failure(readWhileStopping(primaries), 'COVERAGE_INCOMPLETE');
  });

  test('writes that race stops and starts are kept if acknowledged', async () => {
    const cluster = await open({ ringSize: 16 });
    const bucket = cluster.bucket('things');
    let model;
    for (const [round, node] of nodes.entries()) {
      const writing = load(bucket, sampleObjects(100, round), model);
      await bucket.get('k0000');
      await cluster.stop(node);
      model = await writing;
      await cluster.start(node);
      expect(await rowsUnderEveryPlan(bucket, bySize, 4)).toEqual(model.rows(bySize));
      await cluster.settle();
    }
  });
});

describe('a ring of 8', () => {
  test('gives each row once under every plan and every single outage', async () => {
    const owners = [...'abcdefgh'];
    const cluster = await openInMemory({ owners });
    const bucket = cluster.bucket('things');
    const rows = (await load(bucket, sampleObjects(80))).rows(bySize);
    for (const node of owners) {
      await cluster.settle();
      await cluster.stop(node);
      expect(await rowsUnderEveryPlan(bucket, bySize, 8)).toEqual(rows);
      await cluster.start(node);
    }
  });
});

describe('a partition with no replica up', () => {
  /** Stops a, b, c and d, which between them hold every copy of partitions 0 and 1. */
  async function withPartitionsLost() {
    const cluster = await openInMemory({ owners: [...'abcdefgh'] });
    const bucket = cluster.bucket('things');
    const model = await load(bucket, sampleObjects(80));
    const lost = model.keys({ index: '$key' }).filter((key) => bucket.preflist(key)[0].vnode <= 1);
    await cluster.settle();
    await stopAll(cluster, [...'abcd']);
    return { cluster, bucket, model, lost };
  }

  test('fails queries, streams and gets, by name, until one returns', async () => {
    const { cluster, bucket, model, lost } = await withPartitionsLost();
    const error = await failure(bucket.query(bySize), 'COVERAGE_INCOMPLETE', /0, 1/);
    expect(error.partitions).toEqual([0, 1]);
    await failure(collect(bucket.stream(bySize)), 'COVERAGE_INCOMPLETE');
    await failure(bucket.get(lost[0]), 'COVERAGE_INCOMPLETE');
    await failure(bucket.getMany(lost), 'COVERAGE_INCOMPLETE');
    await failure(cluster.listBuckets(), 'COVERAGE_INCOMPLETE');

    await cluster.start('c');
    expect(await rowsUnderEveryPlan(bucket, bySize, 8)).toEqual(model.rows(bySize));
  });

  test('is reported by allowPartial, beside the rows of the rest', async () => {
    const { bucket, model, lost } = await withPartitionsLost();
    const page = await bucket.query({ ...bySize, allowPartial: true });
    expect(page.missingPartitions).toEqual([0, 1]);
    expect(page.rows).toEqual(model.rows(bySize).filter(({ key }) => !lost.includes(key)));
  });

  test('takes plain writes on fallbacks, but no write that depends on what is stored', async () => {
    const { cluster, bucket, model, lost } = await withPartitionsLost();
    const refused = await failure(bucket.put(lost[0], 'x', { ifAbsent: true }), 'COVERAGE_INCOMPLETE');
    expect(refused.outcome).toBe('not-applied');
    await load(bucket, [{ key: lost[1], value: 'new', indexes: { size_int: 99 } }], model);
    await bucket.delete(lost[2]);
    model.delete(lost[2]);
    await failure(bucket.query(bySize), 'COVERAGE_INCOMPLETE');

    await startAll(cluster, [...'abcd']);
    expect(await rowsUnderEveryPlan(bucket, bySize, 8)).toEqual(model.rows(bySize));
    expect((await bucket.get(lost[1])).value).toBe('new');
  });
});

describe('a replica that is up but behind', () => {
  async function withOnlyStaleReplica() {
    const cluster = await openInMemory({ owners: [...'aaaaaabc'] });
    const bucket = cluster.bucket('things');
    const key = sampleObjects(100).find((object) => primariesOf(bucket, object.key).join('') === 'abc').key;
    await bucket.put(key, 'old', { w: 3 });
    await cluster.stop('a');
    await bucket.put(key, 'new');
    await stopAll(cluster, ['b', 'c']);
    await cluster.start('a');
    return { cluster, bucket, key };
  }

  test('is not read, and settle says why it cannot finish', async () => {
    const { cluster, bucket, key } = await withOnlyStaleReplica();
    await failure(bucket.get(key), 'COVERAGE_INCOMPLETE');
    expect((await failure(bucket.query({ index: '$key' }), 'COVERAGE_INCOMPLETE')).partitions).toEqual([5]);
    await failure(cluster.settle(), 'COVERAGE_INCOMPLETE', /5/);

    await cluster.start('b');
    expect((await bucket.get(key)).value).toBe('new');
  });

  test('is read with eventual consistency', async () => {
    const { bucket, key } = await withOnlyStaleReplica();
    expect((await bucket.get(key, { consistency: 'eventual' })).value).toBe('old');
  });
});

describe('reopening with a node stopped', () => {
  test('starts it, and remembers what it missed', async () => {
    const dir = tempDir();
    const first = await openOnDisk({ dir });
    const model = await load(first.bucket('things'), sampleObjects(50));
    await first.stop('n2');
    await load(first.bucket('things'), sampleObjects(100, 1), model);
    await first.close();

    const second = await openOnDisk({ dir });
    expect(second.status().nodes.map(({ state }) => state)).toEqual(Array(5).fill('up'));
    expect(await rowsUnderEveryPlan(second.bucket('things'), bySize, 8)).toEqual(model.rows(bySize));
    await second.settle();
    await stopAll(second, ['n1', 'n3']);
    expect(await rowsUnderEveryPlan(second.bucket('things'), bySize, 8)).toEqual(model.rows(bySize));
  });
});
