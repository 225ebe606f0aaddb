import { limits, openCluster } from 'ringdex';
import { describe, expect, test } from 'vitest';
import { backends, openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { allPages } from '../support/queries.js';

const count = (length) => Array.from({ length }, (_, n) => n);

/** Text of exactly this many UTF-8 bytes but fewer characters, so a limit that counts characters lets too much by. */
const text = (bytes) => 'é'.repeat(Math.floor(bytes / 2)) + 'x'.repeat(bytes % 2);

test('the limits are no lower than documented', () => {
  const floors = {
    keyBytesMax: 65_536,
    termBytesMax: 8192,
    entriesMax: 10_000,
    valueBytesMax: 50_000_000,
    siblingsMax: 100,
  };
  for (const [name, floor] of Object.entries(floors)) expect(limits[name], name).toBeGreaterThanOrEqual(floor);
});

describe.each(backends)('at the limit $name', ({ open }) => {
  test('the longest names, keys and terms are stored, found and paged', async () => {
    const bucket = (await open()).bucket(text(limits.nameBytesMax));
    const index = `${text(limits.nameBytesMax - 4)}_bin`;
    const term = '\0'.repeat(limits.termBytesMax);
    const keys = ['a', 'b'].map((last) => text(limits.keyBytesMax - 1) + last);
    for (const key of keys) await bucket.put(key, 1, { indexes: { [index]: term } });
    expect((await bucket.get(keys[0])).indexes).toEqual({ [index]: [term] });
    for (const query of [
      { index, eq: term },
      { index: '$key', gte: keys[0] },
    ]) {
      expect((await allPages(bucket, { ...query, limit: 1 })).map((page) => page.keys)).toEqual([[keys[0]], [keys[1]]]);
    }
  });

  test('the most entries are stored, and all removed by a rewrite', async () => {
    const bucket = (await open()).bucket('things');
    await bucket.put('k', 1, { indexes: { n_int: count(limits.entriesMax) } });
    expect((await bucket.query({ index: 'n_int' })).rows).toHaveLength(limits.entriesMax);
    await bucket.put('k', 2);
    expect((await bucket.query({ index: 'n_int' })).rows).toEqual([]);
  });

  test('the largest value comes back whole', async () => {
    const cluster = await open({ timeoutMs: 50_000 });
    await cluster.createBucketType('single', { nVal: 1, allowMult: false });
    const bucket = cluster.bucket('things', { type: 'single', encoding: 'buffer' });
    const value = Buffer.alloc(limits.valueBytesMax, 'ringdex');
    await bucket.put('k', value);
    expect(value.equals((await bucket.get('k')).value)).toBe(true);
  });
});

describe('past the limit', () => {
  test.each([
    ['keyBytesMax', (size) => [text(size), 'x']],
    ['valueBytesMax', (size) => ['k', text(size)]],
    ['termBytesMax', (size) => ['k', 'x', { indexes: { t_bin: text(size) } }]],
    ['termBytesMax', (size) => ['k', 'x', { indexes: { n_int: 1n << BigInt(8 * size) } }]],
    ['entriesMax', (size) => ['k', 'x', { indexes: { n_int: count(size - 1), t_bin: 'one more' } }]],
    ['entryBytesMax', (size) => [text(65_536), 'x', { indexes: { n_int: count(Math.ceil(size / 65_536)) } }]],
    ['metaBytesMax', (size) => ['k', 'x', { meta: { a: text(size - 1) } }]],
    ['nameBytesMax', (size) => ['k', 'x', { indexes: { [`${text(size - 4)}_bin`]: 'x' } }]],
  ])('a put over %s writes nothing', async (name, argumentsOf) => {
    const bucket = (await openInMemory()).bucket('things', { encoding: 'utf8' });
    const error = await failure(bucket.put(...argumentsOf(limits[name] + 1)), 'LIMIT_EXCEEDED', name);
    expect(error.outcome).toBe('not-applied');
    expect((await bucket.query({ index: '$key' })).keys).toEqual([]);
  });

  test('one sibling too many is refused, and the rest can still be settled', async () => {
    const bucket = (await openInMemory()).bucket('things');
    await bucket.setProps({ allowMult: true });
    for (const n of count(limits.siblingsMax)) await bucket.put('k', n);
    await failure(bucket.put('k', 'one more'), 'LIMIT_EXCEEDED', /siblingsMax/);
    const { siblings, context } = await bucket.get('k');
    expect(siblings).toHaveLength(limits.siblingsMax);
    await bucket.put('k', 'settled', { context });
    expect((await bucket.get('k')).value).toBe('settled');
  });

  test('a regex, a bucket name and a node count are refused', async () => {
    const cluster = await openInMemory();
    const search = (length) => cluster.bucket('things').query({ index: 't_bin', termRegex: 'a'.repeat(length) });
    expect((await search(limits.regexLengthMax)).rows).toEqual([]);
    await failure(search(limits.regexLengthMax + 1), 'LIMIT_EXCEEDED', /regexLengthMax/);
    await failure((async () => cluster.bucket(text(limits.nameBytesMax + 1)))(), 'LIMIT_EXCEEDED', /nameBytesMax/);
    await failure(openCluster({ memory: true, ringSize: 1024, nodes: limits.nodesMax + 1 }), 'LIMIT_EXCEEDED');
  });
});
