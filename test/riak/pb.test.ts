import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { limits } from '../../lib/util/limits.js';
import { QUORUM_CODES } from '../../lib/riak/pb/schema.js';
import { primariesOf, stopAll } from '../support/clusters.js';
import { dial, frameOf, rawFrame, servedOverPb } from './pb-support.js';

const ada = { bucket: 'boats', key: 'ada' };
const content = { value: 'sloop' };
const ports = { bucket: 'boats', index: 'port_bin', qtype: 1, rangeMin: 'a', rangeMax: 'z' };

test('errors, props and bare replies are the very bytes that Riak sent', async () => {
  const { client } = await servedOverPb();
  const lines = readFileSync(new URL('../fixtures/riak/exchanges.jsonl', import.meta.url), 'utf8');
  const camelCase = (line) =>
    line.replace(/"\w+":/g, (name) => name.replace(/_(\w)/g, (_, next) => next.toUpperCase()));
  const steps = lines
    .trim()
    .split('\n')
    .map((line) => JSON.parse(camelCase(line)))
    .filter((step) => step.pb && [0, 2, 14, 20, 22, 30].includes(step.expect.code));
  await client.ask('Put', { ...ada, content });
  await client.ask('Put', { ...ada, key: 'bo', content });
  const { vclock } = await client.ask('Get', ada);
  expect(steps).toHaveLength(19);
  for (const { pb, message, riakFrames } of steps) {
    client.socket.write(pb === '200' ? rawFrame(200) : frameOf(pb, { ...message, vclock: message?.vclock && vclock }));
    const { code, body } = await client.nextFrame();
    expect([pb, message, rawFrame(code, body).toString('hex')]).toEqual([pb, message, riakFrames[0]]);
  }
});

describe('objects', () => {
  test('every part of a content reads back, whatever its bytes', async () => {
    const { client } = await servedOverPb();
    const place = { type: 'plain', bucket: '\xff\x00b', key: '\xfe\x00k' };
    const sent = {
      value: '\x00\xff\x80',
      contentType: 'text/plain',
      charset: 'latin1',
      contentEncoding: 'gzip',
      links: [{ bucket: 'b', key: '\xff', tag: 'next' }],
      usermeta: [
        { key: 'hull', value: 'oak' },
        { key: 'raw', value: '\xff' },
      ],
      indexes: [
        { key: 'feet_int', value: '-123456789012345678901234567890' },
        { key: 'port_bin', value: '\xff, x' },
      ],
    };
    const before = Math.floor(Date.now() / 1000);
    const stored = await client.ask('Put', { ...place, content: sent, returnBody: true });
    const fetched = await client.ask('Get', place);
    expect(fetched.content).toMatchObject([{ ...sent, vtag: expect.stringMatching(/^\w+$/) }]);
    expect(fetched.content[0].lastMod - before).toBeOneOf([0, 1, 2, 3, 4, 5]);
    expect(stored).toEqual({ ...fetched, name: 'PutReply' });
    expect((await client.ask('Get', { ...place, head: true })).content).toEqual([{ ...fetched.content[0], value: '' }]);
    const unchanged = await client.ask('Get', { ...place, ifModified: fetched.vclock });
    expect(unchanged).toEqual({ name: 'GetReply', content: [], unchanged: true });
    expect(await client.ask('Get', { ...place, ifModified: 'stale' })).toEqual(fetched);
  });

  test('entries are normalised, and the library reads what was put', async () => {
    const { client, cluster } = await servedOverPb();
    const indexes = ['007', '+7', '-1'].map((value) => ({ key: 'Feet_INT', value }));
    const { key } = await client.ask('Put', {
      bucket: 'boats',
      content: { value: '{"a":1}', contentType: 'application/json', indexes: [...indexes, { key: 'port_bin' }] },
    });
    const object = await cluster.bucket('boats').get(key);
    expect([object.value, object.indexes]).toEqual([{ a: 1 }, { feet_int: [-1, 7], port_bin: [''] }]);
  });

  test('a put of a tombstone deletes, and the key leaves every listing at once', async () => {
    const { client } = await servedOverPb();
    const { vclock } = await client.ask('Put', { ...ada, content, returnHead: true });
    await client.ask('Put', { ...ada, vclock, content: { value: '', deleted: true } });
    expect(await client.ask('Get', { ...ada, deletedvclock: true })).toEqual({ name: 'GetReply', content: [] });
    expect(await client.stream('ListKeys', ada)).toEqual([{ name: 'ListKeysReply', keys: [], done: true }]);
    expect(await client.ask('ListBuckets')).toEqual({ name: 'ListBucketsReply', buckets: [] });
  });

  test('with primaries down, only a sloppy quorum is met', async () => {
    const { client, cluster } = await servedOverPb();
    await stopAll(cluster, [...new Set(primariesOf(cluster.bucket('boats'), 'ada'))].slice(0, 2));
    expect((await client.ask('Put', { ...ada, content, nVal: 2 })).name).toBe('PutReply');
    expect((await client.ask('Put', { ...ada, content, sloppyQuorum: false })).errmsg).toBe('{pw_val_unsatisfied,2,1}');
    expect((await client.ask('Get', { ...ada, pr: QUORUM_CODES.all })).errmsg).toBe('{pr_val_unsatisfied,3,1}');
    expect((await client.ask('Get', { ...ada, r: 1, sloppyQuorum: false })).content).toMatchObject([content]);
  });

  test("limits are refused in Riak's words", async () => {
    const { client } = await servedOverPb();
    const twin = { ...ada, type: 'plain', content };
    for (let count = 0; count < limits.siblingsMax; count++) await client.ask('Put', twin);
    expect((await client.ask('Put', twin)).errmsg).toBe('{too_many_siblings,101}');
    const value = Buffer.alloc(limits.valueBytesMax + 1);
    expect((await client.ask('Put', { ...ada, content: { value } })).errmsg).toBe(`{too_large,${value.length}}`);
  });
});

describe('queries', () => {
  test('streamed, gathered and paged answers agree over several batches', async () => {
    const { client } = await servedOverPb();
    const terms = Array.from({ length: 1250 }, (_, at) => `p${String(at).padStart(4, '0')}`);
    const indexes = terms.map((value) => ({ key: 'port_bin', value }));
    for (const key of ['bo', 'ada']) await client.ask('Put', { ...ada, key, content: { ...content, indexes } });
    const rows = terms.flatMap((key) => ['ada', 'bo'].map((value) => ({ key, value })));
    const query = { ...ports, returnTerms: true };

    expect(await client.ask('Index', query)).toEqual({ name: 'IndexReply', keys: [], results: rows });
    expect((await client.ask('Index', { ...ports, maxResults: 0 })).keys).toEqual(rows.map(({ value }) => value));
    const frames = await client.stream('Index', { ...query, stream: true });
    expect(frames.length).toBeGreaterThan(2);
    expect(frames.flatMap(({ results }) => results)).toEqual(rows);
    expect(frames.at(-1)).toEqual({ name: 'IndexReply', keys: [], results: [], done: true });

    const pages = [await client.ask('Index', { ...query, maxResults: 1250 })];
    while (pages.at(-1).continuation) {
      pages.push(await client.ask('Index', { ...query, maxResults: 1250, continuation: pages.at(-1).continuation }));
    }
    expect(pages.map(({ results }) => results)).toEqual([rows.slice(0, 1250), rows.slice(1250), []]);
  });

  test('a fault ends a stream with an error frame, and the connection goes on', async () => {
    const { client, cluster } = await servedOverPb();
    const held = cluster.faults.hold({ kind: 'scan' });
    expect(await client.stream('Index', { ...ports, stream: true, timeout: 20 })).toEqual([
      { name: 'Error', errmsg: '{error,timeout}', errcode: 0 },
    ]);
    held.heal();
    await stopAll(cluster, primariesOf(cluster.bucket('boats'), 'ada'));
    expect((await client.ask('Index', ports)).errmsg).toBe('{error,insufficient_vnodes_available}');
  });
});

test('props that are set read back, for a bucket and for a type', async () => {
  const { client } = await servedOverPb();
  const props = {
    nVal: 2,
    allowMult: false,
    pr: 1,
    w: QUORUM_CODES.all,
    rw: 1,
    notfoundOk: false,
    bigVclock: 9,
    repl: 2,
  };
  expect((await client.ask('SetProps', { ...ada, props })).name).toBe('SetPropsReply');
  expect((await client.ask('SetTypeProps', { type: 'plain', props })).name).toBe('SetPropsReply');
  const read = await client.ask('GetProps', ada);
  expect(read.props).toMatchObject(props);
  expect((await client.ask('GetProps', { ...ada, type: 'plain' })).props).toMatchObject(props);
  expect((await client.ask('SetProps', { bucket: 'copy', props: read.props })).name).toBe('SetPropsReply');
  expect(await client.ask('GetProps', { bucket: 'copy' })).toEqual(read);
});

test('a client id belongs to its connection', async () => {
  const { client, port } = await servedOverPb();
  await client.ask('SetClientId', { clientId: 'me' });
  expect((await client.ask('GetClientId')).clientId).toBe('me');
  expect((await (await dial(port)).ask('GetClientId')).clientId).toBe('\0\0\0\0');
});

test('each bad request gets its own error, on a connection that stays open', async () => {
  const { client } = await servedOverPb();
  const manyLinks = Buffer.concat([Buffer.of(0x22, 0x80, 0x89, 0x7a), Buffer.alloc(2e6, '3200', 'hex')]);
  const refusals = [
    [frameOf('Put', { ...ada, bucket: '', content }), /^Bucket cannot be zero-length$/],
    [frameOf('Get', { ...ada, type: '' }), /^Type cannot be zero-length$/],
    [frameOf('Put', { ...ada, content, nVal: 4 }), /^{n_val_violation,3}$/],
    [frameOf('Put', { ...ada, content, vclock: 'junk' }), /^Invalid vclock/],
    [frameOf('Put', { ...ada, content, asis: true }), /does not support asis/],
    [frameOf('Put', { ...ada, content: { ...content, indexes: [{ key: '_bin', value: 'x' }] } }), /unknown_field_type/],
    [frameOf('ListKeys', { ...ada, type: 'T' }), /^No bucket-type named 'T'$/],
    [frameOf('ListBuckets', { type: 'T', stream: true }), /^No bucket-type named 'T'$/],
    [frameOf('Index', { ...ports, qtype: 0 }), /^Invalid equality query undefined$/],
    [frameOf('Index', { ...ports, rangeMax: undefined }), /^Invalid range query: <<"a">> -> undefined$/],
    [frameOf('Index', { ...ports, qtype: 2 }), /^Invalid query type 2/],
    [frameOf('Index', { ...ports, index: 'f' }), /^Invalid query: {unknown_field_type,<<"f">>}$/],
    [frameOf('Index', { ...ports, index: 'f_int' }), /^Invalid query: {field_parsing_failed,{<<"f_int">>,<<"a">>}}$/],
    [frameOf('Index', { ...ports, termRegex: '(' }), /^Invalid term regular expression "\(" : /],
    [frameOf('Index', { ...ports, continuation: 'junk', stream: true }), /^Invalid continuation/],
    [frameOf('Index', { ...ports, coverContext: 'x' }), /does not support cover_context/],
    [frameOf('SetProps', { ...ada, props: { precommit: [{ name: 'check' }] } }), /does not support commit hooks/],
    [frameOf('SetProps', { ...ada, props: { datatype: 'set' } }), /does not support data types/],
    [frameOf('SetTypeProps', { type: 'default', props: { nVal: 2 } }), /default/],
    [rawFrame(23), /does not support MapReduce/],
    [rawFrame(27), /does not support search/],
    [rawFrame(82), /does not support data types/],
    [rawFrame(255), /does not support security/],
    [rawFrame(10), /^Unknown message code: 10$/],
    [rawFrame(9), /missing required 'bucket'/],
    [rawFrame(9, [0x0a, 0xff, 0xff, 0xff, 0xff, 0x07]), /^Cannot decode the Get message/],
    [rawFrame(11, manyLinks), /more than 100000 fields/],
  ];
  for (const [frame, text] of refusals) {
    client.socket.write(frame);
    expect(await client.next()).toEqual({ name: 'Error', errmsg: expect.stringMatching(text), errcode: 0 });
  }
  expect(await client.ask('Get', ada)).toEqual({ name: 'GetReply', content: [] });
});
