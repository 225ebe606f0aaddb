import { constants } from 'node:fs';
import { copyFile, type FileHandle, open, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { allEnded } from '../../util/mutex.js';
import { ifPresent, readRange, syncDirectory, syncFile, throwAsDamage, writeSynced } from '../files.js';
import type { CopyProgress, StoreCopier } from '../runtime.js';
import { StoreError } from '../store.js';
import type { Watchdog } from '../watchdog.js';
import { checkLogs } from './logs.js';
import { Manifest, type Table } from './manifest.js';
import { BLOCK_BYTES, recordsIn } from './coding.js';
import { TableVerifier } from './table.js';

/** A whole number of log blocks, and enough for most tables to take one read. */
const CHUNK_BYTES = 48 * BLOCK_BYTES;
/** How many of a store's files are copied at once. More would crowd the cluster's writes out of the thread pool. */
const CONCURRENCY = 2;
/** Copying ahead ends once this few tables are left, or after this many rounds if compactions keep making more. */
const TABLES_LEFT_MAX = 16;
const ROUNDS_MAX = 4;

/** A file that is held open, so that it outlives its deletion by LevelDB. Its bytes up to `size` never change. */
interface Pinned {
  readonly name: string;
  readonly file: FileHandle;
  readonly size: number;
}

/** The buffers that one of the concurrent copy loops reuses for each of its files. */
interface CopyBuffers {
  readonly buffer: Buffer;
  readonly verifier: TableVerifier;
}

/** Copies a LevelDB, open or closed, file by file. The copy is what a crash at the moment of `capture` would leave. */
export class FileCopier implements StoreCopier {
  readonly #manifest: Manifest;
  readonly #bufferSets: CopyBuffers[] = Array.from({ length: CONCURRENCY }, () => ({
    buffer: Buffer.allocUnsafeSlow(CHUNK_BYTES),
    verifier: new TableVerifier(),
  }));
  readonly #copied = new Set<string>();
  #pinned: Pinned[] = [];

  constructor(
    private readonly from: string,
    private readonly to: string,
    private readonly watchdog: Watchdog,
    private readonly progress: CopyProgress,
  ) {
    this.#manifest = new Manifest(from);
  }

  /** Tables never change, so nearly all of them can be copied while writes go on. */
  async copyAhead(): Promise<void> {
    for (let round = 0; round < ROUNDS_MAX; round++) {
      await this.watchdog.guard(() => this.#manifest.refresh()).catch(throwAsDamage);
      const tables = this.#uncopied();
      if (round > 0 && tables.length <= TABLES_LEFT_MAX) return;
      for (const { size } of tables) this.progress.expect(size);
      await this.#copyEach(tables, async (table, buffers) => {
        await this.watchdog.guard(() => this.#copyTable(table, buffers), table.size);
        this.progress.advance(table.size);
      });
    }
  }

  async capture(): Promise<void> {
    await this.watchdog.guard(() => this.#pinAll()).catch(throwAsDamage);
    for (const { size } of this.#pinned) this.progress.expect(size);
  }

  async finish(): Promise<void> {
    const { name: manifest, tables } = this.#manifest;
    await this.#copyEach(this.#pinned, (pinned, buffers) => this.#copyPinned(pinned, buffers));
    const dropped = [...this.#copied].filter((name) => !tables.has(name));
    await Promise.all(dropped.map((name) => rm(join(this.to, name))));
    await writeSynced(join(this.to, 'CURRENT'), Buffer.from(`${manifest}\n`));
    await checkLogs(this.to, this.#manifest);
    await syncDirectory(this.to);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#pinned.splice(0).map(({ file }) => file.close()));
  }

  /** Copies the items concurrently. After a failure it begins no more, and rejects once none is under way. */
  async #copyEach<Item>(items: readonly Item[], copy: (item: Item, own: CopyBuffers) => Promise<void>): Promise<void> {
    const waiting = [...items];
    const work = async (buffers: CopyBuffers): Promise<void> => {
      try {
        while (waiting.length > 0) await copy(waiting.pop()!, buffers);
      } finally {
        waiting.length = 0;
      }
    };
    await allEnded(this.#bufferSets.map(work));
  }

  #uncopied(): Table[] {
    return [...this.#manifest.tables.values()].filter(({ name }) => !this.#copied.has(name));
  }

  /**
   * Copies and verifies a table. One that a compaction has deleted is skipped. So is a damaged one, which `finish`
   * reports if the store still has it: stopping here would leave all the other tables to be pinned while writes wait.
   */
  async #copyTable(table: Table, { verifier }: CopyBuffers): Promise<void> {
    const to = join(this.to, table.name);
    const copying = copyFile(join(this.from, table.name), to, constants.COPYFILE_FICLONE);
    if (!(await ifPresent(copying.then(() => true)))) return;
    try {
      await allEnded([verifier.verify(this.to, table), syncFile(to)]);
      this.#copied.add(table.name);
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      await rm(to);
    }
  }

  /** Opens the remaining files. A compaction may delete one, but changes the manifest first; then this retries. */
  async #pinAll(): Promise<void> {
    const manifest = this.#manifest;
    const listFiles = (names: readonly string[]): string[] => [
      ...this.#uncopied().map(({ name }) => name),
      ...new Set([manifest.oldestLog, ...manifest.liveLogs(names)]),
    ];
    for (let failure: PromiseRejectedResult | undefined; ; await this.close()) {
      const { length } = manifest;
      const [names] = await Promise.all([readdir(this.from), manifest.refresh()]);
      if (failure && manifest.length === length) throw failure.reason;
      const pinning = [this.#pin(manifest.name, manifest.length), ...listFiles(names).map((name) => this.#pin(name))];
      failure = (await Promise.allSettled(pinning)).find((result) => result.status === 'rejected');
      if (!failure) return;
    }
  }

  async #pin(name: string, size?: number): Promise<void> {
    const pinned = { name, file: await open(join(this.from, name)), size: 0 };
    this.#pinned.push(pinned);
    pinned.size = size ?? (await pinned.file.stat()).size;
  }

  async #copyPinned({ name, file, size }: Pinned, { buffer, verifier }: CopyBuffers): Promise<void> {
    const table = this.#manifest.tables.get(name);
    const copy = await open(join(this.to, name), 'w');
    try {
      for (let at = 0; at < size; at += buffer.length) {
        const length = Math.min(buffer.length, size - at);
        const chunk = await this.watchdog.guard(() => readRange(file, at, length, buffer)).catch(throwAsDamage);
        // Reading the records of a log or a manifest verifies their checksums.
        if (!table) Array.from(recordsIn(chunk, at, name));
        await writeAll(copy, chunk);
        this.progress.advance(length);
      }
      await allEnded(table ? [copy.sync(), verifier.verify(this.to, table)] : [copy.sync()]);
    } finally {
      await copy.close();
    }
  }
}

/** `FileHandle.writeFile` would go to the thread pool for each half mebibyte, and each trip is slow on a busy cluster. */
async function writeAll(file: FileHandle, bytes: Buffer): Promise<void> {
  for (let at = 0; at < bytes.length; ) at += (await file.write(bytes, at)).bytesWritten;
}
