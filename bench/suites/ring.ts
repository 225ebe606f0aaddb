import assert from 'node:assert/strict';
import { cp } from 'node:fs/promises';
import { type Cluster, openCluster } from 'ringdex';
import { runChild } from '../child.js';
import { checkRows, latencyOf, summarize, timeMs } from '../measure.js';
import { bucketOf, itemOf, itemsOf, keyOf } from '../ranked.js';
import type { Settings, Table, TableRow } from '../suite.js';
import type { JoinMemory } from './ring-joiner.js';

const joiner = new URL('ring-joiner.js', import.meta.url);
const missedWrites = 1000;
const catchUpRounds = 5;
const absentee = 'n2';
const quietQueries = 2200;
const pageRows = 100;
/** A prime, so that successive pages start far apart. */
const pageStride = 104_729;

interface CatchUp {
  readonly startMs: number;
  readonly settleMs: number;
}

interface Measured {
  readonly objects: string;
  readonly catchUp: CatchUp;
  readonly memory: JoinMemory;
  readonly queries: TableRow;
}

/** How the costs of catching up and of joining change with ten times the data. */
export async function ring(settings: Settings): Promise<Table[]> {
  const small = await measure(settings);
  const both = [small, await measure({ ...settings, objects: settings.objects * 10 })];
  const catchUps = both.map(({ objects, catchUp: { startMs, settleMs } }) => ({
    objects,
    'start() ms': startMs,
    'settle() ms': settleMs,
    'both / smaller': (startMs + settleMs) / (small.catchUp.startMs + small.catchUp.settleMs),
  }));
  const memories = both.map(({ objects, memory }) => ({
    objects,
    'idle heap MB': memory.idleHeapBytes / 1e6,
    'peak heap MB': memory.peakHeapBytes / 1e6,
    'peak buffers MB': memory.peakBufferBytes / 1e6,
    'peak heap / smaller': memory.peakHeapBytes / small.memory.peakHeapBytes,
  }));
  return [
    { title: `Catching up on ${missedWrites.toLocaleString('en')} missed writes`, rows: catchUps },
    { title: 'Memory while a sixth node joins', rows: memories },
    {
      title: `Pages of ${pageRows} while a sixth node joins`,
      rows: both.map(({ objects, queries }) => ({ objects, ...queries })),
    },
  ];
}

function measure(settings: Settings): Promise<Measured> {
  return settings.withDirectory(async (dir) => {
    await load(dir, settings);
    const memory = await settings.withDirectory(async (copy) => {
      await cp(dir, copy, { recursive: true });
      return runChild<JoinMemory>(joiner, copy);
    });
    await using cluster = await openCluster({ dir, sync: false });
    const catchUp = await timeCatchUp(cluster, settings);
    const queries = await timeQueries(cluster, settings);
    return { objects: settings.objects.toLocaleString('en'), catchUp, memory, queries };
  });
}

async function load(dir: string, { objects, seed }: Settings): Promise<void> {
  await using cluster = await openCluster({ dir, sync: false });
  await bucketOf(cluster).putMany(itemsOf(seed, 0, objects));
  await cluster.settle();
}

async function timeCatchUp(cluster: Cluster, { objects, seed }: Settings): Promise<CatchUp> {
  const bucket = bucketOf(cluster);
  const missed = [];
  for (let at = 0; missed.length < missedWrites; at++) {
    const item = itemOf(seed, at % objects);
    if (bucket.preflist(item.key).some(({ node }) => node === absentee)) missed.push(item);
  }
  const startsMs: number[] = [];
  const settlesMs: number[] = [];
  for (let round = 0; round < catchUpRounds; round++) {
    await cluster.stop(absentee);
    await bucket.putMany(missed);
    assert.notDeepEqual(cluster.status().behind, []);
    startsMs.push(await timeMs(() => cluster.start(absentee)));
    settlesMs.push(await timeMs(() => cluster.settle()));
    assert.deepEqual(cluster.status().behind, []);
  }
  return { startMs: latencyOf(startsMs).medianMs, settleMs: latencyOf(settlesMs).medianMs };
}

async function timeQueries(cluster: Cluster, { objects, seed }: Settings): Promise<TableRow> {
  const bucket = bucketOf(cluster);
  let from = 0;
  const timePage = async (): Promise<number> => {
    from = (from + pageStride) % (objects - pageRows);
    const began = performance.now();
    const { rows } = await bucket.query({ index: 'rank_int', gte: from, limit: pageRows });
    const elapsedMs = performance.now() - began;
    const expected = Array.from({ length: pageRows }, (_, at) => ({ term: from + at, key: keyOf(seed, from + at) }));
    checkRows('ringdex', rows, expected);
    return elapsedMs;
  };
  const quietMs: number[] = [];
  while (quietMs.length < quietQueries) quietMs.push(await timePage());

  const busyMs: number[] = [];
  const join = { isDone: false };
  const keepAsking = async (): Promise<void> => {
    while (!join.isDone) busyMs.push(await timePage());
  };
  const joining = timeMs(() => cluster.join('n6').then(() => cluster.settle())).finally(() => {
    join.isDone = true;
  });
  const [joinMs] = await Promise.all([joining, keepAsking()]);
  const [quiet, busy] = [summarize(quietMs), latencyOf(busyMs)];
  return {
    'join s': joinMs / 1000,
    'queries in it': busyMs.length,
    'quiet p99 ms': quiet.p99Ms,
    'joining p99 ms': busy.p99Ms,
    'joining / quiet': busy.p99Ms / quiet.p99Ms,
  };
}
