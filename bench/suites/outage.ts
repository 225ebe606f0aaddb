import { join } from 'node:path';
import { type Contender, type Latency, timeProbes } from '../measure.js';
import { ringdex } from '../subjects/ringdex.js';
import type { Suite, TableRow } from '../suite.js';
import { makeWorkload } from '../workload.js';

const outages = [[], ['n2'], ['n2', 'n4']];
const writers = 64;

/** Three clusters with the same objects are queried, each alone: one whole, and two with nodes stopped. */
export const outage: Suite = ({ objects, seed, withDirectory }) =>
  withDirectory(async (dir) => {
    const { items, shapes } = makeWorkload(Math.ceil(objects / 2), seed);
    const contenders: Contender[] = [];
    const rows: TableRow[] = [];
    try {
      for (const [at, down] of outages.entries()) {
        const subject = await ringdex.open({ dir: join(dir, String(at)), sync: false, writers });
        contenders.push({ name: down.join(', ') || 'none', subject });
        await subject.load(items, writers);
        await subject.cluster!.settle();
        for (const node of down) await subject.cluster!.stop(node);
      }
      for (const { name: query, probes } of shapes) {
        const latencies: (Latency & { readonly name: string })[] = [];
        for (const one of contenders) latencies.push({ name: one.name, ...(await timeProbes(one, probes)) });
        for (const { name, medianMs, p99Ms } of latencies) {
          const ratio = medianMs / latencies[0]!.medianMs;
          rows.push({ query, 'nodes down': name, 'median ms': medianMs, 'p99 ms': p99Ms, 'median / healthy': ratio });
        }
      }
    } finally {
      await Promise.all(contenders.map(({ subject }) => subject.close()));
    }
    return [{ title: `Nodes down: ${items.length.toLocaleString('en')} objects`, rows }];
  });
