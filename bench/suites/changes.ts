import { deepStrictEqual, equal } from 'node:assert/strict';
import { join } from 'node:path';
import { type Bucket, openCluster } from 'ringdex';
import { summarize, timeMs } from '../measure.js';
import { type Item, runWriters } from '../subject.js';
import { indexesOf } from '../subjects/ringdex.js';
import type { Suite, TableRow } from '../suite.js';
import { takeTurns } from '../turns.js';
import { makeWorkload } from '../workload.js';

type Items = Bucket<Item['value']>;

const writers = 64;
const slices = 55;
const pageChanges = 100;

/** What the change feed costs writers, how soon a follower hears of a write, and what a page of changes costs. */
export const changes: Suite = async ({ objects, seed, withDirectory }) => {
  const { items } = makeWorkload(objects, seed);
  const tenth = items.slice(0, Math.max(2 * pageChanges, Math.ceil(objects / 10)));
  const [puts, delays, reads]: [TableRow[], TableRow[], TableRow[]] = [[], [], []];
  for (const sync of [false, true]) {
    const fsync = sync ? 'on' : 'off';
    await withDirectory(async (dir) => {
      await using withoutFeed = await openCluster({ dir: join(dir, 'plain'), sync });
      await using withFeed = await openCluster({ dir: join(dir, 'large'), sync });
      await using withTenth = await openCluster({ dir: join(dir, 'small'), sync });
      const plain: Items = withoutFeed.bucket('items');
      const large: Items = withFeed.bucket('items');
      const small: Items = withTenth.bucket('items');
      for (const bucket of [large, small]) await bucket.setProps({ keepChangesMs: 864e5 });
      puts.push({ fsync, ...(await measurePuts(plain, large, items)) });
      await runWriters(tenth, writers, (item) => put(small, item));
      for (const row of await measureReads(small, large)) reads.push({ fsync, ...row });
      delays.push({ fsync, ...(await measureDelay(small, tenth.slice(0, Math.ceil(tenth.length / 10)), 1)) });
      delays.push({ fsync, ...(await measureDelay(small, tenth, writers)) });
    });
  }
  const [few, many] = [tenth, items].map(({ length }) => length.toLocaleString('en'));
  return [
    { title: `Puts with the feed on: ${many} objects, ${writers} writers`, rows: puts },
    { title: 'From the acknowledgement of a put to a live follower', rows: delays },
    { title: `Reading ${pageChanges} changes with values, among ${few} and ${many} objects`, rows: reads },
  ];
};

function put(bucket: Items, item: Item): Promise<unknown> {
  return bucket.put(item.key, item.value, { indexes: indexesOf(item) });
}

async function measurePuts(plain: Items, fed: Items, items: readonly Item[]): Promise<TableRow> {
  const side = (bucket: Items) => (slice: number) => {
    const share = items.filter((_, at) => at % slices === slice);
    return timeMs(() => runWriters(share, writers, (item) => put(bucket, item)));
  };
  const { baseMs, otherMs, ratio } = await takeTurns(slices, side(plain), side(fed));
  const rateOf = (ms: number): number => (1000 * items.length) / slices / ms;
  return { 'puts/s without': rateOf(baseMs), 'puts/s with': rateOf(otherMs), 'share of the rate': 1 / ratio };
}

/** A delay is negative if the follower has the change before the writer has its acknowledgement. */
async function measureDelay(bucket: Items, items: readonly Item[], callers: number): Promise<TableRow> {
  const since = (await listChanges(bucket)).at(-1)!.cursor;
  const [acknowledgedAt, heardAt] = [new Map<string, number>(), new Map<string, number>()];
  const follow = async (): Promise<void> => {
    for await (const { key } of bucket.changes({ since, live: true, values: true, limit: items.length }))
      heardAt.set(key, performance.now());
  };
  const write = async (item: Item): Promise<void> => {
    await put(bucket, item);
    acknowledgedAt.set(item.key, performance.now());
  };
  await Promise.all([follow(), runWriters(items, callers, write)]);
  equal(heardAt.size, items.length, 'the follower missed a change');
  const { medianMs, p99Ms } = summarize(Array.from(acknowledgedAt, ([key, at]) => heardAt.get(key)! - at));
  return { writers: callers, 'median ms': medianMs, 'p99 ms': p99Ms };
}

async function measureReads(small: Items, large: Items): Promise<TableRow[]> {
  const rounds = 110;
  const places: Record<string, (last: number, round: number) => number> = {
    'the latest': (last) => last,
    'from anywhere': (last, round) => Math.floor((last * round) / rounds),
  };
  const lists = new Map([
    [small, await listChanges(small)],
    [large, await listChanges(large)],
  ]);
  const rows: TableRow[] = [];
  for (const [place, startOf] of Object.entries(places)) {
    const side = (bucket: Items) => async (round: number) => {
      const all = lists.get(bucket)!;
      const start = startOf(all.length - pageChanges - 1, round);
      const keys: string[] = [];
      const ms = await timeMs(async () => {
        for await (const { key } of bucket.changes({ since: all[start]!.cursor, values: true, limit: pageChanges }))
          keys.push(key);
      });
      const expected = all.slice(start + 1, start + 1 + pageChanges).map(({ key }) => key);
      deepStrictEqual(keys, expected);
      return ms;
    };
    const { baseMs, otherMs, ratio } = await takeTurns(rounds, side(small), side(large));
    rows.push({ changes: place, 'small ms': baseMs, 'large ms': otherMs, 'large / small': ratio });
  }
  return rows;
}

async function listChanges(bucket: Items): Promise<{ key: string; cursor: string }[]> {
  const all = [];
  for await (const change of bucket.changes()) all.push(change);
  return all;
}
