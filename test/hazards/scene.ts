import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { rowsUnderEveryPlan } from '../support/queries.js';

export const FOUR_NODES = { owners: ['n1', 'n2', 'n3', 'n4', 'n1', 'n2', 'n3', 'n4'], seed: 1 };
export const ONE_NODE = { nodes: 1, ringSize: 8, seed: 1 };

const digits = (n) => String(n).padStart(4, '0');

export const itemsOf = (count, padding = 0) =>
  Array.from({ length: count }, (_, n) => ({
    key: `key-${digits(n)}`,
    value: `value-${digits(n)}${'.'.repeat(padding)}`,
    indexes: { tag_bin: `term-${digits(n)}` },
  }));

export const rowsOf = (items) => items.map(({ key, indexes }) => ({ term: indexes.tag_bin, key }));

/** The directory of a closed cluster that has the items in bucket `b`. */
export async function written(items, options) {
  const dir = options.dir ?? tempDir();
  const cluster = await openOnDisk({ ...options, dir });
  await cluster.bucket('b').putMany(items, { concurrency: 16 });
  await cluster.close();
  return dir;
}

export async function expectExact(cluster, items) {
  const bucket = cluster.bucket('b');
  expect(await rowsUnderEveryPlan(bucket, { index: 'tag_bin' }, 8)).toEqual(rowsOf(items));
  const found = await bucket.getMany(items.map(({ key }) => key));
  expect(found.map((object) => object?.value)).toEqual(items.map(({ value }) => value));
}

export function fileIn(store, extension) {
  const names = readdirSync(store).filter((name) => name.endsWith(extension));
  expect(names).toHaveLength(1);
  return join(store, names[0]);
}
