import { join } from 'node:path';
import { type Contender, type Latency, timeProbes } from '../measure.js';
import type { SubjectKind } from '../subject.js';
import { floor } from '../subjects/floor.js';
import { overPb } from '../subjects/over-pb.js';
import { inBulk, resident, ringdex } from '../subjects/ringdex.js';
import type { Settings, Table, TableRow } from '../suite.js';
import { makeWorkload, type Shape, type Workload } from '../workload.js';

/** Ratios are to the first. */
const kinds: readonly SubjectKind[] = [floor, ringdex, resident, inBulk, overPb];
const writers = 64;

interface Loaded extends Contender {
  readonly putsPerSecond: number;
}

/** Put throughput with and without fsync, and the time of the largest range. Each subject runs alone. */
export async function standard(settings: Settings): Promise<Table[]> {
  const workload = makeWorkload(settings.objects, settings.seed);
  const warmUp = makeWorkload(Math.ceil(settings.objects / 20), settings.seed + 1);
  await withLoaded(settings, warmUp, false, async () => {});

  const puts: TableRow[] = [];
  const queries: TableRow[] = [];
  await withLoaded(settings, workload, false, async (loaded) => {
    puts.push(...putRows('off', loaded));
    // Once loaded, it is the same as the plain one.
    const distinct = loaded.filter(({ name }) => name !== inBulk.name);
    queries.push(...(await queryRows(workload.shapes.at(-1)!, distinct)));
  });
  await withLoaded(settings, workload, true, async (loaded) => {
    puts.push(...putRows('on', loaded));
    // fsync does not touch reads, so these queries only check what was stored.
    for (const { probes } of workload.shapes) for (const one of loaded) await timeProbes(one, probes.slice(0, 20));
  });

  const objects = `${settings.objects.toLocaleString('en')} objects`;
  return [
    { title: `Puts: ${objects}, ${writers} writers`, rows: puts },
    { title: `Queries: ${objects}`, rows: queries },
  ];
}

function withLoaded(
  settings: Settings,
  { items }: Workload,
  sync: boolean,
  use: (loaded: readonly Loaded[]) => Promise<void>,
): Promise<void> {
  return settings.withDirectory(async (dir) => {
    const opened: Contender[] = [];
    try {
      for (const kind of kinds) {
        const subject = await kind.open({ dir: join(dir, kind.name), sync, writers });
        opened.push({ name: kind.name, subject });
      }
      const loaded: Loaded[] = [];
      for (const { name, subject } of opened) {
        const began = performance.now();
        await subject.load(items, writers);
        const seconds = (performance.now() - began) / 1000;
        loaded.push({ name, subject, putsPerSecond: items.length / seconds });
      }
      await use(loaded);
    } finally {
      await Promise.all(opened.map(({ subject }) => subject.close()));
    }
  });
}

function putRows(fsync: string, loaded: readonly Loaded[]): TableRow[] {
  const inProcess = loaded.find(({ name }) => name === ringdex.name);
  return loaded.map(({ name, putsPerSecond }) => ({
    fsync,
    subject: name,
    'puts/s': putsPerSecond,
    'rate / floor': putsPerSecond / (loaded[0]?.putsPerSecond ?? NaN),
    'rate / ringdex': putsPerSecond / (inProcess?.putsPerSecond ?? NaN),
  }));
}

async function queryRows(shape: Shape, loaded: readonly Loaded[]): Promise<TableRow[]> {
  const latencies: (Latency & { readonly name: string })[] = [];
  for (const one of loaded) latencies.push({ name: one.name, ...(await timeProbes(one, shape.probes)) });
  const inProcess = latencies.find(({ name }) => name === ringdex.name);
  return latencies.map(({ name, medianMs, p99Ms }) => ({
    query: shape.name,
    subject: name,
    'median ms': medianMs,
    'p99 ms': p99Ms,
    'median / floor': medianMs / (latencies[0]?.medianMs ?? NaN),
    'median / ringdex': medianMs / (inProcess?.medianMs ?? NaN),
  }));
}
