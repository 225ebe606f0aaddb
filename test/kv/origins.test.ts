// An entry never disagrees with its value, whichever handle writes.
import { describe, expect, test } from 'vitest';
import { fixtureOf } from '../format/contents.js';
import { copyOf } from '../format/files.js';
import { openOnDisk } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { keysOf, scene } from './scene.js';

const byEmail = { indexes: ({ email }) => ({ email_bin: email }) };
const byN = { indexes: ({ n }) => ({ n_int: n }) };
const indexesOf = async (bucket, key) => (await bucket.get(key)).indexes;

describe("a unique index on a handle's function", () => {
  test('indexes the objects that were there, and no handle can store a duplicate', async () => {
    const { cluster, bucket: plain } = await scene();
    await plain.put('ann', { email: 'a@x' });
    const users = cluster.bucket('things', byEmail);
    await users.createIndex('email_bin', { unique: true });
    expect(await keysOf(plain, { index: 'email_bin', eq: 'a@x' })).toEqual(['ann']);
    await failure(users.put('bob', { email: 'a@x' }), 'CONFLICT');
    await failure(plain.put('bob', { email: 'a@x' }), 'INVALID_INDEX', /email_bin is unique/);
    await failure(cluster.bucket('things', byN).put('bob', { email: 'a@x', n: 1 }), 'INVALID_INDEX', /email_bin/);
    await failure(plain.put('bob', { email: 'a@x' }, { indexes: { email_bin: 'a@x' } }), 'CONFLICT');
    await users.put('cy', {});
    await failure(plain.update('cy', { $set: { email: 'a@x' } }), 'INVALID_INDEX', /email_bin/);
    expect(await plain.get('bob')).toBeUndefined();
  });

  test('is refused over duplicates', async () => {
    const { cluster, bucket } = await scene();
    for (const key of ['ann', 'bob']) await bucket.put(key, { email: 'a@x' });
    await failure(cluster.bucket('things', byEmail).createIndex('email_bin', { unique: true }), 'CONFLICT');
  });

  test('is built again for a function that has changed', async () => {
    const { cluster } = await scene();
    const before = cluster.bucket('things', byEmail);
    await before.put('ann', { email: 'A@x' });
    await before.createIndex('email_bin', { unique: true });
    const after = cluster.bucket<any>('things', { indexes: ({ email }) => ({ email_bin: email.toLowerCase() }) });
    await after.createIndex('email_bin', { unique: true });
    expect(await indexesOf(after, 'ann')).toEqual({ email_bin: ['a@x'] });
    await failure(after.put('bob', { email: 'a@X' }), 'CONFLICT');
  });
});

test('a term that the function no longer derives goes, although the put passes the indexes that it read', async () => {
  const { cluster } = await scene();
  const tickets = cluster.bucket<any>('things', { indexes: (value) => (value.open ? { open_int: 1 } : {}) });
  await tickets.put('t', { open: true }, { indexes: { owner_bin: 'ann' } });
  await tickets.put('t', { open: false }, { indexes: await indexesOf(tickets, 't') });
  expect(await indexesOf(tickets, 't')).toEqual({ owner_bin: ['ann'] });
});

test("a write that cannot work out another handle's entries is refused, and names the index", async () => {
  const { cluster, bucket: plain } = await scene();
  const { context } = await cluster.bucket('things', byN).put('k', { n: 1 });
  await failure(plain.update('k', { $inc: { n: 1 } }), 'INVALID_INDEX', /n_int was derived/);
  const other = cluster.bucket('things', byEmail);
  await failure(other.put('k', { n: 1, email: 'a@x' }, { ifUnchanged: context }), 'INVALID_INDEX', /n_int/);
  await failure(plain.updateWhere({ index: '$key' }, { $inc: { n: 1 } }), 'INVALID_INDEX', /n_int/);
  expect(await plain.get('k')).toMatchObject({ value: { n: 1 }, indexes: { n_int: [1] } });

  await plain.update('k', { addIndexes: { tag_bin: 'x' } });
  expect(await indexesOf(plain, 'k')).toEqual({ n_int: [1], tag_bin: ['x'] });
  await plain.update('k', { $inc: { n: 1 }, removeIndexes: ['n_int'] });
  expect(await indexesOf(plain, 'k')).toEqual({ tag_bin: ['x'] });
});

test('a failed unique build leaves the terms that puts gave, before and after the drop', async () => {
  const { bucket } = await scene();
  for (const key of ['ann', 'bob']) await bucket.put(key, { email: 'a@x' }, { indexes: { email_bin: 'a@x' } });
  await bucket.put('cy', { email: 'c@x' });
  await failure(bucket.createIndex('email_bin', { path: 'email', unique: true }), 'CONFLICT');
  expect(await keysOf(bucket, { index: 'email_bin' })).toEqual(['ann', 'bob']);
  await bucket.dropIndex('email_bin');
  expect(await keysOf(bucket, { index: 'email_bin' })).toEqual(['ann', 'bob']);
});

test('null from a function, or as a term, is no entry', async () => {
  const { cluster } = await scene();
  const bucket = cluster.bucket<any>('things', { indexes: (value) => value && { n_int: value.n } });
  await bucket.put('a', { n: null }, { indexes: { tag_bin: [null, 'x'], other_bin: null } });
  await bucket.put('b', null);
  expect([await indexesOf(bucket, 'a'), await indexesOf(bucket, 'b')]).toEqual([{ tag_bin: ['x'] }, {}]);
});

test('a declared path reaches a name with a dot in it', async () => {
  const { bucket } = await scene();
  await bucket.put('k', { 'logo.svg': 1, logo: { svg: 2 } });
  await bucket.createIndex('size_int', { path: String.raw`logo\.svg` });
  expect(await indexesOf(bucket, 'k')).toEqual({ size_int: [1] });
});

describe('entries from format 1, which have no origin', () => {
  const reopened = () => openOnDisk({ dir: copyOf(fixtureOf(1)) });

  test('outlast a path that is declared on their field and dropped', async () => {
    const bucket = (await reopened()).bucket('abandoned');
    await bucket.createIndex('given_int', { path: 'n' });
    await bucket.dropIndex('given_int');
    expect(await keysOf(bucket, { index: 'given_int' })).toHaveLength(12);
  });

  test('go with the path index that format 1 had built', async () => {
    const users = (await reopened()).bucket('users');
    await users.dropIndex('age_int');
    expect(await keysOf(users, { index: 'age_int' })).toEqual([]);
  });

  test('follow the value if the function derives them from the old one, and otherwise stay', async () => {
    const cluster = await reopened();
    const small = cluster.bucket<any>('abandoned', { indexes: ({ n }) => (n < 50 ? { given_int: n } : {}) });
    expect((await small.update('c3', { $set: { n: 50 } })).indexes).toEqual({});
    const other = cluster.bucket('abandoned', byEmail);
    expect((await other.update('c4', { $set: { n: 50 } })).indexes).toEqual({ given_int: [4] });
  });
});
