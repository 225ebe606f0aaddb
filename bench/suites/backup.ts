import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { type Cluster, openCluster } from 'ringdex';
import { timeMs } from '../measure.js';
import type { Item } from '../subject.js';
import { indexesOf, ringdex } from '../subjects/ringdex.js';
import type { Suite, TableRow } from '../suite.js';
import { makeWorkload } from '../workload.js';

type Value = Item['value'] & { readonly step?: number };

/** For each writer, the last of its steps that had been acknowledged at some moment. */
type Steps = readonly number[];

const writers = 64;
const warmUpMs = 500;

/** How long a backup takes beside the load of the same objects, and for how long it holds writes up. */
export const backup: Suite = async ({ objects, seed, withDirectory }) => {
  const { items } = makeWorkload(objects, seed);
  const rows: TableRow[] = [];
  for (const sync of [true, false]) rows.push(...(await withDirectory((dir) => measure(dir, items, sync))));
  return [{ title: `Backup: ${objects.toLocaleString('en')} objects`, rows }];
};

async function measure(dir: string, items: readonly Item[], sync: boolean): Promise<TableRow[]> {
  const subject = await ringdex.open({ dir: join(dir, 'cluster'), sync, writers });
  const cluster = subject.cluster!;
  const [idleDir, busyDir] = [join(dir, 'idle'), join(dir, 'busy')];
  try {
    const loadMs = await timeMs(() => subject.load(items, writers));
    const idleMs = await timeMs(() => cluster.backup(idleDir));

    const traffic = new Traffic(cluster, items);
    const untouched = traffic.steps;
    await traffic.during(() => setTimeout(warmUpMs));
    const busy = await traffic.during(() => cluster.backup(busyDir));
    const usual = await traffic.during(() => setTimeout(busy.workMs));

    await verify(idleDir, items, untouched, untouched);
    await verify(busyDir, items, busy.before, busy.after);
    const rowOf = (writing: number, backupMs: number, longestMs: number | '', usualMs: number | ''): TableRow => ({
      sync: String(sync),
      writers: writing,
      'load ms': loadMs,
      'backup ms': backupMs,
      'backup / load': backupMs / loadMs,
      'longest write ms': longestMs,
      'with no backup ms': usualMs,
    });
    return [rowOf(0, idleMs, '', ''), rowOf(writers, busy.workMs, busy.longestMs, usual.longestMs)];
  } finally {
    await subject.close();
  }
}

/** Each writer rewrites its own share of the items, round and round, and numbers its steps from 1. */
class Traffic {
  readonly #cluster: Cluster;
  readonly #items: readonly Item[];
  readonly #steps = Array.from({ length: writers }, () => 0);

  constructor(cluster: Cluster, items: readonly Item[]) {
    this.#cluster = cluster;
    this.#items = items;
  }

  get steps(): Steps {
    return [...this.#steps];
  }

  /** Writes for as long as `work` runs. A write that is under way when it ends is timed too. */
  async during(
    work: () => Promise<unknown>,
  ): Promise<{ workMs: number; longestMs: number; before: Steps; after: Steps }> {
    const bucket = this.#cluster.bucket<Value>('items');
    const before = this.steps;
    const over = new AbortController();
    let longestMs = 0;
    const write = async (share: readonly Item[], writer: number): Promise<void> => {
      while (!over.signal.aborted) {
        const step = this.#steps[writer]! + 1;
        const item = share[(step - 1) % share.length]!;
        const tookMs = await timeMs(() => bucket.put(item.key, { ...item.value, step }, { indexes: indexesOf(item) }));
        longestMs = Math.max(longestMs, tookMs);
        this.#steps[writer] = step;
      }
    };
    const writing = Promise.all(sharesOf(this.#items).map(write));
    const [workMs] = await Promise.all([timeMs(work).finally(() => over.abort()), writing]);
    return { workMs, longestMs, before, after: this.steps };
  }
}

function sharesOf(items: readonly Item[]): Item[][] {
  return Array.from({ length: writers }, (_, writer) => items.filter((_item, at) => at % writers === writer));
}

/** The backup must hold every item, and of each writer's steps all those up to one between `before` and `after`. */
async function verify(dir: string, items: readonly Item[], before: Steps, after: Steps): Promise<void> {
  await using copy = await openCluster({ dir, sync: false });
  const found = new Map<string, { readonly term: unknown; readonly value: Value }>();
  for await (const row of copy.bucket<Value>('items').stream({ index: 'rank_int', values: true })) {
    found.set(row.key, row);
  }
  assert.equal(found.size, items.length);
  for (const [writer, share] of sharesOf(items).entries()) {
    const last = share.reduce((highest, { key }) => Math.max(highest, found.get(key)?.value.step ?? 0), 0);
    assert(last >= before[writer]! && last <= after[writer]!, `writer ${writer} is at step ${last} in the backup`);
    for (const [at, { key, rank, value }] of share.entries()) {
      const step = last > at ? last - ((last - 1 - at) % share.length) : undefined;
      assert.equal(found.get(key)?.term, rank);
      assert.deepEqual(found.get(key)?.value, step ? { ...value, step } : value);
    }
  }
  assert.deepEqual(copy.status().warnings, []);
}
