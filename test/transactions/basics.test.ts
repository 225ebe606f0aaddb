import { limits, RingdexError } from 'ringdex';
import { describe, expect, test } from 'vitest';
import { keysOf, keysUpTo, scene, virtually } from '../kv/scene.js';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';

const valuesOf = async (bucket, keys) => (await bucket.getMany(keys)).map((object) => object?.value);

test('a transaction writes to several buckets, reads its own writes, and shows nobody else any before its end', async () => {
  const { cluster, bucket } = await scene();
  const notes = cluster.bucket('notes', { encoding: 'utf8' });
  await bucket.putMany(['ann', 'gone'].map((key) => ({ key, value: { cents: 10 } })));
  const result = await cluster.transaction(async (tx) => {
    const book = tx.use(bucket);
    await book.update('ann', { $inc: { cents: -5 } });
    await book.put('bob', { cents: 5 }, { indexes: { rich_bin: 'no' }, meta: { by: 'tx' } });
    await book.delete('gone');
    await tx.use(notes).put('ann', 'paid');
    expect(await valuesOf(bucket, ['ann', 'bob', 'gone'])).toEqual([{ cents: 10 }, undefined, { cents: 10 }]);
    return valuesOf(book, ['ann', 'bob', 'gone']);
  });
  expect(result).toEqual([{ cents: 5 }, { cents: 5 }, undefined]);
  expect(await valuesOf(bucket, ['ann', 'bob', 'gone'])).toEqual(result);
  expect(await bucket.get('bob')).toMatchObject({ meta: { by: 'tx' }, generation: 1 });
  expect(await keysOf(bucket, { index: 'rich_bin' })).toEqual(['bob']);
  expect((await notes.get('ann')).value).toBe('paid');
  expect(await cluster.listBuckets()).toEqual(['notes', 'things']);
});

test('what the function throws is thrown, with nothing written', async () => {
  const { cluster, bucket } = await scene();
  const thrown = new RingdexError('TIMEOUT', 'of its own');
  const failing = cluster.transaction(async (tx) => {
    await tx.use(bucket).put('a', 1);
    throw thrown;
  });
  await expect(failing).rejects.toBe(thrown);
  expect(await bucket.get('a')).toBeUndefined();
});

test('conditions are judged at once, and the function may go on after one fails', async () => {
  const { cluster, bucket } = await scene();
  const { context } = await bucket.put('a', 1);
  const put = await cluster.transaction(async (tx) => {
    const own = tx.use(bucket);
    expect((await failure(own.put('a', 2, { ifAbsent: true }), 'CONDITION_FAILED')).outcome).toBe('not-applied');
    await own.delete('a', { ifUnchanged: context });
    return own.put('a', 3, { ifAbsent: true });
  });
  expect(await bucket.get('a')).toMatchObject({ value: 3, generation: 2, context: put.context });
  await bucket.put('a', 4, { ifUnchanged: put.context });
});

test.each([
  { name: 'is still under way', code: 'INVALID_ARGUMENT', slip: (own) => void own.put('b', 1) },
  {
    name: 'has failed',
    code: 'CONDITION_FAILED',
    slip: (own) => void own.update('missing', { $inc: { n: 1 } }),
    waits: true,
  },
])('nothing is committed if a call that was not awaited $name', async ({ code, slip, waits }) => {
  const { cluster, bucket } = await scene();
  const slipping = cluster.transaction(async (tx) => {
    await tx.use(bucket).put('a', 1);
    slip(tx.use(bucket));
    if (waits)
      await tx
        .use(bucket)
        .getMany(['missing', 'other'])
        .then(() => tx.use(bucket).get('last'));
  });
  await failure(slipping, code);
  expect(await keysOf(bucket, { index: '$key' })).toEqual([]);
});

test('a quota slows a transaction that is larger than its backlog, and does not refuse it', () =>
  virtually(async ({ cluster, now }) => {
    const bucket = cluster.bucket('things', { quota: cluster.quota({ readsPerSecond: 100, maxWaitMs: 100 }) });
    const start = now();
    await cluster.transaction((tx) => tx.use(bucket).getMany(keysUpTo(100)));
    expect(now() - start).toBeGreaterThan(900);
  }));

describe('the function runs again if, after its read,', () => {
  test.each([
    { name: 'the key is written', before: 1, meddle: (bucket) => bucket.put('a', 2), seen: [1, 2] },
    { name: 'the key is deleted', before: 1, meddle: (bucket) => bucket.delete('a'), seen: [1, undefined] },
    { name: 'a missing key is created', meddle: (bucket) => bucket.put('a', 2), seen: [undefined, 2] },
    { name: 'the object expires', before: 1, ttlMs: 100, meddle: (_, sleep) => sleep(200), seen: [1, undefined] },
  ])('$name', ({ before, ttlMs, meddle, seen }) =>
    virtually(async ({ cluster, bucket, sleep }) => {
      if (before) await bucket.put('a', before, { ttlMs });
      const reads = [];
      await cluster.transaction(async (tx) => {
        reads.push((await tx.use(bucket).get('a'))?.value);
        if (reads.length === 1) await meddle(bucket, sleep);
        await tx.use(bucket).put('copy', reads.at(-1) ?? 'none');
      });
      expect(reads).toEqual(seen);
      expect((await bucket.get('copy')).value).toBe(seen[1] ?? 'none');
    }),
  );
});

test('the function is never shown two keys from different moments, even if it swallows errors', async () => {
  const { cluster, bucket } = await scene();
  const setBoth = (n) => bucket.putMany(['a', 'b'].map((key) => ({ key, value: n })));
  await setBoth(1);
  const seen = [];
  const result = await cluster.transaction(async (tx) => {
    const a = await tx.use(bucket).get('a');
    if (seen.length === 0) await setBoth(2);
    const b = await tx
      .use(bucket)
      .get('b')
      .catch((error) => ({ value: error.code }));
    seen.push([a.value, b.value]);
    return seen.at(-1);
  });
  expect([seen[0], result]).toEqual([
    [1, 'CONFLICT'],
    [2, 2],
  ]);
});

test('an index that is declared during a run gets the entries of its writes', async () => {
  const { cluster, bucket } = await scene();
  await cluster.transaction(async (tx) => {
    await tx.use(bucket).put('a', { n: 1 });
    await bucket.createIndex('n_int', { path: 'n' });
  });
  expect(await keysOf(bucket, { index: 'n_int', eq: 1 })).toEqual(['a']);
});

describe('unique terms', () => {
  async function withEmails() {
    const { cluster, bucket } = await scene();
    await bucket.createIndex({ email: 1 }, { unique: true });
    await bucket.putMany(['a', 'b', 'c'].map((key) => ({ key, value: { email: key } })));
    const give = (emails) =>
      cluster.transaction((tx) =>
        Promise.all(Object.entries(emails).map(([key, email]) => tx.use(bucket).put(key, { email }))),
      );
    return { bucket, give };
  }

  test('can be swapped, and stay unique afterwards', async () => {
    const { bucket, give } = await withEmails();
    await give({ a: 'b', b: 'a' });
    expect(await keysOf(bucket, { where: { email: 'a' } })).toEqual(['b']);
    expect((await failure(bucket.put('d', { email: 'b' }), 'CONFLICT')).holder).toBe('a');
  });

  test.each([
    { name: 'a key outside it', emails: { a: 'x', b: 'c' }, holder: 'c' },
    { name: 'a key that it keeps', emails: { a: 'a', b: 'a' }, holder: 'a' },
    { name: 'another of its writes', emails: { d: 'x', e: 'x' }, holder: 'd' },
  ])('fail the whole transaction if held by $name', async ({ emails, holder }) => {
    const { bucket, give } = await withEmails();
    expect(await failure(give(emails), 'CONFLICT')).toMatchObject({ holder, outcome: 'not-applied' });
    expect(await valuesOf(bucket, ['a', 'b', 'd'])).toEqual([{ email: 'a' }, { email: 'b' }, undefined]);
  });
});

describe('is refused clearly:', () => {
  test('a query, nesting, and use after the end', async () => {
    const { cluster, bucket } = await scene();
    const [tx, own] = await cluster.transaction(async (given) => {
      const used: any = given.use(bucket);
      await used.get('a');
      await failure(used.query({ index: '$key' }), 'UNSUPPORTED', /only by key/);
      expect(() => used.stream({ index: '$key' })).toThrow(/only by key/);
      await failure(
        cluster.transaction(() => 1),
        'UNSUPPORTED',
        /nested/,
      );
      return [given, used];
    });
    await failure(own.put('a', 1), 'INVALID_ARGUMENT', /has ended/);
    expect(() => tx.use(bucket)).toThrow(/has ended/);
  });

  test('a key that has siblings, though not one that could', async () => {
    const { cluster, bucket } = await scene();
    await bucket.setProps({ allowMult: true });
    for (const key of ['one', 'two', 'two']) await bucket.put(key, 1);
    await failure(
      cluster.transaction((tx) => tx.use(bucket).put('two', 2)),
      'CONFLICT',
      /2 siblings/,
    );
    await cluster.transaction((tx) => tx.use(bucket).put('one', 2));
    expect((await bucket.get('one')).value).toBe(2);
  });

  test('a handle of another cluster, and options that belong to the transaction', async () => {
    const { cluster, bucket } = await scene();
    const foreign = (await openInMemory()).bucket('things');
    await failure(
      cluster.transaction((tx) => tx.use(foreign)),
      'INVALID_ARGUMENT',
      /this cluster's/,
    );
    await failure(
      cluster.transaction((tx) => tx.use(bucket).put('a', 1, { w: 1 } as any)),
      'INVALID_ARGUMENT',
      /"w"/,
    );
    await failure(cluster.transaction(5 as any), 'INVALID_ARGUMENT', /function/);
  });

  test('too many keys or bytes', async () => {
    const { cluster } = await scene();
    const bucket = cluster.bucket('blobs', { encoding: 'buffer' });
    const reading = cluster.transaction((tx) => tx.use(bucket).getMany(keysUpTo(limits.transactionKeysMax + 1)));
    await failure(reading, 'LIMIT_EXCEEDED', /transactionKeysMax/);
    const half = Buffer.alloc(limits.transactionBytesMax / 2);
    const writing = cluster.transaction(async (tx) => {
      for (const key of ['a', 'a', 'b']) await tx.use(bucket).put(key, half);
    });
    await failure(writing, 'LIMIT_EXCEEDED', /transactionBytesMax/);
    expect(await bucket.get('a')).toBeUndefined();
  });
});

test('a transaction of more keys than the cluster has permits commits', async () => {
  const { cluster, bucket } = await scene();
  const keys = keysUpTo(1500);
  await cluster.transaction((tx) => Promise.all(keys.map((key) => tx.use(bucket).put(key, key))));
  expect(await keysOf(bucket, { index: '$key' })).toEqual(keys);
});
