import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { type AnyQuery, type Bucket, type Cluster, limits, openCluster } from 'ringdex';
import { serve } from 'ringdex/server';

/** By unit. */
export type Costs = Readonly<Record<string, number>>;

export interface Case {
  /** The smaller size, in a run of 100,000 objects. */
  readonly size: number;
  /** Whether that size is the same in every run. */
  readonly isFixed?: boolean;
  /** Runs in another process than `run`, and so adds nothing to its memory. */
  readonly prepare?: (size: number, dir: string) => Promise<void>;
  readonly run: (size: number, dir: string) => Promise<Costs>;
}

const bytesPerMegabyte = 1e6;
const idleMs = 3000;
const termBytes = 4000;
const smallRows = 400;

const numbers = (count: number): number[] => Array.from({ length: count }, (_, at) => at);
const open = (dir: string): Promise<Cluster> => openCluster({ dir, sync: false, antiEntropy: false });
const bucketsOf = (cluster: Cluster, count: number): Bucket[] => numbers(count).map((at) => cluster.bucket(`b${at}`));

async function cpuOf(work: () => Promise<unknown>): Promise<Costs> {
  globalThis.gc?.();
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return { 'CPU ms': (user + system) / 1000 };
}

/** On Linux a child inherits its parent's `maxRSS`, but not this figure. */
function peakBytes(): number {
  const status = existsSync('/proc/self/status') ? readFileSync('/proc/self/status', 'utf8') : '';
  return Number(/^VmHWM:\s*(\d+)/m.exec(status)?.[1] ?? process.resourceUsage().maxRSS) * 1024;
}

async function cpuAndMemoryOf(work: () => Promise<unknown>): Promise<Costs> {
  const before = process.memoryUsage.rss();
  const cpu = await cpuOf(work);
  return { ...cpu, 'added peak MB': Math.max(1, (peakBytes() - before) / bytesPerMegabyte) };
}

/** Points lie evenly in a square of one degree, in no relation to their keys. */
function pointAt(at: number): [x: number, y: number] {
  return [(at * 0.754877666) % 1, (at * 0.569840291) % 1];
}

function paging(query: object): Case {
  const run = async (size: number, dir: string): Promise<Costs> => {
    await using cluster = await open(dir);
    const bucket = cluster.bucket<number>('points');
    await bucket.putMany(
      numbers(size).map((at) => {
        const [x, y] = pointAt(at);
        const place = { type: 'Point', coordinates: [x, y] } as const;
        const indexes = { x_int: Math.floor(x * 1000), y_int: Math.floor(y * 1000), at_geo: place };
        return { key: `k${at}`, value: at, indexes };
      }),
    );
    const keys: string[] = [];
    let read = 0;
    const cpu = await cpuOf(async () => {
      let continuation: string | undefined;
      do {
        const page = await bucket.query({ ...(query as AnyQuery), limit: 100, continuation });
        keys.push(...page.keys);
        read += page.stats.entriesRead + page.stats.objectsRead;
        continuation = page.continuation;
      } while (continuation !== undefined);
    });
    assert.deepEqual(keys, (await bucket.query(query as AnyQuery)).keys);
    return { 'entries and objects read': read, ...cpu };
  };
  return { size: 10_000, run };
}

function settingProps(size: number, way: 'together' | 'in turn', props: object, isInMemory = false): Case {
  const run = async (count: number, dir: string): Promise<Costs> => {
    await using cluster = await (isInMemory ? openCluster({ memory: true, antiEntropy: false }) : open(dir));
    const buckets = bucketsOf(cluster, count);
    const costs = await cpuOf(async () => {
      if (way === 'together') await Promise.all(buckets.map((bucket) => bucket.setProps(props)));
      else for (const bucket of buckets) await bucket.setProps(props);
      await cluster.settle();
    });
    for (const bucket of buckets) {
      const held = await bucket.props();
      assert.deepEqual(held, { ...held, ...props });
    }
    return costs;
  };
  return { size, run };
}

/** A small value whose references are shared, so that its JSON has `leaves` numbers, to the nearest 1,024. */
function sharedValue(leaves: number): unknown {
  const tree = numbers(10).reduce<unknown>((half) => [half, half], 0);
  return numbers(Math.round(leaves / 1024)).map(() => tree);
}

const [west, south] = ['x_int', 'y_int'].map((index) => ({ index, lt: 300 }));
const corners = [
  [0.1, 0.1],
  [0.6, 0.1],
  [0.3, 0.5],
];

export const cases: Readonly<Record<string, Case>> = {
  'pages of a circle': paging({ index: 'at_geo', near: [0.5, 0.5], meters: 20_000 }),
  'pages of a polygon': paging({
    index: 'at_geo',
    within: { type: 'Polygon', coordinates: [[...corners, corners[0]]] },
  }),
  'pages of an and': paging({ and: [west, south] }),
  'pages of an or': paging({ or: ['x_int', 'y_int'].map((index) => ({ index, lt: 50 })) }),
  'pages of a not': paging({ not: { index: 'x_int', gte: 100 } }),
  listBuckets: {
    size: 1000,
    async run(size, dir) {
      await using cluster = await open(dir);
      await Promise.all(bucketsOf(cluster, size).map((bucket) => bucket.put('key', 0)));
      return await cpuOf(async () => assert.equal((await cluster.listBuckets()).length, size));
    },
  },
  'setProps together': settingProps(2000, 'together', { w: 1 }),
  'setProps in turn': settingProps(200, 'in turn', { w: 1 }),
  'setProps in turn, in memory': settingProps(2000, 'in turn', { w: 1 }, true),
  'nVal together': settingProps(10, 'together', { nVal: 2 }),
  'nVal in turn': settingProps(10, 'in turn', { nVal: 2 }),
  'idle with expired objects': {
    size: 15_000,
    async run(size, dir) {
      await using cluster = await open(dir);
      await cluster.stop('n2');
      await cluster.bucket('brief').putMany(numbers(size).map((at) => ({ key: `k${at}`, value: at, ttlMs: 1 })));
      await cluster.settle();
      // This leaves LevelDB no work of its own from the load.
      await cluster.compact();
      return await cpuOf(() => setTimeout(idleMs));
    },
  },
  'JSON route, large rows': {
    size: 15,
    async prepare(size, dir) {
      await using cluster = await open(dir);
      const large = 'x'.repeat(2 << 20);
      for (const at of numbers(smallRows + size)) {
        await cluster.bucket('rows').put(`k${at}`, at < smallRows ? 'x' : large, { indexes: { at_int: at } });
      }
      await cluster.compact();
    },
    async run(size, dir) {
      await using cluster = await open(dir);
      const server = await serve(cluster, { httpPort: 0, pbPort: 0 });
      const ask = (query: object): Promise<Response> =>
        fetch(`http://127.0.0.1:${server.httpPort}/buckets/rows/query`, {
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body: JSON.stringify({ index: 'at_int', values: true, ...query }),
        });
      try {
        await (await ask({ limit: 1 })).text();
        return await cpuAndMemoryOf(async () => {
          let bytes = 0;
          for await (const chunk of (await ask({})).body!) bytes += (chunk as Uint8Array).length;
          assert.equal(Math.floor(bytes / (2 << 20)), size);
        });
      } finally {
        await server.close();
      }
    },
  },
  'put, bytes of entries': {
    size: Math.floor(Math.min(limits.entryBytesMax * 0.095, (limits.entriesMax * termBytes) / 10)),
    isFixed: true,
    async run(size, dir) {
      await using cluster = await open(dir);
      const terms = numbers(Math.floor(size / termBytes)).map((at) => String(at).padEnd(termBytes, 'x'));
      return await cpuAndMemoryOf(() => cluster.bucket('wide').put('key', 0, { indexes: { term_bin: terms } }));
    },
  },
  'put, shared leaves': {
    size: 1_000_000,
    isFixed: true,
    async run(size, dir) {
      await using cluster = await open(dir);
      return await cpuAndMemoryOf(() => cluster.bucket('deep').put('key', sharedValue(size)));
    },
  },
  'refused put, shared leaves': {
    size: 2 ** 26,
    isFixed: true,
    async run(size, dir) {
      await using cluster = await open(dir);
      const put = (): Promise<unknown> => cluster.bucket('deep').put('key', sharedValue(size));
      return await cpuAndMemoryOf(() => assert.rejects(put, { code: 'LIMIT_EXCEEDED' }));
    },
  },
};
