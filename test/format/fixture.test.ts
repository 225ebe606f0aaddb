import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openCluster } from 'ringdex';
import { describe, expect, test, vi } from 'vitest';
import { WIRE } from '../../lib/api/wire.js';
import { decodeState } from '../../lib/control/state.js';
import { unseal } from '../../lib/object/sealed.js';
import { openOnDisk } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { rowsUnderEveryPlan } from '../support/queries.js';
import { contentsOf, copyOf, pairsIn } from './files.js';

const FIXTURE = fileURLToPath(new URL('../fixtures/cluster', import.meta.url));
const HINTED = [0, 1, 2, 3, 4, 5, 6, 7];
const rows = async (bucket, index) =>
  (await rowsUnderEveryPlan(bucket, { index }, 8)).map(({ term, key }) => [term, key]);
const keys = async (bucket) => (await rows(bucket, '$key')).map(([, key]) => key);

async function expectPeople(people) {
  expect(await people.get('zoë')).toMatchObject({
    value: { age: 41 },
    indexes: { city_bin: ['São Paulo'] },
    meta: { by: 'é' },
    contentType: 'text/x-person',
    generation: 1,
  });
  expect(await people.get('moved')).toMatchObject({ value: { age: 3 }, generation: 2 });
  expect(await people.get('gone')).toBeUndefined();
  expect(await rows(people, 'city_bin')).toEqual([
    ['Lima', 'moved'],
    ['São Paulo', 'zoë'],
  ]);
  expect(await keys(people)).toEqual(['moved', 'zoë']);
}

async function expectUsers(users) {
  expect(await users.listIndexes()).toMatchObject([
    { name: 'age_int', path: 'profile.age', lookup: false, unique: false, state: 'ready' },
    { name: 'email_bin', path: 'email', lookup: true, unique: true, state: 'ready' },
    { name: 'team_bin', path: 'teams', lookup: true, unique: false, state: 'ready' },
  ]);
  expect(await rows(users, 'age_int')).toEqual([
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

async function expectLeases(leases) {
  const { ttlMs } = await leases.props();
  const { lastModified, expiresAt } = await leases.get('lasting');
  expect(ttlMs).toBe(500 * 365 * 86_400_000);
  expect((expiresAt - lastModified) / ttlMs).toBeCloseTo(1, 6);
  expect(await leases.get('expired')).toBeUndefined();
  expect(await rows(leases, 'n_int')).toEqual([[1, 'lasting']]);
}

async function expectEverything(cluster) {
  expect(await cluster.listBuckets()).toEqual(expect.arrayContaining(['blobs', 'hinted', 'numbers', 'people']));
  await expectPeople(cluster.bucket('people'));
  await expectUsers(cluster.bucket('users'));
  await expectPlaces(cluster.bucket('places'));
  await expectLeases(cluster.bucket('leases'));
  const page = await cluster.bucket('pages')[WIRE]().get(Buffer.from('home'));
  expect(page.siblings[0][WIRE].attributes).toEqual([['link', '["people","moved","friend"]']]);

  const carts = cluster.bucket('open', { type: 'carts' });
  expect(await carts.props()).toMatchObject({ allowMult: true, nVal: 2 });
  expect((await carts.get('ada')).siblings.map(({ value }) => value)).toEqual([['tea'], ['jam']]);
  expect(await rows(carts, 'item_bin')).toEqual([
    ['jam', 'ada'],
    ['tea', 'ada'],
  ]);
  expect(await keys(carts)).toEqual(['ada']);

  const blobs = cluster.bucket('blobs', { binary: true, encoding: 'buffer' });
  const key = Buffer.of(0, 1, 255);
  expect((await blobs.props()).w).toBe('all');
  expect((await blobs.get(key)).value).toEqual(Buffer.of(255, 0));
  expect(await rows(blobs, 'tag_bin')).toEqual([
    [Buffer.of(0), key],
    [Buffer.of(1, 128), key],
  ]);
  expect(await keys(blobs)).toEqual([key]);

  const numbers = cluster.bucket('numbers');
  const terms = [-(10n ** 30n), -7, 0, 2n ** 64n, 10n ** 30n];
  expect(await numbers.get('wide')).toMatchObject({ value: null, indexes: { n_int: terms } });
  expect(await rows(numbers, 'n_int')).toEqual(terms.map((term) => [term, 'wide']));
  expect(await keys(numbers)).toEqual(['wide']);

  const hinted = cluster.bucket('hinted');
  const names = HINTED.map((n) => `h${n}`);
  expect((await hinted.getMany(names)).map(({ value }) => value)).toEqual(HINTED);
  expect(await rows(hinted, 'n_int')).toEqual(HINTED.map((n) => [n, `h${n}`]));
  expect(await keys(hinted)).toEqual(names);
}

describe('the committed cluster', () => {
  test('holds a tombstone, and hints that n2 lacks', async () => {
    const objectsOf = async (node) => (await pairsIn(join(FIXTURE, node))).filter(([key]) => key[0] === 'o');
    const others = (await Promise.all(['n1', 'n3', 'n4'].map(objectsOf))).flat();
    const [, tombstone] = others.find(([key]) => key.endsWith('peoplegone'));
    expect(unseal(Buffer.from(tombstone, 'latin1'))[2]).toEqual([]);
    expect(others.some(([key]) => key.includes('hinted') && key.charCodeAt(2) % 4 === 1)).toBe(true);
    expect((await objectsOf('n2')).filter(([key]) => key.includes('hinted'))).toEqual([]);
  });

  test('holds an expired object, which is reaped', async () => {
    const stored = (await Promise.all(['n1', 'n3', 'n4'].map((node) => pairsIn(join(FIXTURE, node))))).flat();
    expect(stored.some(([key]) => key[0] === 'x' && key.endsWith('leasesexpired'))).toBe(true);
    const dir = copyOf(FIXTURE);
    await vi.waitFor(async () => {
      const cluster = await openOnDisk({ dir });
      await cluster.settle();
      await cluster.close();
      const left = (await Promise.all(['n1', 'n2', 'n3', 'n4'].map((node) => pairsIn(join(dir, node))))).flat();
      const reapable = left.filter(([key]) => key[0] === 'x').map(([key]) => key.slice(-7));
      expect(reapable).toEqual(['lasting', 'lasting', 'lasting']);
    }, 4000);
  });

  test('resumes its unfinished jobs, except the one that had a function', async () => {
    const saved = decodeState(readFileSync(join(FIXTURE, 'ringdex.control'))).jobs;
    expect(saved.map(({ changed }) => changed > 0 && changed < 12)).toEqual([true, true, true]);
    const cluster = await openOnDisk({ dir: copyOf(FIXTURE) });
    const jobs = Object.fromEntries(cluster.jobs().map((job) => [job.bucket, job]));
    await failure(jobs.abandoned.done, 'ABORTED', /interrupted/);
    expect(jobs.abandoned.progress().state).toBe('interrupted');
    expect(await jobs.counters.done).toEqual({ matched: 12, changed: 12 });
    await jobs.backfilled.done;

    const numbers = Array.from({ length: 12 }, (_, n) => n);
    const counters = await cluster.bucket('counters').getMany(numbers.map((n) => `c${n}`));
    expect(counters.map(({ value }) => value.n)).toEqual(numbers.map((n) => n + 100));
    expect(await rows(cluster.bucket('backfilled'), 'n_int')).toEqual(numbers.map((n) => [n, `c${n}`]));
  });

  test('keeps its unique terms taken, and frees the one given up', async () => {
    const users = (await openOnDisk({ dir: copyOf(FIXTURE) })).bucket('users');
    expect((await failure(users.put('eve', { email: 'bob@example.org' }), 'CONFLICT')).holder).toBe('bob');
    await users.put('eve', { email: 'old@example.org' });
    expect((await users.query({ index: 'email_bin', eq: 'old@example.org' })).keys).toEqual(['eve']);
  });

  test('opens with every object and index, before and after its hints are handed over', async () => {
    const cluster = await openOnDisk({ dir: copyOf(FIXTURE) });
    expect(cluster.status().nodes.map(({ state }) => state)).toEqual(['up', 'up', 'up', 'up']);
    await expectEverything(cluster);
    await cluster.settle();
    expect(cluster.status().behind).toEqual([]);
    await expectEverything(cluster);
    for (const n of HINTED) {
      const copies = await cluster.bucket('hinted').inspect(`h${n}`);
      expect(copies).toMatchObject([0, 1, 2].map(() => ({ primary: true, siblings: [{ value: n }] })));
    }
  });

  test('takes a write that replaces a stored one', async () => {
    const people = (await openOnDisk({ dir: copyOf(FIXTURE) })).bucket('people');
    await people.put('moved', 'again');
    expect(await people.get('moved', { r: 'all' })).toMatchObject({ value: 'again', generation: 3 });
  });

  const edit = (change) => (path) => writeFileSync(path, change(readFileSync(path, 'utf8')));
  test.each([
    ['of a newer format', edit((text) => text.replace('ringdex 1', 'ringdex 3')), 'UNSUPPORTED', /version 3/],
    ['changed', edit((text) => text.replace('"n1"', '"n3"')), 'CORRUPT', /damaged/],
    ['cut short', edit((text) => text.slice(0, -1)), 'CORRUPT', /damaged/],
    ['empty', edit(() => ''), 'CORRUPT', /damaged/],
    ['missing', (path) => rmSync(path), 'CORRUPT', /missing/],
  ])('is refused untouched if its control file is %s', async (_name, damage, code, message) => {
    const dir = copyOf(FIXTURE);
    damage(join(dir, 'ringdex.control'));
    const before = contentsOf(dir);
    await failure(openCluster({ dir }), code, message);
    expect(contentsOf(dir)).toEqual(before);
  });
});
