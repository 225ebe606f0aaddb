import { openCluster } from 'ringdex';
import { describe, expect, onTestFinished, test } from 'vitest';
import { backends, openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { sampleObjects } from '../support/model.js';
import { keysUnderEveryPlan, rowsUnderEveryPlan } from '../support/queries.js';

const bucketOf = async (options?) => (await openInMemory()).bucket('things', options);

describe.each(backends)('objects $name', ({ open }) => {
  test('a get returns what the put stored', async () => {
    const users = (await open()).bucket('users');
    const before = Date.now();
    const written = await users.put(
      'ann',
      { name: 'Ann' },
      { indexes: { Email_BIN: 'ann@example.com', age_int: 41, tag_bin: ['a', 'b'] }, meta: { source: 'import' } },
    );
    expect(written).toEqual({
      context: expect.stringMatching(/^[\w-]+$/),
      generation: 1,
      lastModified: expect.any(Number),
    });
    expect(written.lastModified).toBeGreaterThanOrEqual(before);
    expect(written.lastModified).toBeLessThanOrEqual(Date.now());

    const sibling = {
      value: { name: 'Ann' },
      indexes: { email_bin: ['ann@example.com'], age_int: [41], tag_bin: ['a', 'b'] },
      meta: { source: 'import' },
      contentType: 'application/json',
      lastModified: written.lastModified,
    };
    expect(await users.get('ann')).toMatchObject({ key: 'ann', ...sibling, ...written, siblings: [sibling] });
    expect(await users.get('bob')).toBeUndefined();
  });

  test('a rewrite replaces the value, the meta and every entry', async () => {
    const bucket = (await open()).bucket('things');
    await bucket.put('k', 1, { indexes: { tag_bin: ['a', 'b'], n_int: 1 }, meta: { old: 'yes' } });
    await bucket.put('k', 2, { indexes: { tag_bin: ['b', 'c'] } });
    const { value, meta, generation } = await bucket.get('k');
    expect({ value, meta, generation }).toEqual({ value: 2, meta: {}, generation: 2 });
    expect(await rowsUnderEveryPlan(bucket, { index: 'tag_bin' })).toEqual([
      { term: 'b', key: 'k' },
      { term: 'c', key: 'k' },
    ]);
    expect(await keysUnderEveryPlan(bucket, { index: 'n_int' })).toEqual([]);
  });

  test('a delete removes the object from every index, and the key can be used again', async () => {
    const bucket = (await open()).bucket('things');
    await bucket.put('k', 1, { indexes: { c_bin: 'red' } });
    await bucket.delete('k');
    await bucket.delete('k');
    await bucket.delete('never written');
    expect(await bucket.get('k')).toBeUndefined();
    for (const index of ['c_bin', '$key', '$bucket']) expect(await keysUnderEveryPlan(bucket, { index })).toEqual([]);

    await bucket.put('k', 2, { ifAbsent: true });
    expect(await keysUnderEveryPlan(bucket, { index: '$key' })).toEqual(['k']);
    expect(await keysUnderEveryPlan(bucket, { index: 'c_bin' })).toEqual([]);
  });

  test('overlapping puts of one key leave only the winner’s term', async () => {
    const bucket = (await open()).bucket('things');
    await Promise.all(Array.from({ length: 40 }, (_, n) => bucket.put('k', n, { indexes: { n_int: n } })));
    const { value, generation } = await bucket.get('k');
    expect(generation).toBe(40);
    expect(await rowsUnderEveryPlan(bucket, { index: 'n_int' })).toEqual([{ term: value, key: 'k' }]);
  });

  test('no buffer is shared with the caller', async () => {
    const bucket = (await open()).bucket('things', { encoding: 'buffer', binary: true });
    const [key, value, term] = [Uint8Array.of(1), Uint8Array.of(2), Uint8Array.of(3)];
    await bucket.put(key, value, { indexes: { t_bin: term } });
    for (const bytes of [key, value, term]) bytes.fill(9);
    for (let pass = 0; pass < 2; pass++) {
      const object = await bucket.get(Uint8Array.of(1));
      const [row] = (await bucket.query({ index: 't_bin', planOffset: 0 })).rows;
      const returned = [row.key, object.value, row.term, object.indexes.t_bin[0]];
      expect(returned.map((bytes) => [...bytes])).toEqual([[1], [2], [3], [3]]);
      for (const bytes of returned) bytes.fill(9);
    }
  });
});

describe('encodings', () => {
  test.each([[null], [0], [false], [''], ['\ud800'], [[1, [2]]], [{ a: { b: 'é😀' } }]])(
    'json keeps %j',
    async (value) => {
      const bucket = await bucketOf();
      await bucket.put('k', value);
      expect((await bucket.get('k')).value).toStrictEqual(value);
    },
  );

  test('utf8 and buffer handles see the same bytes', async () => {
    const cluster = await openInMemory();
    const [text, bytes] = ['utf8', 'buffer'].map((encoding) => cluster.bucket('things', { encoding }));
    await text.put('a', '\ufeffé', { contentType: 'text/html' });
    await bytes.put('empty', new Uint8Array());
    expect([...(await bytes.get('a')).value]).toEqual([0xef, 0xbb, 0xbf, 0xc3, 0xa9]);
    expect(await text.get('a')).toMatchObject({ value: '\ufeffé', contentType: 'text/html' });
    expect((await text.get('empty')).value).toBe('');
  });

  test.each(['json', 'utf8'])('bytes that are not %s fail to read as such', async (encoding) => {
    const cluster = await openInMemory();
    await cluster.bucket('things', { encoding: 'buffer' }).put('k', Uint8Array.of(0xff));
    const read = cluster.bucket('things', { encoding }).get('k');
    await failure(
      read.then((object) => object.value),
      'ENCODING',
    );
  });

  test('__proto__ is an ordinary name in values and meta', async () => {
    const bucket = await bucketOf();
    const json = '{"__proto__":"x"}';
    await bucket.put('__proto__', JSON.parse(json), { meta: JSON.parse(json) });
    const { value, meta } = await bucket.get('__proto__');
    expect([JSON.stringify(value), JSON.stringify(meta)]).toEqual([json, json]);
  });
});

describe('conditions', () => {
  const winners = async (writes) => {
    const results = await Promise.allSettled(writes);
    for (const { status, reason } of results) {
      if (status === 'rejected') expect(reason).toMatchObject({ code: 'CONDITION_FAILED', outcome: 'not-applied' });
    }
    return results.flatMap(({ status }, position) => (status === 'fulfilled' ? [position] : []));
  };

  test('one of several ifAbsent puts wins', async () => {
    const bucket = await bucketOf();
    const won = await winners([0, 1, 2, 3].map((n) => bucket.put('k', n, { ifAbsent: true })));
    expect(won).toEqual([(await bucket.get('k')).value]);
  });

  test('one of several ifUnchanged puts wins', async () => {
    const bucket = await bucketOf();
    const { context } = await bucket.put('k', 'first');
    const won = await winners([0, 1, 2, 3].map((n) => bucket.put('k', n, { ifUnchanged: context })));
    expect(won).toEqual([(await bucket.get('k')).value]);
  });

  test('ifUnchanged guards a delete, and sees a delete followed by the same value', async () => {
    const bucket = await bucketOf();
    const first = await bucket.put('k', 1);
    const second = await bucket.put('k', 1);
    await failure(bucket.delete('k', { ifUnchanged: first.context }), 'CONDITION_FAILED');
    await bucket.delete('k', { ifUnchanged: second.context });
    await failure(bucket.put('k', 2, { ifUnchanged: second.context }), 'CONDITION_FAILED');
    await bucket.put('k', 1);
    await failure(bucket.put('k', 2, { ifUnchanged: first.context }), 'CONDITION_FAILED');
    expect((await bucket.get('k')).value).toBe(1);
  });

  test.each(['context', 'ifUnchanged'])('a put with %s cannot erase entries by accident', async (option) => {
    const bucket = await bucketOf();
    const { context } = await bucket.put('k', 1, { indexes: { c_bin: 'red' } });
    await failure(bucket.put('k', 2, { [option]: context }), 'INVALID_INDEX', /indexes/);
    expect((await bucket.query({ index: 'c_bin' })).keys).toEqual(['k']);

    const cleared = await bucket.put('k', 2, { [option]: context, indexes: {} });
    expect((await bucket.query({ index: 'c_bin' })).keys).toEqual([]);
    expect((await bucket.put('k', 3, { [option]: cleared.context })).generation).toBe(3);
  });

  test('without allowMult the later put wins, even with a stale context', async () => {
    const bucket = await bucketOf();
    const { context } = await bucket.put('k', 1);
    await bucket.put('k', 2);
    await bucket.put('k', 3, { context });
    expect((await bucket.get('k')).siblings.map(({ value }) => value)).toEqual([3]);
  });
});

describe('siblings', () => {
  const withSiblings = async () => {
    const bucket = await bucketOf();
    await bucket.setProps({ allowMult: true });
    const first = await bucket.put('k', 'a', { indexes: { t_bin: ['a', 'both'] } });
    await bucket.put('k', 'b', { indexes: { t_bin: ['b', 'both'] } });
    return { bucket, first };
  };
  const valuesOf = async (bucket) => (await bucket.get('k')).siblings.map(({ value }) => value).sort();
  const termsOf = async (bucket) => (await rowsUnderEveryPlan(bucket, { index: 't_bin' })).map(({ term }) => term);

  test('are all kept and indexed, a shared term once, and value throws CONFLICT', async () => {
    const { bucket } = await withSiblings();
    const object = await bucket.get('k');
    expect(() => object.value).toThrow(expect.objectContaining({ code: 'CONFLICT' }));
    expect(await valuesOf(bucket)).toEqual(['a', 'b']);
    expect(await termsOf(bucket)).toEqual(['a', 'b', 'both']);
    expect((await bucket.query({ index: '$key' })).keys).toEqual(['k']);
  });

  test('are settled by the context of a get', async () => {
    const { bucket } = await withSiblings();
    await bucket.put('k', 'c', { context: (await bucket.get('k')).context, indexes: { t_bin: 'c' } });
    expect((await bucket.get('k')).value).toBe('c');
    expect(await termsOf(bucket)).toEqual(['c']);
  });

  test('survive a put whose context did not see them', async () => {
    const { bucket, first } = await withSiblings();
    await bucket.put('k', 'c', { context: first.context, indexes: { t_bin: 'c' } });
    expect(await valuesOf(bucket)).toEqual(['b', 'c']);
    expect(await termsOf(bucket)).toEqual(['b', 'both', 'c']);
  });

  test('survive a delete whose context did not see them', async () => {
    const { bucket, first } = await withSiblings();
    await bucket.delete('k', { context: first.context });
    expect(await valuesOf(bucket)).toEqual(['b']);
    expect(await termsOf(bucket)).toEqual(['b', 'both']);
  });

  test('all go with a plain delete', async () => {
    const { bucket } = await withSiblings();
    await bucket.delete('k');
    expect(await bucket.get('k')).toBeUndefined();
    expect(await termsOf(bucket)).toEqual([]);
  });
});

describe('derived indexes', () => {
  test('follow each write of the handle, and only of that handle', async () => {
    const cluster = await openInMemory();
    const orders = cluster.bucket('orders', { indexes: (order) => ({ user_bin: order.user }) });
    const { context } = await orders.put('o1', { user: 'ann' });
    await orders.put('o1', { user: 'bob' }, { context });
    await orders.putMany([
      { key: 'o2', value: { user: 'cy' } },
      { key: 'no user', value: {} },
    ]);
    await cluster.bucket('orders').put('other handle', { user: 'dee' });
    expect((await orders.query({ index: 'user_bin' })).rows).toEqual([
      { term: 'bob', key: 'o1' },
      { term: 'cy', key: 'o2' },
    ]);
  });

  test('combine with the indexes of the put', async () => {
    const orders = await bucketOf({ indexes: (order) => ({ user_bin: order.user }) });
    await orders.put('o1', { user: 'ann' }, { indexes: { total_int: 5 } });
    expect((await orders.get('o1')).indexes).toEqual({ user_bin: ['ann'], total_int: [5] });
  });

  test('write nothing when the function throws', async () => {
    const orders = await bucketOf({ indexes: (order) => ({ user_bin: order.user.name }) });
    await expect(orders.put('o1', {})).rejects.toThrow(/name/);
    expect(await orders.get('o1')).toBeUndefined();
  });
});

describe('getMany and putMany', () => {
  test('getMany keeps the order, the gaps and the repeats', async () => {
    const bucket = await bucketOf();
    await bucket.putMany(['a', 'b'].map((key) => ({ key, value: key })));
    const objects = await bucket.getMany(['b', 'missing', 'a', 'b']);
    expect(objects.map((object) => object?.value)).toEqual(['b', undefined, 'a', 'b']);
    expect(await bucket.getMany([])).toEqual([]);
    expect(await bucket.putMany([])).toEqual({ written: 0 });
  });

  test('putMany reads an async source no faster than it writes, and reports progress', async () => {
    const bucket = await bucketOf();
    const objects = sampleObjects(3000);
    let progress = 0;
    let leadMax = 0;
    async function* source() {
      for (const [position, { key }] of objects.entries()) {
        leadMax = Math.max(leadMax, position - progress);
        yield { key, value: position };
      }
    }
    const onProgress = ({ written }) => {
      expect(written).toBeGreaterThanOrEqual(progress);
      progress = written;
    };
    expect(await bucket.putMany(source(), { onProgress })).toEqual({ written: 3000 });
    expect(progress).toBe(3000);
    expect(leadMax).toBeLessThan(1500);
    expect((await bucket.query({ index: '$key' })).keys).toEqual(objects.map(({ key }) => key));
  });

  test('putMany applies repeats of a key in order', async () => {
    const bucket = await bucketOf();
    await bucket.putMany(Array.from({ length: 50 }, (_, value) => ({ key: 'k', value })));
    expect((await bucket.get('k')).value).toBe(49);
  });

  test('putMany stops at a failure, closes its source, and counts what it stored', async () => {
    const bucket = await bucketOf();
    let closed = false;
    function* endless() {
      try {
        for (let n = 0; ; n++) yield { key: `k${n}`, value: n, indexes: { n_int: n === 30 ? 0.5 : n } };
      } finally {
        closed = true;
      }
    }
    const error = await failure(bucket.putMany(endless()), 'INVALID_INDEX', /n_int/);
    const { keys } = await bucket.query({ index: 'n_int' });
    expect(error).toMatchObject({ written: keys.length, failedKeys: ['k30'] });
    expect(keys.length).toBeGreaterThanOrEqual(30);
    expect(keys).not.toContain('k30');
    expect(closed).toBe(true);
  });
});

test("a put's context does not cover the siblings that its writer never saw", async () => {
  const cluster = await openCluster({ memory: true });
  onTestFinished(() => cluster.close());
  await cluster.createBucketType('many', { allowMult: true });
  const bucket = cluster.bucket('b', { type: 'many' });
  await bucket.put('k', 'theirs');
  const { context } = await bucket.put('k', 'mine');
  await bucket.put('k', 'mine again', { context });
  expect((await bucket.get('k')).siblings.map(({ value }) => value)).toEqual(['theirs', 'mine again']);
});

test('passing back the entries that were read keeps no stale derived term', async () => {
  const cluster = await openCluster({ memory: true });
  onTestFinished(() => cluster.close());
  const bucket = cluster.bucket('b', { indexes: ({ age }) => ({ age_int: age }) });
  await bucket.put('k', { age: 1 }, { indexes: { tag_bin: 'x' } });
  const { indexes, context } = await bucket.get('k');
  await bucket.put('k', { age: 50 }, { indexes, ifUnchanged: context });
  expect((await bucket.get('k')).indexes).toEqual({ age_int: [50], tag_bin: ['x'] });
});

test('a text handle never returns a key or term with its bytes replaced', async () => {
  const cluster = await openCluster({ memory: true });
  onTestFinished(() => cluster.close());
  const bucket = cluster.bucket('b');
  await bucket.put('k', 1, { indexes: { t_bin: Uint8Array.of(255) } });
  const { keys, rows } = await bucket.query({ index: 't_bin' });
  expect(keys).toEqual(['k']);
  expect(() => rows[0].term).toThrow(/binary: true/);
  const object = await bucket.get('k');
  expect(object.value).toBe(1);
  expect(() => object.indexes).toThrow(/binary: true/);
  await bucket.put(Uint8Array.of(255), 2);
  await failure(bucket.query({ index: '$key' }), 'ENCODING', /binary: true/);
});
