// The client against Riak's own bytes, and against what Riak does that a ringdex server does not.
import { connect } from 'ringdex/client';
import { describe, expect, test } from 'vitest';
import { encodeFrame } from '../../lib/riak/pb/schema.js';
import { openInMemory } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { all, connected, mockRiak, recorded, refusal, INTERNAL_METHODS } from './client-scene.js';

const bytes = (text) => Buffer.from(text);
const DONE = recorded('Index', { key: 'none', stream: true });
const FOUND = recorded('Get', { key: 'ada' });
const MISSING = recorded('Get', { key: 'nobody' });
const STORED = recorded('Put', { key: 'cy' });
const TOMBSTONE = { value: bytes(''), deleted: true, lastMod: 9 };

async function boats(respond, options = {}) {
  const mock = await mockRiak(respond);
  const riak = await connected(mock.url);
  return { ...mock, riak, bucket: riak.bucket('boats', { encoding: 'utf8', ...options }) };
}

/** Pages sorted keys as Riak does: a full page has a continuation, whether or not more follow. */
function keyPage(keys, { continuation, maxResults }) {
  const after = continuation ? Buffer.from(continuation, 'base64').subarray(6).toString() : '';
  const page = keys.filter((key) => key > after).slice(0, maxResults);
  const end = { done: true, continuation: page.length === maxResults ? bytes('more') : undefined };
  return Buffer.concat([encodeFrame('IndexReply', { keys: page.map(bytes) }), encodeFrame('IndexReply', end)]);
}

describe('recorded replies', () => {
  test('an object, arriving a byte at a time', async () => {
    const { bucket } = await boats(async (_, socket) => {
      socket.setNoDelay();
      for (const byte of FOUND)
        await new Promise((resolve) => socket.write(Buffer.of(byte), () => setImmediate(resolve)));
    });
    expect(await bucket.get('ada')).toMatchObject({
      key: 'ada',
      value: 'sloop',
      contentType: 'text/plain',
      meta: { hull: 'oak' },
      indexes: { feet_int: [31], port_bin: ['Leith, east', 'Oban'] },
      lastModified: 1_798_724_303_889,
    });
  });

  test('a missing key, and a delete', async () => {
    const { bucket } = await boats(({ name }) => (name === 'Get' ? MISSING : recorded('Delete', { key: 'ada' })));
    expect(await bucket.get('nobody')).toBeUndefined();
    expect(await bucket.delete('ada')).toBeUndefined();
  });

  test("siblings, whose context goes back as Riak's clock", async () => {
    const twin = recorded('Get', { key: 'twin' });
    const { bucket, requests } = await boats(({ name }) => (name === 'Get' ? twin : STORED), { type: 'plain' });
    const object = await bucket.get('twin');
    expect(object.siblings.map(({ value, indexes }) => [value, indexes])).toEqual([
      ['a', { v_bin: ['a'] }],
      ['b', { v_bin: ['b'] }],
    ]);
    expect(object.indexes).toEqual({ v_bin: ['a', 'b'] });
    expect(() => object.value).toThrow(/2 siblings/);
    await bucket.put('twin', 'c', { context: object.context, indexes: {}, w: 'all' });
    expect(requests[1]).toMatchObject({ type: 'plain', w: 4294967292, vclock: twin.subarray(-35).toString('latin1') });
  });

  test('a range, resumed with the very continuation that Riak gave', async () => {
    const first = recorded('Index', { max_results: 2 });
    const rest = recorded('Index', { continuation: '{{continuation}}' });
    const { bucket, requests } = await boats(({ continuation }) => (continuation ? rest : first));
    expect((await bucket.query({ index: 'Port_bin', gte: 'A', lte: 'Ø' })).rows).toEqual([
      { term: 'Leith, east', key: 'ada' },
      { term: 'Oban', key: 'ada' },
      { term: 'Oban', key: 'bo' },
      { term: 'Ålesund', key: 'cy' },
    ]);
    expect(requests[0]).toMatchObject({ index: 'port_bin', qtype: 1, rangeMin: 'A', returnTerms: true });
    expect(requests[0].paginationSort).toBe(true);
    expect(requests[1].continuation).toBe('g2gCbQAAAARPYmFubQAAAANhZGE=');
    expect(first.includes(requests[1].continuation)).toBe(true);
  });

  test('eq, for which Riak sends no terms', async () => {
    const { bucket } = await boats(() => recorded('Index', { key: 'Oban', stream: true }));
    expect(await all(bucket.stream({ index: 'port_bin', eq: 'Oban' }))).toEqual([
      { term: 'Oban', key: 'ada' },
      { term: 'Oban', key: 'bo' },
    ]);
  });

  test('integers of any size, and bounds that Riak could misplace', async () => {
    const { bucket, requests } = await boats(() => Buffer.concat([recorded('Index', { pagination_sort: true }), DONE]));
    const terms = async (bounds) => (await bucket.query({ index: 'feet_int', ...bounds })).rows.map(({ term }) => term);
    expect(await terms({})).toEqual([-123456, 31, 123456789012345678901234567890n]);
    expect(await terms({ gt: -123456, lt: 32 })).toEqual([31]);
    expect(requests[1]).toMatchObject({ rangeMin: '-123455', rangeMax: '31' });
    expect(await terms({ gte: -(2n ** 63n), lte: -(2n ** 60n) })).toEqual([]);
    expect(requests[2]).toMatchObject({ rangeMin: requests[0].rangeMin, rangeMax: '-9007199254740991' });
  });

  test.each([
    [recorded('Get', { r: 9 }), 'INVALID_ARGUMENT', /nVal/, 'not-applied'],
    [recorded('Get', { type: 'nosuch' }), 'INVALID_ARGUMENT', /bucket type/, 'not-applied'],
    [recorded('Put', { key: 'bad' }), 'INVALID_ARGUMENT', /mast_foo/, 'not-applied'],
    [refusal('{pw_val_unsatisfied,2,1}'), 'QUORUM_UNMET', /too few/, 'unknown'],
    [refusal('{too_large,60000000}'), 'LIMIT_EXCEEDED', /too_large/, 'unknown'],
    [refusal('timeout'), 'TIMEOUT', /timed out/, 'unknown'],
    [refusal('surprise'), 'ABORTED', /surprise/, 'unknown'],
  ])('error %#', async (reply, code, message, outcome) => {
    const { bucket, requests } = await boats(() => reply);
    expect((await failure(bucket.put('k', 'v'), code, message)).outcome).toBe(outcome);
    expect(requests).toHaveLength(1);
  });
});

describe("Riak's habits", () => {
  test('tombstones are no siblings, and the oldest sibling comes first', async () => {
    const live = [{ value: bytes('new'), lastMod: 5 }, TOMBSTONE, { value: bytes('old'), lastMod: 4 }];
    const contents = { three: live, two: live.slice(0, 2), dead: [TOMBSTONE, TOMBSTONE] };
    const { bucket } = await boats(({ key }) =>
      encodeFrame('GetReply', { content: contents[key], vclock: bytes('v') }),
    );
    const [three, two, dead] = await bucket.getMany(['three', 'two', 'dead']);
    expect(three.siblings.map(({ value }) => value)).toEqual(['old', 'new']);
    expect(two.value).toBe('new');
    expect(dead).toBeUndefined();
  });

  test.each(['$key', '$bucket'])('%s leaves out deleted keys, and its pages stay full', async (index) => {
    const keys = ['a', 'b-dead', 'c-dead', 'd-dead', 'e', 'f', 'g', 'h-dead'];
    const { bucket } = await boats((request) => {
      if (request.name === 'Index') return keyPage(keys, request);
      return request.key.endsWith('dead') ? MISSING : FOUND;
    });
    const first = await bucket.query({ index, limit: 2 });
    const second = await bucket.query({ index, limit: 2, continuation: first.continuation });
    expect([first.keys, second.keys, second.continuation]).toEqual([['a', 'e'], ['f', 'g'], undefined]);
  });

  test('a full last page gives no continuation, and a pattern is never sent', async () => {
    const { bucket, requests } = await boats((request) => keyPage(['a', 'b'], request));
    expect(await bucket.query({ index: 'x_bin', eq: 'é', limit: 2, termRegex: '^.$' })).toEqual({
      rows: [
        { term: 'é', key: 'a' },
        { term: 'é', key: 'b' },
      ],
      keys: ['a', 'b'],
    });
    expect(requests.map(({ termRegex }) => termRegex)).toEqual([undefined]);
  });

  test('rows out of order, or an error after some, fail the query', async () => {
    const unsorted = await boats(() => Buffer.concat([recorded('Index', { index: '$bucket' }), DONE]));
    await failure(unsorted.bucket.query({ index: '$bucket' }), 'CORRUPT', /out of order/);
    const some = recorded('Index', { key: 'Oban' });
    const cut = await boats(() => Buffer.concat([some, refusal('{error,insufficient_vnodes_available}')]));
    await failure(cut.bucket.query({ index: 'port_bin', eq: 'Oban' }), 'COVERAGE_INCOMPLETE');
  });

  test.each(['consistent', 'writeOnce'])('a %s type is refused entries, which it would not index', async (prop) => {
    const props = encodeFrame('GetPropsReply', { props: { [prop]: true } });
    const { bucket, requests } = await boats(({ name }) => (name === 'Put' ? STORED : props), { type: 'special' });
    await failure(bucket.put('k', 'v', { indexes: { a_bin: 'a' } }), 'UNSUPPORTED', /does not index/);
    await failure(bucket.query({ index: 'a_bin' }), 'UNSUPPORTED', /does not index/);
    await bucket.put('k', 'v');
    expect(requests.map(({ name }) => name)).toEqual(['GetProps', 'GetProps', 'Put']);
  });

  test("a put's context does not cover the siblings that it left", async () => {
    const siblings = Buffer.from(recorded('Get', { key: 'twin' })).fill(12, 4, 5);
    const { bucket, requests } = await boats(({ name }) => (name === 'Put' ? siblings : MISSING));
    const { context } = await bucket.put('twin', 'b');
    await bucket.put('twin', 'c', { context, indexes: {} });
    expect(requests[1].vclock).toBeUndefined();
    await failure(bucket.delete('twin', { context }), 'CONFLICT', /get the key first/);
  });
});

describe('what Riak cannot do', () => {
  test('options and terms are refused before anything is sent', async () => {
    const { bucket, riak, requests } = await boats(() => STORED);
    const queries = [
      'and',
      'or',
      'not',
      'filter',
      'values',
      'metadata',
      'distinct',
      'partitions',
      'keys',
      'order',
      'reverse',
      'allowPartial',
      'planOffset',
      'via',
      'recordsPerSecond',
      'within',
      'near',
      'meters',
      'contains',
    ].map((name) => ({ [name]: true }));
    for (const options of [...queries, { consistency: 'current' }, { index: 'place_geo' }, { index: 'é_bin' }]) {
      await failure(bucket.query({ index: 'a_bin', ...options }), 'UNSUPPORTED');
      await failure(bucket.stream({ index: 'a_bin', ...options }).next(), 'UNSUPPORTED');
    }
    const terms = [{ place_geo: {} }, { é_bin: 'a' }, { n_int: -(2n ** 53n) }, { n_int: [1, 10n ** 301n] }];
    const puts = [{ ttlMs: 1 }, { if: {} }, { ifAbsent: true }, { ifUnchanged: undefined }, { via: 'n1' }];
    for (const options of [...puts, ...terms.map((indexes) => ({ indexes }))]) {
      expect((await failure(bucket.put('k', 'v', options), 'UNSUPPORTED')).outcome).toBe('not-applied');
      await failure(bucket.putMany([{ key: 'k', value: 'v', ...options }]), 'UNSUPPORTED');
    }
    await failure(bucket.delete('k', { ifUnchanged: 'x' }), 'UNSUPPORTED');
    await failure(bucket.get('k', { consistency: 'current' }), 'UNSUPPORTED');
    expect(() => riak.bucket('b', { quota: {} })).toThrow(/quota .* not supported/);
    expect(requests).toEqual([]);
  });

  test('every other method of the embedded store is refused', async () => {
    const { bucket, riak } = await boats(() => STORED);
    const cluster = await openInMemory();
    const portable = [
      'constructor',
      'put',
      'get',
      'delete',
      'getMany',
      'putMany',
      'query',
      'stream',
      'bucket',
      'close',
    ];
    for (const [remote, embedded] of [
      [bucket, cluster.bucket('b')],
      [riak, cluster],
    ]) {
      const members = Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(embedded)));
      const others = members.filter(
        ([name, { value }]) =>
          typeof value === 'function' && !portable.includes(name) && !INTERNAL_METHODS.includes(name),
      );
      expect(others.length).toBeGreaterThan(3);
      for (const [name] of others) await failure((async () => remote[name]())(), 'UNSUPPORTED', name);
    }
  });

  test('connect wants eventual consistency spelt out, and a plain address', async () => {
    const { url } = await mockRiak(() => {});
    await failure(connect(url), 'INVALID_ARGUMENT', /needs consistency/);
    await failure(connect(url, { consistency: 'current' }), 'UNSUPPORTED');
    await failure(connect(url, { consistency: 'eventual', poolSize: 0 }), 'INVALID_ARGUMENT', /poolSize/);
    for (const address of [[], 7, url.replace('riak', 'http'), `${url}/bucket`, `${url}00`, `${url},`]) {
      await failure(connect(address, { consistency: 'eventual' }), 'INVALID_ARGUMENT', /address/);
    }
    const { message } = await failure(connect(url.replace('//', '//ann:secret@'), {}), 'UNSUPPORTED');
    expect(message).not.toContain('secret');
  });
});
