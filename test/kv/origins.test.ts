// An entry never disagrees with its value, whichever handle writes.
import { copyBucket } from 'ringdex/client';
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

describe("building with a handle's function", () => {
  const unique = { unique: true };

  test('gives no short answer after failing twice, and no other handle can finish it', async () => {
    const { cluster, bucket: plain } = await scene();
    for (const key of ['ann', 'bob']) await plain.put(key, { email: 'a@x' });
    const users = cluster.bucket('things', byEmail);
    for (let attempt = 0; attempt < 2; attempt++) {
      await failure(users.createIndex('email_bin', unique), 'CONFLICT');
      await failure(users.count({ index: 'email_bin' }), 'INVALID_INDEX', /failed to build/);
    }
    await failure(plain.createIndex('email_bin', unique), 'CONFLICT', /half built/);
  });

  test('is not taken over by a function that is about other indexes', async () => {
    const { cluster } = await scene();
    const [users, other] = [cluster.bucket('things', byEmail), cluster.bucket('things', byN)];
    await users.put('ann', { email: 'a@x', n: 1 });
    for (const handle of [users, other]) await handle.createIndex('email_bin', unique);
    await failure(other.put('bob', { email: 'a@x' }), 'INVALID_INDEX', /email_bin/);
  });

  test('notices a closure that differs, and takes out the terms that it no longer derives', async () => {
    const { cluster } = await scene();
    const by = (termOf) => cluster.bucket<any>('things', { indexes: (value) => termOf(value) });
    const before = by(({ email }) => ({ email_bin: email }));
    await before.put('ann', { email: 'A@x', active: true });
    await before.put('bob', { email: 'b@x' });
    await before.createIndex('email_bin', unique);
    expect((await before.createIndex('email_bin', unique)).progress().matched).toBe(0);
    const after = by(({ email, active }) => (active ? { email_bin: email.toLowerCase() } : {}));
    await after.createIndex('email_bin', unique);
    expect((await after.query({ index: 'email_bin' })).rows).toEqual([{ term: 'a@x', key: 'ann' }]);
  });

  test('guards a term that was given before the build', async () => {
    const { cluster, bucket: plain } = await scene();
    await plain.put('ann', { email: 'a@x' }, { indexes: { email_bin: 'a@x' } });
    await cluster.bucket('things', byEmail).createIndex('email_bin', unique);
    await failure(plain.update('ann', { $set: { email: 'b@x' } }), 'INVALID_INDEX', /email_bin is unique/);
  });
});

describe('terms that a put passes back keep their origin', () => {
  test('although the object has changed since the read', async () => {
    const { cluster } = await scene();
    const bucket = cluster.bucket<any>('things', { indexes: ({ email }) => (email ? { email_bin: email } : {}) });
    await bucket.put('k', { email: 'a@x' });
    const { indexes, context } = await bucket.get('k');
    await bucket.put('k', {});
    await bucket.put('k', {}, { indexes: { ...indexes, tag_bin: 't' }, context });
    expect(await indexesOf(bucket, 'k')).toEqual({ tag_bin: ['t'] });
  });

  test('without a context, so that a drop takes them', async () => {
    const { bucket } = await scene();
    await bucket.createIndex('n_int', { path: 'n' });
    await bucket.put('k', { n: 1 });
    await bucket.put('k', { n: 1, more: true }, { indexes: await indexesOf(bucket, 'k') });
    await bucket.dropIndex('n_int');
    expect(await indexesOf(bucket, 'k')).toEqual({});
  });

  test('in a copy', async () => {
    const { cluster, bucket } = await scene();
    await bucket.createIndex('email_bin', { path: 'email' });
    await bucket.put('yielded', { email: 'a@x' });
    await cluster.bucket('things', byN).put('derived', { n: 1 });
    const copy = cluster.bucket('copy');
    await copyBucket(bucket, copy);
    expect(await indexesOf(copy, 'yielded')).toEqual({ email_bin: ['a@x'] });
    expect((await copy.update('yielded', { $set: { email: 'b@x' } })).indexes).toEqual({});
    await failure(copy.update('derived', { $inc: { n: 1 } }), 'INVALID_INDEX', /n_int/);
  });
});

test('a put is not refused for the entries of a sibling that it leaves standing', async () => {
  const { cluster } = await scene();
  await cluster.createBucketType('shared', { allowMult: true });
  const bucket = cluster.bucket('things', { type: 'shared' });
  const { context } = await bucket.put('k', 1);
  await bucket.put('k', 2, { indexes: { n_int: 2 } });
  await bucket.put('k', 3, { context });
  expect((await bucket.get('k')).siblings.map(({ value }) => value)).toEqual([2, 3]);
});

test('addIndexes that the function would override is refused, and so is upsert as a flag', async () => {
  const { cluster } = await scene();
  const bucket = cluster.bucket<any>('things', byN);
  await bucket.put('k', { n: 1 });
  await failure(bucket.update('k', { addIndexes: { n_int: 2 } }), 'INVALID_INDEX', /n_int/);
  await failure(
    bucket.update('new', (value) => ({ ...value, n: 1 }), { upsert: false }),
    'INVALID_ARGUMENT',
    /flag/,
  );
  await failure(bucket.update('new', { $set: { n: 1 } }, { upsert: true }), 'INVALID_ARGUMENT', /flag/);
  expect((await bucket.update('switch', (isOn) => !isOn, { upsert: false })).value).toBe(true);
});
