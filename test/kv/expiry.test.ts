import { expect, test } from 'vitest';
import { failure } from '../support/errors.js';
import { build, keysOf, scene, virtually } from './scene.js';

const indexes = { tag_bin: 't', mail_bin: 'm' };

/** Whether each way of reading finds the key 'k'. */
async function sightings(bucket) {
  const queries = [
    { index: 'tag_bin' },
    { index: 'mail_bin', eq: 'm' },
    { index: '$key' },
    { not: { index: 'no_int' } },
  ];
  const counts = await Promise.all([
    bucket.get('k').then((object) => Number(object !== undefined)),
    bucket.countByTerm({ index: 'tag_bin' }).then((terms) => terms.length),
    bucket.indexStats('tag_bin').then(({ entries }) => entries),
    ...queries.flatMap((query) => [bucket.count(query), keysOf(bucket, query).then((keys) => keys.length)]),
  ]);
  return [...new Set(counts)];
}

test('an object leaves gets, queries and counts together, whatever the nodes think the time is', () =>
  virtually(async ({ cluster, bucket, sleep, now }) => {
    await build(bucket, 'mail_bin', { lookup: true });
    const [slow, fast] = bucket.preflist('k');
    cluster.faults.skew(slow.node, -60_000);
    cluster.faults.skew(fast.node, 60_000);
    const start = now();
    await bucket.put('k', 1, { indexes, ttlMs: 10_000 });
    await sleep(start + 9_900 - now());
    expect(await sightings(bucket)).toEqual([1]);
    await sleep(start + 10_100 - now());
    expect(await sightings(bucket)).toEqual([0]);
  }));

test('read repair from a replica with an older, lasting version does not bring it back', () =>
  virtually(async ({ cluster, bucket, sleep }) => {
    await bucket.put('k', 'lasting', { indexes, w: 3 });
    const [{ node }] = bucket.preflist('k');
    await cluster.stop(node);
    await bucket.put('k', 'brief', { indexes, ttlMs: 1000 });
    await sleep(120_000);
    const held = cluster.faults.hold({ kind: 'handoff' });
    await cluster.start(node);
    expect((await bucket.inspect('k')).find((copy) => copy.node === node).siblings[0].value).toBe('lasting');
    expect(await bucket.get('k', { r: 3 })).toBeUndefined();
    expect(await sightings(bucket)).toEqual([0]);
    held.heal();
    await cluster.settle();
    await cluster.repair();
    await sleep(120_000);
    expect(await sightings(bucket)).toEqual([0]);
    expect((await bucket.inspect('k')).flatMap(({ siblings }) => siblings)).toEqual([]);
  }));

test('an expired object is reaped with its entries, with no call to prompt it', () =>
  virtually(async ({ bucket, sleep }) => {
    const stored = async () =>
      (await bucket.inspect('k')).map(({ siblings, entries }) => siblings.length + entries.length);
    await bucket.put('k', 1, { indexes, ttlMs: 1000, w: 3 });
    expect(await stored()).toEqual([3, 3, 3]);
    await sleep(120_000);
    expect(await stored()).toEqual([0, 0, 0]);
  }));

test("a write's ttlMs overrides the bucket's, an update keeps it, and a put starts it again", () =>
  virtually(async ({ bucket, sleep }) => {
    await bucket.setProps({ ttlMs: 10_000 });
    for (const key of ['default', 'updated', 'put', 'extended']) await bucket.put(key, {});
    await bucket.put('never', {}, { ttlMs: null });
    await bucket.put('short', {}, { ttlMs: 1000 });
    await sleep(6000);
    expect(await bucket.get('short')).toBeUndefined();
    await bucket.update('updated', { $set: { a: 1 } });
    await bucket.update('extended', { $set: { a: 1 } }, { ttlMs: 60_000 });
    await bucket.put('put', {});
    await sleep(6000);
    expect(await keysOf(bucket, { index: '$key' })).toEqual(['extended', 'never', 'put']);
    await sleep(60_000);
    expect(await keysOf(bucket, { index: '$key' })).toEqual(['never']);
  }));

test('to a write, an expired key is a missing one', () =>
  virtually(async ({ bucket, sleep }) => {
    await bucket.put('k', { n: 5 }, { indexes, ttlMs: 100 });
    await sleep(200);
    await failure(bucket.update('k', { $inc: { n: 1 } }), 'CONDITION_FAILED');
    await bucket.put('k', { n: 0 }, { ifAbsent: true });
    await sleep(120_000);
    expect((await bucket.get('k')).value).toEqual({ n: 0 });
    expect(await keysOf(bucket, { index: 'tag_bin' })).toEqual([]);
  }));

test.each([0, -1, Number.NaN, '5'])('ttlMs %s is refused', async (ttlMs: any) => {
  const { bucket } = await scene();
  await failure(bucket.put('k', 1, { ttlMs }), 'INVALID_ARGUMENT', /ttlMs/);
  await failure(bucket.setProps({ ttlMs }), 'INVALID_ARGUMENT', /ttlMs/);
});

test.each(['context', 'ifUnchanged'])('a put with %s and no ttlMs keeps the expiry', (option) =>
  virtually(async ({ bucket }) => {
    await bucket.put('k', 1, { ttlMs: 60_000 });
    const { context, expiresAt } = await bucket.get('k');
    const written = await bucket.put('k', 2, { [option]: context });
    expect((await bucket.get('k')).expiresAt).toBe(expiresAt);
    await bucket.put('k', 3, { [option]: written.context, ttlMs: null });
    expect((await bucket.get('k')).expiresAt).toBeUndefined();
  }),
);

test('a put with the context of an object that has expired since does not make it last for ever', async () => {
  const scenario = async ({ cluster, sleep }) => {
    const bucket = cluster.bucket('things');
    const { context } = await bucket.put('k', 1, { ttlMs: 1000 });
    await sleep(2000);
    await bucket.put('k', 2, { context });
    expect(await bucket.get('k')).toBeUndefined();
  };
  await virtually(scenario);
});

test('a put that cannot read the object does not give it the expiry of an old context', () =>
  virtually(async ({ cluster, bucket, sleep }) => {
    const { context } = await bucket.put('k', 1, { ttlMs: 50 });
    await sleep(100);
    await bucket.put('k', 2);
    const unreadable = cluster.faults.drop({ kind: 'get' });
    await bucket.put('k', 3, { context, indexes: {} }).catch(({ outcome }) => expect(outcome).toBe('not-applied'));
    unreadable.heal();
    expect(await bucket.get('k')).toBeDefined();
  }));
