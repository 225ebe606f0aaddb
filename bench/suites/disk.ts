import assert from 'node:assert/strict';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { bucketOf, itemsOf } from '../ranked.js';
import type { Settings, Table } from '../suite.js';

const deleters = 64;

/** Whether the space of deleted objects comes back. Some objects stay throughout, to give a level to return to. */
export function disk({ objects, seed, withDirectory }: Settings): Promise<Table[]> {
  const kept = Math.ceil(objects / 10);
  return withDirectory(async (dir) => {
    await using cluster = await openCluster({ dir, sync: false });
    const bucket = bucketOf(cluster);
    await bucket.putMany(itemsOf(seed, 0, kept));
    await cluster.settle();
    await cluster.compact();
    const before = bytesIn(dir);
    const rows = [{ when: 'before', MB: before / 1e6, 'size / before': 1 }];
    const note = (when: string): void => {
      const bytes = bytesIn(dir);
      rows.push({ when, MB: bytes / 1e6, 'size / before': bytes / before });
    };

    await bucket.putMany(itemsOf(seed, kept, kept + objects));
    note('written');
    const doomed = itemsOf(seed, kept, kept + objects);
    const deleteSome = async (): Promise<void> => {
      for (const { key } of doomed) await bucket.delete(key);
    };
    await Promise.all(Array.from({ length: deleters }, deleteSome));
    note('deleted');
    await cluster.settle();
    note('after settle()');
    await cluster.compact();
    note('after compact()');

    const { keys } = await bucket.query({ index: 'rank_int', gte: 0 });
    assert.deepEqual(
      keys,
      Array.from(itemsOf(seed, 0, kept), ({ key }) => key),
    );
    const [churned, others] = [objects, kept].map((count) => count.toLocaleString('en'));
    return [{ title: `Disk use: ${churned} objects written and deleted beside ${others}`, rows }];
  });
}

/** LevelDB may delete a file between the listing and the look at it. */
function bytesIn(dir: string): number {
  return readdirSync(dir, { recursive: true, encoding: 'utf8' })
    .map((name) => statSync(join(dir, name), { throwIfNoEntry: false }))
    .reduce((bytes, stats) => bytes + (stats?.isFile() ? stats.size : 0), 0);
}
