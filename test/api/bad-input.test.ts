import { openCluster } from 'ringdex';
import { describe, expect, test } from 'vitest';
import { openInMemory, stopAll } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { load, sampleObjects } from '../support/model.js';
import { collect } from '../support/queries.js';

const smallCluster = () => openInMemory({ ringSize: 8 });
const circular = {};
circular.self = circular;

/** The write must fail as given, on a key that exists unless it names another, and leave the bucket as it was. */
async function expectRefused(write, code, message, handle = {}) {
  const cluster = await smallCluster();
  const bucket = cluster.bucket('things');
  const { context } = await bucket.put('k', 'before', { indexes: { c_bin: 'red' } });
  const error = await failure(write(cluster.bucket('things', handle)), code, message);
  expect(error.outcome).toBe('not-applied');
  expect(await bucket.get('k')).toMatchObject({ value: 'before', context });
  for (const index of ['$key', 'c_bin']) expect((await bucket.query({ index })).keys).toEqual(['k']);
}

describe('a write is refused', () => {
  test.each([
    [{ age: 1 }, /age.*_bin|_bin.*age/],
    [{ age_float: 1 }, /age_float/],
    [{ $key: 'x' }, /\$key/],
    [{ $bucket: 'x' }, /\$bucket/],
    [{ '\ud800_bin': 'x' }, /_bin/],
    [{ age_int: 1.5 }, /age_int.*1\.5/],
    [{ age_int: '41' }, /age_int/],
    [{ age_int: Number.NaN }, /age_int.*NaN/],
    [{ age_int: 2 ** 53 }, /age_int/],
    [{ age_int: [1, 'x'] }, /age_int/],
    [{ name_bin: 7 }, /name_bin/],
    [{ name_bin: [['a']] }, /name_bin/],
    [{ name_bin: '\ud800' }, /name_bin/],
  ])('for the indexes %o', (indexes, message) =>
    expectRefused((bucket) => bucket.put('k', 1, { indexes: { ok_bin: 'x', ...indexes } }), 'INVALID_INDEX', message),
  );

  test.each([[[]], ['c_bin'], [new Map([['c_bin', 'x']])]])('for indexes that are %o', (indexes) =>
    expectRefused((bucket) => bucket.put('k', 1, { indexes }), 'INVALID_INDEX', /indexes/),
  );

  test('for a bad derived term, or an async deriving function', async () => {
    const put = (bucket) => bucket.put('k', 'x');
    await expectRefused(put, 'INVALID_INDEX', /n_int/, { indexes: (value) => ({ n_int: value }) });
    await expectRefused(put, 'INVALID_INDEX', /indexes/, { indexes: async () => ({ n_int: 1 }) });
  });

  test.each([[''], [new Uint8Array()], ['\ud800'], [7], [null], [undefined]])('for the key %o', async (key) => {
    await expectRefused((bucket) => bucket.put(key, 1), 'INVALID_ARGUMENT', /key/);
    await expectRefused((bucket) => bucket.delete(key), 'INVALID_ARGUMENT', /key/);
    const bucket = (await smallCluster()).bucket('things');
    await failure(bucket.get(key), 'INVALID_ARGUMENT', /key/);
    await failure(bucket.getMany(['k', key]), 'INVALID_ARGUMENT', /key/);
  });

  test.each([
    ['json', undefined],
    ['json', Number.NaN],
    ['json', { deep: [Number.POSITIVE_INFINITY] }],
    ['json', new Map([[1, 2]])],
    ['json', { tags: new Set([1]) }],
    ['json', 1n],
    ['json', () => {}],
    ['json', [undefined]],
    ['json', circular],
    ['utf8', 7],
    ['utf8', '\ud800'],
    ['buffer', { length: 1 }],
  ])('for the %s value %o', (encoding, value) =>
    expectRefused((bucket) => bucket.put('k', value), 'ENCODING', /value/, { encoding }),
  );

  test.each([
    { w: 4 },
    { dw: 4 },
    { pw: 4 },
    { w: 0 },
    { w: 1.5 },
    { w: 'most' },
    { index: { c_bin: 'x' } },
    { via: 'n9' },
    { timeoutMs: -1 },
    { signal: {} },
    { context: 'not a context' },
    { ifUnchanged: 7 },
    { ifAbsent: 'yes' },
    { meta: { n: 1 } },
    { meta: { n: '\ud800' } },
    { contentType: 7 },
  ])('for the option %o', (options) => {
    const message = new RegExp(`\\b${Object.keys(options)[0]}\\b`);
    return expectRefused((bucket) => bucket.put('k', 1, options), 'INVALID_ARGUMENT', message);
  });

  test.each([{ w: 4 }, { force: true }])('for a delete with %o', (options) =>
    expectRefused((bucket) => bucket.delete('k', options), 'INVALID_ARGUMENT', Object.keys(options)[0]),
  );

  test.each([[7], [[null]], [[{ key: 'k', value: 1, index: {} }]]])('for putMany of %j', (objects) =>
    expectRefused((bucket) => bucket.putMany(objects), 'INVALID_ARGUMENT'),
  );
});

describe('a read is refused', () => {
  test.each([{ r: 4 }, { pr: 4 }, { consistency: 'strong' }, { w: 1 }])('for the option %o', async (options) => {
    const bucket = (await smallCluster()).bucket('things');
    await failure(bucket.get('k', options), 'INVALID_ARGUMENT', new RegExp(`\\b${Object.keys(options)[0]}\\b`));
  });

  test('for getMany of a string, which is not a list of keys', async () => {
    await failure((await smallCluster()).bucket('things').getMany('ann'), 'INVALID_ARGUMENT', /keys/);
  });
});

describe('a query is refused before any vnode is asked', () => {
  test.each([
    [{ index: 'age' }, 'INVALID_INDEX', /age/],
    [{ index: 'n_int', eq: 'x' }, 'INVALID_INDEX', /n_int/],
    [{ index: 'n_int', gte: 0.5 }, 'INVALID_INDEX', /n_int/],
    [{ index: 'c_bin', lt: 5 }, 'INVALID_INDEX', /c_bin/],
    [{ index: 'c_bin', prefix: '\ud83d' }, 'INVALID_INDEX', /c_bin/],
    [undefined, 'INVALID_ARGUMENT', /query/],
    [{ index: 'c_bin', eq: undefined }, 'INVALID_ARGUMENT', /eq/],
    [{ index: 'c_bin', eq: null }, 'INVALID_ARGUMENT', /eq/],
    [{ index: 'c_bin', prefix: undefined }, 'INVALID_ARGUMENT', /prefix/],
    [{ index: 'c_bin', prefix: null }, 'INVALID_ARGUMENT', /prefix/],
    [{ index: 'c_bin', eq: 'a', gt: 'a' }, 'INVALID_ARGUMENT', /eq/],
    [{ index: 'n_int', prefix: 1 }, 'INVALID_ARGUMENT', /prefix/],
    [{ index: 'n_int', termRegex: '1' }, 'INVALID_ARGUMENT', /termRegex/],
    [{ index: 'c_bin', termRegex: '(' }, 'INVALID_ARGUMENT', /termRegex/],
    [{ index: 'c_bin', termRegex: /a/ }, 'INVALID_ARGUMENT', /termRegex/],
    [{ index: 'c_bin', equals: 'a' }, 'INVALID_ARGUMENT', /equals/],
    [{ index: 'c_bin', limit: 0 }, 'INVALID_ARGUMENT', /limit/],
    [{ index: 'c_bin', limit: 1.5 }, 'INVALID_ARGUMENT', /limit/],
    [{ index: 'c_bin', limit: '10' }, 'INVALID_ARGUMENT', /limit/],
    [{ index: 'c_bin', reverse: 'yes' }, 'INVALID_ARGUMENT', /reverse/],
    [{ index: 'c_bin', planOffset: 0.5 }, 'INVALID_ARGUMENT', /planOffset/],
    [{ index: 'c_bin', continuation: 'nonsense' }, 'INVALID_CONTINUATION', /continuation/],
    [{ index: 'c_bin', continuation: '' }, 'INVALID_CONTINUATION', /continuation/],
  ])('for %o', async (query, code, message) => {
    // With every node stopped, a query that got as far as planning would fail differently.
    const cluster = await openInMemory({ nodes: 1, ringSize: 8 });
    await stopAll(cluster, ['n1']);
    const bucket = cluster.bucket('things');
    await failure(bucket.query(query), code, message);
    await failure((async () => collect(bucket.stream(query)))(), code, message);
  });

  test('for allowPartial on a stream, which could not say what it missed', async () => {
    const bucket = (await smallCluster()).bucket('things');
    const read = async () => collect(bucket.stream({ index: '$key', allowPartial: true }));
    await failure(read(), 'INVALID_ARGUMENT', /allowPartial/);
  });
});

describe('a continuation is refused', () => {
  const query = { index: 'colour_bin', gte: 'b' };
  async function firstPage() {
    const cluster = await smallCluster();
    const bucket = cluster.bucket('things');
    await load(bucket, sampleObjects(10));
    return { cluster, bucket, continuation: (await bucket.query({ ...query, limit: 3 })).continuation };
  }

  test('when any character is changed, cut off or added', async () => {
    const { bucket, continuation } = await firstPage();
    const damaged = Array.from(continuation).flatMap((character, at) => [
      continuation.slice(0, at) + (character === 'A' ? 'B' : 'A') + continuation.slice(at + 1),
      continuation.slice(0, at),
    ]);
    for (const text of [...damaged, `${continuation}A`, `${continuation}!`]) {
      await failure(bucket.query({ ...query, continuation: text }), 'INVALID_CONTINUATION');
    }
  });

  test('by any other query, bucket or bucket type', async () => {
    const { cluster, bucket, continuation } = await firstPage();
    for (const change of [{ index: 'tag_bin' }, { gte: 'a' }, { lt: 'z' }, { reverse: true }, { termRegex: 'e' }]) {
      await failure(bucket.query({ ...query, ...change, continuation }), 'INVALID_CONTINUATION');
    }
    await cluster.createBucketType('other', { allowMult: false });
    for (const other of [cluster.bucket('other'), cluster.bucket('things', { type: 'other' })]) {
      await failure(other.query({ ...query, continuation }), 'INVALID_CONTINUATION');
    }
  });
});

describe('the cluster refuses', () => {
  test.each([
    [undefined, /options|dir/],
    [{}, /dir.*memory/],
    [{ dir: '' }, /dir/],
    [{ memory: true, ringsize: 8 }, /ringsize/],
    [{ memory: true, ringSize: 48 }, /ringSize/],
    [{ memory: true, ringSize: 4 }, /ringSize/],
    [{ memory: true, ringSize: 2048 }, /ringSize/],
    [{ memory: true, nodes: 0 }, /nodes/],
    [{ memory: true, nodes: [] }, /nodes/],
    [{ memory: true, nodes: ['a', 'a'] }, /nodes/],
    [{ memory: true, nodes: ['../a'] }, /node/],
    [{ memory: true, owners: ['a', 'b', 'c'] }, /owners/],
    [{ memory: true, owners: [...'abcdefgh'], ringSize: 16 }, /owners/],
    [{ memory: true, consistency: 'strong' }, /consistency/],
    [{ memory: true, timeoutMs: 0 }, /timeoutMs/],
  ])('to open with %j', (options, message) => failure(openCluster(options), 'INVALID_ARGUMENT', message));

  test.each([
    ['', {}, /bucket/],
    ['\ud800', {}, /bucket/],
    ['things', { type: 'unknown' }, /unknown/],
    ['things', { encoding: 'xml' }, /encoding/],
    ['things', { indexes: { c_bin: 'x' } }, /indexes/],
    ['things', { nVal: 3 }, /nVal/],
  ])('the bucket %j with %j', async (name, options, message) => {
    const cluster = await smallCluster();
    await failure((async () => cluster.bucket(name, options).put('k', 1))(), 'INVALID_ARGUMENT', message);
    expect(await cluster.listBuckets()).toEqual([]);
  });

  test.each([
    [{ nVal: 3 }, /allowMult/],
    [{ allowMult: false, nVal: 0 }, /nVal/],
    [{ allowMult: false, nVal: 9 }, /nVal/],
    [{ allowMult: false, nVal: 2, w: 3 }, /\bw\b/],
    [{ allowMult: false, n_val: 3 }, /n_val/],
  ])('a bucket type with %j', async (props, message) => {
    const cluster = await smallCluster();
    await failure(cluster.createBucketType('bad', props), 'INVALID_ARGUMENT', message);
    await failure(cluster.updateBucketType('bad', { w: 1 }), 'INVALID_ARGUMENT', /bad/);
  });

  test.each([{ w: 4 }, { allowMult: 1 }, { colour: 'red' }])('the bucket props %j', async (props) => {
    const bucket = (await smallCluster()).bucket('things');
    const before = await bucket.props();
    await failure(bucket.setProps({ r: 3, ...props }), 'INVALID_ARGUMENT', Object.keys(props)[0]);
    expect(await bucket.props()).toEqual(before);
  });

  test.each(['stop', 'start'])('to %s an unknown node', async (method) => {
    await failure((await smallCluster())[method]('n9'), 'INVALID_ARGUMENT', /n9/);
  });
});
