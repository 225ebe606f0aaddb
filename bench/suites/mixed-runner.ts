// Runs the mixed workload on one build. Arguments: the directory, the number of objects, the seed, and the other build if
// it is that one's turn. Prints the rows of a table as JSON.
import assert from 'node:assert/strict';
import { checkRows, latencyOf, timeMs } from '../measure.js';
import type { Item } from '../subject.js';
import { ringdexFrom } from '../subjects/ringdex.js';
import { makeWorkload, type Probe } from '../workload.js';

const [WRITERS, READERS] = [64, 16];
const [WARM_UP_MS, MEASURED_MS] = [4000, 10_000];
/** It ends the key of each object that the writers add. No other key has it. */
const ADDED = '+';

const [dir, objects, seed, build] = process.argv.slice(2);
assert(dir !== undefined, 'a suite starts this file');
const { items, shapes } = makeWorkload(Number(objects), Number(seed));
const subject = await (await ringdexFrom(build || undefined)).open({ dir, sync: false, writers: WRITERS });
await subject.load(items, WRITERS);

const readShapes = shapes.slice(0, 3);
const samplesMs = new Map(['put', ...readShapes.map(({ name }) => name)].map((name) => [name, [] as number[]]));
const startsAt = performance.now() + WARM_UP_MS;
let [puts, reads] = [0, 0];
await Promise.all([...repeat(WRITERS, put), ...repeat(READERS, read)]);
await subject.close();
const rows = [...samplesMs].map(([call, samples]) => {
  const { medianMs, p99Ms } = latencyOf(samples);
  return { call, 'calls/s': (1000 * samples.length) / MEASURED_MS, 'median ms': medianMs, 'p99 ms': p99Ms };
});
console.log(JSON.stringify(rows));

/** Starts callers, each of which makes its next call as soon as its last has ended. */
function repeat(callers: number, call: () => Promise<[name: string, ms: number]>): Promise<void>[] {
  return Array.from({ length: callers }, async () => {
    while (performance.now() < startsAt + MEASURED_MS) {
      const [name, ms] = await call();
      if (performance.now() >= startsAt) samplesMs.get(name)!.push(ms);
    }
  });
}

/** Adds an object whose entries lie beside those of a stored one, and so in the ranges that the readers use. */
async function put(): Promise<[string, number]> {
  const { key, value, unique, group, rank } = items[puts++ % items.length]!;
  const item: Item = { key: `${key}${puts}${ADDED}`, value, unique: unique + ADDED, group: group + ADDED, rank };
  return ['put', await timeMs(() => subject.load([item], 1))];
}

async function read(): Promise<[string, number]> {
  const { name, probes } = readShapes[reads % readShapes.length]!;
  const probe = probes[Math.floor(reads++ / readShapes.length) % probes.length]!;
  let found: Awaited<ReturnType<Probe['ask']>> = [];
  const ms = await timeMs(async () => (found = await probe.ask(subject)));
  // Added objects push the last rows off a page.
  const [expected, old] = [probe.expected(), found.filter(({ key }) => !key.endsWith(ADDED))];
  assert.equal(found.length, expected.length);
  checkRows(name, old, expected.slice(0, old.length));
  return [name, ms];
}
