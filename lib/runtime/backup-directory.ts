import { chmod, mkdir, readdir, rm, rmdir, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { invalidArgument, RingdexError } from '../util/errors.js';
import type { NodeName } from '../ring/ring.js';
import { codeOf, ifPresent, makeDirectory, renameSynced, syncDirectory, unusablePath, writeSynced } from './files.js';
import { CONTROL, canonical, isWithin, LOCK, LOCK_DIR, NODE_METADATA } from './layout.js';
import { type Lock, tryLock } from './lock.js';
import type { BackupTarget, CopyProgress, StoreCopier } from './runtime.js';

type CopierFactory = (node: NodeName, to: string, progress: CopyProgress) => StoreCopier;

/**
 * Begins a backup to `dir`, which must be new or empty, and outside the cluster's `own` directories. The backup is
 * written to a hidden directory beside `dir`, and renamed once it is complete.
 */
export async function openBackupDirectory(
  dir: string,
  own: readonly string[],
  newCopier: CopierFactory,
): Promise<BackupTarget> {
  const path = await canonical(dir);
  const staging = join(dirname(path), `.${basename(path)}.ringdex-partial`);
  if (own.some((ours) => isWithin(path, ours))) {
    throw invalidArgument(`the backup directory ${dir} is in use: it is the cluster's own, or lies inside it`);
  }
  try {
    await checkEmpty(path);
    const mode = await modeToKeep(path);
    await makeDirectory(join(staging, LOCK_DIR));
    const lock = await tryLock(join(staging, LOCK));
    if (!lock) throw new RingdexError('LOCKED', `another backup is being written to ${dir}`);
    const backup = new BackupDirectory(path, staging, lock, newCopier);
    await backup.prepare(mode).catch((error: unknown) => backup.close().then(() => Promise.reject(error)));
    return backup;
  } catch (cause) {
    throw unusablePath(`the backup directory ${dir}`, cause);
  }
}

async function checkEmpty(path: string): Promise<void> {
  const [first] = await readdir(path).catch((error: unknown) =>
    codeOf(error) === 'ENOENT' ? [] : Promise.reject(error),
  );
  if (first === undefined) return;
  throw invalidArgument(`the backup directory ${path} is in use, and holds ${first}: name one that is new or empty`);
}

/** The permissions of the empty directory that the backup will replace, or undefined if there is none. */
async function modeToKeep(path: string): Promise<number | undefined> {
  const found = await ifPresent(stat(path));
  if (found && found.dev !== (await stat(dirname(path))).dev) {
    throw invalidArgument(
      `the backup directory ${path} is a mount point, which cannot be replaced: name one inside it`,
    );
  }
  return found?.mode;
}

class BackupDirectory implements BackupTarget {
  #isCommitted = false;

  constructor(
    private readonly path: string,
    private readonly staging: string,
    private readonly lock: Lock,
    private readonly newCopier: CopierFactory,
  ) {}

  async prepare(mode: number | undefined): Promise<void> {
    // An earlier backup that was killed may have left its files here.
    await this.#keepOnly([]);
    if (mode !== undefined) await chmod(this.staging, mode);
  }

  async copierOf(node: NodeName, progress: CopyProgress): Promise<StoreCopier> {
    const to = join(this.staging, node);
    await rm(to, { recursive: true, force: true });
    await mkdir(to);
    return this.newCopier(node, to, progress);
  }

  async commit(metadata: Uint8Array, nodes: readonly NodeName[]): Promise<void> {
    await this.#keepOnly(nodes);
    for (const file of [...nodes.map((node) => join(node, NODE_METADATA)), CONTROL]) {
      await writeSynced(join(this.staging, file), metadata);
      await syncDirectory(dirname(join(this.staging, file)));
    }
    await checkEmpty(this.path);
    // Windows renames neither over an empty directory, nor a directory that holds an open file.
    if (process.platform === 'win32') await Promise.all([ifPresent(rmdir(this.path)), this.lock.release()]);
    await renameSynced(this.staging, this.path);
    this.#isCommitted = true;
  }

  async close(): Promise<void> {
    // The next backup to the same place removes whatever cannot be removed now.
    if (!this.#isCommitted) await this.#discard().catch(() => {});
    await this.lock.release();
  }

  /** The lock goes last, because another backup may begin here as soon as it has gone. */
  async #discard(): Promise<void> {
    await this.#keepOnly([]);
    await rm(join(this.staging, LOCK));
    await rmdir(join(this.staging, LOCK_DIR));
    await rmdir(this.staging);
  }

  async #keepOnly(nodes: readonly NodeName[]): Promise<void> {
    for (const name of await readdir(this.staging)) {
      if (name !== LOCK_DIR && !nodes.includes(name)) await rm(join(this.staging, name), { recursive: true });
    }
  }
}
