import assert from 'node:assert/strict';
import { planCoverage } from 'ringdex/coverage';
import { summarize } from '../measure.js';
import type { Table, TableRow } from '../suite.js';

const nVal = 3;
const nodes = 5;
const plansPerCase = 1100;

/** The time to compute a covering plan from scratch, with round-robin owners. */
export function plan(): Promise<Table[]> {
  const rows = [64, 1024].flatMap((ringSize) => [
    timePlans(ringSize, 'none', []),
    timePlans(ringSize, 'n2', [1]),
    timePlans(ringSize, 'n2, n4', [1, 3]),
  ]);
  return Promise.resolve([{ title: `Coverage plans: ${nodes} nodes, n_val ${nVal}`, rows }]);
}

function timePlans(ringSize: number, label: string, nodesDown: readonly number[]): TableRow {
  const ring = Array.from({ length: ringSize }, (_, vnode) => vnode);
  const offline = ring.filter((vnode) => nodesDown.includes(vnode % nodes));
  const samplesMs: number[] = [];
  let vnodesRead = 0;
  for (let offset = 0; offset < plansPerCase; offset++) {
    const began = performance.now();
    const { scans } = planCoverage({ ringSize, nVal, offline, offset });
    samplesMs.push(performance.now() - began);

    for (const { vnode, partitions } of scans) {
      assert(!nodesDown.includes(vnode % nodes), 'a plan reads no offline vnode');
      const held = partitions.every((partition) => (vnode - partition + ringSize) % ringSize < nVal);
      assert(held, 'a vnode is asked only for partitions it holds');
    }
    const covered = scans.flatMap(({ partitions }) => partitions).sort((a, b) => a - b);
    assert.deepEqual(covered, ring, 'a plan reads each partition once');
    vnodesRead = Math.max(vnodesRead, scans.length);
  }
  const { medianMs, p99Ms } = summarize(samplesMs);
  return {
    'ring size': ringSize,
    'nodes down': label,
    'vnodes read': vnodesRead,
    'median ms': medianMs,
    'p99 ms': p99Ms,
  };
}
