import { simulate } from 'ringdex/sim';
import { expect, test } from 'vitest';
import { failure } from '../support/errors.js';
import { sampleObjects } from '../support/model.js';
import { collect } from '../support/queries.js';

const all = { index: 'colour_bin' };

/** Plays a script on virtual time, with 200 objects in `things` and a timeout far shorter than its waits. */
async function play(script) {
  const { anomalies } = await simulate({
    seed: 1,
    cluster: { ringSize: 8, antiEntropy: false, timeoutMs: 500 },
    scenario: async ({ cluster, sleep, now }) => {
      const bucket = cluster.bucket('things');
      await bucket.putMany(sampleObjects(200));
      const expectToTake = async (ms, work) => {
        const start = now();
        const result = await work();
        expect(now() - start).toBeGreaterThan(0.9 * ms);
        expect(now() - start).toBeLessThan(1.1 * ms);
        return result;
      };
      await script({ cluster, bucket, sleep, now, expectToTake });
    },
  });
  expect(anomalies).toEqual([]);
}

test('recordsPerSecond holds within 10% for a page, a stream and a count', () =>
  play(async ({ bucket, expectToTake }) => {
    const query = { ...all, recordsPerSecond: 50 };
    expect((await expectToTake(4000, () => bucket.query(query))).rows).toHaveLength(200);
    expect(await expectToTake(4000, () => collect(bucket.stream(query)))).toHaveLength(200);
    expect(await expectToTake(4000, () => bucket.count(query))).toBe(200);
  }));

test('a quota holds within 10% over all its handles, and slows no other', () =>
  play(async ({ cluster, bucket, now, expectToTake }) => {
    const quota = cluster.quota({ readsPerSecond: 100, writesPerSecond: 20 });
    const [one, other] = ['things', 'others'].map((name) => cluster.bucket(name, { quota }));
    const keys = sampleObjects(50).map(({ key }) => key);
    await expectToTake(3000, () =>
      Promise.all([one.query(all), other.getMany(keys), ...keys.map((key) => one.get(key))]),
    );
    await expectToTake(4000, async () => {
      const writes = [
        other.putMany(sampleObjects(40)),
        ...keys.slice(0, 20).flatMap((key) => [one.put(`new ${key}`, 1), one.delete(key)]),
      ];
      const start = now();
      await bucket.put('free', 1);
      expect(now() - start).toBeLessThan(200);
      await Promise.all(writes);
    });
  }));

test('a call that would wait past maxWaitMs is QUOTA_EXCEEDED, and does nothing', () =>
  play(async ({ cluster, bucket, sleep }) => {
    const quota = cluster.quota({ readsPerSecond: 1, writesPerSecond: 1, maxWaitMs: 1500 });
    const limited = cluster.bucket('things', { quota });
    const admitted = [limited.put('a', 1), limited.put('b', 1), limited.get('a'), limited.get('b')];
    await sleep(10);
    await failure(limited.put('c', 1), 'QUOTA_EXCEEDED', /1 writes a second/);
    await failure(limited.get('c'), 'QUOTA_EXCEEDED', /1 reads a second/);
    await failure(limited.query(all), 'QUOTA_EXCEEDED', /maxWaitMs of 1500/);
    expect(cluster.activeQueries()).toEqual([]);
    await Promise.all(admitted);
    expect((await bucket.query({ keys: ['a', 'b', 'c'] })).keys).toEqual(['a', 'b']);
    await sleep(1000);
    expect((await limited.query({ ...all, limit: 10 })).rows, 'a query that has begun only waits').toHaveLength(10);
  }));

test.each([{}, { timeoutMs: 300 }])('time spent throttled or on a slow consumer is no timeout, with %j', (options) =>
  play(async ({ bucket, sleep }) => {
    expect((await bucket.query({ ...all, limit: 5, recordsPerSecond: 0.5, ...options })).rows).toHaveLength(5);
    let count = 0;
    for await (const _ of bucket.stream({ ...all, recordsPerSecond: 100, ...options }))
      if (++count % 50 === 1) await sleep(10_000);
    expect(count).toBe(200);
  }),
);

test('activeQueries lists a query with its progress, and aborts it alone, in mid-wait', () =>
  play(async ({ cluster, bucket, sleep, now }) => {
    const query = { ...all, recordsPerSecond: 0.1 };
    const aborted = failure(bucket.query(query), 'ABORTED');
    const spared = bucket.count({ ...all, recordsPerSecond: 100 });
    await sleep(1000);
    const [first, second] = cluster.activeQueries();
    expect(first).toMatchObject({ type: 'default', bucket: 'things', query });
    expect(second.id).not.toBe(first.id);
    expect(Math.abs(second.rows - 100)).toBeLessThan(25);
    const start = now();
    first.abort();
    await aborted;
    expect(now() - start).toBeLessThan(10);
    expect(await spared).toBe(200);
    expect(cluster.activeQueries()).toEqual([]);
  }));
