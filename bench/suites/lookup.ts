import { ok } from 'node:assert/strict';
import { type Bucket, type Cluster, type IndexOptions, openCluster, type Query } from 'ringdex';
import { hold, type Way } from '../contest.js';
import { timeMs } from '../measure.js';
import type { Item } from '../subject.js';
import type { Settings, Suite, Table, TableRow } from '../suite.js';
import { makeWorkload } from '../workload.js';

type Items = Bucket<Item['value']>;
type TermOf = (item: Item) => string;

const index = 'field_bin';
const pageRows = 100;
const writers = 64;
const slices = 11;
const uniqueTerm: TermOf = ({ unique }) => unique;
const fields: readonly { name: string; termOf: TermOf; limit?: number }[] = [
  { name: 'unique', termOf: uniqueTerm },
  { name: 'middling', termOf: ({ group }) => group },
  { name: `two-valued, page of ${pageRows}`, termOf: ({ rank }) => String(rank % 2), limit: pageRows },
];

export const lookup: Suite = async (settings) => {
  const { items } = makeWorkload(Math.ceil(settings.objects / 20), settings.seed);
  const size = `${items.length.toLocaleString('en')} objects`;
  const measure = async (title: string, ringSize: number, work: typeof measureReads): Promise<Table> => ({
    title: `${title}: ring size ${ringSize.toLocaleString('en')}, ${size}`,
    rows: await withCluster(settings, ringSize, (cluster) => work(cluster, items)),
  });
  return [
    await measure('One row', 64, measureOneRow),
    await measure('One row', 1024, measureOneRow),
    await measure('Reads', 64, measureReads),
    await measure('Writes', 64, measureWrites),
  ];
};

function withCluster<T>(
  { withDirectory }: Settings,
  ringSize: number,
  use: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  return withDirectory(async (dir) => {
    await using cluster = await openCluster({ dir, ringSize, sync: false });
    return await use(cluster);
  });
}

async function declare(cluster: Cluster, name: string, options?: IndexOptions): Promise<Items> {
  const bucket: Items = cluster.bucket(name);
  if (options) await (await bucket.createIndex(index, options)).done;
  return bucket;
}

async function store(bucket: Items, items: readonly Item[], termOf: TermOf | undefined): Promise<void> {
  const objects = items.map((item) => ({ key: item.key, value: item.value, indexes: { [index]: termOf?.(item) } }));
  await bucket.putMany(objects, { concurrency: writers });
}

/** A range of one term has the same answer as `eq`, but no vnode of the cover can be spared the scan. */
async function measureOneRow(cluster: Cluster, items: readonly Item[]): Promise<TableRow[]> {
  const bucket = await declare(cluster, 'items', { lookup: true });
  await store(bucket, items, uniqueTerm);
  await cluster.settle();
  const itemOf = (round: number): Item => items[round % items.length]!;
  const vnodesMax = new Map<string, number>();
  const way = (name: string, queryOf: (term: string) => Query): Way => ({
    name,
    async ask(round) {
      const { keys, stats } = await bucket.query(queryOf(itemOf(round).unique));
      vnodesMax.set(name, Math.max(vnodesMax.get(name) ?? 0, stats.vnodes.length));
      return keys;
    },
  });
  const ways = [
    way('lookup', (eq) => ({ index, eq })),
    way('whole cover', (term) => ({ index, gte: term, lte: term })),
  ];
  const expected = (round: number): string[] => [itemOf(round).key];
  const rows = await hold('one row', { rounds: 2200, ways, expected });
  ok(vnodesMax.get('lookup')! <= 2, 'a lookup of one row asked more than two vnodes');
  ok(vnodesMax.get('whole cover')! >= cluster.ring.size / 3, 'the range did not ask the whole cover');
  return rows.map((row, at) => ({ ...row, 'most vnodes asked': vnodesMax.get(ways[at]!.name)! }));
}

async function measureReads(cluster: Cluster, items: readonly Item[]): Promise<TableRow[]> {
  const rows: TableRow[] = [];
  for (const { name, termOf, limit } of fields) {
    const termAt = (round: number): string => termOf(items[round % items.length]!);
    const ways: Way[] = [];
    for (const kind of ['local', 'lookup']) {
      const bucket = await declare(cluster, `${name} ${kind}`, kind === 'lookup' ? { lookup: true } : undefined);
      await store(bucket, items, termOf);
      const ask = async (round: number): Promise<unknown> =>
        (await bucket.query({ index, eq: termAt(round), limit })).keys;
      ways.push({ name: `${kind} index`, ask });
    }
    if (termOf === uniqueTerm) {
      const byTerm = cluster.bucket<Item>('by term');
      await byTerm.putMany(items.map((item) => ({ key: item.unique, value: item })));
      ways.push({ name: 'plain key', ask: async (round) => [(await byTerm.get(termAt(round)))?.value.key] });
    }
    await cluster.settle();
    const expected = (round: number): string[] =>
      items
        .filter((item) => termOf(item) === termAt(round))
        .map(({ key }) => key)
        .sort()
        .slice(0, limit);
    rows.push(...(await hold(name, { rounds: 220, ways, expected })));
  }
  return rows;
}

/** The buckets take turns at each slice of the objects, and the first slice is warm-up. */
async function measureWrites(cluster: Cluster, items: readonly Item[]): Promise<TableRow[]> {
  const kinds = { none: undefined, local: undefined, lookup: { lookup: true }, unique: { unique: true } };
  const buckets: Items[] = [];
  for (const [name, options] of Object.entries(kinds)) buckets.push(await declare(cluster, name, options));
  const passes: Record<string, TermOf> = {
    'new object': uniqueTerm,
    'same term': uniqueTerm,
    'changed term': ({ unique }) => `${unique}+`,
  };
  const rows: TableRow[] = [];
  for (const [put, termOf] of Object.entries(passes)) {
    const lanes = buckets.map((bucket) => ({ bucket, ms: 0, puts: 0 }));
    for (let slice = 0; slice < slices; slice++) {
      const share = items.filter((_, at) => at % slices === slice);
      const first = slice % lanes.length;
      for (const lane of [...lanes.slice(first), ...lanes.slice(0, first)]) {
        const ms = await timeMs(() => store(lane.bucket, share, lane.bucket.name === 'none' ? undefined : termOf));
        if (slice === 0) continue;
        lane.ms += ms;
        lane.puts += share.length;
      }
    }
    const localMs = lanes.find(({ bucket }) => bucket.name === 'local')!.ms;
    for (const { bucket, ms, puts } of lanes) {
      rows.push({ put, index: bucket.name, 'puts/s': (1000 * puts) / ms, 'time / local': ms / localMs });
    }
  }
  return rows;
}
