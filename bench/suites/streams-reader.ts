// The streams suite's child process, whose memory holds nothing but an open cluster and its streams.
// Arguments: the directory, 'in turn' or 'at once', the number of streams, and the values in each. Prints a Reading as JSON.
import assert from 'node:assert/strict';
import { openCluster } from 'ringdex';
import { timeMs } from '../measure.js';

export interface Reading {
  totalMs: number;
  peakBytes: number;
  /** For each stream, from its start. */
  firstRowsMs: number[];
}

const rowsPerSample = 500;
const [dir, way, streamsText, valuesText] = process.argv.slice(2);
assert(dir !== undefined, 'the streams suite starts this file');

const cluster = await openCluster({ dir, sync: false });
const bucket = cluster.bucket<{ number: number }>('values');
const reading: Reading = { totalMs: 0, peakBytes: 0, firstRowsMs: [] };
let rowsRead = 0;

// The system's own record of the peak will not do, because on Linux a child inherits its parent's.
function sample(): void {
  reading.peakBytes = Math.max(reading.peakBytes, process.memoryUsage.rss());
}

async function read(): Promise<void> {
  const began = performance.now();
  let count = 0;
  for await (const { key, value } of bucket.stream({ index: 'number_int', values: true })) {
    if (count === 0) reading.firstRowsMs.push(performance.now() - began);
    assert.equal(key, String(count));
    assert.equal(value.number, count++);
    if (rowsRead++ % rowsPerSample === 0) sample();
  }
  assert.equal(count, Number(valuesText));
}

const sampler = setInterval(sample, 10);
reading.totalMs = await timeMs(async () => {
  const streams = Array.from({ length: Number(streamsText) }, () => read);
  if (way === 'at once') await Promise.all(streams.map((stream) => stream()));
  else for (const stream of streams) await stream();
});
clearInterval(sampler);
await cluster.close();
console.log(JSON.stringify(reading));
