import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LeanLevel } from './lean-level.js';
import { asGiven, type Level, LevelStore, rethrow, type Value } from './level-store.js';
import { type Aside, type Store, StoreError } from './store.js';
import { TableSums } from './table-sums.js';

const ASIDE = 'ringdex.filter';
/** The smallest that LevelDB allows. It keeps at least 64 open, and counts ten files for other uses. */
const TABLE_BYTES = 1 << 20;
const OTHER_FILES = 10;
const MAPPED_PER_BYTE = 4;

/** Opens one node's LevelDB, with caches and write buffers that fit in `bytes`. */
export async function openDirectoryStore(path: string, create: boolean, bytes: number): Promise<Store> {
  const mappedBytes = bytes * MAPPED_PER_BYTE;
  const sums = new TableSums(path);
  if (!create) await expectStore(path, sums);
  const level = new LeanLevel<Value>(path, {
    // Otherwise a store that has lost its CURRENT file opens empty, and its tables are deleted.
    createIfMissing: create,
    valueEncoding: asGiven('buffer'),
    cacheSize: Math.floor(bytes / 4),
    // LevelDB holds up to two write buffers. The last quarter is for what compaction and the allocator hold.
    writeBufferSize: Math.floor(bytes / 4),
    // An open table is mapped into the process, and what has been read of it counts as resident memory.
    maxFileSize: TABLE_BYTES,
    maxOpenFiles: OTHER_FILES + Math.floor(mappedBytes / TABLE_BYTES),
  });
  await level
    .open()
    .catch(rethrow)
    .catch((error: StoreError) => {
      // CURRENT names a manifest that is gone.
      throw error.message.includes('No such file') ? new StoreError('damaged', error.message, error.cause) : error;
    });
  return new DirectoryStore(level as Level, path, sums, mappedBytes);
}

class DirectoryStore extends LevelStore {
  readonly aside: Aside;
  readonly #path: string;
  readonly #sums: TableSums;
  readonly #mappedBytes: number;

  constructor(level: Level, path: string, sums: TableSums, mappedBytes: number) {
    super(level, true);
    this.#path = path;
    this.#sums = sums;
    this.#mappedBytes = mappedBytes;
    const file = join(path, ASIDE);
    this.aside = {
      read: (): Promise<Uint8Array | undefined> => readFile(file).catch(() => undefined),
      write: (parts): Promise<void> => writeFile(file, parts).catch(() => {}),
    };
  }

  async isLarge(): Promise<boolean> {
    return (await this.sizeBytes()) > this.#mappedBytes;
  }

  checkPresent(): Promise<void> {
    return expectStore(this.#path);
  }

  override async close(): Promise<void> {
    await super.close();
    // On a full or vanished disk the store is closed all the same, and next opens unchecked.
    await this.#sums.save().catch(() => {});
  }
}

async function expectStore(path: string, sums?: TableSums): Promise<void> {
  try {
    const names = await readdir(path);
    if (names.length === 0) throw new StoreError('damaged', 'its directory is empty');
    if (!names.includes('CURRENT')) throw new StoreError('damaged', 'its CURRENT file is missing');
    await sums?.check();
  } catch (cause) {
    if (cause instanceof StoreError) throw cause;
    const { code, message } = cause as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') throw new StoreError('damaged', 'its directory is missing');
    throw new StoreError('failed', message, cause);
  }
}
