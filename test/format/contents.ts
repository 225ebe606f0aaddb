// What test/fixtures/write-cluster.ts stores, which every format's fixture must still hold.
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';

import { rowsUnderEveryPlan } from '../support/queries.js';

export const fixtureOf = (format) => fileURLToPath(new URL(`../fixtures/format-${format}`, import.meta.url));

export const HINTED = [0, 1, 2, 3, 4, 5, 6, 7];
const rows = async (bucket, index, plans) =>
  (await rowsUnderEveryPlan(bucket, { index }, plans)).map(({ term, key }) => [term, key]);
const keys = async (bucket, plans) => (await rows(bucket, '$key', plans)).map(([, key]) => key);

async function expectPeople(people, plans) {
  expect(await people.get('zoë')).toMatchObject({
    value: { age: 41 },
    indexes: { city_bin: ['São Paulo'] },
    meta: { by: 'é' },
    contentType: 'text/x-person',
    generation: 1,
  });
  expect(await people.get('moved')).toMatchObject({ value: { age: 3 }, generation: 2 });
  expect(await people.get('gone')).toBeUndefined();
  expect(await rows(people, 'city_bin', plans)).toEqual([
    ['Lima', 'moved'],
    ['São Paulo', 'zoë'],
  ]);
  expect(await keys(people, plans)).toEqual(['moved', 'zoë']);
}

async function expectUsers(users, plans) {
  expect(await users.listIndexes()).toMatchObject([
    { name: 'age_int', path: 'profile.age', lookup: false, unique: false, state: 'ready' },
    { name: 'email_bin', path: 'email', lookup: true, unique: true, state: 'ready' },
    { name: 'team_bin', path: 'teams', lookup: true, unique: false, state: 'ready' },
  ]);
  expect(await rows(users, 'age_int', plans)).toEqual([
    [25, 'bob'],
    [36, 'ada'],
  ]);
  for (const [index, eq, found] of [
    ['team_bin', 'red', ['ada', 'bob']],
    ['email_bin', 'bob@example.org', ['bob']],
    ['email_bin', 'old@example.org', []],
  ]) {
    expect((await users.explain({ index, eq })).route).toBe('lookup');
    expect((await users.query({ index, eq })).keys).toEqual(found);
  }
}

async function expectPlaces(places) {
  const found = async (query) => (await places.query({ index: 'at_geo', ...query })).keys;
  expect((await places.get('oslo')).indexes).toEqual({ at_geo: [{ type: 'Point', coordinates: [10.75, 59.91, 23] }] });
  expect(await found({ near: [10.7, 59.9], meters: 5000 })).toEqual(['oslo']);
  expect(await found({ contains: [2, 2] })).toEqual(['frame']);
  expect(await found({ contains: [4.5, 4.5] })).toEqual([]);
}

async function expectLeases(leases, plans) {
  const { ttlMs } = await leases.props();
  const { lastModified, expiresAt } = await leases.get('lasting');
  expect(ttlMs).toBe(500 * 365 * 86_400_000);
  expect((expiresAt - lastModified) / ttlMs).toBeCloseTo(1, 6);
  expect(await leases.get('expired')).toBeUndefined();
  expect(await rows(leases, 'n_int', plans)).toEqual([[1, 'lasting']]);
}

/** Each query is tried under `plans` of the eight coverage plans. */
export async function expectEverything(cluster, plans = 8) {
  expect(await cluster.listBuckets()).toEqual(expect.arrayContaining(['blobs', 'hinted', 'numbers', 'people']));
  await expectPeople(cluster.bucket('people'), plans);
  await expectUsers(cluster.bucket('users'), plans);
  await expectPlaces(cluster.bucket('places'));
  await expectLeases(cluster.bucket('leases'), plans);
  const page = await cluster.bucket('pages').raw().get(Buffer.from('home'));
  expect(page.siblings[0].raw.attributes).toEqual([['link', '["people","moved","friend"]']]);

  const carts = cluster.bucket('open', { type: 'carts' });
  expect(await carts.props()).toMatchObject({ allowMult: true, nVal: 2 });
  expect((await carts.get('ada')).siblings.map(({ value }) => value)).toEqual([['tea'], ['jam']]);
  expect(await rows(carts, 'item_bin', plans)).toEqual([
    ['jam', 'ada'],
    ['tea', 'ada'],
  ]);
  expect(await keys(carts, plans)).toEqual(['ada']);

  const blobs = cluster.bucket('blobs', { binary: true, encoding: 'buffer' });
  const key = Buffer.of(0, 1, 255);
  expect((await blobs.props()).w).toBe('all');
  expect((await blobs.get(key)).value).toEqual(Buffer.of(255, 0));
  expect(await rows(blobs, 'tag_bin', plans)).toEqual([
    [Buffer.of(0), key],
    [Buffer.of(1, 128), key],
  ]);
  expect(await keys(blobs, plans)).toEqual([key]);

  const numbers = cluster.bucket('numbers');
  const terms = [-(10n ** 30n), -7, 0, 2n ** 64n, 10n ** 30n];
  expect(await numbers.get('wide')).toMatchObject({ value: null, indexes: { n_int: terms } });
  expect(await rows(numbers, 'n_int', plans)).toEqual(terms.map((term) => [term, 'wide']));
  expect(await keys(numbers, plans)).toEqual(['wide']);

  const hinted = cluster.bucket('hinted');
  const names = HINTED.map((n) => `h${n}`);
  expect((await hinted.getMany(names)).map(({ value }) => value)).toEqual(HINTED);
  expect(await rows(hinted, 'n_int', plans)).toEqual(HINTED.map((n) => [n, `h${n}`]));
  expect(await keys(hinted, plans)).toEqual(names);
}

/** Waits for the two jobs that can resume, and checks that each has changed every object once. */
export async function expectJobsDone(cluster, plans = 8) {
  const resumed = cluster.jobs().filter(({ bucket }) => bucket !== 'abandoned');
  await Promise.all(resumed.map(({ done }) => done));
  const numbers = Array.from({ length: 12 }, (_, n) => n);
  const counters = await cluster.bucket('counters').getMany(numbers.map((n) => `c${n}`));
  expect(counters.map(({ value }) => value.n)).toEqual(numbers.map((n) => n + 100));
  expect(await rows(cluster.bucket('backfilled'), 'n_int', plans)).toEqual(numbers.map((n) => [n, `c${n}`]));
}
