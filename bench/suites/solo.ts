// A process that holds one subject and nothing else, so that its memory is the subject's.
// Arguments: the directory, and a Trial as JSON. Prints an Outcome as JSON.
import assert from 'node:assert/strict';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import type { Cluster } from 'ringdex';
import { ComputedWorkload } from '../computed.js';
import { checkRows, type Latency, summarize, timeMs } from '../measure.js';
import type { Subject, SubjectKind } from '../subject.js';
import { floor } from '../subjects/floor.js';
import { pouchdb } from '../subjects/pouchdb.js';
import { resident, ringdexFrom } from '../subjects/ringdex.js';
import { sqlite } from '../subjects/sqlite.js';
import type { Probe } from '../workload.js';

export interface Trial {
  readonly subject: string;
  readonly objects: number;
  readonly seed: number;
  readonly ringSize?: number;
  readonly nVal?: number;
  /** The directory of the build of ringdex to use in place of this one. */
  readonly build?: string;
  /** If given, each kind of query finally goes on for this long, and is timed again. */
  readonly sustainMs?: number;
}

export interface Outcome {
  readonly putsPerSecond: number;
  readonly latencies: Readonly<Record<string, Latency>>;
  readonly peakBytes: number;
  readonly diskBytes: number;
  readonly openMs: number;
  /** The first kind of query again, straight after that. */
  readonly reopened: Latency;
  readonly loopHeldMs: number | undefined;
  readonly sustained: Pick<Outcome, 'latencies' | 'peakBytes'> | undefined;
}

const writers = 64;
const slab = 5000;
/** A slow subject gets fewer queries of each shape, but at least `probesMin`. */
const shapeMsMax = 3000;
const probesMin = 11;

const [dir, trialText] = process.argv.slice(2);
assert(dir !== undefined && trialText !== undefined, 'a suite starts this file');
const trial = JSON.parse(trialText) as Trial;
const kind: SubjectKind = [floor, await ringdexFrom(trial.build), resident, sqlite, pouchdb].find(
  ({ name }) => name === trial.subject,
)!;
const workload = new ComputedWorkload(trial.objects, trial.seed);
const options = { ...trial, dir: join(dir, 'store'), sync: false, writers };

let subject = await kind.open(options);
let loadMs = 0;
for (let first = 0; first < trial.objects; first += slab) {
  const items = workload.items(first, first + slab);
  loadMs += await timeMs(() => subject.load(items, writers));
}
const latencies: Record<string, Latency> = {};
for (const shape of workload.shapes) {
  await measure(subject, shape.warmUp);
  latencies[shape.name] = await measure(subject, shape.probes);
}
assert.deepEqual(subject.cluster?.status().warnings.filter((text) => text.includes('resident')) ?? [], []);
const loopHeldMs = subject.cluster && (await scanAll(subject.cluster));
await subject.close();
const files = readdirSync(dir, { recursive: true, encoding: 'utf8' });
const diskBytes = files.reduce((sum, file) => sum + statSync(join(dir, file)).size, 0);
const openMs = await timeMs(async () => (subject = await kind.open(options)));
const reopened = await measure(subject, workload.shapes[0]!.probes);
const peakBytes = process.resourceUsage().maxRSS * 1024;
const sustained = trial.sustainMs === undefined ? undefined : await sustain(subject, trial.sustainMs);
await subject.close();
const putsPerSecond = (1000 * trial.objects) / loadMs;
const outcome: Outcome = { putsPerSecond, latencies, sustained, peakBytes, diskBytes, openMs, reopened, loopHeldMs };
console.log(JSON.stringify(outcome));

async function measure(open: Subject, probes: Iterable<Probe>, msMax = shapeMsMax): Promise<Latency> {
  const samplesMs: number[] = [];
  let spentMs = 0;
  for (const probe of probes) {
    if (spentMs > msMax && samplesMs.length >= probesMin) break;
    const began = performance.now();
    const rows = await probe.ask(open);
    samplesMs.push(performance.now() - began);
    spentMs += samplesMs.at(-1)!;
    checkRows(kind.name, rows, probe.expected());
  }
  return summarize(samplesMs);
}

async function sustain(open: Subject, ms: number): Promise<Outcome['sustained']> {
  const later: Record<string, Latency> = {};
  for (const shape of workload.shapes) {
    await measure(open, shape.endless(), ms);
    later[shape.name] = await measure(open, shape.probes);
  }
  return { latencies: later, peakBytes: process.resourceUsage().maxRSS * 1024 };
}

/** The longest gap between two runs of a 1 ms timer. */
async function scanAll(cluster: Cluster): Promise<number> {
  const delays = monitorEventLoopDelay({ resolution: 1 });
  delays.enable();
  // The monitor records a gap only between two runs of its timer.
  await setTimeout(5);
  let rank = 0;
  for await (const { term } of cluster.bucket('items').stream({ index: 'rank_int' })) assert.equal(term, rank++);
  await setTimeout(5);
  delays.disable();
  assert.equal(rank, trial.objects);
  return delays.max / 1e6;
}
