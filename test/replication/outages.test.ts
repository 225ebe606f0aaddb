// Two outages after which Riak KV 3.2.0 answers wrongly and reports no error, and other ways to lose a store.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openOnDisk, primariesOf, startAll, tempDir } from '../support/clusters.js';
import { failure } from '../support/errors.js';
import { churn, expectExact, expectHealed, loaded, nextEvent, record, statesOf, wipe } from '../support/healing.js';
import { load } from '../support/model.js';

const coloured = (colour) =>
  Array.from({ length: 2500 }, (_, n) => ({ key: `k${n}`, value: n, indexes: { colour_bin: colour } }));

/** The rows that a query lacks or should not have, summed over every plan. */
async function wrongRows({ cluster, bucket, model }, query) {
  const expected = new Set(model.keys(query));
  const wrong = { missing: 0, extra: 0 };
  for (let planOffset = 0; planOffset < cluster.ring.size; planOffset++) {
    const { keys } = await bucket.query({ ...query, planOffset });
    const right = new Set(keys.filter((key) => expected.has(key))).size;
    wrong.missing += expected.size - right;
    wrong.extra += keys.length - right;
  }
  return wrong;
}

const none = { missing: 0, extra: 0 };
const [red, blue] = ['red', 'blue'].map((eq) => ({ index: 'colour_bin', eq }));

test('a node returns from missing 2,500 rewrites: no wrong row, except with eventual consistency', async () => {
  const scene = await loaded({ count: 0, ringSize: 32 });
  const { cluster, bucket, model } = scene;
  await load(bucket, coloured('red'), model);
  await cluster.stop('n2');
  await load(bucket, coloured('blue'), model);
  const held = cluster.faults.hold({ kind: 'handoff' });
  await cluster.start('n2');

  for (const query of [red, blue]) expect(await wrongRows(scene, query)).toEqual(none);
  expect((await wrongRows(scene, { ...blue, consistency: 'eventual' })).missing).toBeGreaterThan(0);
  expect((await wrongRows(scene, { ...red, consistency: 'eventual' })).extra).toBeGreaterThan(0);
  held.heal();
  await cluster.settle();
  for (const query of [red, blue]) expect(await wrongRows(scene, { ...query, consistency: 'eventual' })).toEqual(none);
});

test('a node returns with a wiped disk: no wrong row, before or after the rebuild', async () => {
  const scene = await loaded({ count: 0, ringSize: 32 });
  const { cluster, bucket, model } = scene;
  await load(bucket, coloured('red'), model);
  const losses = record(cluster, 'storeLost');
  const held = cluster.faults.hold({ kind: 'handoff' });
  await wipe(cluster, 'n2');

  expect(await wrongRows(scene, red)).toEqual(none);
  expect(losses).toEqual([{ node: 'n2', cause: expect.any(String), partitionsLost: [] }]);
  expect(statesOf(cluster).n2).toBe('rebuilding');
  expect(cluster.status().warnings).toEqual([expect.stringMatching(/n2 lost its store and is being rebuilt/)]);
  held.heal();
  await cluster.settle();
  expect(await wrongRows(scene, red)).toEqual(none);
  expect(statesOf(cluster).n2).toBe('up');
  expect(cluster.status().warnings).toEqual([]);
});

const harms = {
  missing: (path) => rmSync(path, { recursive: true }),
  emptied(path) {
    rmSync(path, { recursive: true });
    mkdirSync(path);
  },
  damaged: (path) => writeFileSync(join(path, 'CURRENT'), 'garbage'),
};

test.each(Object.keys(harms))('a directory found %s at open is announced and rebuilt', async (harm) => {
  const dir = tempDir();
  const first = await loaded({ open: openOnDisk, dir, count: 60 });
  await first.cluster.close();
  harms[harm](join(dir, 'n3'));

  const cluster = await openOnDisk({ dir });
  const scene = { cluster, bucket: cluster.bucket('things'), model: first.model };
  expect(await nextEvent(cluster, 'storeLost')).toMatchObject({ node: 'n3', partitionsLost: [] });
  await expectExact(scene);
  await expectHealed(scene);
});

test.each(['object', 'entries'])('a failed checksum in the %s is never served, and is mended', async (part) => {
  const scene = await loaded();
  const { cluster, bucket } = scene;
  const [node] = primariesOf(bucket, 'k0000');
  const losses = record(cluster, 'storeLost');
  await cluster.faults.corrupt(bucket, 'k0000', { node, part });
  expect((await bucket.get('k0000', { r: 3 })).value).toEqual({ i: 0, round: 0 });
  await expectExact(scene);
  await expectHealed(scene);
  expect(losses).toMatchObject([{ node, partitionsLost: [] }]);
});

test('a second wipe in mid-rebuild loses nothing', async () => {
  const scene = await loaded({ transferBatch: 2 });
  const held = scene.cluster.faults.hold({ kind: 'handoff', after: 30 });
  await wipe(scene.cluster, 'n2');
  await held.reached();
  await churn(scene, 1);
  await wipe(scene.cluster, 'n3');
  await expectExact(scene);
  held.heal();
  await expectHealed(scene);
});

test('partitions that have lost every store are refused by name until the loss is accepted', async () => {
  const { cluster, bucket } = await loaded();
  const losses = record(cluster, 'storeLost');
  const nodes = primariesOf(bucket, 'k0000');
  await Promise.all(nodes.map((node) => cluster.faults.crash(node, { lose: 'disk' })));
  await startAll(cluster, nodes);

  const { partitions } = await failure(cluster.settle(), 'COVERAGE_INCOMPLETE', /is lost/);
  expect(losses.flatMap(({ partitionsLost }) => partitionsLost)).toEqual(partitions);
  expect(await failure(bucket.query({ index: '$key' }), 'COVERAGE_INCOMPLETE')).toMatchObject({ partitions });
  expect(cluster.status().warnings).toContainEqual(expect.stringMatching(/have lost acknowledged writes/));
  const reachable = await bucket.query({ index: '$key', allowPartial: true });

  expect((await cluster.remove(nodes[0], { acceptLoss: true })).partitionsLost).toEqual(partitions);
  await cluster.settle();
  expect((await bucket.query({ index: '$key' })).keys).toEqual(reachable.keys);
  expect(await bucket.get('k0000')).toBeUndefined();
});
