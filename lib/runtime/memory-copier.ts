import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { MemoryLevel } from 'memory-level';
import { syncDirectory, syncFile } from './files.js';
import { LeanLevel } from './lean-level.js';
import { asGiven, sizeOf, type Value } from './level-store.js';
import { logsAmong } from './leveldb/manifest.js';
import type { CopyProgress, StoreCopier } from './runtime.js';
import { systemClock } from './system.js';

type Source = MemoryLevel<string, Value>;

const BATCH_COUNT = 1024;

/** Writes a snapshot of a store in memory to a new LevelDB. */
export class MemoryCopier implements StoreCopier {
  readonly #source: () => Source;
  readonly #to: string;
  readonly #progress: CopyProgress;
  #captured: { readonly level: Source; readonly snapshot: ReturnType<Source['snapshot']> } | undefined;

  constructor(source: () => Source, to: string, progress: CopyProgress) {
    this.#source = source;
    this.#to = to;
    this.#progress = progress;
  }

  /** A snapshot costs nothing, so nothing need be copied before it. */
  async copyAhead(): Promise<void> {}

  async capture(): Promise<void> {
    const level = this.#source();
    this.#captured = { level, snapshot: level.snapshot() };
  }

  async finish(): Promise<void> {
    for await (const pairs of this.#batches()) this.#progress.expect(sizeOf(pairs));
    const copy = new LeanLevel<Value>(this.#to, { valueEncoding: asGiven('buffer') });
    await copy.open();
    try {
      for await (const pairs of this.#batches()) {
        const batch = copy.batch();
        for (const [key, value] of pairs) batch.put(key, value);
        await batch.write();
        this.#progress.advance(sizeOf(pairs));
      }
    } finally {
      await copy.close();
    }
    for (const log of logsAmong(await readdir(this.#to))) await syncFile(join(this.#to, log));
    await syncDirectory(this.#to);
  }

  async close(): Promise<void> {
    await this.#captured?.snapshot.close();
  }

  async *#batches(): AsyncGenerator<[string, Value][]> {
    const { level, snapshot } = this.#captured!;
    const iterator = level.iterator({ snapshot });
    try {
      for (let pairs = await iterator.nextv(BATCH_COUNT); pairs.length > 0; pairs = await iterator.nextv(BATCH_COUNT)) {
        yield pairs;
        await systemClock.yield();
      }
    } finally {
      await iterator.close();
    }
  }
}
