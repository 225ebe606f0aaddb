// The ring suite's child process, whose heap holds nothing but an open cluster and one join.
// Argument: the directory. Prints a JoinMemory as JSON.
import assert from 'node:assert/strict';
import { openCluster } from 'ringdex';

export interface JoinMemory {
  readonly idleHeapBytes: number;
  peakHeapBytes: number;
  peakBufferBytes: number;
}

const sampleEveryMs = 50;
const [dir] = process.argv.slice(2);
const collect = gc;
assert(dir !== undefined && collect !== undefined, 'the ring suite starts this file');

const cluster = await openCluster({ dir, sync: false });
collect();
const memory: JoinMemory = { idleHeapBytes: process.memoryUsage().heapUsed, peakHeapBytes: 0, peakBufferBytes: 0 };
const sampler = setTimeout(() => {
  // Buffers are freed some time after the collection that finds them dead, hence two collections.
  collect();
  collect();
  const { heapUsed, external } = process.memoryUsage();
  memory.peakHeapBytes = Math.max(memory.peakHeapBytes, heapUsed);
  memory.peakBufferBytes = Math.max(memory.peakBufferBytes, external);
  setImmediate(() => sampler.refresh());
}, sampleEveryMs).unref();
await cluster.join('n6');
await cluster.settle();
assert(memory.peakHeapBytes > 0, 'the join ended before the first sample');
console.log(JSON.stringify(memory));
await cluster.close();
