// The bytes of docs/internals/format.md, spelled out. A failure here means that the disk format has changed.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { parseCondition } from '../../lib/index/condition.js';
import { encodePlace } from '../../lib/index/place.js';
import { encodeTerm } from '../../lib/index/term.js';
import { decodeState, encodeState } from '../../lib/metadata/format.js';
import { Journal } from '../../lib/node/journal.js';
import { bucketId, locate, mappingBucket, mappingKey } from '../../lib/object/address.js';
import { encodeContext } from '../../lib/object/context.js';
import { decodeRecord, encodeRecord } from '../../lib/object/record.js';
import { continuationAfter } from '../../lib/query/continuation.js';
import { partitionOf } from '../../lib/ring/partition.js';
import { entryChanges, replaceObject, versionOf } from '../../lib/vnode/apply.js';
import { BloomFilter, encodeBloom } from '../../lib/vnode/bloom-filter.js';
import { changeLogRecord } from '../../lib/vnode/fold.js';
import { bloomHash } from '../../lib/vnode/index-cache.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { pairsIn } from './files.js';

const bytes = (text) => Buffer.from(text, 'latin1');
const u32 = (value) => Buffer.of(value >>> 24, value >>> 16, value >>> 8, value);
const checksummed = (label, body) => Buffer.concat([u32(crc32(Buffer.concat([Buffer.from(label), body]))), body]);
const token = (scope, payload) =>
  Buffer.concat([Buffer.of(1), checksummed('', Buffer.concat([u32(crc32(scope)), bytes(payload)]))]).toString(
    'base64url',
  );

function entryValue(row, expiry = 0) {
  const sum = crc32(row, (300 + expiry) % 2 ** 32);
  return `\x02\x2c${String.fromCharCode(...[25, 18, 11, 4].map((shift) => (sum >>> shift) & 127))}${expiry || ''}`;
}

const BUCKET = '\0\x01t\0\x02bk';
const ID = `${BUCKET}k\xff`;
const SIBLING = {
  seqNo: 300,
  lastModified: 2 ** 40,
  expiresAt: 0,
  contentType: 'a/b',
  meta: [['m', 'é']],
  entries: ['f_bin\0\xfe'],
  value: Buffer.of(0, 255),
};
const OBJECT = { seqNo: 300, generation: 2, siblings: [SIBLING], jobs: [] };
const RECORD = checksummed(
  ID,
  bytes(
    '\x93\xcd\x01\x2c\x02\x91' +
      '\x97\xcd\x01\x2c\xcb\x42\x70\0\0\0\0\0\0\0\xa3a/b' +
      '\x91\x92\xa1m\xa2\xc3\xa9\x91\xa8f_bin\0\xc3\xbe\xc4\x02\0\xff',
  ),
);

test.each([
  ['bin', 'é', '\xc3\xa9'],
  ['bin', Buffer.of(0, 1, 2), '\x01\x01\x01\x02\x02'],
  ['int', 0, 'a0'],
  ['int', 41, 'b41'],
  ['int', -7, 'Z2'],
  ['int', 10n ** 24n, `y1${'0'.repeat(24)}`],
  ['int', -(10n ** 24n), `B8${'9'.repeat(24)}`],
  ['int', 10n ** 25n, `z00261${'0'.repeat(25)}`],
  ['int', -(10n ** 25n), `A99738${'9'.repeat(25)}`],
])('the %s term %s', (kind, term, encoded) => {
  expect(encodeTerm(kind, term, 'f')).toBe(encoded);
});

test('a bucket id', () => {
  expect(bucketId('t', 'bk')).toBe(BUCKET);
  expect(bucketId('t', 'x'.repeat(300))).toBe(`\0\x01t\x02\x2c${'x'.repeat(300)}`);
});

test('an object and its entries', () => {
  const batch = [];
  const version = versionOf(ID, 300, OBJECT);
  replaceObject(batch, 301, version, entryChanges(undefined, version));
  expect(batch.map(({ key, value }) => ({ key, value }))).toEqual([
    { key: `o\x02\x2d\x02\x2c${ID}`, value: RECORD },
    { key: `e${BUCKET}$key\0\x02\x2d\0k\xff`, value: entryValue('\0k\xff') },
    { key: `e${BUCKET}f_bin\0\x02\x2d\xfe\0k\xff`, value: entryValue('\xfe\0k\xff') },
  ]);
  expect(decodeRecord(RECORD)).toEqual(OBJECT);
});

test('an entry that expires', () => {
  const { entries } = versionOf(ID, 300, { ...OBJECT, siblings: [{ ...SIBLING, expiresAt: 1_700_000_000_000 }] });
  expect(entries[1].value).toBe(entryValue('\xfe\0k\xff', 1_700_000_000_000));
});

test('the key that an object is reaped by, at the expiry of its last sibling', () => {
  const reapingKeys = (...expiries) => {
    const batch = [];
    const siblings = expiries.map((expiresAt) => ({ ...SIBLING, expiresAt }));
    const version = versionOf(ID, 300, { ...OBJECT, siblings });
    replaceObject(batch, 301, version, entryChanges(undefined, version));
    return batch.filter(({ key }) => key[0] === 'x');
  };
  expect(reapingKeys(1_700_000_000_000, 5)).toEqual([{ key: `x0001700000000000\x02\x2d${ID}`, value: '\x02\x2c' }]);
  expect(reapingKeys(1_700_000_000_000, 0)).toEqual([]);
});

test('siblings, one with an expiry and attributes, and the marks of two jobs', () => {
  const bare = { lastModified: 1, contentType: '', meta: [], entries: [], value: Buffer.of() };
  const siblings = [
    { ...bare, seqNo: 8, expiresAt: 0 },
    { ...bare, seqNo: 9, expiresAt: 5, attributes: [['untyped', '[]']] },
  ];
  const object = { seqNo: 9, generation: 2, siblings, jobs: [6, 7] };
  const record = checksummed(
    ID,
    bytes(
      '\x95\x09\x02\x92' +
        '\x97\x08\x01\0\xa0\x90\x90\xc4\0' +
        '\x98\x09\x01\x05\xa0\x90\x90\xc4\0\x91\x92\xa7untyped\xa2[]' +
        '\x06\x07',
    ),
  );
  expect(encodeRecord(ID, object)).toEqual(record);
  expect(decodeRecord(record)).toEqual(object);
});

test.each([
  [[0, 0], `p3${'0'.repeat(23)}[0,0]`],
  [[-90, 22.5, 7], `p212${'0'.repeat(21)}[-90,22.5,7]`],
  [[180, 0], `p2${'0'.repeat(23)}[180,0]`],
  [[45, 90], `p${'2'.repeat(24)}[45,90]`],
])('the point %j', (coordinates, term) => {
  expect(encodePlace({ type: 'Point', coordinates }, 'f')).toEqual([term]);
});

test('a region, whose outline is in the record alone', () => {
  const outline = '{"type":"Polygon","coordinates":[[[1,1],[100,1],[1,40],[1,1]]]}';
  const terms = encodePlace(JSON.parse(outline), 'f');
  expect(terms).toEqual([`g${outline}`, 'r30', 'r31']);
  const siblings = [{ ...SIBLING, entries: terms.map((term) => `f_geo\0${term}`) }];
  const { entries } = versionOf(ID, 300, { ...OBJECT, siblings });
  expect(entries.map(({ row }) => row)).toEqual(['\0k\xff', 'r30\0k\xff', 'r31\0k\xff']);
});

test('a mapping, placed by its entry alone', () => {
  const [twin, key] = ['\0\x02\xfft\0\x02bk', 'f_bin\0\xfe\0k\0\xff'];
  expect(mappingBucket(BUCKET)).toBe(twin);
  expect(mappingKey('f_bin\0\xfe', 'k\0\xff')).toBe(key);
  expect(locate(twin, key, 1024)).toBe(partitionOf('\xfft', 'bk', 'f_bin\0\xfe', 1024));
});

test('a tombstone', () => {
  expect(encodeRecord(ID, { seqNo: 9, generation: 3, siblings: [], jobs: [] })).toEqual(
    checksummed(ID, bytes('\x93\x09\x03\x90')),
  );
});

test('a batch number, a journal record, the origin and a witness', () => {
  const batch = [];
  new Journal('store', 255).endBatch(batch, [[5, 4, 9, true, ID]], { opening: 'o', version: 7, stores: [['s', 3, 2]] });
  const notes = bytes(`\x91\x95\x05\x04\x09\xc3\xaa${BUCKET}k\xc3\xbf`);
  expect(batch).toEqual([
    { key: 'b000000000000ffstore' },
    { key: 'b00000000000100store', value: 'store' },
    { key: 'j00000000000100', value: checksummed('j00000000000100', notes) },
    { key: 'i', value: '256' },
    { key: 'a', value: checksummed('a', bytes('\x94\xcd\x01\x00\xa1o\x07\x91\x93\xa1s\x03\x02')) },
  ]);
});

test('log records', () => {
  const slot = { vnode: 5, partition: 4 };
  expect(changeLogRecord(slot, [ID, 300, false])).toEqual({ key: `l\0\x05\0\x04${ID}`, value: '300' });
  expect(changeLogRecord(slot, [ID, 300, true]).value).toBe('-300');
});

test("the origins of a sibling's entries follow its attributes, which are then an empty array", () => {
  const object = { ...OBJECT, siblings: [{ ...SIBLING, origins: 'd' }] };
  const body = Buffer.concat([RECORD.subarray(4), bytes('\x90\xa1d')]);
  body[6] = 0x99;
  expect(Buffer.from(encodeRecord(ID, object))).toEqual(checksummed(ID, body));
  expect(decodeRecord(checksummed(ID, body))).toMatchObject(object);
});

test('a context and a continuation', () => {
  expect(encodeContext('c1', ID, { readUpTo: 300, written: 300 })).toBe(token(`c1${ID}`, '8c'));
  expect(encodeContext('c1', ID, { readUpTo: 0, written: 300 })).toBe(token(`c1${ID}`, '-8c'));
  const expiring = { readUpTo: 300, written: 300, expiresAt: 37 };
  expect(encodeContext('c1', ID, expiring)).toBe(token(`c1${ID}`, '8c 11'));
  const where = parseCondition({ index: 'n_int', gte: 7 });
  const sequence = { selection: { bucket: BUCKET, where, distinct: false, reverse: false }, isUnordered: false };
  const field = '{"name":"n_int","bytes":"n_int","kind":"int"}';
  const expression = `{"index":"n_int","field":${field},"span":{"gte":"a7","lt":"Ā"}}`;
  const start = String.raw`["\u0000\u0001t\u0000\u0002bk",${expression},false,false,null,null,null`;
  const row = 'b41\0k\xff';
  expect(continuationAfter(sequence, '', row)).toBe(token(`${start},false]`, `;${row}`));
  expect(continuationAfter({ ...sequence, isUnordered: true }, '6,3,1', row)).toBe(
    token(`${start},true]`, `6,3,1;${row}`),
  );
});

test('a directory, its control file, and keys as LevelDB gets them', async () => {
  const dir = tempDir();
  const cluster = await openOnDisk({ dir, nodes: 1, ringSize: 8 });
  await cluster.bucket('b').put(Buffer.of(255), 1);
  await cluster.close();
  expect(readdirSync(dir).sort()).toEqual(['n1', 'ringdex.control', 'ringdex.lock']);

  const file = readFileSync(join(dir, 'ringdex.control'));
  const state = decodeState(file);
  const { storeId, batches } = state.members[0];
  const body =
    `{"version":${state.version},"openings":[{"id":"${state.openings[0].id}","from":1,"time":${state.openings[0].time}}],` +
    `"clusterId":"${state.clusterId}","clean":true,"stampFloor":${state.stampFloor},"ringVersion":1,` +
    '"owners":["n1","n1","n1","n1","n1","n1","n1","n1"],' +
    `"members":[{"name":"n1","storeId":"${storeId}","batches":${batches},"syncedBatches":${batches},"hasOwnDir":false,"leaving":false}],` +
    '"types":[{"name":"default","props":{"nVal":3,"allowMult":false,"r":1,"pr":0,"w":"quorum","dw":0,"pw":0},"lane":1}],' +
    `"buckets":[],"lanes":[{"id":1,"nVal":3,"shards":[]}],"jobs":[],` +
    `"timeFloor":${state.timeFloor},"timeLease":${state.timeFloor},"timeOffset":0,"acceptedOffset":0}\n`;
  expect(file.toString()).toBe(`ringdex 2 ${crc32(body, 1)}\n${body}`);
  expect(encodeState(state)).toEqual(file);
  expect(readFileSync(join(dir, 'n1', 'ringdex.metadata'))).toEqual(file);

  const pairs = await pairsIn(join(dir, 'n1'));
  expect(pairs.filter(([key]) => key[0] === 'b')).toEqual([
    [`b${batches.toString(16).padStart(14, '0')}${storeId}`, storeId],
  ]);
  const ids = pairs.filter(([key]) => key[0] === 'o').map(([key]) => key.slice(5));
  expect(ids).toEqual([0, 1, 2].map(() => '\0\x07default\0\x01b\xc3\xbf'));
});

test('a declared index and an unfinished job in the control file, and a stored mapping', async () => {
  const dir = tempDir();
  const cluster = await openOnDisk({ dir, nodes: 1, ringSize: 8 });
  const bucket = cluster.bucket('b');
  await bucket.createIndex('N_int', { path: 'n', unique: true });
  await bucket.put('k', { n: 7 });
  await cluster.stop('n1');
  const job = await bucket.updateWhere(
    { index: 'n_int', gte: 7 },
    { $inc: { n: 1 } },
    { recordsPerSecond: 5, background: true },
  );
  await cluster.close();

  const id = '\0\x07default\0\x01b';
  const { buckets, jobs } = decodeState(readFileSync(join(dir, 'ringdex.control')));
  const index = { name: 'n_int', field: 'n_int', path: 'n', lookup: true, unique: true, state: 'ready' };
  expect(buckets).toMatchObject([{ id, props: {}, lane: null, indexes: [index] }]);
  const where = { index: 'n_int', field: { name: 'n_int', bytes: 'n_int', kind: 'int' }, span: { gte: 'a7', lt: 'Ā' } };
  const order = {
    selection: { bucket: id, where, byKey: true, distinct: false, reverse: false, encoding: 'json' },
    declared: [{ name: 'n_int', path: 'n' }],
    update: { encoding: 'json', operators: [{ op: '$inc', path: 'n', by: 1 }], add: [], remove: [], clear: [] },
  };
  const counts = { cursor: null, matched: 0, changed: 0, failed: 0, failedKeys: [], firstFailure: null };
  expect(jobs).toEqual([{ id: job.id, kind: 'updateWhere', bucket: id, recordsPerSecond: 5, order, ...counts }]);

  const mappingId = '\0\x08\xc3\xbfdefault\0\x01bn_int\0a7\0k';
  const [, record] = (await pairsIn(join(dir, 'n1'))).find(([key]) => key[0] === 'o' && key.slice(5) === mappingId);
  const seqNo = record[5];
  expect(record.slice(4)).toBe(`\x93${seqNo}\x01\x91\x97${seqNo}\0\0\xa0\x90\x90\xc4\0`);
});

test('a saved term filter, whose version must go up if its bits move', () => {
  const filter = new BloomFilter(64);
  for (const key of [`o\x02\x2d\x02\x2c${ID}`, `e${BUCKET}f_bin\0\x02\x2dterm\0key`]) filter.add(bloomHash(key));
  const { file: parts, receipt } = encodeBloom(filter, 7);
  const file = Uint8Array.from(Buffer.concat(parts));
  expect(receipt).toEqual({ key: 'f', value: `7 ${crc32(file)}` });
  expect([...new Uint32Array(file.buffer)]).toEqual([
    1, 2, 0, 2164260864, 4096, 16384, 32768, 8388640, 33554432, 8, 2147483648, 0, 0, 0, 0, 0, 0, 0, 0,
  ]);
});
