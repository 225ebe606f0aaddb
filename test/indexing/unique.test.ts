import { expect, test } from 'vitest';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { build, keysOf, keysUpTo, scene, virtually } from '../kv/scene.js';

const declare = (bucket) => build(bucket, 'mail_bin', { path: 'mail', unique: true });
const holders = (bucket) => keysOf(bucket, { index: 'mail_bin', gte: 'x', lte: 'x' });

test('one of many concurrent writers gets the term, and the rest are told which', async () => {
  const { bucket } = await scene();
  await declare(bucket);
  const results = await Promise.allSettled(keysUpTo(50).map((key) => bucket.put(key, { mail: 'x' })));
  const winners = keysUpTo(50).filter((_, at) => results[at].status === 'fulfilled');
  expect(winners).toHaveLength(1);
  expect(await keysOf(bucket, { index: '$key' })).toEqual(winners);
  for (const result of results.filter((one) => one.status === 'rejected')) {
    expect(result.reason).toMatchObject({ code: 'CONFLICT', holder: winners[0], outcome: 'not-applied' });
    expect(result.reason.message).toContain(winners[0]);
  }
});

test.each([
  ['a change', ({ bucket }) => bucket.update('ann', { $set: { mail: 'y' } })],
  ['a delete', ({ bucket }) => bucket.delete('ann')],
  ['expiry', ({ bucket, sleep }) => bucket.put('ann', { mail: 'x' }, { ttlMs: 50 }).then(() => sleep(100))],
])('a holder keeps its term until %s', (_, release) =>
  virtually(async ({ bucket, sleep }) => {
    await declare(bucket);
    await bucket.put('ann', { mail: 'x' });
    await bucket.put('ann', { mail: 'x', again: true });
    await failure(bucket.put('bob', { mail: 'x' }), 'CONFLICT');
    await release({ bucket, sleep });
    await bucket.put('bob', { mail: 'x' });
    expect(await holders(bucket)).toEqual(['bob']);
  }),
);

test('a write that is refused one of its terms takes none', async () => {
  const { bucket } = await scene();
  await declare(bucket);
  await bucket.put('ann', { mail: 'y' });
  await failure(bucket.put('bob', { mail: ['x', 'y'] }), 'CONFLICT', /ann/);
  await bucket.put('cat', { mail: 'x' });
  expect(await holders(bucket)).toEqual(['cat']);
});

const cuts = [0, 1, 2, 3, 4].flatMap((after) => [false, true].map((crashes) => ({ after, crashes })));

test.each(cuts)('a write cut off after $after messages holds the term or frees it (crash: $crashes)', (cut) =>
  virtually(async ({ cluster, bucket }) => {
    await declare(bucket);
    const fault = cluster.faults.drop({ kind: 'put', phase: 'request', after: cut.after });
    const first = await bucket.put('ann', { mail: 'x' }, { w: 3 }).catch((error) => error);
    expect(first.code).toMatch(/TIMEOUT|QUORUM_UNMET/);
    const nodes = cut.crashes ? [...new Set(cluster.ring.owners)] : [];
    for (const node of nodes) await cluster.faults.crash(node, { lose: 'unsynced' });
    fault.heal();
    for (const node of nodes) await cluster.start(node);
    const refusal = await bucket.put('bob', { mail: 'x' }).catch((error) => error);
    if (refusal instanceof Error) expect(refusal).toMatchObject({ code: 'CONFLICT', holder: 'ann' });
    await cluster.settle();
    const held = await holders(bucket);
    if (!(refusal instanceof Error)) return expect(held).toEqual(['bob']);
    expect(first.outcome).toBe('unknown');
    await bucket.delete('ann');
    await bucket.put('bob', { mail: 'x' });
    expect(await holders(bucket)).toEqual(['bob']);
  }),
);

test('existing duplicates fail the build and are all listed', async () => {
  const { bucket } = await scene();
  const mails = { a: 'x', b: 'x', c: 'x', d: 'y', e: 'z', f: 'z' };
  await bucket.putMany(Object.entries(mails).map(([key, mail]) => ({ key, value: { mail } })));
  const { failedKeys } = await failure(declare(bucket), 'CONFLICT');
  expect(new Set(failedKeys)).toEqual(new Set('abcef'));
  for (const key of 'bcf') await bucket.delete(key);
  await declare(bucket);
  expect((await failure(bucket.put('g', { mail: 'z' }), 'CONFLICT')).holder).toBe('e');
});

test('of two items of a putMany that share a unique term, the earlier is stored', async () => {
  const cluster = await openInMemory({ ringSize: 8 });
  for (let round = 0; round < 8; round++) {
    const bucket = cluster.bucket(`imports${round}`);
    await bucket.createIndex('email_bin', { path: 'email', unique: true });
    const items = Array.from({ length: 30 }, (_, at) => ({
      key: `k${at}`,
      value: { email: `${at === 20 ? 10 : at}@x` },
    }));
    expect(await failure(bucket.putMany(items), 'CONFLICT')).toMatchObject({ holder: 'k10', failedKeys: ['k20'] });
  }
});
