// The stream suite's child process, whose heap holds nothing but an open cluster and one stream.
// Arguments: the directory, the objects in it, and the rows to read. Prints a Peak as JSON.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { openCluster } from 'ringdex';

export interface Peak {
  rows: number;
  heapBytes: number;
  /** Buffers and whatever else JavaScript objects hold outside the heap. */
  bufferBytes: number;
}

const samples = 50;
const [dir, objectsText, rowsText] = process.argv.slice(2);
assert(dir !== undefined && gc !== undefined, 'the stream suite starts this file');
const objects = Number(objectsText);
const rows = Number(rowsText);
const rowsPerSample = Math.ceil(rows / samples);

const cluster = await openCluster({ dir, sync: false });
const peak: Peak = { rows: 0, heapBytes: 0, bufferBytes: 0 };
for await (const { term, key } of cluster.bucket('rows').stream({ index: 'row_int', lt: rows })) {
  assert.equal(term, peak.rows);
  assert.equal(key, String(peak.rows % objects));
  if (peak.rows++ % rowsPerSample !== 0) continue;

  // The pause lets a producer without backpressure run ahead. Buffers are freed some time after
  // the collection that finds them dead, hence two collections.
  gc();
  await setTimeout(20);
  gc();
  const { heapUsed, external } = process.memoryUsage();
  peak.heapBytes = Math.max(peak.heapBytes, heapUsed);
  peak.bufferBytes = Math.max(peak.bufferBytes, external);
}
await cluster.close();
assert.equal(peak.rows, rows);
console.log(JSON.stringify(peak));
