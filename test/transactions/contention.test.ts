import { expect, test } from 'vitest';
import { scene, virtually } from '../kv/scene.js';
import { failure } from '../support/errors.js';

const add = (bucket, key, n) => bucket.update(key, { $inc: { n } }, { upsert: {} });

test('transfers in opposite directions neither deadlock nor lose an amount, and most run at most twice', async () => {
  const { cluster, bucket } = await scene();
  const keys = ['a', 'b', 'c'];
  const transfer = (at) =>
    cluster.transaction(async (tx) => {
      await add(tx.use(bucket), keys[at % 3], -at);
      await add(tx.use(bucket), keys[(at + 1 + (at % 2)) % 3], at);
    });
  await Promise.all(Array.from({ length: 600 }, (_, at) => transfer(at)));
  const objects = await bucket.getMany(keys);
  expect(objects.reduce((sum, { value }) => sum + value.n, 0)).toBe(0);
  expect(objects.reduce((sum, { generation }) => sum + generation, 0)).toBe(1200);
  expect(cluster.metrics().counters.transactionRetries).toBeLessThan(1800);
});

/** Writes a key without a pause, until the returned function is called. That resolves to the longest write. */
function hammer({ bucket, now }) {
  const stopper = new AbortController();
  const loop = async () => {
    let longestMs = 0;
    for (let start = now(); !stopper.signal.aborted; start = now()) {
      await add(bucket, 'hot', 1);
      longestMs = Math.max(longestMs, now() - start);
    }
    return longestMs;
  };
  const looping = loop();
  return () => (stopper.abort(), looping);
}

test('a transaction is not starved by a key that is written all the time', () =>
  virtually(async (tools) => {
    const { cluster, bucket, sleep } = tools;
    const stop = hammer(tools);
    let runs = 0;
    await cluster.transaction(async (tx) => {
      runs += 1;
      const hot = await tx.use(bucket).get('hot');
      await sleep(200);
      await tx.use(bucket).put('copy', hot?.value ?? {});
    });
    await stop();
    expect(runs).toBe(2);
  }));

test('a slow function holds a writer up for half a second at most, and ends with a timeout that says why', () =>
  virtually(async (tools) => {
    const { cluster, bucket, sleep } = tools;
    const stop = hammer(tools);
    const slow = cluster.transaction(async (tx) => {
      await add(tx.use(bucket), 'hot', 1000);
      await sleep(1500);
    });
    expect((await failure(slow, 'TIMEOUT', /keys keep being written/)).outcome).toBe('not-applied');
    expect(await stop()).toBeLessThan(700);
  }));

test.each([
  { name: "the cluster's timeout", options: () => ({}), code: 'TIMEOUT', afterMs: 5000 },
  { name: 'its own timeout', options: () => ({ timeoutMs: 20_000 }), code: 'TIMEOUT', afterMs: 20_000 },
  { name: 'its signal', options: () => ({ signal: AbortSignal.timeout(300) }), code: 'ABORTED', afterMs: 300 },
])('an abandoned function holds nobody up, and is ended by $name', ({ options, code, afterMs }) =>
  virtually(async ({ cluster, bucket, now, sleep }) => {
    const start = now();
    const abandon = (tx) =>
      tx
        .use(bucket)
        .put('a', 'never')
        .then(() => new Promise(() => {}));
    const abandoned = failure(cluster.transaction(abandon, options()), code);
    await sleep(100);
    await bucket.put('a', 'plain');
    expect(now() - start).toBeLessThan(200);
    await abandoned;
    expect(Math.abs(now() - start - afterMs)).toBeLessThan(100);
    expect((await bucket.get('a')).value).toBe('plain');
  }),
);

test('an abandoned function does not keep the cluster from closing', async () => {
  const { cluster } = await scene();
  const abandoned = failure(
    cluster.transaction(() => new Promise(() => {}), { timeoutMs: 600_000 }),
    'CLOSED',
  );
  await cluster.close();
  await abandoned;
});
