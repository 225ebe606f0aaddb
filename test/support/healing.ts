import { expect } from 'vitest';
import { openInMemory } from './clusters.js';
import { load, sampleObjects } from './model.js';
import { rowsUnderEveryPlan } from './queries.js';

export const nothingRepaired = { objectsRepaired: 0, entriesRepaired: 0 };

/** A cluster on ring 16 with `count` sample objects in one bucket, and a model of that bucket. */
export async function loaded({ count = 120, open = openInMemory, ...options } = {}) {
  const cluster = await open({ ringSize: 16, seed: 1, antiEntropy: false, ...options });
  const bucket = cluster.bucket('things');
  return { cluster, bucket, model: await load(bucket, sampleObjects(count)) };
}

/** Every plan gives the model's rows, and every get its value. */
export async function expectExact({ cluster, bucket, model }) {
  for (const index of ['colour_bin', '$key']) {
    expect(await rowsUnderEveryPlan(bucket, { index }, cluster.ring.size)).toEqual(model.rows({ index }));
  }
  const objects = await bucket.getMany([...model.objects.keys()]);
  expect(objects.map((object) => object?.value)).toEqual([...model.objects.values()].map(({ value }) => value));
}

/** The cluster settles with nothing to mend, and a sample of keys lies on its primaries and nowhere else. */
export async function expectHealed(scene) {
  const { cluster, bucket, model } = scene;
  await cluster.settle();
  expect(cluster.status()).toMatchObject({ transfers: [], behind: [] });
  expect(await cluster.repair()).toEqual(nothingRepaired);
  await expectExact(scene);
  for (const { key, value } of [...model.objects.values()].slice(0, 12)) {
    const copies = await bucket.inspect(key);
    expect(copies.map(({ vnode, node, siblings }) => ({ vnode, node, value: siblings[0]?.value }))).toEqual(
      bucket.preflist(key).map(({ vnode, node }) => ({ vnode, node, value })),
    );
  }
}

/** Rewrites and deletes sample objects, in the bucket and in its model. */
export async function churn({ bucket, model }, round, count = 40) {
  const objects = sampleObjects(count, round);
  await load(bucket, objects, model);
  const doomed = objects.filter((_, at) => (at + round) % 7 === 0).map(({ key }) => key);
  await Promise.all(doomed.map((key) => bucket.delete(key)));
  for (const key of doomed) model.delete(key);
}

/** The list that the cluster's events of one name are added to. */
export function record(cluster, name) {
  const events = [];
  cluster.on(name, (event) => events.push(event));
  return events;
}

export const nextEvent = (cluster, name) => new Promise((resolve) => cluster.on(name, resolve));

export const statesOf = (cluster) => Object.fromEntries(cluster.status().nodes.map(({ name, state }) => [name, state]));

export async function wipe(cluster, node) {
  await cluster.faults.crash(node, { lose: 'disk' });
  await cluster.start(node);
}

/** Delivers held messages one at a time until the cluster has settled, with `check` before each. Returns how many. */
export async function stepUntilSettled(cluster, held, check) {
  const settled = cluster.settle().then(() => false);
  let steps = 0;
  while (await Promise.race([settled, held.reached().then(() => true)])) {
    await check(steps++);
    await Promise.race([settled, held.step()]);
  }
  held.heal();
  return steps;
}
