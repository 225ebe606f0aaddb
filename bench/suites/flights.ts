// An application's everyday work on 20,000 real flights, with fsync, beside SQLite.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openCluster } from 'ringdex';
import { latencyOf, timeMs } from '../measure.js';
import { loadPeer } from '../subjects/peer.js';
import type { Suite } from '../suite.js';

interface Flight {
  readonly date: string;
  readonly origin: string;
  readonly delay: number;
}

interface FlightStore {
  load(flights: readonly Flight[]): Promise<unknown>;
  meanDelays(): Promise<[origin: string, mean: number][]>;
  addIndex(): Promise<unknown>;
  latest(origin: string): Promise<Flight[]>;
  close(): Promise<void>;
}

interface Database {
  exec(sql: string): void;
  prepare<Found>(sql: string): { run(...values: unknown[]): void; all(...values: unknown[]): Found[] };
  close(): void;
}

// This file runs from `bench/dist/suites`.
const FILE = new URL('../../peers/node_modules/vega-datasets/data/flights-20k.json', import.meta.url);
const AVERAGES = 7;

/** Each store does all of the work alone, twice. The first time is the warm-up. */
export const flights: Suite = async ({ withDirectory }) => {
  const all = JSON.parse(readFileSync(FILE, 'utf8')) as Flight[];
  const timesOf = async (open: (dir: string) => Promise<FlightStore>): Promise<Record<string, number>> => {
    const once = (): Promise<Record<string, number>> => withDirectory(async (dir) => work(await open(dir), all));
    await once();
    return once();
  };
  const [theirs, ours] = [await timesOf(openSqlite), await timesOf(openRingdex)];
  const rows = Object.entries(ours).map(([task, ms]) => ({
    work: task,
    'SQLite ms': theirs[task]!,
    'ringdex ms': ms,
    'ringdex / SQLite': ms / theirs[task]!,
  }));
  return [{ title: '20,000 flights, with fsync', rows }];
};

async function work(store: FlightStore, all: readonly Flight[]): Promise<Record<string, number>> {
  const byOrigin = new Map<string, Flight[]>();
  for (const flight of all) if (!byOrigin.get(flight.origin)?.push(flight)) byOrigin.set(flight.origin, [flight]);
  const load = await timeMs(() => store.load(all));

  const averagesMs: number[] = [];
  for (let round = 0, means: [string, number][] = []; round < AVERAGES; round++) {
    averagesMs.push(await timeMs(async () => (means = await store.meanDelays())));
    assert.equal(means.length, byOrigin.size);
    for (const [origin, mean] of means) {
      const own = byOrigin.get(origin)!;
      assert(Math.abs(mean - own.reduce((sum, { delay }) => sum + delay, 0) / own.length) < 1e-9);
    }
  }

  const index = await timeMs(() => store.addIndex());
  const latestMs: number[] = [];
  // The first round of origins is a warm-up for the new index.
  for (const isTimed of [false, true]) {
    for (const [origin, own] of byOrigin) {
      let found: Flight[] = [];
      const ms = await timeMs(async () => (found = await store.latest(origin)));
      if (isTimed && own.length >= 20) latestMs.push(ms);
      assert.deepEqual(
        found.map(({ date }) => date),
        own
          .map(({ date }) => date)
          .sort()
          .reverse()
          .slice(0, 20),
      );
    }
  }
  await store.close();
  return {
    load,
    'add an index': index,
    'latest 20 of an origin': latencyOf(latestMs).medianMs,
    'average by group': latencyOf(averagesMs).medianMs,
  };
}

async function openRingdex(dir: string): Promise<FlightStore> {
  const cluster = await openCluster({ dir });
  const bucket = cluster.bucket<Flight>('flights');
  return {
    load: (all) => bucket.putMany(all.map((value, at) => ({ key: String(at), value }))),
    async meanDelays(): Promise<[string, number][]> {
      const groups = await bucket.aggregate({ groupBy: ['origin'], compute: { mean: { $avg: 'delay' } } });
      return groups.map(({ group, mean }) => [group.origin, mean as number]);
    },
    addIndex: () => bucket.createIndex({ origin: 1, date: -1 }),
    async latest(origin): Promise<Flight[]> {
      const { rows } = await bucket.query({ where: { origin }, sort: { date: -1 }, limit: 20, values: true });
      return rows.map(({ value }) => value);
    },
    close: () => cluster.close(),
  };
}

function openSqlite(dir: string): Promise<FlightStore> {
  const db = new (loadPeer('better-sqlite3') as new (file: string) => Database)(join(dir, 'flights.db'));
  db.exec(
    'PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE flights (key TEXT PRIMARY KEY, value TEXT)',
  );
  const insert = db.prepare('INSERT INTO flights VALUES (?, ?)');
  const means = db.prepare<{ origin: string; mean: number }>(
    `SELECT value ->> 'origin' AS origin, avg(value ->> 'delay') AS mean FROM flights GROUP BY 1`,
  );
  const latest = db.prepare<{ value: string }>(
    `SELECT value FROM flights WHERE value ->> 'origin' = ? ORDER BY value ->> 'date' DESC LIMIT 20`,
  );
  return Promise.resolve({
    load(all): Promise<void> {
      db.exec('BEGIN');
      for (const [at, flight] of all.entries()) insert.run(String(at), JSON.stringify(flight));
      return Promise.resolve(db.exec('COMMIT'));
    },
    meanDelays: () => Promise.resolve(means.all().map(({ origin, mean }): [string, number] => [origin, mean])),
    addIndex: () =>
      Promise.resolve(db.exec(`CREATE INDEX latest ON flights (value ->> 'origin', value ->> 'date' DESC)`)),
    latest: (origin) => Promise.resolve(latest.all(origin).map(({ value }) => JSON.parse(value) as Flight)),
    close: () => Promise.resolve(db.close()),
  });
}
