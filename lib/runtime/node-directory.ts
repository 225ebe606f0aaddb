import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { NodeName } from '../ring/ring.js';
import { invalidArgument, RingdexError } from '../util/errors.js';
import { type DiskLevel, type DiskLevelClass, loadDiskLevel } from './disk-level.js';
import * as files from './files.js';
import { BLOOM_FILE, isHarmless, isMark, isStoreFile, keptName, NODE_LOCK, NODE_METADATA, OWNER } from './layout.js';
import { asGiven, type Level, LevelStore, rethrow } from './level-store.js';
import { LogSyncer } from './leveldb/logs.js';
import { Scrubber } from './leveldb/scrubber.js';
import { type Lock, tryLock } from './lock.js';
import { type Operation, type Sidecar, type Store, StoreError } from './store.js';
import type { Watchdog } from './watchdog.js';

/** A node's directory under the cluster's. It holds the node's store, and a copy of the metadata. */
export class NodeDirectory {
  constructor(
    readonly node: NodeName,
    readonly path: string,
    readonly watchdog: Watchdog,
  ) {}

  async openStore(create: boolean, bytes: number): Promise<Store> {
    await (create ? this.guard(() => this.prepare()) : this.checkPresent());
    // Every node waits here for the one load, so that none takes the descriptors that the load needs.
    const OnDisk = await Promise.resolve().then(loadDiskLevel).catch(files.throwAsFailure);
    const lock = await this.guard(() => tryLock(join(this.path, NODE_LOCK)));
    if (!lock) throw new StoreError('locked', `${this.path} is open elsewhere`);
    return openDirectoryStore(OnDisk, this, lock, create, bytes);
  }

  /** Throws if the store's files have been taken away. */
  async checkPresent(): Promise<void> {
    const names = await this.guard(() => this.storeFiles());
    if (!names.includes('CURRENT')) throw new StoreError('damaged', 'its CURRENT file is missing');
  }

  readMetadata(): Promise<Uint8Array | undefined> {
    return this.guard(() => files.readIfReadable(join(this.path, NODE_METADATA)));
  }

  writeMetadata(bytes: Uint8Array): Promise<void> {
    return this.guard(() => files.replaceFile(join(this.path, NODE_METADATA), bytes), bytes.length);
  }

  async checkVacant(): Promise<void> {
    const names = await readdir(this.path).catch((error: unknown) => {
      if (files.codeOf(error) === 'ENOENT') return [];
      if (files.codeOf(error) === 'ENOTDIR') return [this.node];
      throw files.unusablePath(this.path, error);
    });
    if (names.length === 0 || names.some(isStoreFile)) return;
    throw invalidArgument(
      `the cluster's directory already holds something named ${this.node}, where that node's store would go`,
    );
  }

  /** Removing a store's many files may take long, so it is not guarded. */
  async discardStore(keepAs: string | undefined): Promise<void> {
    await (keepAs === undefined
      ? rm(this.path, { recursive: true, force: true, maxRetries: 3 })
      : files.ifPresent(rename(this.path, join(dirname(this.path), keptName(this.node, keepAs))))
    ).catch(files.throwAsFailure);
  }

  /** Makes the directory ready for a new store. */
  protected prepare(): Promise<void> {
    return files.makeDirectory(this.path);
  }

  /** Lists the store's files, and throws if there are none. */
  protected async storeFiles(): Promise<string[]> {
    const names = await files.ifPresent(readdir(this.path));
    if (names?.some(isStoreFile)) return names.filter(isStoreFile);
    throw new StoreError('absent', `its directory ${names ? 'holds no store' : 'is missing'}`);
  }

  protected guard<Result>(work: () => Promise<Result>, bytes?: number): Promise<Result> {
    return this.watchdog.guard(work, bytes).catch(files.throwAsFailure);
  }
}

/** How to tell a node's own store from another one that a wrong path leads to. */
export interface ClusterIdentity {
  /** Whether a copy of the metadata is another cluster's. */
  readonly isForeign: (metadata: Uint8Array) => boolean;
  readonly isMember: (node: NodeName) => boolean;
}

/**
 * A directory that the user has named for a node. It may be a mount point, so it is never renamed or removed. Its disk
 * may also not be mounted, so nothing is written to it unless it already holds a file that passes `isMark`.
 */
export class MountedDirectory extends NodeDirectory {
  constructor(
    node: NodeName,
    path: string,
    watchdog: Watchdog,
    private readonly identity: ClusterIdentity,
  ) {
    super(node, path, watchdog);
  }

  override async openStore(create: boolean, bytes: number): Promise<Store> {
    await this.#checkOurs();
    return super.openStore(create, bytes);
  }

  override async writeMetadata(bytes: Uint8Array): Promise<void> {
    await this.guard(async () => {
      const names = await this.storeFiles();
      if (this.#otherOwner(names)) throw new StoreError('absent', "its directory holds another node's store");
      if (!names.includes(OWNER + this.node)) await writeFile(join(this.path, OWNER + this.node), '');
    });
    await super.writeMetadata(bytes);
  }

  override async checkVacant(): Promise<void> {
    const subject = `nodeDirs.${this.node}, ${this.path},`;
    const refuse = (error: unknown): Promise<never> => Promise.reject(files.unusablePath(subject, error));
    const names = await readdir(this.path).catch((error: unknown) =>
      files.codeOf(error) === 'ENOENT' ? [] : refuse(error),
    );
    const isMarked = names.some(isMark);
    const stray = names.find(
      (name) => !isHarmless(name) && !(isMarked && isStoreFile(name)) && !name.startsWith('ringdex.kept-'),
    );
    if (stray !== undefined) throw invalidArgument(`${subject} holds something other than a store, such as ${stray}`);
    const foreign = await this.#foreignStore().catch(refuse);
    if (foreign) throw invalidArgument(`${subject} holds ${foreign}`);
  }

  /** Call before creating a cluster. It throws if the directory holds a store, whose metadata must have been lost. */
  async checkUnused(): Promise<void> {
    const names = await files.ifPresent(readdir(this.path));
    if (!names?.includes('CURRENT') || !names.some(isMark)) return;
    throw new RingdexError('CORRUPT', `${this.path} holds a store, but no copy of its cluster's metadata is left`);
  }

  /** Marks the directory with the lock file, whose presence shows from now on that the disk is mounted. */
  async claim(): Promise<void> {
    await files.makeDirectory(this.path);
    await writeFile(join(this.path, NODE_LOCK), '', { flag: 'a' });
    await files.syncDirectory(this.path);
  }

  override async discardStore(keepAs: string | undefined): Promise<void> {
    await this.#checkOurs();
    const discard = async (): Promise<void> => {
      const names = (await this.storeFiles()).filter((name) => name !== NODE_LOCK);
      if (names.length === 0) return;
      await this.claim();
      // A store of format 1 does not say whose it is, so it may be another cluster's.
      const isKnown = names.includes(NODE_METADATA) || names.includes(OWNER + this.node);
      const label = keepAs ?? (isKnown ? undefined : Date.now().toString(36));
      const kept = label && join(this.path, keptName(this.node, label));
      if (kept) await mkdir(kept, { recursive: true });
      for (const name of names) {
        const path = join(this.path, name);
        await (kept ? files.ifPresent(rename(path, join(kept, name))) : rm(path, { recursive: true, force: true }));
      }
    };
    await discard().catch(files.throwAsFailure);
  }

  protected override async prepare(): Promise<void> {
    await this.storeFiles();
  }

  protected override async storeFiles(): Promise<string[]> {
    const names = await super.storeFiles();
    if (names.some(isMark)) return names;
    throw new StoreError('absent', "its directory holds no store that is known to be ringdex's");
  }

  async #checkOurs(): Promise<void> {
    const foreign = await this.#foreignStore();
    if (foreign) throw new StoreError('absent', `its directory holds ${foreign}`);
  }

  /** Describes the store in the directory if it belongs to another cluster or another member. */
  async #foreignStore(): Promise<string | undefined> {
    const metadata = await this.readMetadata();
    if (metadata && this.identity.isForeign(metadata)) return 'a store of another cluster';
    const owner = this.#otherOwner((await this.guard(() => files.ifPresent(readdir(this.path)))) ?? []);
    return owner && `the store of ${owner}`;
  }

  /** The member that these files belong to, unless that is this node. */
  #otherOwner(names: readonly string[]): NodeName | undefined {
    const owners = names.filter((name) => name.startsWith(OWNER)).map((name) => name.slice(OWNER.length));
    return owners.includes(this.node) ? undefined : owners.find(this.identity.isMember);
  }
}

/** The smallest table size that LevelDB allows. It keeps at least 64 tables open, and ten files for other uses. */
const TABLE_BYTES = 1 << 20;
const OTHER_FILES = 10;
const MAPPED_PER_BYTE = 4;
/** The checksums that format 1 kept of a closed store's tables. They go stale once the store is open. */
const OLD_SUMS = 'ringdex.sums';

/** Opens one node's LevelDB, with caches and write buffers that fit in `bytes`. Closing or failing releases `lock`. */
async function openDirectoryStore(
  OnDisk: DiskLevelClass,
  home: NodeDirectory,
  lock: Lock,
  create: boolean,
  bytes: number,
): Promise<Store> {
  const { path, watchdog } = home;
  const scrubber = new Scrubber(path, watchdog);
  let level: DiskLevel | undefined;
  const release = async (): Promise<void> => level?.close().finally(() => lock.release()) ?? lock.release();
  try {
    if (!create) await scrubber.beforeOpen().catch(files.throwAsDamage);
    await watchdog.guard(async () => {
      level = newLevel(OnDisk, path, create, bytes);
      await level.open();
      await rm(join(path, OLD_SUMS), { force: true });
    }, bytes / 2);
  } catch (error) {
    await awaitUnlessStuck(watchdog, release());
    rethrow(error);
  }
  return new DirectoryStore(level as Level, home, scrubber, lock, bytes * MAPPED_PER_BYTE);
}

function newLevel(OnDisk: DiskLevelClass, path: string, create: boolean, bytes: number): DiskLevel {
  return new OnDisk(path, {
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
  readonly #logSyncer: LogSyncer;
  #isClosed = false;

  constructor(
    level: Level,
    private readonly home: NodeDirectory,
    private readonly scrubber: Scrubber,
    private readonly lock: Lock,
    private readonly mappedBytes: number,
  ) {
    const { path, watchdog } = home;
    super(level, true, (start) => watchdog.guard(start));
    this.#logSyncer = new LogSyncer(path);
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
    return (await this.sizeBytes()) > this.mappedBytes;
  }

  checkPresent(): Promise<void> {
    return this.home.checkPresent();
  }

  async scrub(extent: 'step' | 'all'): Promise<void> {
    await (extent === 'all' ? this.scrubber.verifyAll() : this.scrubber.step()).catch((error: unknown) => {
      // The files of a closed store may have been replaced since.
      if (this.#isClosed) throw new StoreError('failed', 'the store is closed');
      files.throwAsDamage(error);
    });
  }

  override async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    const closing = super.close().then(() => this.scrubber.afterClose());
    const unlocked = closing.finally(() => this.lock.release());
    await awaitUnlessStuck(this.home.watchdog, unlocked);
  }
}
