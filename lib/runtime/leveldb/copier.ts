import { constants } from 'node:fs';
import { copyFile, type FileHandle, open, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ifPresent, readRange, syncDirectory, syncFile, throwAsDamage, writeSynced } from '../files.js';
import type { CopyProgress, StoreCopier } from '../runtime.js';
import type { Watchdog } from '../watchdog.js';
import { checkLogs } from './logs.js';
import { Manifest, type Table } from './manifest.js';
import { TableVerifier } from './table.js';

const CHUNK_BYTES = 1 << 20;
/** Copying ahead ends once this few tables are left to hold open, or compactions have outrun it this often. */
const TABLES_LEFT_MAX = 16;
const ROUNDS_MAX = 4;

/** An open file outlives its deletion by LevelDB, and the bytes up to `size` never change. */
interface Pinned {
  readonly name: string;
  readonly file: FileHandle;
  readonly size: number;
}

/** Copies a LevelDB, open or closed, file by file. The copy is what a crash at the moment of `capture` would leave. */
export class FileCopier implements StoreCopier {
  readonly #from: string;
  readonly #to: string;
  readonly #watchdog: Watchdog;
  readonly #progress: CopyProgress;
  readonly #manifest: Manifest;
  readonly #verifier = new TableVerifier();
  readonly #copied = new Map<string, Table>();
  #pinned: Pinned[] = [];

  constructor(from: string, to: string, watchdog: Watchdog, progress: CopyProgress) {
    this.#from = from;
    this.#to = to;
    this.#watchdog = watchdog;
    this.#progress = progress;
    this.#manifest = new Manifest(from);
  }

  /** Tables never change, so nearly all of them can be copied while writes go on. */
  async copyAhead(): Promise<void> {
    for (let round = 0; round < ROUNDS_MAX; round++) {
      await this.#watchdog.guard(() => this.#manifest.refresh()).catch(throwAsDamage);
      const tables = this.#uncopied();
      if (round > 0 && tables.length <= TABLES_LEFT_MAX) return;
      for (const { size } of tables) this.#progress.expect(size);
      for (const table of tables) {
        await this.#watchdog.guard(() => this.#copyTable(table), table.size);
        this.#progress.advance(table.size);
      }
    }
  }

  async capture(): Promise<void> {
    await this.#watchdog.guard(() => this.#pinAll()).catch(throwAsDamage);
    for (const { size } of this.#pinned) this.#progress.expect(size);
  }

  async finish(): Promise<void> {
    const { name: manifest, tables } = this.#manifest;
    const buffer = Buffer.allocUnsafeSlow(CHUNK_BYTES);
    for (const pinned of this.#pinned) {
      await this.#copyPinned(pinned, buffer);
      const table = tables.get(pinned.name);
      if (table) await this.#verifier.verify(this.#to, table);
    }
    for (const name of this.#copied.keys()) if (!tables.has(name)) await rm(join(this.#to, name));
    await writeSynced(join(this.#to, 'CURRENT'), Buffer.from(`${manifest}\n`));
    await checkLogs(this.#to, this.#manifest);
    await syncDirectory(this.#to);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#pinned.splice(0).map(({ file }) => file.close()));
  }

  /** If the store has been replaced, a name that was copied may now be another table's. */
  #uncopied(): Table[] {
    return [...this.#manifest.tables.values()].filter(({ name, size, smallest, largest }) => {
      const copy = this.#copied.get(name);
      return copy?.size !== size || copy.smallest !== smallest || copy.largest !== largest;
    });
  }

  /** A table that a compaction has deleted is passed over. */
  async #copyTable(table: Table): Promise<void> {
    const to = join(this.#to, table.name);
    const copying = copyFile(join(this.#from, table.name), to, constants.COPYFILE_FICLONE);
    if (!(await ifPresent(copying.then(() => true)))) return;
    await Promise.all([this.#verifier.verify(this.#to, table), syncFile(to)]);
    this.#copied.set(table.name, table);
  }

  /** No write is under way, but a compaction may be. It deletes files only after the manifest has dropped them. */
  async #pinAll(): Promise<void> {
    const manifest = this.#manifest;
    const listFiles = (names: readonly string[]): string[] => [
      ...this.#uncopied().map(({ name }) => name),
      ...new Set([manifest.oldestLog, ...manifest.liveLogs(names)]),
    ];
    for (let failure: PromiseRejectedResult | undefined; ; await this.close()) {
      const { length } = manifest;
      const [names] = await Promise.all([readdir(this.#from), manifest.refresh()]);
      if (failure && manifest.length === length) throw failure.reason;
      const pinning = [this.#pin(manifest.name, manifest.length), ...listFiles(names).map((name) => this.#pin(name))];
      failure = (await Promise.allSettled(pinning)).find((result) => result.status === 'rejected');
      if (!failure) return;
    }
  }

  async #pin(name: string, size?: number): Promise<void> {
    const pinned = { name, file: await open(join(this.#from, name)), size: 0 };
    this.#pinned.push(pinned);
    pinned.size = size ?? (await pinned.file.stat()).size;
  }

  async #copyPinned({ name, file, size }: Pinned, buffer: Buffer): Promise<void> {
    const to = join(this.#to, name);
    await writeFile(to, this.#chunksOf(file, size, buffer));
    await syncFile(to);
  }

  async *#chunksOf(file: FileHandle, size: number, buffer: Buffer): AsyncGenerator<Buffer> {
    for (let at = 0; at < size; at += buffer.length) {
      const length = Math.min(buffer.length, size - at);
      yield await this.#watchdog.guard(() => readRange(file, at, length, buffer)).catch(throwAsDamage);
      this.#progress.advance(length);
    }
  }
}
