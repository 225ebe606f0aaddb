// Gives a small cluster a past, so that its stores have tables, logs, compactions and reaped tombstones behind them.
import { copyFileSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { rngOf, KEYS, NODES, objectAt, SETTINGS } from './model.js';

const ROUNDS = 8;
/** Each node's directory is copied after these rounds, for the harms that bring old files back. */
export const COPIED_ROUNDS = [1, 4, 6, 7];

/** The path of a node's directory as it was after a round. */
export const earlier = (base, round, node) => join(base, `round-${round}`, node);

/** Copies the files of a directory. An open store may delete some of them meanwhile. */
export function copyFiles(from, to) {
  mkdirSync(to, { recursive: true });
  for (const name of readdirSync(from)) {
    try {
      copyFileSync(join(from, name), join(to, name));
    } catch (error) {
      if (error.code !== 'ENOENT') throw error;
    }
  }
}

/**
 * Writes the history into `base`/cluster, and returns the cluster, still open, with a function that writes a key's next
 * version. `acknowledge` hears of each write that has succeeded.
 */
export async function writeHistory({ base, seed, sync, compacts, stops }, acknowledge) {
  const rng = rngOf(seed);
  const dir = join(base, 'cluster');
  const options = { ...SETTINGS, dir, sync, seed, owners: [...NODES, ...NODES] };
  const versions = new Map();
  let cluster = await openCluster(options);

  async function advance(key) {
    const version = (versions.get(key) ?? 0) + 1;
    const object = objectAt(key, version);
    const bucket = cluster.bucket('b');
    await (object ? bucket.put(key, object.value, { indexes: object.indexes }) : bucket.delete(key));
    versions.set(key, version);
    acknowledge(key, version);
  }

  // A store saves its filter of terms only if that is full enough, and the filter keeps the terms of deleted objects.
  const filler = { indexes: { filler_int: Array.from({ length: 300 }, (_, n) => n) } };
  for (const key of KEYS.slice(0, 4)) {
    await cluster.bucket('filler').put(key, 0, filler);
    await cluster.bucket('filler').delete(key);
  }
  const reopenedAfter = rng.below(4);
  for (let round = 0; round <= ROUNDS; round++) {
    if (round === ROUNDS && stops) await cluster.stop(rng.pick(NODES));
    const keys = KEYS.filter(() => rng.below(round < 6 ? 2 : 5) === 0);
    while (keys.length > 0) await Promise.all(keys.splice(0, 1 + rng.below(16)).map(advance));
    if (COPIED_ROUNDS.includes(round)) for (const node of NODES) copyFiles(join(dir, node), earlier(base, round, node));
    // Settling reaps the tombstones, after which nothing but the other stores' witnesses recalls a delete.
    if (round === ROUNDS || rng.below(2) === 0) await cluster.settle();
    if (round === compacts) await cluster.compact();
    if (round === reopenedAfter) {
      await cluster.close();
      cluster = await openCluster(options);
    }
  }
  return { cluster, advance };
}
