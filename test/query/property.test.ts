import fc from 'fast-check';
import { expect, test } from 'vitest';
import { openInMemory, stopAll } from '../support/clusters.js';
import { allPages, collect } from '../support/queries.js';
import { keyAt, NaiveBucket, trials, version } from './naive.js';

const [RING_SIZE, KEY_COUNT] = [8, 600];

async function loaded({ resident = [], ...options } = {}) {
  const cluster = await openInMemory({
    ringSize: RING_SIZE,
    seed: 1,
    antiEntropy: false,
    timeoutMs: 60_000,
    ...options,
  });
  await cluster.createBucketType('many', { allowMult: true });
  const bucket = cluster.bucket('things', { type: 'many' });
  const scene = { cluster, bucket, naive: new NaiveBucket((key) => bucket.partitionOf(key)) };
  await write(scene, 0, 1);
  for (const index of resident) await bucket.createIndex(index, { resident: true });
  await write(scene, 1, 9);
  return scene;
}

/** A write without a context makes a sibling. */
async function write({ bucket, naive }, round, stride) {
  const versions = [];
  for (let i = round; i < KEY_COUNT; i += stride) versions.push(version(i, round));
  await bucket.putMany(versions);
  for (const one of versions) naive.objects.set(one.key, [...(naive.objects.get(one.key) ?? []), one]);
}

async function churn(scene, round) {
  await write(scene, round, 29);
  for (let i = round; i < KEY_COUNT; i += 71) {
    const object = await scene.bucket.get(keyAt(i));
    if (object) await scene.bucket.delete(keyAt(i), { context: object.context });
    scene.naive.objects.delete(keyAt(i));
  }
}

const spell = ({ term, key }, values) =>
  `${term} ${key} ${values
    .map((value) => JSON.stringify(value))
    .sort((a, b) => a.localeCompare(b))
    .join()}`;

async function expectAgreement({ bucket, naive }, { query, passes, pageCount }) {
  const { values, order } = query;
  const rows = naive.rows(query, passes);
  const valuesOf = ({ key }) => naive.objects.get(key).map(({ value }) => (values === true ? value : { n: value.n }));
  const found = (row) =>
    spell(query.index ? row : { key: row.key }, values ? (row.siblings ?? [row]).map(({ value }) => value) : []);
  const inOrder = (lines) => (order === 'any' ? lines.toSorted() : lines).join('\n');
  const expected = inOrder(rows.map((row) => spell(row, values ? valuesOf(row) : [])));

  const limit = Math.max(1, Math.ceil(rows.length / pageCount));
  const pages = await allPages(bucket, { ...query, limit });
  expect(inOrder(pages.flatMap((page) => page.rows.map(found)))).toBe(expected);
  expect(pages.map((page) => page.rows.length)).toEqual(
    Array.from({ length: Math.ceil(rows.length / limit) || 1 }, (_, at) => Math.min(limit, rows.length - at * limit)),
  );
  if (pageCount === 2) expect(inOrder((await collect(bucket.stream(query))).map(found))).toBe(expected);
  expect(await bucket.count(query)).toBe(rows.length);
  if (pageCount === 3) expect(await bucket.count({ ...query, limit })).toBe(Math.min(limit, rows.length));
  if (!query.index || query.index === '$key') return rows.length;
  const counts = new Map();
  const { distinct: _, ...everyTerm } = query;
  for (const { term } of naive.rows(everyTerm, passes)) counts.set(term, (counts.get(term) ?? 0) + 1);
  expect(await bucket.countByTerm(everyTerm)).toEqual(Array.from(counts, ([term, count]) => ({ term, count })));
  return rows.length;
}

/** Returns how many rows were compared. */
async function tryQueries(scene, seed, numRuns) {
  let compared = 0;
  const property = fc.asyncProperty(trials(RING_SIZE, KEY_COUNT), async (trial) => {
    const count = await expectAgreement(scene, trial);
    compared += count;
  });
  await fc.assert(property, { seed, numRuns, unbiased: true, endOnFailure: true });
  return compared;
}

test('rows, pages and counts agree with the model on a healthy cluster', async () => {
  expect(await tryQueries(await loaded(), 1, 50)).toBeGreaterThan(3000);
});

test('they agree when every index is resident', async () => {
  const scene = await loaded({ resident: ['colour_bin', 'rare_int', 'size_int', 'tag_bin'] });
  await churn(scene, 2);
  expect(await tryQueries(scene, 9, 30)).toBeGreaterThan(1500);
});

test('they agree with two nodes stopped, and writes on fallbacks', async () => {
  const scene = await loaded();
  await stopAll(scene.cluster, ['n2', 'n4']);
  await churn(scene, 2);
  expect(scene.cluster.metrics().counters.fallbackWrites).toBeGreaterThan(0);
  expect(await tryQueries(scene, 2, 30)).toBeGreaterThan(1500);
});

test('they agree in mid-handoff, with a join and a catch-up under way', async () => {
  const scene = await loaded({ transferBatch: 16, resident: ['size_int'] });
  const { cluster } = scene;
  await cluster.stop('n2');
  await churn(scene, 2);
  const held = cluster.faults.hold({ kind: 'handoff' });
  await cluster.start('n2');
  await cluster.join('n6');
  let compared = 0;
  for (let round = 3; round < 8; round++) {
    for (let step = 0; step < 3; step++) await held.step();
    await churn(scene, round);
    compared += await tryQueries(scene, round, 6);
    expect(cluster.status().transfers).not.toEqual([]);
  }
  held.heal();
  await cluster.settle();
  expect(compared + (await tryQueries(scene, 8, 5))).toBeGreaterThan(1500);
});
