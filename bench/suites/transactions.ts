import { equal } from 'node:assert/strict';
import { type Cluster, openCluster } from 'ringdex';
import { timeMs } from '../measure.js';
import { runWriters } from '../subject.js';
import type { Suite, TableRow } from '../suite.js';
import { takeTurns } from '../turns.js';

const rounds = 11;
const cents = 1000;

/** What it costs to move an amount between two keys in a transaction, beside two plain updates. */
export const transactions: Suite = async ({ objects, withDirectory }) => {
  const rows: TableRow[] = [];
  for (const sync of [false, true]) {
    await withDirectory(async (dir) => {
      await using cluster = await openCluster({ dir, sync });
      const fsync = sync ? 'on' : 'off';
      rows.push({ fsync, ...(await measure(cluster, 1, Math.ceil(objects / 1000))) });
      rows.push({ fsync, ...(await measure(cluster, 64, Math.ceil(objects / 100))) });
    });
  }
  return [{ title: 'An uncontended transaction of two updates', rows }];
};

/** Each round makes one move in each pair of keys, so no two callers meet. */
async function measure(cluster: Cluster, callers: number, pairs: number): Promise<TableRow> {
  const accounts = cluster.bucket<{ cents: number }>(`accounts of ${callers}`);
  const names = Array.from({ length: pairs }, (_, at) => String(at));
  await accounts.putMany(names.flatMap((name) => [`a${name}`, `b${name}`]).map((key) => ({ key, value: { cents } })));
  const plainly = async (name: string): Promise<void> => {
    await accounts.update(`a${name}`, { $inc: { cents: -1 } });
    await accounts.update(`b${name}`, { $inc: { cents: 1 } });
  };
  const atomically = (name: string): Promise<void> =>
    cluster.transaction(async (tx) => {
      await tx.use(accounts).update(`a${name}`, { $inc: { cents: -1 } });
      await tx.use(accounts).update(`b${name}`, { $inc: { cents: 1 } });
    });
  const { baseMs, otherMs, ratio } = await takeTurns(
    rounds,
    () => timeMs(() => runWriters(names, callers, plainly)),
    () => timeMs(() => runWriters(names, callers, atomically)),
  );
  for (const name of names) equal((await accounts.get(`b${name}`))?.value.cents, cents + 2 * rounds);
  return {
    callers,
    'pairs of updates/s': (1000 * pairs) / baseMs,
    'transactions/s': (1000 * pairs) / otherMs,
    'time / updates': ratio,
  };
}
