import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { FileCopier } from '../../lib/runtime/leveldb/copier.js';
import { MemoryCopier } from '../../lib/runtime/memory-disk.js';
import { openOnDisk, tempDir } from '../support/clusters.js';
import { nothingRepaired } from '../support/healing.js';
import { load, sampleObjects } from '../support/model.js';
import { collect } from '../support/queries.js';

/** A small ring with the least memory, so that a few hundred kilobytes rotate logs and start compactions. */
export const small = { ringSize: 8, memoryBytes: 1 << 20, antiEntropy: false, seed: 1, timeoutMs: 60_000 };

/** A cluster with sample objects and their model. `to` is a path for its backup, alone in the directory `parent`. */
export async function sceneOf(open = openOnDisk, options = {}) {
  const [dir, parent] = [open === openOnDisk ? tempDir() : undefined, tempDir()];
  const cluster = await open({ ...small, ...(dir && { dir }), ...options });
  const bucket = cluster.bucket('things');
  return { cluster, bucket, model: await load(bucket, sampleObjects(24)), dir, parent, to: join(parent, 'backup') };
}

/** Opens a backup for `check`. It must lose no store, and settle with nothing to repair. */
export async function inspectBackup(dir, check) {
  const copy = await openOnDisk({ dir, antiEntropy: false });
  const alarms = [];
  for (const event of ['storeLost', 'metadataRecovered']) copy.on(event, (alarm) => alarms.push(alarm));
  const before = await check(copy);
  await copy.settle();
  expect(await copy.repair()).toEqual(nothingRepaired);
  expect(await check(copy), 'healing must change no answer').toEqual(before);
  expect(copy.status()).toMatchObject({ transfers: [], behind: [] });
  expect(copy.status().nodes.filter(({ state }) => state !== 'up')).toEqual([]);
  await copy.close();
  expect(alarms).toEqual([]);
}

/** The backup holds the model's objects and entries. */
export function expectBackupOf(model, dir) {
  return inspectBackup(dir, async (copy) => {
    const { rows } = await copy.bucket('things').query({ index: 'colour_bin', values: true });
    const expected = model.rows({ index: 'colour_bin' }).map((row) => ({ ...row, value: model.get(row.key).value }));
    expect(rows.map(({ term, key, value }) => ({ term, key, value }))).toEqual(expected);
  });
}

/** Makes the next backup wait before each store's `step` until `resume` is called. `reached` resolves once it waits. */
export function pauseBefore(step) {
  let [reach, resume] = [];
  const reached = new Promise((resolve) => (reach = resolve));
  const resumed = new Promise((resolve) => (resume = resolve));
  for (const { prototype } of [FileCopier, MemoryCopier]) {
    const original = prototype[step];
    const spy = vi.spyOn(prototype, step).mockImplementation(async function () {
      reach();
      await resumed;
      return original.call(this);
    });
    onTestFinished(() => {
      resume();
      spy.mockRestore();
    });
  }
  return { reached, resume };
}

/** Runs `work` once, when the first store has been copied ahead, and before any is captured. */
export function afterCopyingAhead(work) {
  const copying = [];
  let working;
  for (const { prototype } of [FileCopier, MemoryCopier]) {
    const original = prototype.copyAhead;
    const spy = vi.spyOn(prototype, 'copyAhead').mockImplementation(async function () {
      copying.push(original.call(this));
      await copying.at(-1);
      await (working ??= Promise.all(copying).then(work));
    });
    onTestFinished(() => spy.mockRestore());
  }
}

/** Rewrites the largest of a store's files whose name ends with `suffix`. */
export function alterFile(store, suffix, alter) {
  const [largest] = readdirSync(store)
    .filter((name) => name.endsWith(suffix))
    .map((name) => ({ path: join(store, name), bytes: readFileSync(join(store, name)) }))
    .sort((a, b) => b.bytes.length - a.bytes.length);
  writeFileSync(largest.path, alter(largest.bytes));
}

/** Byte 20 lies in a log's first record, and in a table's first block. */
export const flipBit = (bytes) => bytes.fill(bytes[20] ^ 1, 20, 21);

const WRITERS = 6;
const KEYS_PER_WRITER = 23;
const BUCKETS = ['one', 'two', 'three'];
const padding = randomBytes(2400).toString('base64');

/** What a writer does at each step, counted from 1. Every fifth step is a delete. */
function actionAt(writer, step) {
  const slot = (step * 7) % KEYS_PER_WRITER;
  return { bucket: BUCKETS[slot % BUCKETS.length], key: `${writer}-${slot}`, isDelete: step % 5 === 0 };
}

/**
 * Writers that each take numbered steps on keys of their own. A counter that they share orders the start and the end of
 * every step, which is all that is needed to tell whether a backup is of one moment.
 */
export class Traffic {
  #clock = 0;
  /** By writer, then by step. Step 0 stands for the empty cluster. */
  #steps = Array.from({ length: WRITERS }, () => [{ began: 0, ended: 0 }]);
  #waiting = [];
  #isOver = false;
  #writing;
  #cluster;

  constructor(cluster) {
    this.#cluster = cluster;
    this.#writing = Promise.all(this.#steps.map((_, writer) => this.#write(writer)));
    onTestFinished(() => this.stop());
  }

  /** Resolves once `count` more steps have ended, and rejects if a write fails. */
  advance(count) {
    return Promise.race([new Promise((resolve) => this.#waiting.push({ count, resolve })), this.#writing]);
  }

  stop() {
    this.#isOver = true;
    return this.#writing;
  }

  /** Takes a backup, and returns it for `expectOneMoment`. */
  async backUp(dir, options) {
    const began = ++this.#clock;
    await this.#cluster.backup(dir, options);
    return { dir, began, ended: ++this.#clock };
  }

  /** There must be a moment during the call before which every step in the backup began, and no other had ended. */
  expectOneMoment({ dir, began, ended }) {
    return inspectBackup(dir, async (copy) => {
      const found = await contentsOf(copy);
      const spans = this.#steps.map((steps, writer) => {
        const own = found.filter((line) => line.includes(`/${writer}-`));
        const matching = prefixesGiving(own, writer, steps.length - 1);
        expect(matching, `writer ${writer} never left ${own.join(', ')}`).not.toEqual([]);
        return { from: steps[matching[0]].began, to: steps[matching.at(-1) + 1]?.ended ?? Infinity };
      });
      const earliest = Math.max(began, ...spans.map(({ from }) => from));
      expect(earliest, JSON.stringify({ began, ended, spans })).toBeLessThan(
        Math.min(ended, ...spans.map(({ to }) => to)),
      );
      return found;
    });
  }

  async #write(writer) {
    const steps = this.#steps[writer];
    while (!this.#isOver) {
      const step = steps.length;
      const { bucket: name, key, isDelete } = actionAt(writer, step);
      const bucket = this.#cluster.bucket(name);
      const began = ++this.#clock;
      await (isDelete ? bucket.delete(key) : bucket.put(key, { step, padding }, { indexes: { step_int: step } }));
      steps.push({ began, ended: ++this.#clock });
      for (const waiter of this.#waiting) if (--waiter.count === 0) waiter.resolve();
    }
  }
}

/** A sorted line for each object. Its index entry must agree with its value. */
async function contentsOf(cluster) {
  const lines = [];
  for (const name of BUCKETS) {
    const bucket = cluster.bucket(name);
    const rows = await collect(bucket.stream({ index: 'step_int', values: true }));
    expect(rows.filter(({ term, value }) => term !== value.step || value.padding !== padding)).toEqual([]);
    expect((await bucket.query({ index: '$key' })).keys).toEqual(rows.map(({ key }) => key).sort());
    lines.push(...rows.map(({ key, term }) => `${name}/${key}=${term}`));
  }
  return lines.sort();
}

/** The numbers of steps after which a Map would hold these lines. Deleting an absent key makes two such. */
function prefixesGiving(lines, writer, stepsMax) {
  const [model, matching] = [new Map(), lines.length === 0 ? [0] : []];
  for (let step = 1; step <= stepsMax; step++) {
    const { bucket, key, isDelete } = actionAt(writer, step);
    if (isDelete) model.delete(key);
    else model.set(key, `${bucket}/${key}=${step}`);
    if ([...model.values()].sort().join() === lines.join()) matching.push(step);
  }
  return matching;
}
