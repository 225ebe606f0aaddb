import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { throwAsDamage } from './files.js';
import { BLOOM_FILE } from './layout.js';
import { LeanLevel } from './lean-level.js';
import { asGiven, type Level, LevelStore, rethrow, type Value } from './level-store.js';
import { LogSyncer } from './leveldb/logs.js';
import { Scrubber } from './leveldb/scrubber.js';
import type { Lock } from './lock.js';
import { type Sidecar, type Operation, type Store, StoreError } from './store.js';
import type { Watchdog } from './watchdog.js';

/** The smallest table size that LevelDB allows. It keeps at least 64 tables open, and ten files for other uses. */
const TABLE_BYTES = 1 << 20;
const OTHER_FILES = 10;
const MAPPED_PER_BYTE = 4;
/** The checksums that format 1 kept of a closed store's tables. They go stale once the store is open. */
const OLD_SUMS = 'ringdex.sums';

/** The directory that a store is opened in. */
export interface StoreHome {
  readonly path: string;
  readonly watchdog: Watchdog;
  /** Throws if the store's files have been taken away. */
  checkPresent(): Promise<void>;
}

/** Opens one node's LevelDB, with caches and write buffers that fit in `bytes`. Closing or failing releases `lock`. */
export async function openDirectoryStore(home: StoreHome, lock: Lock, create: boolean, bytes: number): Promise<Store> {
  const { path, watchdog } = home;
  const scrubber = new Scrubber(path, watchdog);
  let level: LeanLevel<Value> | undefined;
  const release = async (): Promise<void> => level?.close().finally(() => lock.release()) ?? lock.release();
  try {
    if (!create) await scrubber.beforeOpen().catch(throwAsDamage);
    await watchdog.guard(async () => {
      level = newLevel(path, create, bytes);
      await level.open();
      await rm(join(path, OLD_SUMS), { force: true });
    }, bytes / 2);
  } catch (error) {
    await awaitUnlessStuck(watchdog, release());
    rethrow(error);
  }
  return new DirectoryStore(level as Level, home, scrubber, lock, bytes * MAPPED_PER_BYTE);
}

function newLevel(path: string, create: boolean, bytes: number): LeanLevel<Value> {
  return new LeanLevel<Value>(path, {
    // Otherwise a store that has lost its CURRENT file opens empty, and its tables are deleted.
    createIfMissing: create,
    valueEncoding: asGiven('buffer'),
    cacheSize: Math.floor(bytes / 4),
    // LevelDB holds up to two write buffers. The last quarter is for what compaction and the allocator hold.
    writeBufferSize: Math.floor(bytes / 4),
    // An open table is mapped into the process, and what has been read of it counts as resident memory.
    maxFileSize: TABLE_BYTES,
    maxOpenFiles: OTHER_FILES + Math.floor((bytes * MAPPED_PER_BYTE) / TABLE_BYTES),
  });
}

/** Waits for a close. If the disk hangs, the close goes on in the background, and the store stays locked meanwhile. */
async function awaitUnlessStuck(watchdog: Watchdog, closing: Promise<void>): Promise<void> {
  const ended = closing.catch(() => {});
  await watchdog.guard(() => ended).catch(() => {});
}

class DirectoryStore extends LevelStore {
  readonly sidecar: Sidecar;
  readonly #home: StoreHome;
  readonly #scrubber: Scrubber;
  readonly #logSyncer: LogSyncer;
  readonly #lock: Lock;
  readonly #mappedBytes: number;
  #isClosed = false;

  constructor(level: Level, home: StoreHome, scrubber: Scrubber, lock: Lock, mappedBytes: number) {
    const { path, watchdog } = home;
    super(level, true, (start) => watchdog.guard(start));
    this.#home = home;
    this.#scrubber = scrubber;
    this.#logSyncer = new LogSyncer(path);
    this.#lock = lock;
    this.#mappedBytes = mappedBytes;
    const file = join(path, BLOOM_FILE);
    this.sidecar = {
      read: (): Promise<Uint8Array | undefined> => watchdog.guard(() => readFile(file)).catch(() => undefined),
      write: (parts): Promise<void> => watchdog.guard(() => writeFile(file, parts)).catch(() => {}),
    };
  }

  protected override writeBatch(operations: readonly Operation[], sync: boolean): Promise<void> {
    return this.#logSyncer.around(() => super.writeBatch(operations, sync), sync);
  }

  async isLarge(): Promise<boolean> {
    return (await this.sizeBytes()) > this.#mappedBytes;
  }

  checkPresent(): Promise<void> {
    return this.#home.checkPresent();
  }

  async scrub(extent: 'step' | 'all'): Promise<void> {
    await (extent === 'all' ? this.#scrubber.verifyAll() : this.#scrubber.step()).catch((error: unknown) => {
      // The files of a closed store may have been replaced since.
      if (this.#isClosed) throw new StoreError('failed', 'the store is closed');
      throwAsDamage(error);
    });
  }

  override async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    const closing = super.close().then(() => this.#scrubber.afterClose());
    await awaitUnlessStuck(
      this.#home.watchdog,
      closing.finally(() => this.#lock.release()),
    );
  }
}
