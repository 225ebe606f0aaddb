import { describe, expect, test } from 'vitest';
import { stopAll } from '../support/clusters.js';
import { JSON_BODY, partsOf, start, TEXT } from './http-support.js';

const K = '/buckets/b/keys/k';
const MULTI = `/types/multi${K}`;
const bytes = (text) => Buffer.from(text, 'latin1');

describe('objects', () => {
  test('what HTTP writes, the library and the other protocol read', async () => {
    const { cluster, service, call, put } = await start();
    const link = '</buckets/a%2Cb/keys/x>; riaktag="friend"';
    const headers = {
      'content-type': 'text/plain; charset=latin1',
      'content-encoding': 'gzip',
      'X-Riak-Meta-Seen': 'twice',
      'X-Riak-Meta-Raw': '\xff',
      'x-riak-index-t_bin': 'a,b,  c,\xa0d',
      'x-riak-index-$key': 'dropped',
      link: `${link}, </buckets/b>; rel="up"`,
    };
    expect((await put(K, bytes('\0\xff'), headers)).status).toBe(204);

    const stored = await cluster.bucket('b', { encoding: 'buffer', binary: true }).get('k');
    expect(stored).toMatchObject({ value: bytes('\0\xff'), contentType: 'text/plain; charset=latin1' });
    expect(stored.meta).toEqual({ 'X-Riak-Meta-Seen': 'twice' });
    expect(stored.indexes).toEqual({ t_bin: [bytes(' c,\xa0d'), bytes('a,b')] });
    const { siblings } = await service.fetch({ bucket: bytes('b'), key: bytes('k') });
    expect(siblings[0]).toMatchObject({ contentType: bytes('text/plain'), charset: bytes('latin1') });
    expect(siblings[0].links).toEqual([{ bucket: bytes('a,b'), key: bytes('x'), tag: bytes('friend') }]);
    const read = await call(`GET ${K}`);
    expect(read.bytes).toEqual(bytes('\0\xff'));
    expect(read.headers).toMatchObject({
      'content-type': headers['content-type'],
      'content-encoding': 'gzip',
      'x-riak-meta-seen': 'twice',
      'x-riak-meta-raw': '\xff',
      link: headers.link,
    });
  });

  test('what the library writes, HTTP reads', async () => {
    const { cluster, call } = await start();
    await cluster.bucket('é').put('a b', { n: 1 }, { meta: { hull: 'oak' }, indexes: { n_int: [10n ** 20n, -1] } });
    const read = await call('GET /buckets/%C3%A9/keys/a+b');
    expect(read.json()).toEqual({ n: 1 });
    expect(read.headers).toMatchObject({
      'content-type': 'application/json',
      'x-riak-meta-hull': 'oak',
      'x-riak-index-n_int': '-1, 100000000000000000000',
    });
  });

  test('no index header is dropped, however many there are', async () => {
    const { cluster, put } = await start();
    await put(K, 'v', { 'x-riak-index-n_int': Array.from({ length: 3000 }, (_, at) => String(at)) });
    expect((await cluster.bucket('b', { encoding: 'utf8' }).get('k')).indexes.n_int).toHaveLength(3000);
  });

  test.each(['/buckets/b/keys', '/types/multi/buckets/b/keys', '/riak/b'])('POST %s makes a key', async (path) => {
    const { call } = await start();
    const { status, headers, text } = await call(`POST ${path}?returnbody=true`, TEXT, 'made');
    expect([status, text]).toEqual([201, 'made']);
    expect(headers.location).toMatch(new RegExp(`^${path}/[0-9A-Za-z]{27}$`));
    expect((await call(`GET ${headers.location}`)).text).toBe('made');
  });

  test('siblings are listed, picked by vtag, sent as parts and resolved', async () => {
    const { call, put } = await start();
    await put(MULTI, 'one', { 'x-riak-index-t_bin': 'a, b' });
    const both = await put(`${MULTI}?returnbody=true`, 'two');
    const [title, first, second] = both.text.split('\n');
    expect([both.status, title]).toEqual([300, 'Siblings:']);
    expect((await call(`GET ${MULTI}?vtag=${second}`)).text).toBe('two');
    expect((await call(`GET ${MULTI}?vtag=none`)).status).toBe(404);
    const parts = partsOf(await call(`GET ${MULTI}`, { accept: 'multipart/mixed, */*;q=0.5' }));
    expect(parts.map(({ body }) => body)).toEqual(['one', 'two']);
    expect(parts[0].head).toEqual(
      expect.arrayContaining([`Etag: ${first}`, 'x-riak-index-t_bin: a', 'x-riak-index-t_bin: b']),
    );
    await put(MULTI, 'merged', { 'x-riak-vclock': both.headers['x-riak-vclock'] });
    expect((await call(`GET ${MULTI}`)).text).toBe('merged');
  });

  test("another key's vclock replaces no sibling", async () => {
    const { call, put } = await start();
    await put(MULTI, 'kept');
    const foreign = { 'x-riak-vclock': (await put(`${MULTI}2?returnbody=true`, 'v')).headers['x-riak-vclock'] };
    expect((await put(MULTI, 'added', foreign)).status).toBe(204);
    expect((await call(`DELETE ${MULTI}`, foreign)).status).toBe(400);
    expect((await call(`GET ${MULTI}`)).status).toBe(300);
  });

  test('Accept must allow the stored type', async () => {
    const { call, put } = await start();
    await put(K, 'v');
    const statusFor = async (accept) => (await call(`GET ${K}`, { accept })).status;
    const accepts = ['text/*', 'image/png, */*;q=0.1', 'image/png', 'text/plain;q=0, */*'];
    expect(await Promise.all(accepts.map(statusFor))).toEqual([200, 200, 406, 406]);
  });

  test('unmet quorums are named', async () => {
    const { cluster, call, put } = await start();
    await put(`${K}?w=all`, 'v');
    const { preflist } = (await call(`GET ${K}/preflist`)).json();
    const expected = cluster.bucket('b').preflist('k');
    expect(preflist).toEqual(expected.map(({ vnode, node, primary }) => ({ partition: vnode, node, primary })));
    await stopAll(cluster, [preflist[0].node, preflist[1].node]);
    expect(await call(`GET ${K}?pr=2`)).toMatchObject({ status: 503, text: 'PR-value unsatisfied: 1/2\n' });
    expect(await put(`${K}?pw=all`, 'v')).toMatchObject({ status: 503, text: 'PW-value unsatisfied: 1/3\n' });
    expect(await put(`${K}?dw=3`, 'v')).toMatchObject({ status: 503, text: 'DW-value unsatisfied: 2/3\n' });
    expect((await call(`GET ${K}`)).text).toBe('v');
  });

  test('bad requests get Riak’s words, and store nothing', async () => {
    const { call } = await start();
    const faults = { ...TEXT, 'x-riak-index-_bin': 'x', 'x-riak-index-n_int': '1e3' };
    for (const [line, headers, status, text] of [
      [`PUT ${K}`, {}, 400, 'Missing Content-Type request header'],
      [`PUT ${K}`, faults, 400, "Unknown field type for field: '_bin'.\nCould not parse field 'n_int', value '1e3'.\n"],
      [`PUT ${K}?dw=4`, TEXT, 400, 'Specified w/dw/pw/node_confirms values invalid for bucket n value of 3\n'],
      [`PUT ${K}?w=most`, TEXT, 400, 'w query parameter must be an integer'],
      [`PUT ${K}`, { ...TEXT, 'x-riak-vclock': 'AAAA' }, 400, 'Invalid vclock'],
      [`PUT ${K}`, { ...TEXT, link: 'elsewhere' }, 400, 'Invalid Link header'],
      [`PUT ${K}`, { ...TEXT, 'x-riak-index-t_bin': 'x'.repeat(9000) }, 413, 'termBytesMax'],
      [`PUT /types/none${K}`, TEXT, 404, 'Unknown bucket type: none'],
      ['PUT /buckets//keys/k', TEXT, 400, 'Bucket cannot be zero-length'],
      [`PATCH ${K}`, TEXT, 405, 'GET, HEAD, PUT, POST, DELETE'],
      [`GET ${K}?notfound_ok=perhaps`, {}, 400, 'notfound_ok query parameter must be true or false'],
      [`GET ${K}`, {}, 404, 'not found\n'],
    ]) {
      expect(await call(line, headers), line).toMatchObject({ status, text: expect.stringContaining(text) });
    }
  });
});

describe('conditions', () => {
  const race = async (write) => (await Promise.all([0, 1, 2, 3, 4].map(write))).map(({ status }) => status).sort();

  test.each([K, MULTI])('of writers that race on %s, exactly one wins', async (path) => {
    const { call, put } = await start();
    expect(await race(() => put(path, 'v', { 'if-none-match': '*' }))).toEqual([204, 412, 412, 412, 412]);
    const { etag } = (await call(`GET ${path}`)).headers;
    expect(await race(() => put(path, 'v', { 'if-match': etag }))).toEqual([204, 412, 412, 412, 412]);
    const vclock = (await call(`GET ${path}`)).headers['x-riak-vclock'];
    expect(await race(() => put(path, 'v', { 'x-riak-if-not-modified': vclock }))).toEqual([204, 409, 409, 409, 409]);
  });

  test('a write that lands between the check and the put is not overwritten', async () => {
    const { service, call, put } = await start();
    const { etag } = (await put(`${K}?returnbody=true`, 'old')).headers;
    const store = service.store.bind(service);
    service.store = async (...given) => {
      service.store = store;
      await put(K, 'between');
      return store(...given);
    };
    expect((await put(K, 'late', { 'if-match': etag })).status).toBe(412);
    expect((await call(`GET ${K}`)).text).toBe('between');
  });

  test('If-Match: * needs an object, and keeps siblings that the writer has not seen', async () => {
    const { call, put } = await start();
    expect((await put(MULTI, 'v', { 'if-match': '*' })).status).toBe(412);
    await put(MULTI, 'unseen');
    expect((await put(MULTI, 'v', { 'if-match': '*' })).status).toBe(204);
    expect((await call(`GET ${MULTI}`)).status).toBe(300);
  });

  test('reads and deletes honour them too', async () => {
    const { call, put } = await start();
    const { headers } = await put(`${K}?returnbody=true`, 'v');
    const past = new Date(0).toUTCString();
    for (const [method, given, status] of [
      ['GET', { 'if-none-match': `"x", W/${headers.etag}` }, 304],
      ['GET', { 'if-modified-since': headers['last-modified'] }, 304],
      ['GET', { 'if-modified-since': past }, 200],
      ['DELETE', { 'if-unmodified-since': past }, 412],
      ['DELETE', { 'if-match': '"x"' }, 412],
      ['DELETE', { 'if-match': headers.etag }, 204],
      ['DELETE', {}, 404],
      ['DELETE', { 'x-riak-vclock': headers['x-riak-vclock'] }, 204],
    ]) {
      expect((await call(`${method} ${K}`, given)).status, JSON.stringify(given)).toBe(status);
    }
  });
});

describe('props and stats', () => {
  test('props merge, reach the store, read back as set, and reset', async () => {
    const { cluster, call } = await start();
    const path = '/types/multi/buckets/b/props';
    const set = async (where, props) => (await call(`PUT ${where}`, JSON_BODY, JSON.stringify({ props }))).status;
    const read = async () => (await call(`GET ${path}`)).json().props;
    expect(await set('/types/multi/props', { w: 'all', notfound_ok: false })).toBe(204);
    const inherited = await read();
    expect(inherited).toMatchObject({ name: 'b', w: 'all', r: 'quorum', notfound_ok: false, dvv_enabled: true });
    expect([await set(path, { n_val: 2, r: 1 }), await set(path, { colour: 'red' })]).toEqual([204, 204]);
    expect(await read()).toEqual({ ...inherited, n_val: 2, r: 1, colour: 'red' });
    expect((await cluster.bucket('b', { type: 'multi' }).props()).nVal).toBe(2);

    expect(await set(path, { n_val: 99, colour: 'blue' })).toBe(400);
    expect(await set(path, { last_write_wins: true })).toBe(400);
    expect(await set(path, { datatype: 'map' })).toBe(501);
    expect(await set('/types/default/props', { n_val: 2 })).toBe(400);
    expect((await call(`PUT ${path}`, TEXT, '{"props":{}}')).status).toBe(415);
    expect((await read()).colour).toBe('red');

    await call(`DELETE ${path}`);
    expect(await read()).toEqual(inherited);
    expect(await set(path, inherited)).toBe(204);
  });

  test('stats count what was asked', async () => {
    const { call, put } = await start();
    await put(K, 'v');
    await call(`GET ${K}`);
    await call(`GET ${K}`);
    const stats = await call('GET /stats', { accept: 'text/plain' });
    expect(stats.text).toContain('\n    "nodename"');
    expect(stats.json()).toMatchObject({ node_gets: 2, node_puts_total: 1, ring_num_partitions: 8 });
  });
});
