import { type Bucket, openCluster } from 'ringdex';
import { type Contest, hold } from '../contest.js';
import type { Item } from '../subject.js';
import type { Settings, Suite, Table } from '../suite.js';
import { makeWorkload } from '../workload.js';

type Items = Bucket<Item['value']>;

const valueRows = 1000;
const queueLength = 1000;
const pageRows = 100;

export const rich: Suite = async (settings) => [await measureShapes(settings), await measureHistory(settings)];

function measureShapes({ objects, seed, withDirectory }: Settings): Promise<Table> {
  const { items } = makeWorkload(objects, seed);
  return withDirectory(async (dir) => {
    await using cluster = await openCluster({ dir, sync: false });
    const bucket: Items = cluster.bucket('items');
    await bucket.putMany(items.map(({ key, value, rank }) => ({ key, value, indexes: { rank_int: rank } })));
    await cluster.settle();
    const rows = [
      ...(await hold(`${valueRows.toLocaleString('en')} values`, valuesContest(bucket, items))),
      ...(await hold(`count of ${objects.toLocaleString('en')}`, countContest(bucket, objects))),
    ];
    return { title: `Values and counts: ${objects.toLocaleString('en')} objects`, rows };
  });
}

function valuesContest(bucket: Items, items: readonly Item[]): Contest {
  const rounds = 55;
  const ranked = items.toSorted((a, b) => a.rank - b.rank).map(({ value }) => value);
  const startOf = (round: number): number => Math.floor((round * (items.length - valueRows)) / rounds);
  const rangeOf = (round: number): { index: 'rank_int'; gte: number; lt: number } => ({
    index: 'rank_int',
    gte: startOf(round),
    lt: startOf(round) + valueRows,
  });
  const together = async (round: number): Promise<unknown> =>
    (await bucket.query({ ...rangeOf(round), values: true })).rows.map(({ value }) => value);
  const apart = async (round: number): Promise<unknown> =>
    (await bucket.getMany((await bucket.query(rangeOf(round))).keys)).map((object) => object?.value);
  return {
    rounds,
    ways: [
      { name: 'values: true', ask: together },
      { name: 'query, then getMany', ask: apart },
    ],
    expected: (round) => ranked.slice(startOf(round), startOf(round) + valueRows),
  };
}

function countContest(bucket: Items, objects: number): Contest {
  const streamed = async (): Promise<number> => {
    let count = 0;
    for await (const _ of bucket.stream({ index: 'rank_int' })) count += 1;
    return count;
  };
  return {
    rounds: 22,
    ways: [
      { name: 'count', ask: () => bucket.count({ index: 'rank_int' }) },
      { name: 'stream', ask: streamed },
    ],
    expected: () => objects,
  };
}

/**
 * Uses an index as a queue: each rewrite moves a job to the back, so every deleted entry lies ahead of the live ones,
 * where a scan from the front must pass it. A second cluster holds the same jobs, written once.
 */
function measureHistory({ objects, withDirectory }: Settings): Promise<Table> {
  const laps = Math.ceil((2 * objects) / queueLength);
  const jobsOf = (lap: number): { key: string; value: number }[] =>
    Array.from({ length: queueLength }, (_, at) => ({ key: `job-${at}`, value: lap * queueLength + at }));
  const options = { indexes: (due: number): { due_int: number } => ({ due_int: due }) };
  return withDirectory(async (dir) => {
    await using freshCluster = await openCluster({ dir: `${dir}/fresh`, sync: false });
    await using wornCluster = await openCluster({ dir: `${dir}/worn`, sync: false });
    const fresh = freshCluster.bucket<number>('jobs', options);
    const worn = wornCluster.bucket<number>('jobs', options);
    for (let lap = 0; lap <= laps; lap++) await worn.putMany(jobsOf(lap));
    await fresh.putMany(jobsOf(laps));
    await Promise.all([freshCluster.settle(), wornCluster.settle()]);

    const front = { index: 'due_int', limit: pageRows } as const;
    const contest: Contest = {
      rounds: 55,
      ways: [
        { name: 'written once', ask: async () => (await fresh.query(front)).rows },
        { name: 'rewritten', ask: async () => (await worn.query(front)).rows },
      ],
      expected: () =>
        jobsOf(laps)
          .slice(0, pageRows)
          .map(({ key, value }) => ({ term: value, key })),
    };
    const before = await hold(`first ${pageRows}`, contest);
    await Promise.all([freshCluster.compact(), wornCluster.compact()]);
    const after = await hold(`first ${pageRows}, after compact()`, contest);
    const rewrites = (laps * queueLength).toLocaleString('en');
    return {
      title: `History: ${queueLength.toLocaleString('en')} objects, ${rewrites} rewrites`,
      rows: [...before, ...after],
    };
  });
}
