import { mkdir, open, readdir, readFile, realpath, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { invalidArgument, messageOf, RingdexError } from '../errors.js';
import type { NodeName } from '../ring/ring.js';
import { openDirectoryStore } from './directory-store.js';
import { rethrow } from './level-store.js';
import type { Disk } from './runtime.js';
import { type Store, StoreError } from './store.js';

const CONTROL = 'ringdex.control';
const CONTROL_NEXT = 'ringdex.control.next';
const LOCK = 'ringdex.lock';
/** What an interrupted creation, a file manager or a mount point leaves in a directory that is otherwise empty. */
const HARMLESS = new Set([LOCK, CONTROL_NEXT, '.DS_Store', '.gitkeep', '.gitignore', 'Thumbs.db', 'lost+found']);

/** LevelDB drops the OS lock when it refuses a second open in one process, so that open must never reach it. */
function openPaths(): Set<string> {
  const shared = globalThis as Record<symbol, Set<string> | undefined>;
  return (shared[Symbol.for('ringdex.openPaths')] ??= new Set());
}

export interface DirectoryOptions {
  /** Sees the control file, if there is one, before anything is touched, and throws to refuse it. */
  readonly vet: (control: Uint8Array) => void;
  /** How much memory one more store may take. */
  readonly storeBytes: () => number;
}

/** Takes a directory that holds a cluster or nothing, creating it if need be. */
export async function openDirectory(dir: string, options: DirectoryOptions): Promise<Disk> {
  const unusable = (cause: unknown): never => {
    throw new RingdexError('INVALID_ARGUMENT', `dir ${dir} cannot be used: ${messageOf(cause)}`, { cause });
  };
  const path = await mkdir(dir, { recursive: true })
    .then(() => realpath(dir))
    .catch(unusable);
  if (openPaths().has(path)) throw new RingdexError('LOCKED', `${dir} is already open in this process`);
  openPaths().add(path);
  try {
    const names = await readdir(path).catch(unusable);
    if (names.includes(CONTROL)) options.vet(await readFile(join(path, CONTROL)).catch(unusable));
    else await refuseContents(dir, names);
    // Node has no file locks, and LevelDB's is released even by SIGKILL.
    const lock = await takeLock(join(path, LOCK)).catch((cause: unknown) => {
      if (!(cause instanceof StoreError) || cause.kind !== 'locked') return unusable(cause);
      throw new RingdexError('LOCKED', `${dir} is open in another process`, { cause });
    });
    return new Directory(path, lock, options.storeBytes);
  } catch (error) {
    openPaths().delete(path);
    throw error;
  }
}

async function refuseContents(dir: string, names: readonly string[]): Promise<void> {
  const strays = names.filter((name) => !HARMLESS.has(name));
  if (strays.length === 0) return;
  const inside = await readdir(join(dir, strays[0]!)).catch((): string[] => []);
  if (names.includes(LOCK) || inside.includes('CURRENT')) {
    throw new RingdexError('CORRUPT', `${dir} holds stores but its control file, ${CONTROL}, is missing`);
  }
  throw invalidArgument(`dir ${dir} holds something other than a ringdex cluster, such as ${strays[0]}`);
}

async function takeLock(path: string): Promise<ClassicLevel> {
  const lock = new ClassicLevel(path);
  await lock
    .open()
    .catch(rethrow)
    .catch(async (error: StoreError) => {
      if (error.kind === 'locked') throw error;
      // The lock holds no data, so damage to it must not keep the cluster shut. Without CURRENT it starts afresh.
      await rm(join(path, 'CURRENT'), { force: true });
      await lock.open().catch(rethrow);
    });
  return lock;
}

class Directory implements Disk {
  readonly #path: string;
  readonly #lock: ClassicLevel;
  readonly #storeBytes: () => number;

  constructor(path: string, lock: ClassicLevel, storeBytes: () => number) {
    this.#path = path;
    this.#lock = lock;
    this.#storeBytes = storeBytes;
  }

  async readControl(): Promise<Uint8Array | undefined> {
    return (await readdir(this.#path)).includes(CONTROL) ? readFile(join(this.#path, CONTROL)) : undefined;
  }

  async writeControl(bytes: Uint8Array): Promise<void> {
    const next = join(this.#path, CONTROL_NEXT);
    await syncFile(next, bytes);
    await rename(next, join(this.#path, CONTROL));
    // Windows cannot open a directory, and commits a rename by itself.
    if (process.platform !== 'win32') await syncFile(this.#path);
  }

  openStore(node: NodeName, create: boolean): Promise<Store> {
    return openDirectoryStore(join(this.#path, node), create, this.#storeBytes());
  }

  async checkVacant(node: NodeName): Promise<void> {
    const names = await readdir(join(this.#path, node)).catch(({ code }: NodeJS.ErrnoException) =>
      code === 'ENOENT' ? [] : [node],
    );
    if (names.length === 0 || names.includes('CURRENT')) return;
    throw invalidArgument(
      `the cluster's directory already holds something named ${node}, where that node's store would go`,
    );
  }

  async discardStore(node: NodeName, keepAs?: string): Promise<void> {
    const path = join(this.#path, node);
    try {
      if (keepAs === undefined) await rm(path, { recursive: true, force: true });
      else await rename(path, join(this.#path, `ringdex.kept-${node}-${keepAs}`));
    } catch (cause) {
      if ((cause as NodeJS.ErrnoException).code !== 'ENOENT') throw new StoreError('failed', messageOf(cause), cause);
    }
  }

  async close(): Promise<void> {
    await this.#lock.close();
    openPaths().delete(this.#path);
  }
}

async function syncFile(path: string, bytes?: Uint8Array): Promise<void> {
  const file = await open(path, bytes ? 'w' : 'r');
  try {
    if (bytes) await file.writeFile(bytes);
    await file.sync();
  } finally {
    await file.close();
  }
}
