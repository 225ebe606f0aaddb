import { openCluster } from 'ringdex';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { backends, openInMemory, openOnDisk, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { load, sampleObjects } from '../support/model.js';
import { allPages, collect, rowsUnderEveryPlan } from '../support/queries.js';

/** A bucket that holds `{ key: indexes }`. */
async function bucketWith(objects, open = openInMemory, options = {}) {
  const bucket = (await open()).bucket('things', options);
  await bucket.putMany(Object.entries(objects).map(([key, indexes]) => ({ key, value: 0, indexes })));
  return bucket;
}
const each = (keys, indexes) => Object.fromEntries(keys.map((key) => [key, indexes]));
const termsOf = async (bucket, query) => (await bucket.query(query)).rows.map(({ term }) => term);
const pagedKeys = async (bucket, query) => (await allPages(bucket, query)).map(({ keys }) => keys);

describe('conditions', () => {
  let cluster;
  let bucket;
  let model;
  beforeAll(async () => {
    cluster = await openCluster({ memory: true });
    bucket = cluster.bucket('things');
    model = await load(bucket, sampleObjects(200));
  });
  afterAll(() => cluster.close());

  test.each([
    { index: 'size_int' },
    { index: 'size_int', eq: 0 },
    { index: 'size_int', gt: 0 },
    { index: 'size_int', gte: 0 },
    { index: 'size_int', lt: 0 },
    { index: 'size_int', lte: 0 },
    { index: 'size_int', gte: -10, lte: 0 },
    { index: 'size_int', gt: -3, lt: 3n },
    { index: 'size_int', gte: 7, lte: 7 },
    { index: 'colour_bin', eq: 'red' },
    { index: 'Colour_BIN', prefix: 'gr' },
    { index: 'colour_bin', prefix: '' },
    { index: 'colour_bin', gt: 'gold', lte: 'grey' },
    { index: 'colour_bin', termRegex: 'e.$' },
    { index: 'colour_bin', gte: 'g', termRegex: '^(blue|gold)' },
    { index: 'tag_bin' },
    { index: '$key' },
    { index: '$key', eq: 'k0007' },
    { index: '$key', prefix: 'k01' },
    { index: '$key', gt: 'k0010', lte: 'k0050', termRegex: '[05]$' },
    { index: '$bucket' },
    { index: '$bucket', eq: 'things' },
  ])('%o gives the model’s rows as one page, as pages and as a stream, in both directions', async (condition) => {
    for (const query of [condition, { ...condition, reverse: true }]) {
      const rows = model.rows(query);
      expect(rows).not.toEqual([]);
      expect(await rowsUnderEveryPlan(bucket, query, 3)).toEqual(rows);
      expect((await allPages(bucket, { ...query, limit: 37 })).flatMap((page) => page.rows)).toEqual(rows);
      expect(await collect(bucket.stream(query))).toEqual(rows);
      expect(await collect(bucket.stream({ ...query, limit: 3 }))).toEqual(rows.slice(0, 3));
    }
  });

  test.each([
    { index: 'size_int', gt: 7, lt: 8 },
    { index: 'size_int', gte: 7, lt: 7 },
    { index: 'size_int', gte: 9, lte: 1 },
    { index: 'colour_bin', eq: 'gre' },
    { index: 'colour_bin', eq: '' },
    { index: 'colour_bin', lt: '' },
    { index: 'colour_int' },
    { index: 'unused_bin' },
  ])('%o gives an empty last page', async (query) => {
    const { rows, keys, continuation } = await bucket.query({ ...query, limit: 5 });
    expect({ rows, keys, continuation }).toEqual({ rows: [], keys: [], continuation: undefined });
  });

  test('stats name the 22 vnodes read, their nodes and the entries', async () => {
    const { stats, missingPartitions } = await bucket.query({ index: 'colour_bin', eq: 'red', allowPartial: true });
    expect(new Set(stats.vnodes).size).toBe(22);
    expect(stats.vnodes).toHaveLength(22);
    expect(stats.nodes.toSorted()).toEqual([...new Set(stats.vnodes.map((v) => cluster.ring.owners[v]))].sort());
    expect(stats.entriesRead).toBeGreaterThanOrEqual(40);
    expect(stats.entriesRead).toBeLessThan(80);
    expect(stats.replans).toBe(0);
    expect(missingPartitions).toEqual([]);
  });

  test('planOffset fixes the plan; without it queries spread over the ring', async () => {
    const vnodesOf = async (options) => (await bucket.query({ index: 'unused_bin', ...options })).stats.vnodes;
    expect(await vnodesOf({ planOffset: 1 })).toEqual(await vnodesOf({ planOffset: 1 }));
    expect(await vnodesOf({ planOffset: 1 })).not.toEqual(await vnodesOf({ planOffset: 2 }));
    const plans = await Promise.all(Array.from({ length: 200 }, () => vnodesOf({})));
    expect(new Set(plans.flat()).size).toBe(64);
  });

  test('eventual consistency gives the same rows on a settled ring', async () => {
    await cluster.settle();
    const query = { index: 'tag_bin' };
    expect(await rowsUnderEveryPlan(bucket, { ...query, consistency: 'eventual' }, 3)).toEqual(model.rows(query));
  });
});

describe.each(backends)('terms $name', ({ open }) => {
  test('integers of any size sort by value, and come back as numbers where safe', async () => {
    const safe = Number.MAX_SAFE_INTEGER;
    const terms = [
      -(10n ** 700n),
      -(2n ** 53n),
      -safe,
      -256,
      -5,
      -3,
      0,
      9,
      10,
      1362400142028,
      safe,
      2n ** 53n,
      10n ** 700n,
    ];
    const bucket = await bucketWith(
      Object.fromEntries(terms.map((term, n) => [`k${n}`, { n_int: BigInt(term) }])),
      open,
    );
    expect(await termsOf(bucket, { index: 'n_int' })).toEqual(terms);
    expect(await termsOf(bucket, { index: 'n_int', gte: 1e12, lte: 1362400142028 })).toEqual([1362400142028]);
    expect(await termsOf(bucket, { index: 'n_int', gte: -10, lt: 0 })).toEqual([-5, -3]);
    expect(await termsOf(bucket, { index: 'n_int', eq: -0 })).toEqual([0]);
    expect((await bucket.get('k0')).indexes).toEqual({ n_int: [terms[0]] });
  });

  test('text comes back exactly, in UTF-8 byte order', async () => {
    const texts = ['\0', '\0\0', '\x01', 'a', 'a\0', 'a\0b', 'ab', 'é', '\ufeffa', '\uff5e', '😀'];
    const bucket = await bucketWith(Object.fromEntries(texts.map((text) => [text, { t_bin: text }])), open);
    const rows = texts.map((text) => ({ term: text, key: text }));
    expect(await rowsUnderEveryPlan(bucket, { index: 't_bin' }, 3)).toEqual(rows);
    expect((await allPages(bucket, { index: '$key', limit: 1 })).flatMap((page) => page.rows)).toEqual(rows);
    expect(await termsOf(bucket, { index: 't_bin', eq: 'a' })).toEqual(['a']);
    expect(await termsOf(bucket, { index: 't_bin', prefix: 'a\0' })).toEqual(['a\0', 'a\0b']);
    expect(await termsOf(bucket, { index: 't_bin', termRegex: '^[^\\x00-\\x7f]$' })).toEqual(['é', '\uff5e', '😀']);
    expect((await bucket.getMany(texts)).map(({ key }) => key)).toEqual(texts);
  });

  test('bytes that are not text are kept exactly by a binary handle', async () => {
    const bucket = await bucketWith({}, open, { binary: true });
    const all = [[0x80], [0x81], [0xfe, 0xff], [0xff], [0xff, 0], [0xff, 0xff]];
    for (const bytes of all)
      await bucket.put(Uint8Array.from(bytes), 0, { indexes: { t_bin: Uint8Array.from(bytes) } });
    const spell = ({ rows }) => rows.map(({ term, key }) => [[...term], [...key]]);
    const pages = await allPages(bucket, { index: 't_bin', limit: 2 });
    expect(pages.flatMap(spell)).toEqual(all.map((bytes) => [bytes, bytes]));
    for (const index of ['t_bin', '$key']) {
      const page = await bucket.query({ index, prefix: Uint8Array.of(0xff) });
      expect(spell(page)).toEqual(all.slice(3).map((bytes) => [bytes, bytes]));
    }
    expect([...(await bucket.get(Uint8Array.of(0x80))).key]).toEqual([0x80]);
  });
});

describe('terms', () => {
  test('a comma does not split a term, a repeat counts once, and the empty string is a term', async () => {
    const bucket = await bucketWith({
      k: { name_bin: 'Smith, John', tag_bin: ['a', 'a', 'b'], blank_bin: '', none_bin: undefined, no_bin: [] },
    });
    expect((await bucket.get('k')).indexes).toEqual({
      name_bin: ['Smith, John'],
      tag_bin: ['a', 'b'],
      blank_bin: [''],
    });
    expect(await termsOf(bucket, { index: 'name_bin' })).toEqual(['Smith, John']);
    expect(await termsOf(bucket, { index: 'tag_bin' })).toEqual(['a', 'b']);
    expect(await termsOf(bucket, { index: 'blank_bin', eq: '' })).toEqual(['']);
    expect(await termsOf(bucket, { index: 'blank_bin', gt: '' })).toEqual([]);
  });

  test('a field is found under any case', async () => {
    const bucket = await bucketWith({ k: { Foo_bin: 'x' } });
    for (const index of ['Foo_bin', 'foo_bin', 'FOO_BIN']) expect(await termsOf(bucket, { index })).toEqual(['x']);
  });

  test('a regex that would backtrack for ever answers', async () => {
    const bucket = await bucketWith({ k: { t_bin: [`${'a'.repeat(200)}!`, 'aaa'] } });
    expect(await termsOf(bucket, { index: 't_bin', termRegex: '^(a+)+$' })).toEqual(['aaa']);
  });
});

describe('paging', () => {
  const five = ['a', 'b', 'c', 'd', 'e'];

  test.each([
    { index: 'c_bin', eq: 'red' },
    { index: 'n_int', gte: 0, lte: 9 },
  ])('%o continues inside one term', async (query) => {
    const bucket = await bucketWith(each(five, { c_bin: 'red', n_int: 7 }));
    expect(await pagedKeys(bucket, { ...query, limit: 2 })).toEqual([['a', 'b'], ['c', 'd'], ['e']]);
    expect(await pagedKeys(bucket, { ...query, limit: 2, reverse: true })).toEqual([['e', 'd'], ['c', 'b'], ['a']]);
    expect(await pagedKeys(bucket, { ...query, limit: 5 })).toEqual([five]);
  });

  test('rows that fail the regex neither fill a page nor promise another', async () => {
    const bucket = await bucketWith(Object.fromEntries(sampleObjects(100).map(({ key }) => [key, { t_bin: key }])));
    const paged = (termRegex) => pagedKeys(bucket, { index: 't_bin', termRegex, limit: 3 });
    expect(await paged('9[789]$')).toEqual([['k0097', 'k0098', 'k0099']]);
    expect(await paged('000[012]$')).toEqual([['k0000', 'k0001', 'k0002']]);
  });

  test('a key appears once for each of its terms', async () => {
    const bucket = await bucketWith({ k: { n_int: [1, 2, 3] } });
    expect(await pagedKeys(bucket, { index: 'n_int', limit: 1 })).toEqual([['k'], ['k'], ['k']]);
  });

  test('a continuation outlives its row, and later pages see later writes', async () => {
    const bucket = await bucketWith(each(five, { c_bin: 'red' }));
    const { continuation } = await bucket.query({ index: 'c_bin', limit: 2, continuation: null });
    await Promise.all([bucket.delete('b'), bucket.delete('d')]);
    await bucket.putMany(['aa', 'bb'].map((key) => ({ key, value: 0, indexes: { c_bin: 'red' } })));
    expect((await bucket.query({ index: 'c_bin', continuation })).keys).toEqual(['bb', 'c', 'e']);
  });

  test('a continuation is good after a reopen, under any plan, with another limit, and in a stream', async () => {
    const dir = tempDir();
    const first = await openOnDisk({ dir });
    const query = { index: 'size_int', gte: -15 };
    const rows = (await load(first.bucket('things'), sampleObjects(100))).rows(query);
    const { continuation } = await first.bucket('things').query({ ...query, limit: 10 });
    expect(continuation).toMatch(/^[\w-]+$/);
    await first.close();

    const second = await openOnDisk({ dir });
    await second.stop('n3');
    const bucket = second.bucket('things');
    expect(await rowsUnderEveryPlan(bucket, { ...query, continuation, limit: 25 })).toEqual(rows.slice(10, 35));
    expect(await collect(bucket.stream({ ...query, continuation }))).toEqual(rows.slice(10));
  });
});

describe.each(backends)('long results $name', ({ open }) => {
  test('come whole across many chunks, and a short page reads little of them', async () => {
    const terms = Array.from({ length: 6000 }, (_, n) => n);
    const bucket = await bucketWith({ wide: { n_int: terms }, other: { n_int: 6000 } }, open);
    expect(await termsOf(bucket, { index: 'n_int' })).toEqual([...terms, 6000]);
    const streamed = await collect(bucket.stream({ index: 'n_int', lt: 6000, reverse: true }));
    expect(streamed.map(({ term }) => term)).toEqual(terms.toReversed());
    expect((await bucket.query({ index: 'n_int', limit: 10 })).stats.entriesRead).toBeLessThan(500);
  });
});

describe('aborting', () => {
  test('an aborted signal refuses each call, and a write is not applied', async () => {
    const bucket = await bucketWith({});
    const signal = AbortSignal.abort();
    expect((await failure(bucket.put('k', 1, { signal }), 'ABORTED')).outcome).toBe('not-applied');
    await failure(bucket.putMany(sampleObjects(3), { signal }), 'ABORTED');
    await failure(bucket.get('k', { signal }), 'ABORTED');
    await failure(bucket.query({ index: '$key', signal }), 'ABORTED');
    expect((await bucket.query({ index: '$key' })).keys).toEqual([]);
  });

  test('a stream aborted half way fails rather than ending short', async () => {
    const bucket = await bucketWith({ k: { n_int: Array.from({ length: 5000 }, (_, n) => n) } });
    const controller = new AbortController();
    const read = async () => {
      for await (const _row of bucket.stream({ index: 'n_int', signal: controller.signal })) controller.abort();
    };
    await failure(read(), 'ABORTED');
  });
});
