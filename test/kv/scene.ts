import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { simulate } from 'ringdex/sim';
import { expect } from 'vitest';
import { openInMemory } from '../support/clusters.js';

export const shape = { nodes: 5, ringSize: 8, antiEntropy: false };

export async function scene(options = {}) {
  const cluster = await openInMemory({ ...shape, seed: 1, ...options });
  return { cluster, bucket: cluster.bucket<any>('things') };
}

/** Plays a script on virtual time. The simulator's checker must find nothing wrong in it either. */
export async function virtually(script, seed = 1) {
  const scenario = (given) => script({ ...given, bucket: given.cluster.bucket('things') });
  expect((await simulate({ seed, cluster: shape, scenario })).anomalies).toEqual([]);
}

export const keysUpTo = (count) => Array.from({ length: count }, (_, i) => `k${String(i).padStart(4, '0')}`);

/** Puts `count` objects with the value `{ n }`, for n from 0, and returns their keys. */
export async function numbered(bucket, count, indexesOf = (_n): any => undefined) {
  const keys = keysUpTo(count);
  await bucket.putMany(keys.map((key, n) => ({ key, value: { n }, indexes: indexesOf(n) })));
  return keys;
}

export const build = async (bucket, name, options?) => (await bucket.createIndex(name, options)).done;

export const keysOf = async (bucket, query) => (await bucket.query(query)).keys;

/** How many of the LevelDB keys of a closed cluster have this text in them. */
export async function storedKeysWith(dir, text) {
  const files = readdirSync(dir, { recursive: true, encoding: 'utf8' });
  let count = 0;
  for (const file of files.filter((name) => name.endsWith('CURRENT'))) {
    const level = new ClassicLevel(join(dir, dirname(file)));
    count += (await level.keys().all()).filter((key) => key.includes(text)).length;
    await level.close();
  }
  return count;
}
